import pytest

from tests.pixel_helpers import VIDEO, draw
from tests.web.label.conftest import MARKUP


@pytest.fixture
def library(tmp_path):
    """Four photos that are fine, two that are private, three to decide on, and two other files."""
    root = tmp_path / "photos"
    for number in range(4):
        draw(root / f"fine{number}.jpg", "public", number)
    draw(root / "child.jpg", "private", 100)
    draw(root / f"{MARKUP}.jpg", "private", 101)
    for number in range(3):
        draw(root / f"screens/{number}.jpg", "review", 200 + number)
    (root / "film.mov").write_bytes(VIDEO)
    (root / "letter.pdf").write_bytes(b"%PDF")
    return root
