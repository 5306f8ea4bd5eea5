"""An owner's verdicts, rules and workdir, as a scan uses them."""

import contextlib
import dataclasses
import io
import json
import shutil
import stat

import pytest
from PIL import Image

import tagkd
from tagkd.__main__ import main
from tagkd.core import model_files
from tagkd.core.errors import UserError
from tagkd.inference import predictor
from tagkd.media import identity
from tagkd.owner import verdicts, workdirs
from tagkd.privacy.pixels.model import SceneModel
from tests.helpers import exiftool_jobs, needs_exiftool
from tests.pixel_helpers import draw, mark, textured_photo


@pytest.fixture(autouse=True)
def photos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    draw(tmp_path / "photos/fine.jpg", "public")
    draw(tmp_path / "photos/child.jpg", "private", words=["family", "kids"])
    return tmp_path / "photos"


@pytest.fixture
def judge(model):
    def judge(path, model=model):
        found = tagkd.Scanner(model, workdir="mine").scan_one(path)
        return found.decision, found.decided_by, *(x["kind"] for x in found.detections)

    return judge


def test_a_verdict_beats_the_model_and_follows_the_picture(photos, model, judge):
    mark(model, "mine", [photos / "child.jpg"], False)
    mark(model, "mine", [photos / "fine.jpg"], True)
    moved = (photos / "child.jpg").rename(photos / "other name.jpg")
    assert judge(moved)[:2] == ("public", "person")
    assert judge((photos / "fine.jpg").read_bytes())[:2] == ("private", "person")
    draw(moved, "private", words=["birthday"])
    assert judge(moved)[:2] == ("public", "person")
    draw(moved, "private", number=1)
    assert judge(moved)[:2] == ("private", "model")


@needs_exiftool
def test_a_verdict_outlasts_a_rating_and_a_rotation_in_every_format(photos, model):
    paths = [photos / f"a.{kind}" for kind in ("jpg", "png", "webp", "tif", "heic", "avif", "gif")]
    tagkd.Scanner(model).scan_one(photos / "fine.jpg")  # Teaches Pillow to write HEIC.
    for number, path in enumerate(paths):
        textured_photo("public", number, (64, 64)).save(path)
    mark(model, "mine", paths, True)
    exiftool_jobs(dict.fromkeys(paths, ("-XMP:Rating=5", "-Orientation#=6")))
    found = tagkd.Scanner(model, workdir="mine").scan(paths)
    assert [(x.decision, x.decided_by) for x in found] == [("private", "person")] * len(paths)


def test_the_last_verdict_that_stands_counts_and_can_be_removed(photos, model, judge, tmp_path):
    mark(model, "mine", [photos / "fine.jpg"], True)
    second = mark(model, "mine", [photos / "fine.jpg"], False)
    assert judge(photos / "fine.jpg")[:2] == ("public", "person")
    with contextlib.closing(workdirs.open_store(tmp_path / "mine")) as store:
        store.undo(second)
        assert stat.S_IMODE(store.path.stat().st_mode) == 0o600
    assert judge(photos / "fine.jpg")[:2] == ("private", "person")
    mark(model, "mine", [photos / "fine.jpg"], None)
    assert judge(photos / "fine.jpg") == ("public", "model")


@pytest.mark.parametrize("by", ["thumbnail", "features"])
def test_a_version_of_a_private_photo_is_flagged_among_fine_neighbours(
    photos, model, judge, monkeypatch, by
):
    monkeypatch.setattr(verdicts, "_SAME_SCENE", 2 if by == "thumbnail" else 0.9995)
    monkeypatch.setattr(identity, "_NEAR", identity._NEAR if by == "thumbnail" else 0)
    mark(model, "mine", [draw(photos / f"{n}.jpg", "public", n) for n in range(1, 30)], False)
    secret = textured_photo("public", 99, (192, 144))
    secret.save(photos / "secret.png")
    mark(model, "mine", [photos / "secret.png"], True)
    smaller = io.BytesIO()
    secret.resize((128, 96)).save(smaller, "JPEG", quality=90)
    assert judge(smaller.getvalue()) == ("review", "model", "copy")
    assert judge(textured_photo("public", 50)) == ("public", "model")
    if by == "thumbnail":
        assert judge(secret.transpose(Image.Transpose.ROTATE_90))[2:] == ("copy",)


def test_no_number_of_fine_verdicts_clears_a_similar_photo(photos, model, judge):
    mark(model, "mine", [draw(photos / f"{n}.jpg", "review", n) for n in range(20)], False)
    assert judge(textured_photo("review", 50)) == ("review", "model", "screen")


def test_a_deleted_photo_still_flags_what_resembles_it_and_nothing_else(
    photos, model, judge, monkeypatch
):
    monkeypatch.setattr(verdicts, "_SAME_SCENE", 2)
    mark(model, "mine", [photos / "fine.jpg"], True)
    (photos / "fine.jpg").unlink()
    assert judge(textured_photo("public", 1))[1:] == ("model", "similar")
    allowed = tagkd.Scanner(model, workdir="mine", allow=["screen"])
    assert allowed.scan_one(textured_photo("review", 1)).is_clear


