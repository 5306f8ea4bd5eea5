"""Every file of a folder is accounted for, and evidence adds up."""

import dataclasses
import json
import os
import random
from unittest import mock

import pytest

from tagkd.core.errors import UserError
from tagkd.data.albums import read_album
from tagkd.data.context import ReadContext
from tagkd.data.reader import read_records
from tagkd.media.metadata import inspection
from tests.helpers import photo_with, read_examples, xmp

VIDEO = b"\0\0\0\x18ftypisom" + bytes(40)
WORDS = ["sea", "kids", "night", "bébé", "new york"]


def read(folder):
    context = ReadContext.lenient()
    return list(read_records(folder, context)), context.skipped


def add_random_file(folder, rng):
    name = rng.choice(["a", "B", ".c", "._d", "é 1", "7", "Thumbs", "metadata", "photo_1"])
    suffix = rng.choice(
        [".jpg", ".JPG", "", ".xmp", ".json", ".cr3", ".mp4", ".txt", ".db", ".csv"]
    )
    path = folder / rng.choice(["", "x", "x/y", ".hidden", "#recycle", "@eaDir"]) / (name + suffix)
    path.parent.mkdir(parents=True, exist_ok=True)
    words = rng.sample(WORDS, rng.randrange(3))
    others = [
        b"",
        VIDEO,
        b"id,tags\n",
        xmp(words),
        xmp(words)[:200],
        json.dumps({"tags": words}).encode(),
    ]
    if rng.random() < 0.5:
        photo_with(path, words)
    else:
        path.write_bytes(rng.choice(others))


@pytest.mark.parametrize("seed", range(40))
def test_a_random_folder_is_accounted_for_and_more_evidence_loses_no_tag(tmp_path, seed):
    rng = random.Random(seed)
    photo_with(tmp_path / "first.jpg", ["lake"])
    for _ in range(rng.randrange(25)):
        add_random_file(tmp_path, rng)
    photos, skipped = read(tmp_path)
    judged = {photo.path for photo in photos if photo.path}
    for path in filter(os.path.isfile, tmp_path.rglob("*")):
        is_passed_over = not skipped.ignored.keys().isdisjoint([path, *path.parents])
        assert [path in judged, path in skipped.left_out, is_passed_over].count(True) == 1, path
        if path.read_bytes().startswith((b"\xff\xd8", VIDEO)) and is_passed_over:
            assert path.parent.name in ("#recycle", "@eaDir")

    chosen = rng.sample(sorted(judged), min(3, len(judged)))
    for path in chosen:
        with (path.parent / f"{path.name}.XMP").open("xb") as sidecar:
            sidecar.write(rng.choice([xmp(["more"]), xmp([]), b"<broken"]))
    rows = [
        json.dumps({"file_name": str(x.relative_to(tmp_path)), "tags": ["row"]}) for x in chosen
    ]
    (tmp_path / "metadata.jsonl").write_text("\n".join(rows) + "\n")
    after = {photo.path: set(photo.tags) for photo in read(tmp_path)[0]}
    assert all(set(x.tags) <= after.get(x.path, set()) for x in photos if x.path)
    assert all("row" in after[path] for path in chosen)


def test_a_photo_is_known_by_its_content(tmp_path):
    names = [
        "IMG_1",
        ".hidden.jpg",
        ".secret/a.jpg",
        "._b.jpg",
        "Thumbs.db",
        "c.xmp",
        "metadata.csv",
        "d.mp4",
    ]
    for name in names:
        photo_with(tmp_path / name, ["kids"])
    (tmp_path / "labels.sqlite").touch()
    photos, skipped = read(tmp_path)
    assert {photo.id: photo.tags for photo in photos} == dict.fromkeys(names, ("kids",))
    assert not skipped.doubts


