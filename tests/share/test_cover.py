"""Covered copies. Unless a test says otherwise, a face is whatever is magenta."""

import contextlib
import io
import json
import pathlib

import numpy as np
import pillow_heif
import pytest
from PIL import ExifTags, Image

import tagkd
from benchmarks import closeups
from tagkd.__main__ import main
from tagkd.media import images, orientation
from tagkd.media.regions import Region
from tagkd.owner import verdicts, workdirs
from tagkd.scan import detectors
from tagkd.scan.detectors import boxes, objects
from tagkd.scan.library import LibraryScan
from tagkd.share.copies import CopyOptions, clean_copy
from tagkd.share.folder import OutputFolder
from tests.helpers import FIXTURES, snapshot
from tests.magenta_faces import is_magenta
from tests.pixel_helpers import draw, mark, plain_photo, with_faces
from tests.scan.test_text import SECRET, paper, with_paper

pytestmark = pytest.mark.usefixtures("magenta_faces")
BOX = Region(0.25, 0.25, 0.5, 0.75)


def saved(image, kind="PNG", **options):
    pillow_heif.register_heif_opener()
    content = io.BytesIO()
    image.save(content, kind, **options)
    return content.getvalue()


def is_black(image):
    return np.asarray(image).max(axis=-1) < 30


@pytest.fixture
def cover(tmp_path, monkeypatch, model, capsys):
    """Three photos with a face. Runs the command, and gives its status, manifest and output."""
    monkeypatch.chdir(tmp_path)
    pathlib.Path("album").mkdir()
    for number in range(3):
        with_faces(number).save(f"album/Anna {number}.png")

    def cover(*flags, command="cover"):
        status = main([command, "album", f"--model={model}", "--output=out", *flags])
        manifest = pathlib.Path("out-report/manifest.jsonl")
        rows = list(map(json.loads, manifest.read_text().splitlines())) if manifest.exists() else []
        return status, rows, "".join(capsys.readouterr())

    return cover


@pytest.mark.parametrize(
    ("kind", "mode"),
    [
        ("PNG", "RGB"), ("PNG", "RGBA"), ("PNG", "LA"), ("PNG", "I;16"), ("TIFF", "CMYK"),
        ("WEBP", "RGBA"), ("BMP", "RGB"), ("JPEG", "L"),
    ],
)  # fmt: skip
def test_two_photos_that_differ_only_under_a_box_give_the_same_copy(kind, mode):
    rng = np.random.default_rng(0)
    one, secret = (Image.frombytes(mode, (64, 32), rng.bytes(64 * 32 * 4)) for _ in range(2))
    other = one.copy()
    other.paste(secret.crop(BOX.pixels(one.size)), BOX.pixels(one.size))
    files = [saved(image, kind, lossless=True, exact=True) for image in (one, other)]
    assert clean_copy(files[0]) != clean_copy(files[1])
    first, second = (clean_copy(content, CopyOptions(boxes=(BOX,))) for content in files)
    assert first == second


@pytest.mark.parametrize("kind", ["JPEG", "HEIF", "TIFF", "PNG"])
def test_a_box_is_in_its_place_in_each_orientation_and_with_transparency(model, kind):
    upright = with_faces().convert("RGBA" if kind == "PNG" else "RGB")
    if kind == "PNG":
        upright.paste((0, 0, 0, 0), (150, 0, 192, 128))
    for number in range(1, 9):
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = number
        content = saved(orientation.as_stored(upright, number), kind, exif=exif.tobytes())
        copy = tagkd.cover_photo(content, model=model)
        shown = images.decode(copy.content)
        ((x, y, width, height),) = [found["box"] for found in copy.covered]
        assert shown.size == upright.size and not is_magenta(shown).any()
        assert is_black(shown)[y : y + height, x : x + width].all()
        assert is_black(shown).sum() == width * height < 40 * 40
        assert np.abs(np.asarray(shown, int) - images.decode(content))[~is_black(shown)].mean() < 2


def test_a_secret_is_covered_to_its_last_character_unless_other_kinds_are_named(model):
    photo = with_paper(paper(SECRET), size=(800, 600), corner=(500, 400))
    copy = tagkd.cover_photo(photo, model=model)
    ((x, y, width, height),) = [found["box"] for found in copy.covered]
    ink = np.asarray(images.decode(copy.content)).max(axis=-1) < 128
    assert ink[y : y + height, x : x + width].all() and ink.sum() == width * height
    assert copy.suffix == ".png" and copy.doubts == []
    faces_only = tagkd.cover_photo(photo, ["face"], model=model)
    assert (faces_only.covered, faces_only.doubts) == ([], ["no box covers: an account number"])


