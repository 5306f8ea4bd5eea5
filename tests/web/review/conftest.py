import pytest

from tests.helpers import photo_with
from tests.pixel_helpers import plain_photo, tiny_pixel_model
from tests.web.label.conftest import MARKUP

VIDEO = b"\0\0\0\x18ftypisom" + bytes(40)


def draw(path, decision, number=0, words=()):
    """Photos of one decision look the same, and each `number` gives other content."""
    return photo_with(path, words, plain_photo(decision, (48 + number, 36)))


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    return tiny_pixel_model(tmp_path_factory.mktemp("model"))


@pytest.fixture
def library(tmp_path):
    """Four photos that are fine, two that are private, three to decide on, and two other files."""
    root = tmp_path / "photos"
    for number in range(4):
        draw(root / f"fine{number}.jpg", "public", number)
    draw(root / "child.jpg", "private")
    draw(root / f"{MARKUP}.jpg", "private", 1)
    for number in range(3):
        draw(root / f"screens/{number}.jpg", "review", number)
    (root / "film.mov").write_bytes(VIDEO)
    (root / "letter.pdf").write_bytes(b"%PDF")
    return root
