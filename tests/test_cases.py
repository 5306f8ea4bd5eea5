"""Folders that other tools got wrong, if `cases` lies beside $TAGKD_DATA_DIR."""

import numpy as np
import pytest

import tagkd
from tagkd.__main__ import main
from tagkd.media import images
from tagkd.share.copies import CopyOptions, clean_copy

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def scanner():
    return tagkd.Scanner()


@pytest.fixture
def cases(real_data):
    return real_data("../cases").resolve()


@pytest.mark.parametrize(
    ("name", "flagged"),
    [
        ("long-screenshot", ["1-screen.png", "3-screens.jpg"]),
        ("deleted-photos", [".trashed-1800000000-IMG_0023.jpg", "IMG_0022.jpg"]),
        ("takeout-locked-folder", ["IMG_0021.jpg"]),
        ("iphone-crop", ["IMG_0026.JPG"]),
        ("cyrillic-iptc", ["a.jpg"]),
    ],
)
def test_these_are_not_public(cases, scanner, name, flagged):
    public = [x.id for x in scanner.scan(cases / name) if x.decision == "public"]
    assert all(any((cases / name).rglob(file)) for file in flagged)
    assert not [path for path in public if path.endswith(tuple(flagged))]


def test_the_metadata(cases):
    (wide,), (canon,) = (tagkd.read_records(cases / x) for x in ("wide-xmp", "maker-note-owner"))
    assert wide.tags == ("family", "kids", "birthday") and "owner" in canon.exposes


def test_the_gate_fails(cases, capsys):
    folders = [cases / "png-leftover", cases / "jpeg-xl", *cases.glob("gate-*")]
    assert [main(["scan", "--fail_on_doubt", str(folder)]) for folder in folders] == [1] * 7
    assert "JPEG XL" in "".join(capsys.readouterr())


def copy_of(folder):
    (photo,) = tagkd.read_records(folder)
    options = CopyOptions(photo.orientation, crop=photo.crop)
    return images.decode(clean_copy(photo.path.read_bytes(), options).content)


def test_the_copies(cases):
    assert copy_of(cases / "lightroom-crop").size == (900, 640)
    assert copy_of(cases / "heic-turned-twice").size == (480, 640)
    assert copy_of(cases / "jpeg-without-end").size > (1, 1)
    pixels = np.asarray(copy_of(cases / "hdr-png"), float)
    sky, grass = pixels[:20].mean(axis=(0, 1)), pixels[-20:].mean(axis=(0, 1))
    assert sky[2] > 1.4 * sky[0] and grass[1] > 1.4 * grass[2]


def test_albums_with_random_labels_give_no_result(cases, tmp_path):
    config = {"models": ("ngram",), "data": {"path": str(cases / "repeated-rows/photos.csv")}}
    results = tagkd.run_kd(config | {"splits": (1, 2, 3, 4, 5)}, tmp_path)
    assert np.mean([row["f1_macro"] for row in results["rows"]]) < 0.6 and results["doubts"]