def test_the_copies_the_manifest_and_the_sheet(cover):
    plain_photo("private").save("album/<b>far.png")
    before = snapshot(pathlib.Path("album"))
    status, rows, printed = cover()
    assert status == 0 and snapshot(pathlib.Path("album")) == before
    assert [row["copy"] for row in rows] == sorted(x.name for x in pathlib.Path("out").iterdir())
    assert (rows[1]["id"], rows[1]["copy"]) == ("album/Anna 0.png", "photo-000002.png")
    face = {"kind": "face", "score": 0.9, "source": "objects", "box": [11, 7, 34, 34]}
    assert [row["covered"] for row in rows] == [[], [face], [face], [face]]
    assert "can miss" in printed and "photo-000001.png: it seems to show children" in printed
    assert "photo-000002.png" not in printed
    sheet = pathlib.Path("out-report/contact-sheet.html")
    assert sheet.read_text().count("<img") == 4 and "<b>far" not in sheet.read_text()
    for path in (sheet, sheet.with_name("manifest.jsonl")):
        assert path.stat().st_mode & 0o077 == 0


def test_what_the_owner_has_said_no_to_stays_in_and_its_earlier_copy_is_named(cover, model):
    pathlib.Path("album/Trash").mkdir()
    with_faces(7).save("album/Trash/a.png")
    pathlib.Path("album/Private").mkdir()
    for name in ("Private/b.png", "A duplicate.png"):
        with_faces(8).save(f"album/{name}")
    status, rows, printed = cover()
    assert (
        (status, len(rows)) == (0, 3)
        and "you deleted it" in printed
        and "one that you hid" in printed
    )
    mark(model, "work", ["album/Anna 1.png"], True)
    status, _, printed = cover("--workdir=work", "--output=other", command="share")
    assert status == 1 and "out/photo-000002.png: you marked it private" in printed
    status, _, printed = cover("--workdir=work")
    assert status == 1 and "photo-000002.png: you marked it private" in printed
    status, _, printed = cover("--workdir=work", "--remove_stale")
    assert status == 0 and "3 earlier copies removed" in printed
    assert not pathlib.Path("out/photo-000002.png").exists()


def test_a_verdict_that_comes_during_the_run_counts(cover, model, monkeypatch):
    judge_all = LibraryScan.__iter__

    def and_then_a_verdict(scan):
        for group in judge_all(scan):
            mark(model, "work", ["album/Anna 2.png"], True)
            yield group

    mark(model, "work", ["album/Anna 2.png"], False)
    monkeypatch.setattr(LibraryScan, "__iter__", and_then_a_verdict)
    assert [row["id"] for row in cover("--workdir=work")[1]] == [
        "album/Anna 0.png",
        "album/Anna 1.png",
    ]