def test_the_personal_model_starts_from_todays_scene_model(photos, model, tmp_path):
    mark(model, "mine", [photos / "fine.jpg"], True)
    loaded = SceneModel.load(model)
    model_files.save(tmp_path / "m", dataclasses.replace(loaded, bias=1.0).to_files())
    first, other = (
        tagkd.Scanner(name, workdir="mine").judge._personal_model.anchors.margins
        for name in (model, "m")
    )
    assert other == pytest.approx(first + 1)


@pytest.fixture
def run(model, capsys):
    def run(command, *arguments):
        more = ["--output=out"] if command == "share" else ["--format=jsonl"]
        status = main([command, *arguments, *more])
        output, notes = capsys.readouterr()
        return status, output, notes

    return run


def test_the_workdir_keeps_all_that_decided_until_it_is_changed(run, model, tmp_path):
    def kept():
        with contextlib.closing(workdirs.open_store(tmp_path / "mine")) as store:
            return dataclasses.astuple(store.preferences())

    tag_model = shutil.copytree(predictor.BUNDLED, tmp_path / "tags")
    flags = [f"--model={model}", "--tag_model=tags", "--also=map", "--allow=children,home"]
    run("share", "photos", "--workdir=mine", *flags)
    run("share", "photos", "--workdir=mine", "--also=dog")
    expected = (str(model), str(tag_model), ("map", "dog"), ("children", "home"))
    assert kept() == expected
    _, output, notes = run("scan", "photos/child.jpg", "--workdir=mine")
    assert "children" not in json.loads(output)["because"] and "--allow=children,home" in notes
    assert "children" in run("scan", "photos", "--workdir=mine", "--allow=none")[1]
    assert run("share", "photos", "--workdir=mine", "--forget=cat")[0] == 2 and kept() == expected
    run("share", "photos", "--workdir=mine", "--forget=map", "--allow=none", "--tag_model=bundled")
    assert kept() == (str(model), "", ("dog",), ())


def test_a_mistyped_workdir_is_refused_and_not_made(photos, run, model, tmp_path):
    def share(*arguments):
        return run("share", f"--model={model}", *arguments)

    mark(model, "mine", [photos / "fine.jpg"], True)
    status, _, notes = share("photos", "--workdir=mien")  # Before the list knows of `mine`.
    assert status == 2 and f"--workdir={tmp_path}/mine" in notes
    assert share("photos", "--workdir=mine")[0] == 0
    draw(photos / "trip/a.jpg", "review")
    shutil.copytree(photos, tmp_path / "copied")
    for library in ("photos", "photos/trip", "copied"):
        status, _, notes = share(library, "--workdir=else/where")
        assert status == 2 and f"--workdir={tmp_path}/mine" in notes
    assert run("scan", "photos", "--workdir=else/where")[0] == 2
    assert share("photos")[0] == 0 and not list((tmp_path / "out").iterdir())
    assert not (tmp_path / "mien").exists() and not (tmp_path / "else").exists()

    (tmp_path / "mine").rename(tmp_path / "unplugged")
    assert "bring them back" in share("photos")[2]
    assert (
        share("photos", "--start_afresh")[0] == 0 and len(list((tmp_path / "out").iterdir())) == 1
    )


def test_a_private_verdict_in_another_workdir_keeps_a_picture_in(photos, run, model, tmp_path):
    mark(model, "one", [photos / "fine.jpg"], True)
    workdirs.register(tmp_path / "one", photos)
    mark(model, "two", [photos / "child.jpg"], True)
    assert run("share", "photos", "--workdir=two", f"--model={model}")[0] == 0
    assert "in another workdir" in (tmp_path / "two/left-out.csv").read_text()
    assert not list((tmp_path / "out").iterdir())


def test_scan_follows_the_default_workdir(photos, run, model):
    mark(model, workdirs.default_workdir(), [photos / "fine.jpg"], True)
    run("share", "photos", f"--model={model}")
    assert json.loads(run("scan", "photos/fine.jpg")[1])["decided_by"] == "person"


@pytest.mark.parametrize("damage", ["emptied", "deleted", "overwritten"])
def test_a_damaged_store_is_never_made_anew(photos, run, model, tmp_path, damage):
    run("share", "photos", "--workdir=mine", f"--model={model}")
    store = tmp_path / "mine/verdicts.sqlite"
    store.write_bytes(b"" if damage == "emptied" else b"not a database, but long enough for one")
    if damage == "deleted":
        store.unlink()
    for command in ("share", "scan"):
        status, _, notes = run(command, "photos", "--workdir=mine", f"--model={model}")
        assert status == 2 and "verdicts.sqlite" in notes
    assert not store.exists() or store.stat().st_size < 100


def test_a_workdir_without_verdicts_is_named(photos, model, judge, caplog):
    assert judge(photos / "fine.jpg") == ("public", "model")
    assert "holds no verdicts" in caplog.text
    with pytest.raises(UserError, match="photos"):
        tagkd.Scanner(model, workdir=photos)
