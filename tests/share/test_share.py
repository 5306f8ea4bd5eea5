"""The shared folder and its record, over several runs. A photo's colour is its decision."""

import contextlib
import csv
import errno
import hashlib
import io
import os
import pathlib
import shutil
import sqlite3
import subprocess
import sys

import pytest
from PIL import Image
from tagkd.data.context import ReadContext

from tagkd.__main__ import main
from tagkd.core.errors import UserError
from tagkd.data.reader import read_photos
from tagkd.inference.findings import Finding
from tagkd.owner.store import open_store
from tagkd.scan.scanner import Scanner
from tagkd.share import record
from tagkd.share.share import share
from tests.helpers import FIXTURES, ROOT, photo_with, snapshot
from tests.pixel_helpers import plain_photo, tiny_pixel_model


@pytest.fixture(autouse=True)
def _in_a_library(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TAGKD_CACHE_DIR", str(tmp_path / "cache"))
    add("a.jpg", 40)
    add("trip/b.jpg", 48)


LIBRARY, WORKDIR, OUTPUT = map(pathlib.Path, ("photos", "work", "out"))


def add(name, width, decision="public", words=("bridge",)):
    return photo_with(LIBRARY / name, words, plain_photo(decision, (width, 36)))


def judged(decisions=()):
    pairs = []
    for photo in read_photos(str(LIBRARY), ReadContext.lenient()):
        digest = hashlib.sha256(photo.path.read_bytes()).hexdigest()
        decision = dict(decisions).get(photo.id, "public")
        pairs.append((photo, Finding(photo.id, 0.1, decision, [], [], digest=digest)))
    return pairs


def run(decisions=(), output=OUTPUT, **options):
    return share(judged(decisions), LIBRARY, WORKDIR, pathlib.Path(output), **options)


def counts(summary):
    return summary.copied, summary.already_there, len(summary.left_out)


def names(folder=OUTPUT):
    return sorted(path.relative_to(folder).as_posix() for path in snapshot(folder))


def test_the_command_follows_the_model_and_then_the_owner(tmp_path, capsys):
    model = tiny_pixel_model(tmp_path / "model")
    add("=child.jpg", 40, "private")
    add("screen.jpg", 40, "review")
    (LIBRARY / "film.mov").write_bytes(b"\0\0\0\x18ftypisom" + bytes(40))
    (LIBRARY / "letter.pdf").write_bytes(b"%PDF")
    os.utime(LIBRARY / "a.jpg", (1e9, 1e9))
    before = snapshot(LIBRARY)
    command = ["share", "photos", "--workdir=work", "--output=out", f"--model={model}"]
    assert main(command) == 0 and names() == ["a.jpg", "trip/b.jpg"]
    assert "2 copied to out, 0 already there\n4 left out" in capsys.readouterr().out
    assert b"bridge" not in (OUTPUT / "a.jpg").read_bytes()
    assert (OUTPUT / "a.jpg").stat().st_mtime > 1e9
    assert dict(csv.reader(io.StringIO((WORKDIR / "left-out.csv").read_text()))) == {
        "id": "why",
        "photos/=child.jpg": "it is private: children",
        "photos/screen.jpg": "it needs your review: a screen",
        "photos/film.mov": "it could not be judged: it is a video, which nothing here can judge",
        "photos/letter.pdf": "it is not a photo, nor a sidecar of one",
    }

    looks = {look.photo.path.name: look for look in Scanner(model).looks(LIBRARY)}
    with contextlib.closing(open_store(WORKDIR)) as store:
        store.mark([looks["screen.jpg"], looks["b.jpg"]], is_private=False)
        store.mark([looks["a.jpg"]], is_private=True)
    assert main(command) == 1 and names() == ["a.jpg", "screen.jpg", "trip/b.jpg"]
    results, notes = capsys.readouterr()
    assert results.endswith(f"  {tmp_path}/out/a.jpg\n") and "you marked it private" in notes
    (OUTPUT / "a.jpg").unlink()
    assert main(command) == 0 and snapshot(LIBRARY) == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("photos --output=out", "give --workdir"),
        ("photos --workdir=work", "give --output"),
        ("photos/a.jpg --workdir=work --output=out", "is not a folder"),
        ("photos --workdir=work --output=photos/out", "inside the library"),
    ],
)
def test_a_mistake_is_one_line_and_writes_nothing(arguments, message, capsys):
    assert main(["share", *arguments.split()]) == 2
    assert message in capsys.readouterr().err and os.listdir() == ["photos"]


