"""The shared folder and its record, over several runs. A photo's colour is its decision."""

import contextlib
import csv
import errno
import io
import os
import pathlib
import random
import shutil
import sqlite3
import stat
import subprocess
import sys

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps

import tagkd
from tagkd.__main__ import main
from tagkd.core.errors import UserError
from tagkd.media import images
from tagkd.owner import workdirs
from tagkd.owner.preferences import PreferenceChanges
from tagkd.share import command, copier, record
from tests.helpers import FIXTURES, ROOT, snapshot
from tests.pixel_helpers import VIDEO, draw, mark, textured_photo

LIBRARY, WORKDIR, OUTPUT = map(pathlib.Path, ("photos", "work", "out"))
FIRST, SECOND, THIRD = (f"photo-00000{number}.jpg" for number in (1, 2, 3))


def add(name, number, decision="public", words=("bridge",)):
    return draw(LIBRARY / name, decision, number, words)


@pytest.fixture(autouse=True)
def _in_a_library(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    add("a.jpg", 1)
    add("trip/b.jpg", 2)


@pytest.fixture
def run(model):
    def run(output=OUTPUT, workdir=WORKDIR, allow=None, **switches):
        changes = PreferenceChanges(model, allow=allow)
        request = command.ShareRequest(
            str(LIBRARY), str(output), str(workdir), changes=changes, **switches
        )
        return command.scan_and_share(request, io.StringIO())

    return run


@pytest.fixture
def call_private(model):
    """Marks one photo private, and the rest of its colour fine, so that it alone is flagged."""

    def call_private(name, workdir=WORKDIR):
        mark(model, workdir, [x for x in LIBRARY.rglob("*.jpg") if x != LIBRARY / name], False)
        mark(model, workdir, [LIBRARY / name], True)

    return call_private


def counts(summary):
    return summary.copied, summary.already_there, len(summary.left_out)


def names(folder=OUTPUT):
    return sorted(path.relative_to(folder).as_posix() for path in snapshot(folder))


def stale(summary):
    return [os.path.relpath(file.path) for file in summary.stale]


def test_the_command_follows_the_model_and_then_the_owner(model, tmp_path, capsys):
    add("=child.jpg", 3, "private")
    add("screen.jpg", 4, "review")
    (LIBRARY / "film.mov").write_bytes(VIDEO)
    (LIBRARY / "letter.pdf").write_bytes(b"%PDF")
    os.utime(LIBRARY / "a.jpg", (1e9, 1e9))
    before = snapshot(LIBRARY)
    arguments = ["share", "photos", "--workdir=work", "--output=out", f"--model={model}"]
    assert main(arguments) == 0 and names() == [FIRST, SECOND]
    assert "2 copied to out, 0 already there\n4 left out" in capsys.readouterr().out
    assert b"bridge" not in (OUTPUT / FIRST).read_bytes()
    assert (OUTPUT / FIRST).stat().st_mtime > 1e9
    assert dict(csv.reader(io.StringIO((WORKDIR / "left-out.csv").read_text()))) == {
        "id": "why",
        "photos/=child.jpg": "it is private: children",
        "photos/screen.jpg": "it needs your review: a screen",
        "photos/film.mov": "it could not be judged: it is a video, which nothing here can judge",
        "photos/letter.pdf": "it is not a photo, nor a sidecar of one",
    }
    stored = [path for path in WORKDIR.iterdir() if not path.name.endswith(".lock")]
    assert len(stored) == 3 and {stat.S_IMODE(x.stat().st_mode) for x in stored} == {0o600}

    mark(model, WORKDIR, [LIBRARY / "screen.jpg", LIBRARY / "trip/b.jpg"], False)
    mark(model, WORKDIR, [LIBRARY / "a.jpg"], True)
    assert main(arguments) == 1 and names() == [FIRST, SECOND, THIRD]
    results, notes = capsys.readouterr()
    assert (
        f"  {tmp_path}/out/{FIRST}\n--remove_stale" in results and "you marked it private" in notes
    )
    assert main([*arguments, "--remove_stale"]) == 0 and names() == [SECOND, THIRD]
    assert main(arguments) == 0 and snapshot(LIBRARY) == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("photos --workdir=work", "give --output"),
        ("photos/a.jpg --workdir=work --output=out", "is not a folder"),
        ("photos --workdir=work --output=photos/out", "inside the library"),
        ("photos --workdir=work --output=out --allow=hom", "did you mean 'home'"),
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
def test_an_output_that_overlaps_is_refused(run, tmp_path, output, link, message):
    if link:
        pathlib.Path(link[0]).symlink_to(tmp_path / link[1])
    before = snapshot(tmp_path)
    with pytest.raises(UserError, match=message):
        run(output)
    assert snapshot(tmp_path) == before


def test_neutral_names_keep_the_originals_order(run):
    add("Clinic visit/14 Elm St.jpg", 3)
    textured_photo("public", 4).save(LIBRARY / "b.png")
    run()
    assert names() == [FIRST, "photo-000002.png", THIRD, "photo-000004.jpg"]
    originals = ["a.jpg", "b.png", "Clinic visit/14 Elm St.jpg", "trip/b.jpg"]
    for copy, original in zip(names(), originals, strict=True):
        assert Image.open(OUTPUT / copy).tobytes() == Image.open(LIBRARY / original).tobytes()


@pytest.mark.parametrize("obstacle", ["link", "file"])
def test_nothing_is_written_through_what_has_a_subfolders_name(run, tmp_path, obstacle):
    OUTPUT.mkdir()
    if obstacle == "link":
        (OUTPUT / "trip").symlink_to(tmp_path / LIBRARY)
    else:
        (OUTPUT / "trip").write_text("mine")
    before = snapshot(LIBRARY)
    summary = run(keep_names=True)
    assert (summary.copied, list(summary.left_out)) == (1, ["photos/trip/b.jpg"])
    assert snapshot(LIBRARY) == before and sorted(os.listdir(OUTPUT)) == ["a.jpg", "trip"]


def test_kept_names_are_distinct_on_any_disk_and_never_hidden(run, model):
    shutil.copy(FIXTURES / "red.heic", LIBRARY / "a.HEIC")
    shutil.copy(LIBRARY / "a.jpg", LIBRARY / "twin.jpg")
    add(".album/.c.jpg", 3)
    mark(model, WORKDIR, [x for x in LIBRARY.rglob("*") if x.is_file()], False)
    OUTPUT.mkdir()
    (OUTPUT / "A.jpg").write_text("mine")
    expected = ["A.jpg", "_album/_c.jpg", "a-2.jpg", "a-3.jpg", "trip/b.jpg", "twin.jpg"]
    assert counts(run(keep_names=True)) == (5, 0, 0) and names() == expected
    assert counts(run()) == (0, 5, 0) and names() == expected
    (WORKDIR / record.NAME).unlink()
    assert counts(run()) == (0, 5, 0) and names() == expected
    assert (OUTPUT / "A.jpg").read_text() == "mine"


def change_before_copying(monkeypatch, change):
    provide = copier.Copier.provide
    monkeypatch.setattr(copier.Copier, "provide", lambda *given: (change(), provide(*given))[1])


def test_only_the_bytes_that_were_judged_are_copied(run, monkeypatch):
    change_before_copying(monkeypatch, lambda: add("a.jpg", 1, "private"))
    assert "changed since the scan" in run().left_out["photos/a.jpg"] and names() == [FIRST]


def test_a_library_that_vanishes_while_it_is_copied_is_an_error(run, monkeypatch):
    change_before_copying(monkeypatch, lambda: [x.unlink() for x in LIBRARY.rglob("*.jpg")])
    with pytest.raises(UserError, match="vanished"):
        run()


def test_a_verdict_that_comes_during_the_scan_counts(run, call_private, monkeypatch):
    judge_all = command.LibraryScan.judge_all
    monkeypatch.setattr(
        command.LibraryScan, "judge_all", lambda scan: call_private("a.jpg") or judge_all(scan)
    )
    assert list(run().left_out) == ["photos/a.jpg"]


@pytest.mark.parametrize(("twin", "copies"), [("hidden/a.jpg", 1), ("Trash/a.jpg", 2)])
def test_the_same_picture_as_a_flagged_one_is_left_out_unless_that_was_deleted(run, twin, copies):
    add(twin, 1, words=["river"])
    assert run().copied == copies


def test_what_the_user_did_to_the_copies_stands(run):
    add("z/c.jpg", 3)
    run()
    (OUTPUT / FIRST).write_text("edited")
    (OUTPUT / SECOND).unlink()
    (OUTPUT / THIRD).rename(OUTPUT / "best.jpg")
    before = snapshot(OUTPUT)
    summary = run()
    assert counts(summary) == (0, 2, 1) and "removed" in summary.left_out["photos/trip/b.jpg"]
    assert "edited" in run(keep_date=True).left_out["photos/a.jpg"] and snapshot(OUTPUT) == before
    shutil.rmtree(OUTPUT)
    assert counts(run()) == (3, 0, 0)


def test_an_original_that_is_moved_or_tagged_gets_no_second_copy(run):
    run()
    (LIBRARY / "trip").rename(LIBRARY / "journey")
    add("a.jpg", 1, words=["river"])
    summary = run()
    assert counts(summary) == (0, 2, 0) and not summary.stale


def test_the_old_copy_of_a_redacted_photo_is_named_also_once_that_is_gone(run):
    run()
    add("a.jpg", 7)
    summary = run()
    assert (counts(summary), stale(summary)) == ((1, 1, 0), [f"out/{FIRST}"])
    (LIBRARY / "a.jpg").unlink()
    assert stale(run()) == [f"out/{FIRST}"]
    assert run(remove_stale=True).removed == 1 and names() == [SECOND, THIRD]


def test_untouched_copies_follow_the_flag_for_dates_and_a_sidecars_rotation(run):
    exif = Image.Exif()
    exif[0x8769] = {0x9003: "2019:07:14 10:11:12"}
    textured_photo("public").save(LIBRARY / "a.jpg", exif=exif)
    run(keep_date=True)
    assert b"2019:07" in (OUTPUT / FIRST).read_bytes()
    run()
    assert b"2019:07" not in (OUTPUT / FIRST).read_bytes()
    (LIBRARY / "a.jpg.json").write_text('{"Orientation": 6}')
    assert counts(run()) == (1, 1, 0) and names() == [FIRST, SECOND]
    assert dict(Image.open(OUTPUT / FIRST).getexif()) == {0x0112: 6}


@pytest.mark.parametrize("suffix", ["jpg", "png"])
def test_an_untouched_copy_follows_its_originals_rotation_and_date_but_not_its_rating(run, suffix):
    def save_and_run(tags):
        exif = Image.Exif()
        exif.update(tags)
        textured_photo("public").resize((96, 64)).save(LIBRARY / f"0.{suffix}", exif=exif)
        return counts(run(keep_date=True))

    copy = OUTPUT / f"photo-000001.{suffix}"
    save_and_run({})
    assert save_and_run({ExifTags.Base.Rating: 5}) == (0, 3, 0)
    assert save_and_run({ExifTags.Base.Orientation: 6}) == (1, 2, 0)
    assert ImageOps.exif_transpose(Image.open(copy)).size == (64, 96)
    dated = {ExifTags.IFD.Exif: {ExifTags.Base.DateTimeOriginal: "2019:07:14 10:11:12"}}
    assert save_and_run(dated) == (1, 2, 0) and b"2019:07" in copy.read_bytes()

    Image.open(copy).rotate(10).save(copy)
    edited = copy.read_bytes()
    assert save_and_run({}) == (0, 3, 0) and copy.read_bytes() == edited


CHANGES = ["none", "moved", "deleted", "edited", "folder renamed", "other output", "record lost"]


@pytest.mark.parametrize("change", [*CHANGES, "other workdir"])
def test_a_copy_that_is_no_longer_public_is_named_and_stays(run, call_private, change):
    run(workdir="first" if change == "other workdir" else WORKDIR)
    call_private("a.jpg")
    output, copy = OUTPUT, OUTPUT / FIRST
    if change == "moved":
        (LIBRARY / "a.jpg").rename(LIBRARY / "moved.jpg")
    elif change == "deleted":
        (LIBRARY / "a.jpg").unlink()
    elif change == "edited":
        copy.write_text("edited")
    elif change == "folder renamed":
        output = OUTPUT.rename("renamed")
        copy = output / FIRST
    elif change == "other output":
        output = "other"
    elif change == "record lost":
        (WORKDIR / record.NAME).unlink()
    assert stale(run(output)) == [str(copy)] and copy.exists()
    is_ours = change not in ("edited", "record lost", "other workdir")
    assert stale(run(output, remove_stale=True)) == ([] if is_ours else [str(copy)])
    assert copy.exists() != is_ours


def test_a_copy_that_was_removed_as_stale_returns_once_it_is_fine(run, call_private, model):
    run()
    call_private("a.jpg")
    (OUTPUT / FIRST).unlink()
    run()
    mark(model, WORKDIR, [LIBRARY / "a.jpg"], False)
    assert counts(run()) == (1, 1, 0)


def test_a_photo_that_was_flagged_by_its_tags_stays_named_after_it_is_deleted(run):
    run()
    add("a.jpg", 1, words=["family", "kids"])
    assert stale(run()) == [f"out/{FIRST}"]
    (LIBRARY / "a.jpg").unlink()
    assert stale(run()) == [f"out/{FIRST}"]


def test_a_private_photo_that_someone_else_put_in_the_output_is_named_and_never_deleted(run):
    draw(OUTPUT / ".thumbnails/x.jpg", "private")
    draw(OUTPUT / "harmless.jpg", "public", 9)
    assert stale(run(remove_stale=True)) == ["out/.thumbnails/x.jpg"] and len(names()) == 4


def test_a_full_disk_leaves_whole_photos_and_the_next_run_goes_on(run, monkeypatch):
    flushed = []

    def fsync(descriptor):
        flushed.append(descriptor)
        if len(flushed) > 1:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch, pytest.raises(UserError, match=r"2\.jpg .* No space left"):
        patch.setattr(os, "fsync", fsync)
        run()
    assert names() == [FIRST] and counts(run()) == (1, 1, 0)


# Kills a share just before each of its steps on the disk, each in a folder of its own.
KILLS = """
import os, pathlib, signal, sys
import contextlib
import tagkd
from tagkd.owner import workdirs
from tagkd.__main__ import main
from tagkd.share.record import CopyRecord

steps = [(os, "fsync"), (CopyRecord, "begin"), (pathlib.Path, "replace"), (CopyRecord, "finish")]
for owner, name in steps:
    if not os.fork():
        def kill(first, *rest, real=getattr(owner, name)):
            if name == "replace" and "out-" not in str(first):
                return real(first, *rest)
            os.kill(os.getpid(), signal.SIGKILL)

        setattr(owner, name, kill)
        main(["share", "photos", f"--workdir=work-{name}", f"--output=out-{name}", sys.argv[1]])
    assert os.wait()[1] == signal.SIGKILL
"""


def test_after_a_kill_at_any_step_the_next_run_ends_as_an_unbroken_one(run, model, tmp_path):
    run()
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    subprocess.run([sys.executable, "-c", KILLS, f"--model={model}"], check=True, env=environment)
    for step in ("fsync", "begin", "replace", "finish"):
        workdir, output = tmp_path / f"work-{step}", tmp_path / f"out-{step}"
        [left] = names(output)
        assert left == FIRST if step == "finish" else left.endswith(".partial")
        run(output, workdir)
        assert names(output) == names() and len(record.read_copies(workdir)) == 2
        assert all((output / x).read_bytes() == (OUTPUT / x).read_bytes() for x in names())


def test_a_record_that_is_in_use_or_newer_is_refused(run):
    run("first")
    with record.opened(WORKDIR), pytest.raises(UserError, match="already being shared"):
        run()
    with contextlib.closing(sqlite3.connect(WORKDIR / record.NAME)) as connection:
        connection.execute("PRAGMA user_version = 3")
    with pytest.raises(UserError, match="upgrade tagkd"):
        run()
    assert not OUTPUT.exists()


class Owner:
    """Does at random what owners do, and keeps an account of its own of what is private."""

    def __init__(self, model, seed):
        self.model, self.random = model, random.Random(seed)
        shutil.rmtree(LIBRARY)
        self.pictures = []  # The decision that each one's colour gets.
        self.files = {}  # The picture in each file.
        self.verdicts = {}  # By picture.
        self.allows_screens = False
        for _ in range(6):
            self.add()

    def free_path(self):
        return LIBRARY / self.random.choice(["", "trip"]) / f"{self.random.getrandbits(30)}.jpg"

    def write(self, path, picture, words=()):
        draw(path, self.pictures[picture], picture, words)
        self.files[path] = picture

    def add(self, path=None):
        self.pictures.append(self.random.choice(["public", "public", "review", "private"]))
        self.write(path or self.free_path(), len(self.pictures) - 1)

    def redact(self, path):
        self.add(path)

    def give_verdict(self, path):
        verdict = self.random.choice([True, False, False, None])
        mark(self.model, WORKDIR, [path], verdict)
        self.verdicts[self.files[path]] = verdict

    def retag(self, path):
        self.write(path, self.files[path], [self.random.choice(["bridge", "river"])])

    def duplicate(self, path):
        self.write(self.free_path(), self.files[path])

    def rename(self, path):
        self.duplicate(path)
        self.delete(path)

    def delete(self, path):
        if len(self.files) > 2:
            path.unlink()
            del self.files[path]

    def switch_rule(self, _):
        self.allows_screens = not self.allows_screens

    def lose_record(self, _):
        (WORKDIR / record.NAME).unlink(missing_ok=True)

    def rename_copy(self, _):
        for copy in sorted(OUTPUT.glob("*"))[:1]:
            copy.rename(OUTPUT / f"{self.random.getrandbits(30)}.jpg")

    def act(self):
        acts = [self.give_verdict] * 4 + [self.redact, self.retag, self.duplicate, self.rename]
        acts += [self.delete, self.switch_rule, self.lose_record, self.rename_copy]
        self.random.choice(acts)(self.random.choice(sorted(self.files)))

    def is_private(self, picture):
        allowed = ("public", "review") if self.allows_screens else ("public",)
        verdict = self.verdicts.get(picture)
        return self.pictures[picture] not in allowed if verdict is None else verdict

    def picture_in(self, path):
        pixels = np.asarray(images.decode(path.read_bytes()), float)
        drawn = (textured_photo(colour, number) for number, colour in enumerate(self.pictures))
        return int(np.argmin([np.abs(pixels - np.asarray(image)).mean() for image in drawn]))


@pytest.mark.parametrize("seed", range(6))
def test_no_history_leaves_a_copy_of_a_private_picture_unreported(model, run, seed):
    owner = Owner(model, seed)
    reported = set()
    for _ in range(25):
        for _ in range(owner.random.randint(1, 3)):
            owner.act()
        before = set(OUTPUT.glob("*"))
        rules = ["screen" if owner.allows_screens else "none"]
        summary = run(allow=rules, remove_stale=owner.random.random() < 0.2)
        private = {x for x in OUTPUT.glob("*") if owner.is_private(owner.picture_in(x))}
        assert private <= before and {str(path) for path in private} <= set(stale(summary))
        reported |= private
    assert reported


def test_to_hide_a_photo_after_calling_it_fine_is_the_last_word_until_the_next(run, model):
    mark(model, WORKDIR, [LIBRARY / "a.jpg"], False)
    run()
    (LIBRARY / "Private").mkdir()
    hidden = (LIBRARY / "a.jpg").rename(LIBRARY / "Private/a.jpg")
    assert stale(run()) == [f"out/{FIRST}"] and run("other").copied == 1
    scanner = tagkd.Scanner(model)
    [[(analysis, _)]] = scanner.judged(
        [next(x for x in tagkd.read_records(LIBRARY) if x.path == hidden)]
    )
    with contextlib.closing(workdirs.open_store(WORKDIR.absolute())) as store:
        store.mark([scanner.seen_photo(analysis)], False, "fine although it is hidden")
    assert stale(run()) == []