def test_only_clutter_is_left_out_without_a_doubt(tmp_path, caplog):
    for name in [
        "a.jpg",
        "#recycle/b.jpg",
        "$RECYCLE.BIN/c.jpg",
        "x/@eaDir/d.jpg",
        ".Trash-1000/e.jpg",
    ]:
        photo_with(tmp_path / name, ["sea"])
    for name in [
        ".DS_Store",
        "._a.jpg",
        "Thumbs.db",
        "a.AAE",
        "work/labels.sqlite",
        "work/export/metadata.csv",
    ]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("x")
    with caplog.at_level("INFO", "tagkd"):
        photos, skipped = read(tmp_path)
    assert ([photo.id for photo in photos], skipped.doubts) == (["a.jpg"], 0)
    assert "left out as clutter: 9" in caplog.text

    others = {"film.jpg": VIDEO, "all.zip": b"PK", "work/b.pdf": b"%PDF", "lone.json": b"{}"}
    for name, content in others.items():
        (tmp_path / name).write_bytes(content)
    (tmp_path / "gone.jpg").symlink_to(tmp_path / "nowhere")
    os.mkfifo(tmp_path / "pipe.jpg")
    left_out = read(tmp_path)[1].left_out
    assert set(left_out) == {tmp_path / name for name in [*others, "gone.jpg", "pipe.jpg"]}
    assert all(f"skipped {path}: {cause}" in caplog.text for path, cause in left_out.items())


def test_an_unreadable_subfolder_is_named_and_the_reading_goes_on(tmp_path, monkeypatch):
    for name in ("a/1.jpg", "b/2.jpg", "c/3.jpg"):
        photo_with(tmp_path / name, ["sea"])
    scandir = os.scandir

    def refuse(path):  # The tests may run as root, whom no mode keeps out.
        if path == tmp_path / "b":
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refuse)
    photos, skipped = read(tmp_path)
    assert [photo.id for photo in photos] == ["a/1.jpg", "c/3.jpg"]
    assert skipped.left_out == {tmp_path / "b": "the folder cannot be listed: Permission denied"}
    assert [photo.id for photo in read_album(tmp_path)] == ["a/1.jpg", "c/3.jpg"]


def test_a_broken_table_costs_no_photo_its_keywords(tmp_path):
    photo_with(tmp_path / "a.jpg", ["kids"])
    (tmp_path / "metadata.csv").write_bytes(bytes(range(256)))
    photos, skipped = read(tmp_path)
    assert ([photo.tags for photo in photos], skipped.doubts) == ([("kids",)], 1)
    with pytest.raises(UserError, match="it is not text"):
        list(read_records(tmp_path))


def test_flat_splits_minus_one_and_several_labels(tmp_path):
    for name in ("train/a.jpg", "train/b.jpg", "test/c.jpg"):
        photo_with(tmp_path / name, ["sea"])
    assert [(x.label, x.part) for x in read_album(tmp_path)] == [
        ("", "test"),
        ("", "train"),
        ("", "train"),
    ]

    def labels(*cells):
        rows = zip(("train/a.jpg", "train/b.jpg", "test/c.jpg"), cells, strict=True)
        (tmp_path / "metadata.csv").write_text(
            "file_name,label\n" + "".join(f'{x},"{y}"\n' for x, y in rows)
        )
        return [photo.label for photo in read_album(tmp_path)]

    assert labels("bear", "-1", "tench, Tinca tinca") == ["bear", "", "tench, Tinca tinca"]
    for several in ("bear;birds", "bear|birds", "bear, birds", "['bear', 'birds']"):
        with pytest.raises(UserError, match=r"line 3: .* is several labels"):
            labels("bear", several, "birds")
    labels("private", "-1", "public")
    assert read_examples(str(tmp_path)).labels.tolist() == [1, -1, 0]


def test_a_listed_file_that_is_no_photo_is_opened_once(tmp_path):
    photo_with(tmp_path / "a.jpg", ["sea"])
    (tmp_path / "b.txt").write_text("words")
    (tmp_path / "metadata.csv").write_text("file_name,tags\na.jpg,sea\nb.txt,night\n")
    inspect = mock.Mock(wraps=inspection.inspect)
    photos = list(
        read_records(tmp_path, dataclasses.replace(ReadContext.lenient(), inspect=inspect))
    )
    assert [len(photo.faults) for photo in photos] == [0, 1]
    assert sorted(call.args[0].name for call in inspect.call_args_list) == ["a.jpg", "b.txt"]
