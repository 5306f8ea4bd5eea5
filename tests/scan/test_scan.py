"""`tagkd scan` and `Scanner`, with a tiny model that judges a photo by its colour."""

import concurrent.futures
import dataclasses
import io
import json
import os
import shutil
import stat
import subprocess
import sys
import time
from unittest import mock

import jax
import pytest
from PIL import Image

import tagkd
from tagkd.__main__ import main
from tagkd.core import model_files
from tagkd.features import viewer
from tagkd.features.images import extract_features
from tagkd.features.network import LazyNetwork
from tagkd.inference.predictor import Prediction
from tagkd.media import images
from tagkd.models.backbones import load_backbone
from tagkd.privacy.pixels.model import PixelModel, Thresholds
from tagkd.reports import gallery
from tagkd.training import parallel
from tests.helpers import FIXTURES, ROOT, dead_address, photo_with, snapshot, xmp
from tests.pixel_helpers import plain_photo, tiny_pixel_model

PRIVATE, PUBLIC = ["family", "kids", "birthday"], ["bridge", "night", "skyline", "architecture"]
VIDEO = b"\0\0\0\x18ftypisom" + bytes(40)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return tiny_pixel_model(tmp_path_factory.mktemp("model"))


@pytest.fixture
def photos(tmp_path, monkeypatch):
    monkeypatch.setenv("TAGKD_CACHE_DIR", str(tmp_path / "cache"))
    photo_with(tmp_path / "photos/fine.jpg", image=plain_photo("public"))
    return tmp_path / "photos"


@pytest.fixture
def scan(model, capsys):
    def scan(*arguments):
        status = main(["scan", f"--model={model}", "--format=jsonl", *map(str, arguments)])
        output, notes = capsys.readouterr()
        rows = [json.loads(line) for line in output.splitlines()]
        return status, {os.path.basename(row.pop("id")): row for row in rows}, notes

    return scan


def test_pixels_and_tags_together(photos, scan, tmp_path):
    photo_with(photos / "<b>.jpg", image=plain_photo("private"))
    photo_with(photos / "cleared.jpg", PUBLIC, plain_photo("private"))
    photo_with(photos / "screen.jpg", image=plain_photo("review"))
    photo_with(photos / "tagged.jpg", PRIVATE, plain_photo("public"))
    shutil.copy(FIXTURES / "red.heic", photos / "phone.HEIC")
    (photos / "film.mov").write_bytes(VIDEO)
    (photos / "half.jpg").write_bytes((photos / "fine.jpg").read_bytes()[:-25])
    before = snapshot(photos)
    status, rows, notes = scan("--fail_on_private", f"--report={tmp_path}/r.html", photos)
    assert {name: (row["decision"], row["because"][:1]) for name, row in rows.items()} == {
        "<b>.jpg": ("private", ["children"]),
        "cleared.jpg": ("private", ["children"]),
        "film.mov": ("unknown", ["it is a video, which nothing here can judge"]),
        "fine.jpg": ("public", []),
        "half.jpg": ("unknown", ["it is cut short, so a part of the picture is missing"]),
        "phone.HEIC": ("private", ["children"]),
        "screen.jpg": ("review", ["a screen"]),
        "tagged.jpg": ("private", ["family"]),
    }
    assert list(rows["fine.jpg"]) == ["p_private", "decision", "because", "exposes", "decided_by"]
    assert rows["fine.jpg"]["p_private"] == pytest.approx(0.05, abs=0.02)
    assert status == 1 and snapshot(photos) == before and "4 private, 1 review, 1 public" in notes
    page = (tmp_path / "r.html").read_text()
    assert page.count("data:image/jpeg") == 6 and "<b>.jpg" not in page
    places = [page.index(name) for name in ("screen.jpg", "film.mov", "cleared.jpg", "fine.jpg")]
    assert places == sorted(places)


def animation(path):
    plain_photo("public").save(path, save_all=True, append_images=[plain_photo("private")])


SPOILERS = {
    "a position": ("fine.jpg.json", b'{"geoData": {"latitude": 1.5}}', "public"),
    "a damaged sidecar": ("fine.xmp", b"<x:xmpmeta><rdf:RDF", "review"),
    "tags in another script": ("fine.xmp", xmp(["οικογένεια"]), "public"),
    "a document": ("fine.pdf", b"%PDF", "public"),
    "a raw file that is judged by its twin": ("fine.NEF", b"unknown to LibRaw", "public"),
    "an empty raw file": ("other.cr3", b"", "public"),
}


