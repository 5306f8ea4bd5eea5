"""`tagkd scan` and `Scanner`, with a tiny model that judges a photo by its colour."""

import concurrent.futures
import io
import os
import shutil
import sqlite3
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
from tagkd.features import extraction, network
from tagkd.features.network import LazyNetwork
from tagkd.media import images
from tagkd.privacy.pixels.model import SceneModel
from tagkd.reports import gallery, row_formats
from tagkd.scan.kinds import KINDS, kind_of_concept
from tagkd.training import parallel
from tests.helpers import FIXTURES, ROOT, dead_address, photo_with, snapshot, xmp
from tests.pixel_helpers import VIDEO, plain_photo

PRIVATE, PUBLIC = ["family", "kids", "birthday"], ["bridge", "night", "skyline", "architecture"]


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
    assert list(rows["fine.jpg"]) == [
        *("p_private", "decision", "because", "exposes", "decided_by", "doubts", "detections"),
        "model_score",
    ]
    score = pytest.approx(0.4, abs=0.02)
    assert rows["screen.jpg"]["detections"] == [
        {"kind": "screen", "score": score, "source": "scene", "box": None}
    ]
    assert stat.S_IMODE((tmp_path / "r.html").stat().st_mode) == 0o600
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
    "a sidecar full of zeros": ("fine.xmp", bytes(4096), "review"),
    "a sidecar with a byte order mark alone": ("fine.xmp", b"\xef\xbb\xbf", "review"),
    "a sidecar that lost a sector": ("fine.xmp", xmp(["@"]).replace(b"@", bytes(512)), "review"),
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
        assert rows[name]["decision"] == ("review" if "twin" in spoiler else "unknown")


def test_a_damaged_sidecar_of_the_original_counts_against_its_edit(photos, scan):
    (photos / "fine-edited.jpg").write_bytes((photos / "fine.jpg").read_bytes())
    assert scan(photos)[1]["fine-edited.jpg"]["decision"] == "public"
    (photos / "fine.jpg.xmp").write_bytes(b"<x:xmpmeta><rdf:RDF")
    assert scan(photos)[1]["fine-edited.jpg"]["decision"] == "review"


def test_further_pictures_and_a_motion_photos_video_are_not_passed(photos, model):
    for name in ("pages.tif", "moving.gif", "moving.png", "moving.webp"):
        animation(photos / name)
    (photos / "fine.jpg").write_bytes((photos / "fine.jpg").read_bytes() + VIDEO)
    motion, *others = tagkd.Scanner(model).scan(photos)
    assert (motion.decision, motion.doubts) == ("public", ["it holds a video, which was not seen"])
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
    (cache,) = (tmp_path / "cache/results").iterdir()
    assert stat.S_IMODE(cache.stat().st_mode) == 0o600


def test_without_a_writable_cache_a_scan_goes_on_with_one_warning(photos, scan, monkeypatch):
    expected = scan("--also=whiteboard", photos)[1]
    # Below a file not even root can write, which a read-only folder would not stop.
    monkeypatch.setenv("TAGKD_CACHE_DIR", str(photos / "fine.jpg/cache"))
    monkeypatch.setattr(type(jax.config), "jax_compilation_cache_dir", None)
    status, rows, notes = scan("--also=whiteboard", photos)
    assert (status, rows, notes.count("TAGKD_CACHE_DIR")) == (0, expected, 1)


@pytest.mark.parametrize("fault", ["full", "damaged"])
def test_a_full_or_damaged_cache_costs_one_warning(photos, scan, tmp_path, monkeypatch, fault):
    (tmp_path / "cache/results").mkdir(parents=True)
    if fault == "damaged":
        (tmp_path / "cache/results/cache.sqlite").write_text("no database, whatever its name")
    else:
        connect = sqlite3.connect

        def without_room(*arguments, **options):
            connection = connect(*arguments, **options)
            connection.execute("PRAGMA max_page_count = 1")
            return connection

        monkeypatch.setattr(sqlite3, "connect", without_room)
    status, rows, notes = scan(photos)
    assert (status, rows["fine.jpg"]["decision"], notes.count("TAGKD_CACHE_DIR")) == (
        0,
        "public",
        1,
    )


def test_results_in_another_precision_or_from_another_decoder_are_not_used(
    photos, model, sides, monkeypatch
):
    for precision, version, seen in [("float32", 1, 1), ("bfloat16", 1, 2), ("float32", 2, 3)] * 2:
        monkeypatch.setattr(network, "precision", lambda precision=precision: precision)
        monkeypatch.setattr(images, "VERSION", version)
        before = len(sides)
        tagkd.Scanner(model).scan(photos)
        assert len(sides) == max(seen, before)