def test_after_a_kill_it_goes_on_and_a_deleted_copy_stays_deleted(cover, monkeypatch):
    write = OutputFolder.write

    def write_one(folder, *arguments):
        write(folder, *arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(OutputFolder, "write", write_one)
        assert cover()[0] == 130
    first = pathlib.Path("out/photo-000001.png").stat()
    assert len(cover()[1]) == len(list(pathlib.Path("out").iterdir())) == 3
    assert pathlib.Path("out/photo-000001.png").stat().st_ino == first.st_ino
    pathlib.Path("out/photo-000002.png").unlink()
    assert len(cover()[1]) == len(list(pathlib.Path("out").iterdir())) == 2
    assert len(list(pathlib.Path("out-report/thumbnails").iterdir())) == 2


def test_a_copy_is_made_again_when_more_is_to_be_covered(cover):
    cover("--kinds=plate")
    assert is_magenta(Image.open("out/photo-000001.png")).any()
    status, _, printed = cover()
    assert status == 0 and "earlier copies that were replaced: 3 ('photo-000001.png" in printed
    assert [is_magenta(Image.open(x)).any() for x in pathlib.Path("out").iterdir()] == [False] * 3


def test_a_copy_that_resembles_a_private_photo_is_in_doubt(cover, model, monkeypatch):
    monkeypatch.setattr(verdicts, "_SAME_SCENE", 2)
    mark(model, "work", [draw(pathlib.Path("album/garden.jpg"), "public", 1)], True)
    draw(pathlib.Path("album/garden again.jpg"), "public", 2)
    doubts = {row["id"]: row["doubts"] for row in cover("--workdir=work")[1]}
    assert doubts["album/garden again.jpg"] == ["it resembles photos that you called private"]


def test_a_copy_that_is_all_black_is_named(cover):
    Image.new("RGB", (96, 64), "magenta").save("album/Close.png")
    printed = cover()[2]
    assert printed.count("covers nearly all of") == 1 and "the copy of album/Close.png" in printed


@pytest.mark.parametrize(
    ("flag", "words"),
    [
        ("--kinds=faces", "unknown kind to cover"),
        ("--output=album/out", "inside the library"),
        ("--manifest=album/Anna 0.png", "is no manifest"),
    ],
)
def test_a_mistake_is_one_line_and_writes_nothing(cover, flag, words):
    before = snapshot(pathlib.Path())
    status, _, printed = cover(flag)
    assert status == 2 and words in printed and len(printed.splitlines()) == 1
    assert snapshot(pathlib.Path()) == before


def test_share_sends_only_confirmed_boxes_and_they_follow_a_turned_photo(cover, model):
    def confirm(*regions):
        scanner = tagkd.Scanner(model)
        [[(analysis, _)]] = scanner.judged(["album/Anna 0.png"])
        with contextlib.closing(workdirs.open_store(pathlib.Path("work").absolute())) as store:
            store.mark_covered([(scanner.seen_photo(analysis), regions)], "boxes")

    def share(*flags):
        return cover("--workdir=work", *flags, command="share")[0]

    assert share() == 0 and not snapshot(pathlib.Path("out"))
    face = Region(0, 0, 0.25, 0.5)
    confirm(face)
    assert share() == 0 and share("--output=second") == 0
    (copy,) = pathlib.Path("out").iterdir()
    assert is_black(Image.open(copy)).mean() == face.area
    assert tagkd.Scanner(workdir="work").scan_one("album/Anna 0.png").decision == "private"

    confirm(face, Region(0.5, 0.5, 1, 1))
    assert share() == 1 and is_black(Image.open(copy)).mean() == face.area + 0.25
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    with_faces(0).save("album/Anna 0.png", exif=exif)
    assert share("--remove_stale") == 0 and not snapshot(pathlib.Path("second"))
    assert share("--output=third") == 0
    (turned,) = map(Image.open, pathlib.Path("third").iterdir())
    assert turned.size == (128, 192) and not is_magenta(turned).any()


def test_boxes_of_one_thing_become_one_and_a_neighbour_stays_apart():
    face, head = Region(0.1, 0.1, 0.2, 0.2), Region(0.08, 0.05, 0.22, 0.2)
    neighbour, crowd = Region(0.19, 0.1, 0.3, 0.2), Region(0, 0, 1, 0.5)
    found = [
        boxes.ScoredBox("face", 1 - n / 9, x) for n, x in enumerate([face, head, neighbour, crowd])
    ]
    assert [box.region for box in boxes.merged(found, 0.6)] == [head, neighbour, crowd]


def test_the_tiny_network_finds_the_same_on_four_devices(model, monkeypatch, four_devices):
    queries = [objects.Query("face", "human face", 0.0, 0.0), objects.Query("plate", "a", 2, 2)]
    extractor = objects.ObjectExtractor(str(FIXTURES / "owlvit"), queries)
    monkeypatch.setattr(objects, "_SMALL_FACE", 2)
    photos = [with_faces(number) for number in range(2)]
    on_one = extractor.compute(photos)
    with four_devices():
        on_four = extractor.compute(photos)
    for one, four in zip(on_one, on_four, strict=True):
        assert list(one) == ["boxes/face"] and len(one["boxes/face"]) > 16  # Quarters were seen.
        np.testing.assert_allclose(one["boxes/face"], four["boxes/face"], atol=1e-4)


@pytest.mark.slow
def test_the_real_network_covers_a_real_plate(real_data, monkeypatch):
    real_data("closeups")
    monkeypatch.setitem(detectors.BOX_DETECTORS, "objects", objects.ObjectDetector)
    path, x, y, width, height, _ = closeups.true_boxes("plates", "tuning")[0]
    shown = images.decode(tagkd.cover_photo(path).content)
    assert is_black(shown)[y : y + height, x : x + width].mean() > 0.9 > 3 * is_black(shown).mean()