@pytest.mark.parametrize("spoiler", SPOILERS)
def test_the_gate_fails_on_whatever_is_exposed_or_unread(photos, scan, spoiler):
    assert scan("--fail_on_doubt", photos)[0] == 0
    name, content, decision = SPOILERS[spoiler]
    (photos / name).write_bytes(content)
    status, rows, _ = scan("--fail_on_doubt", photos)
    assert (status, rows["fine.jpg"]["decision"]) == (1, decision)
    assert rows["fine.jpg"]["exposes"] == (["location"] if spoiler == "a position" else [])
    if name in rows:
        assert rows[name]["decision"] == ("public" if "twin" in spoiler else "unknown")


def test_further_pictures_and_a_motion_photos_video_are_not_passed(photos, model):
    for name in ("pages.tif", "moving.gif", "moving.png", "moving.webp"):
        animation(photos / name)
    (photos / "fine.jpg").write_bytes((photos / "fine.jpg").read_bytes() + VIDEO)
    motion, *others = tagkd.Scanner(model).scan(photos)
    assert (motion.decision, motion.is_clear) == ("public", False)
    assert [(x.decision, x.because[-1]) for x in others] == [
        ("review", "only the first of its 2 pictures was seen")
    ] * 4


def test_a_scanner_takes_paths_bytes_and_images_from_many_threads(photos, model):
    path = photo_with(photos / "tagged.jpg", PRIVATE, plain_photo("public"))
    shared = Image.open(io.BytesIO(path.read_bytes()))
    given = [
        path,
        str(path),
        path.read_bytes(),
        shared,
        plain_photo("review"),
        b"?",
        photos / "absent.jpg",
    ]
    expected = [*["private"] * 4, "review", "unknown", "unknown"]
    scanner = tagkd.Scanner(model)
    with concurrent.futures.ThreadPoolExecutor(8) as threads:
        found = list(threads.map(scanner.scan_one, given * 3))
    assert [x.decision for x in found] == expected * 3
    assert [(x.id, x.decision) for x in scanner.scan(given)][2:] == [
        *zip(["3", "4", "5", "6", str(given[-1])], expected[2:], strict=True)
    ]
    for wrong, cause in [(photos, "is a folder"), (7, "not int")]:
        with pytest.raises(tagkd.UserError, match=cause):
            scanner.scan_one(wrong)


def test_a_second_scan_opens_no_photo_and_loads_no_network(photos, model, scan, tmp_path):
    (photos / "fine.xmp").write_bytes(xmp(PRIVATE))
    time.sleep(0.05)  # A file that has only just changed is not remembered.
    first = scan("--also=whiteboard", photos)[1]
    program = (
        "import sys, tagkd\n"
        "def forbid(event, arguments):\n"
        "    assert not event.startswith('socket.connect')\n"
        "    assert event != 'open' or '/photos/' not in str(arguments[0]), arguments\n"
        "sys.addaudithook(forbid)\n"
        f"print(tagkd.Scanner({str(model)!r}, ['whiteboard']).scan({str(photos)!r})[0].decision)\n"
        "assert 'jax' not in sys.modules"
    )
    done = subprocess.run([sys.executable, "-c", program], cwd=ROOT, capture_output=True, text=True)
    assert (done.stdout.strip(), done.stderr) == (first["fine.jpg"]["decision"], "")
    caches = list((tmp_path / "cache/features").iterdir())
    assert len(caches) >= 3 and {stat.S_IMODE(x.stat().st_mode) for x in caches} == {0o600}


def test_without_a_writable_cache_a_scan_goes_on_with_one_warning(photos, scan, monkeypatch):
    expected = scan("--also=whiteboard", photos)[1]
    # Below a file not even root can write, which a read-only folder would not stop.
    monkeypatch.setenv("TAGKD_CACHE_DIR", str(photos / "fine.jpg/cache"))
    monkeypatch.setattr(type(jax.config), "jax_compilation_cache_dir", None)
    status, rows, notes = scan("--also=whiteboard", photos)
    assert (status, rows, notes.count("TAGKD_CACHE_DIR")) == (0, expected, 1)


def test_other_content_under_the_same_name_size_and_date_is_seen_anew(photos, scan):
    path = photos / "a.bmp"
    plain_photo("public").save(path)
    time.sleep(0.05)
    was = path.stat()
    assert scan(path)[1]["a.bmp"]["decision"] == "public"
    plain_photo("private").save(path)
    os.utime(path, ns=(was.st_atime_ns, was.st_mtime_ns))
    assert scan(path)[1]["a.bmp"]["decision"] == "private"


@pytest.fixture
def sides(monkeypatch):
    """The side of each picture that the network is shown."""
    sides, features = [], LazyNetwork.features

    def counted(self, pixels, rows):
        sides.extend(len(picture) for picture in pixels)
        return features(self, pixels, rows)

    monkeypatch.setattr(LazyNetwork, "features", counted)
    return sides