@pytest.mark.parametrize(
    ("output", "link", "message"),
    [
        ("photos", None, "inside the library"),
        ("out/../photos/new/deep", None, "inside the library"),
        ("door/new", ("door", "photos/trip"), "inside the library"),
        ("out", ("photos/trip/door", "out"), "inside the library's link"),
        ("away/out", ("photos/door", "away"), "inside the library's link"),
        ("out", ("photos/c.jpg", "out/c.jpg"), "holds the library's link"),
        (".", None, "holds the library"),
        ("work", None, "holds the workdir"),
        ("out", ("work", "out/work"), "holds the workdir"),
        ("photos/a.jpg/out", None, "must be a folder"),
    ],
)
def test_an_output_that_overlaps_is_refused(tmp_path, output, link, message):
    if link:
        pathlib.Path(link[0]).symlink_to(tmp_path / link[1])
    before = snapshot(tmp_path)
    with pytest.raises(UserError, match=message):
        run(output=output)
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("obstacle", ["link", "file"])
def test_nothing_is_written_through_what_has_a_subfolders_name(tmp_path, obstacle):
    OUTPUT.mkdir()
    if obstacle == "link":
        (OUTPUT / "trip").symlink_to(tmp_path / LIBRARY)
    else:
        (OUTPUT / "trip").write_text("mine")
    before = snapshot(LIBRARY)
    summary = run()
    assert (summary.copied, list(summary.left_out)) == (1, ["trip/b.jpg"])
    assert snapshot(LIBRARY) == before and sorted(os.listdir(OUTPUT)) == ["a.jpg", "trip"]


def test_no_two_files_share_a_name_on_any_disk():
    shutil.copy(FIXTURES / "red.heic", LIBRARY / "IMG.HEIC")
    add("IMG.JPG", 50)
    shutil.copy(LIBRARY / "a.jpg", LIBRARY / "twin.jpg")
    OUTPUT.mkdir()
    (OUTPUT / "A.jpg").write_text("mine")
    expected = ["A.jpg", "IMG-2.jpg", "IMG.JPG", "a-2.jpg", "trip/b.jpg", "twin.jpg"]
    assert counts(run()) == (5, 0, 0) and names() == expected
    assert counts(run()) == (0, 5, 0) and names() == expected
    shutil.rmtree(WORKDIR)
    assert counts(run()) == (0, 5, 0) and names() == expected
    assert (OUTPUT / "A.jpg").read_text() == "mine" and Image.open(OUTPUT / "IMG.JPG").width == 50


def test_only_the_bytes_that_were_judged_are_copied():
    pairs = judged()
    add("a.jpg", 40, "private")
    summary = share(pairs, LIBRARY, WORKDIR, OUTPUT)
    assert "changed since the scan" in summary.left_out["a.jpg"] and names() == ["trip/b.jpg"]


def test_a_duplicate_of_a_private_photo_is_left_out():
    shutil.copy(LIBRARY / "a.jpg", LIBRARY / "twin.jpg")
    assert "same photo as a.jpg" in run({"a.jpg": "private"}).left_out["twin.jpg"]
    assert names() == ["trip/b.jpg"]


def test_what_the_user_did_to_the_copies_stands():
    add("c.jpg", 56)
    run()
    (OUTPUT / "a.jpg").write_text("edited")
    (OUTPUT / "trip/b.jpg").unlink()
    (OUTPUT / "c.jpg").rename(OUTPUT / "best.jpg")
    before = snapshot(OUTPUT)
    summary = run()
    assert counts(summary) == (0, 2, 1) and "removed" in summary.left_out["trip/b.jpg"]
    assert "edited" in run(keep_date=True).left_out["a.jpg"] and snapshot(OUTPUT) == before
    shutil.rmtree(OUTPUT)
    assert counts(run()) == (3, 0, 0)


def test_an_original_that_is_moved_or_tagged_gets_no_second_copy_and_a_new_one_does():
    run()
    (LIBRARY / "trip").rename(LIBRARY / "journey")
    add("a.jpg", 40, words=["river"])
    assert counts(run()) == (0, 2, 0)
    add("a.jpg", 64)
    assert counts(run()) == (1, 1, 0) and names() == ["a-2.jpg", "a.jpg", "trip/b.jpg"]