def test_rules_allow_a_kind_and_only_that_kind(photos, scan, model):
    photo_with(photos / "screen.jpg", image=plain_photo("review"))
    photo_with(photos / "tagged.jpg", PRIVATE, plain_photo("review"))
    photo_with(photos / "child.jpg", image=plain_photo("private"))
    _, rows, _ = scan("--allow=Screen, home", photos)
    assert {name: row["decision"] for name, row in rows.items()} == {
        "child.jpg": "private",
        "fine.jpg": "public",
        "screen.jpg": "public",
        "tagged.jpg": "private",
    }
    assert [x["kind"] for x in rows["screen.jpg"]["detections"]] == ["screen"]
    assert tagkd.Scanner(model, allow=["children"]).scan_one(photos / "child.jpg").is_clear
    for wrong, cause in {
        "scren": "did you mean 'screen'",
        "deleted": "cannot be",
        ",": "no value",
    }.items():
        status, _, notes = scan(f"--allow={wrong}", photos)
        assert status == 2 and cause in notes


def test_the_kinds_are_listed(capsys):
    assert main(["scan", "--list_kinds"]) == 0
    ids = {line.split()[0] for line in capsys.readouterr().out.splitlines()}
    assert ids >= {"face", "plate", "people", "children", "home", "screen"}
    assert {kind_of_concept(name) for name in SceneModel.load().prompts.concepts} <= set(KINDS)


def test_a_few_harmless_tags_flag_no_harmless_photo(photos, scan):
    for number, words in enumerate([["utah", "america"], ["lake"], ["holiday", "2019"]]):
        photo_with(photos / f"{number}.jpg", words, plain_photo("public"))
    assert {row["decision"] for row in scan(photos)[1].values()} == {"public"}


def test_a_library_that_vanishes_is_an_error(photos, scan, monkeypatch):
    judged = tagkd.Scanner.judged
    monkeypatch.setattr(
        tagkd.Scanner, "judged", lambda *given: shutil.rmtree(photos) or judged(*given)
    )
    status, _, notes = scan(photos)
    assert status == 2 and "vanished" in notes


def test_in_a_terminal_rows_fit_and_the_next_step_comes_last(photos, model, capsys, monkeypatch):
    photo_with(photos / f"{'a long name ' * 9}.jpg", PRIVATE, plain_photo("private"))
    monkeypatch.setenv("COLUMNS", "70")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert main(["scan", f"--model={model}", str(photos)]) == 0
    output, notes = capsys.readouterr()
    assert max(map(len, output.splitlines())) <= 70 and output.count("long") == 9
    assert notes.splitlines()[-1].endswith(f"tagkd review {photos}")


def test_redirected_csv_is_utf8_whatever_the_systems_code_page():
    output = io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True)
    row_formats.FORMATS["csv"](["id"], [["семья.jpg"]], output)
    assert output.buffer.getvalue() == "id\nсемья.jpg\n".encode()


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
    sides, features = [], LazyNetwork.__call__

    def counted(self, pixels):
        sides.extend(len(picture) for picture in pixels)
        return features(self, pixels)

    monkeypatch.setattr(LazyNetwork, "__call__", counted)
    return sides


def test_one_content_is_decoded_and_seen_once_under_any_name(photos, model, sides, monkeypatch):
    animation(photos / "0.gif")
    for number in range(1, 9):
        shutil.copy(photos / "0.gif", photos / f"{number}.gif")
    decode = mock.Mock(wraps=images.Picture)
    monkeypatch.setattr(images, "Picture", decode)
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
    for module in (extraction, network):
        monkeypatch.setattr(module, "batch_size", lambda: 4)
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
    found = gallery.GalleryEntry("1", p_private, decision, [], [], None)
    assert gallery.shown_score(found, {"review": 0.18, "private": 0.25}) == shown


def test_a_large_jpeg_without_text_is_decoded_once_for_all_detectors(photos, model, monkeypatch):
    plain_photo("private", (4000, 3000)).save(photos / "large.jpg")
    decode = mock.Mock(wraps=images._decode_jpeg)
    monkeypatch.setattr(images, "_decode_jpeg", decode)
    assert tagkd.Scanner(model).scan_one(photos / "large.jpg").decision == "private"
    assert [call.args[1] for call in decode.call_args_list] == [2]


def test_a_listing_that_needs_an_extra_stops_the_scan(photos, scan, monkeypatch):
    (photos / "metadata.parquet").write_bytes(b"PAR1")
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    status, rows, notes = scan(photos)
    assert (status, rows) == (2, {}) and notes.endswith('pip install "tagkd[parquet]"\n')