def test_only_a_photo_that_a_glance_barely_clears_is_seen_at_full_size(
    photos, model, scan, sides, tmp_path
):
    photo_with(photos / "screen.jpg", image=plain_photo("review"))
    (photos / "film.mov").write_bytes(VIDEO)
    glancing = dataclasses.replace(PixelModel.load(model), glance_size=24)
    backbone = load_backbone(glancing.backbone, 24, parallel.compute_dtype("auto"))
    glances = extract_features(sorted(photos.glob("*.jpg")), backbone)
    fine, screen = (verdict.p_private for verdict in glancing.assess(glances.features))
    thresholds = Thresholds(review=screen + 0.01, private=1)
    model_files.save(
        tmp_path / "m", dataclasses.replace(glancing, thresholds=thresholds).to_files()
    )
    sides.clear()

    rows = scan(f"--model={tmp_path}/m", photos)[1]
    assert sides == [24, 24, 32]
    assert scan(f"--model={tmp_path}/m", photos)[1] == rows and len(sides) == 3
    full = scan(f"--model={tmp_path}/m", "--full_size", photos)[1]
    assert sides[3:] == [32] and rows["screen.jpg"] == full["screen.jpg"]
    assert rows["fine.jpg"]["p_private"] == pytest.approx(fine, abs=1e-5)
    assert full["fine.jpg"]["p_private"] != pytest.approx(fine, abs=1e-5)


def test_one_content_is_decoded_and_seen_once_under_any_name(photos, model, sides, monkeypatch):
    animation(photos / "0.gif")
    for number in range(1, 9):
        shutil.copy(photos / "0.gif", photos / f"{number}.gif")
    decode = mock.Mock(wraps=images.decode)
    monkeypatch.setattr(images, "decode", decode)
    first = tagkd.Scanner(model).scan(photos)
    moved = tagkd.Scanner(model).scan(photos.rename(photos.with_name("moved")))
    assert decode.call_count == len(sides) == 2
    assert [x.decision for x in first + moved] == (["review"] * 9 + ["public"]) * 2


def test_a_killed_scan_loses_one_batch_at_most(photos, model, monkeypatch):
    for number in range(11):
        plain_photo("public", (40 + number, 40)).save(photos / f"{number}.png")
    computed, map_rows = [], parallel.map_rows

    def counted(network, params, pixels):
        computed.append(pixels.any(axis=(1, 2, 3)).sum())
        if len(computed) == 2:
            raise KeyboardInterrupt
        return map_rows(network, params, pixels)

    monkeypatch.setattr(parallel, "map_rows", counted)
    monkeypatch.setattr(viewer, "batch_size", lambda: 4)
    with pytest.raises(KeyboardInterrupt):
        tagkd.Scanner(model).scan(photos)
    assert len(tagkd.Scanner(model).scan(photos)) == 12 and sum(computed) == 12 + 4


def test_offline_the_first_scan_is_one_line(photos, tmp_path):
    with dead_address() as address:
        hub = {"HF_ENDPOINT": address, "HF_HOME": str(tmp_path), "HF_HUB_CACHE": str(tmp_path)}
        command = [sys.executable, "-m", "tagkd", "scan", photos]
        done = subprocess.run(
            command, env=os.environ | hub, cwd=ROOT, capture_output=True, text=True
        )
    (line,) = done.stderr.splitlines()
    assert (done.returncode, done.stdout) == (2, "") and "check the network" in line


def test_the_report_shares_its_room_and_names_all_that_it_cuts(tmp_path, monkeypatch):
    monkeypatch.setattr(gallery, "MAX_PICTURES", 9)
    kinds = {"kids": PRIVATE, "none": [], "fine": PUBLIC}
    for number in range(8):
        for name, words in kinds.items():
            photo_with(tmp_path / f"photos/{name}{number}.jpg", words)
    assert main(["predict", f"--report={tmp_path}/r.html", str(tmp_path / "photos")]) == 0
    page = (tmp_path / "r.html").read_text()
    assert [part.count("data:image") for part in page.split("<h2")[1:]] == [4, 5, 0]
    assert all(page.count(f"/{name}{number}.jpg") == 1 for name in kinds for number in range(8))


@pytest.mark.parametrize(
    ("p_private", "decision", "shown"),
    [
        (0.9, "private", "0.90"),
        (0.2481, "review", "0.248"),
        (0.1796, "public", "0.1796"),
        (0.05, "review", ""),
    ],
)
def test_a_shown_score_never_contradicts_its_decision(p_private, decision, shown):
    found = Prediction("1", p_private, decision, [])
    assert gallery.shown_score(found, {"review": 0.18, "private": 0.25}) == shown