def test_untouched_copies_follow_the_flag_for_dates_and_a_sidecars_rotation():
    exif = Image.Exif()
    exif[0x8769] = {0x9003: "2019:07:14 10:11:12"}
    plain_photo("public").save(LIBRARY / "a.jpg", exif=exif)
    run(keep_date=True)
    assert b"2019:07" in (OUTPUT / "a.jpg").read_bytes()
    run()
    assert b"2019:07" not in (OUTPUT / "a.jpg").read_bytes()
    (LIBRARY / "a.jpg.json").write_text('{"Orientation": 6}')
    assert counts(run()) == (1, 1, 0) and names() == ["a.jpg", "trip/b.jpg"]
    assert dict(Image.open(OUTPUT / "a.jpg").getexif()) == {0x0112: 6}


@pytest.mark.parametrize("decision", ["private", "review", "unknown"])
@pytest.mark.parametrize("change", ["tagged", "moved", "edited", "folder renamed", "other output"])
def test_a_copy_that_is_no_longer_public_is_named_and_stays(tmp_path, change, decision):
    run()
    name, output, copy = "a.jpg", OUTPUT, OUTPUT / "a.jpg"
    if change == "tagged":
        add(name, 40, words=["family"])
    elif change == "moved":
        name = (LIBRARY / name).rename(LIBRARY / "moved.jpg").name
    elif change == "edited":
        copy.write_text("edited")
    elif change == "folder renamed":
        output = OUTPUT.rename("renamed")
        copy = output / name
    else:
        output = "other"
    assert run({name: decision}, output).no_longer_public == [tmp_path / copy]
    copy.unlink()
    assert run({name: decision}, output).no_longer_public == []
    assert counts(run(output=output)) == (1, 1, 0)


def test_a_full_disk_leaves_whole_photos_and_the_next_run_goes_on(monkeypatch):
    flushed = []

    def fsync(descriptor):
        flushed.append(descriptor)
        if len(flushed) > 1:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch, pytest.raises(UserError, match=r"b\.jpg .* No space left"):
        patch.setattr(os, "fsync", fsync)
        run()
    assert names() == ["a.jpg"] and counts(run()) == (1, 1, 0)


# Kills a share just before each of its steps on the disk, each in a folder of its own.
KILLS = """
import hashlib, os, pathlib, signal, sys
from tagkd.data.records import Photo
from tagkd.inference.findings import Finding
from tagkd.share.record import Record
from tagkd.share.share import share

library, pairs = pathlib.Path("photos"), []
for path in sorted(library.rglob("*.jpg")):
    digest = hashlib.sha256(path.read_bytes()).hexdigest()
    pairs.append((Photo(path.name, path), Finding(path.name, 0, "public", [], [], digest=digest)))
steps = [(os, "fsync"), (Record, "begin"), (pathlib.Path, "replace"), (Record, "finish")]
for owner, name in steps:
    if not os.fork():
        setattr(owner, name, lambda *_: os.kill(os.getpid(), signal.SIGKILL))
        share(pairs, library, pathlib.Path(f"work-{name}"), pathlib.Path(f"out-{name}"))
    assert os.wait()[1] == signal.SIGKILL
"""


def test_after_a_kill_at_any_step_the_next_run_ends_as_an_unbroken_one(tmp_path):
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    subprocess.run([sys.executable, "-c", KILLS], check=True, env=environment)
    run()
    for step in ("fsync", "begin", "replace", "finish"):
        workdir, output = tmp_path / f"work-{step}", tmp_path / f"out-{step}"
        [left] = names(output)
        assert left == "a.jpg" if step == "finish" else left.endswith(".partial")
        held_back = share(judged({"a.jpg": "private"}), LIBRARY, workdir, output)
        assert held_back.no_longer_public == ([output / left] if step == "finish" else [])
        share(judged(), LIBRARY, workdir, output)
        assert names(output) == names()
        assert all((output / x).read_bytes() == (OUTPUT / x).read_bytes() for x in names())


def test_a_record_that_is_in_use_or_newer_is_refused():
    with record.opened(WORKDIR), pytest.raises(UserError, match="already being shared"):
        run()
    with contextlib.closing(sqlite3.connect(WORKDIR / "shares.sqlite")) as connection:
        connection.execute("PRAGMA user_version = 2")
    with pytest.raises(UserError, match="upgrade tagkd"):
        run()
    assert not OUTPUT.exists()
