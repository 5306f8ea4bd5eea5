"""An owner's verdicts and taste, as `Scanner` uses them."""

import contextlib
import dataclasses
import shutil
import stat

import pytest

import tagkd
from tagkd.core import model_files
from tagkd.core.errors import UserError
from tagkd.inference import owner
from tagkd.owner.store import Answer, open_store
from tagkd.privacy.pixels.model import PixelModel
from tests.helpers import photo_with
from tests.pixel_helpers import plain_photo, tiny_pixel_model


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return tiny_pixel_model(tmp_path_factory.mktemp("model"))


@pytest.fixture
def photos(tmp_path):
    photo_with(tmp_path / "photos/fine.jpg", image=plain_photo("public"))
    photo_with(tmp_path / "photos/child.jpg", ["family", "kids"], plain_photo("private"))
    return tmp_path / "photos"


@pytest.fixture
def mark(model, tmp_path):
    def mark(path, is_private):
        with contextlib.closing(open_store(tmp_path / "mine")) as store:
            return store.mark(list(tagkd.Scanner(model).looks(path)), is_private)

    return mark


@pytest.fixture
def judge(model, tmp_path):
    def judge(path):
        found = tagkd.Scanner(model, workdir=tmp_path / "mine").scan_one(path)
        return found.decision, found.decided_by

    return judge


def test_a_verdict_beats_the_model_and_follows_the_content(photos, mark, judge):
    mark(photos / "child.jpg", False)
    mark(photos / "fine.jpg", True)
    moved = (photos / "child.jpg").rename(photos / "other name.jpg")
    assert judge(moved) == ("public", "person")
    assert judge(photos / "fine.jpg") == ("private", "person")
    assert judge((photos / "fine.jpg").read_bytes()) == ("private", "person")
    photo_with(moved, ["family", "kids", "birthday"], plain_photo("private"))
    assert judge(moved) == ("private", "model")


def test_the_last_verdict_that_stands_counts(photos, mark, judge, tmp_path):
    mark(photos / "fine.jpg", True)
    second = mark(photos / "fine.jpg", False)
    assert judge(photos / "fine.jpg") == ("public", "person")
    with contextlib.closing(open_store(tmp_path / "mine")) as store:
        store.undo(second)
        assert stat.S_IMODE(store.path.stat().st_mode) == 0o600
    assert judge(photos / "fine.jpg") == ("private", "person")


def test_a_deleted_photo_still_teaches(photos, mark, model, tmp_path):
    mark(photos / "fine.jpg", True)
    (photos / "fine.jpg").unlink()
    photo_with(photos / "edited.jpg", ["bridge"], plain_photo("public"))
    found = tagkd.Scanner(model, workdir=tmp_path / "mine").scan_one(photos / "edited.jpg")
    assert found.decision in ("private", "review")
    assert (found.because, found.decided_by) == ([owner.LIKE_PRIVATE], "model")


def test_no_verdict_or_taste_clears_what_was_not_seen(photos, mark, judge):
    shutil.copy(photos / "fine.jpg", photos / "half.jpg")
    (photos / "half.jpg").write_bytes((photos / "fine.jpg").read_bytes()[:-25])
    mark(photos / "fine.jpg", False)
    with pytest.raises(UserError, match="could not be seen"):
        mark(photos / "half.jpg", False)
    assert judge(photos / "half.jpg") == ("unknown", "model")


def test_no_taste_clears_a_concept_that_the_owner_asked_for(model):
    (look,) = tagkd.Scanner(model).looks(plain_photo("review"))
    fine = Answer(False, look.network, look.features, look.margin)
    answers = {str(number): fine for number in range(5)}
    plain = PixelModel.load(model)
    assert owner.Owner(answers, plain).findings([look])[0].decision == "public"

    asked = plain.with_concepts({"whiteboard": look.features})
    look = dataclasses.replace(look, seen=asked.assess(look.features[None])[0])
    (found,) = owner.Owner(answers, asked).findings([look])
    assert found.decision == "private" and "whiteboard" in found.because


def test_with_a_workdir_every_photo_is_seen_at_full_size(photos, model, tmp_path):
    glancing = dataclasses.replace(PixelModel.load(model), glance_size=24)
    model_files.save(tmp_path / "m", glancing.to_files())
    glanced, full, owned = (
        tagkd.Scanner(tmp_path / "m", **options).scan_one(photos / "fine.jpg").p_private
        for options in ({}, {"full_size": True}, {"workdir": tmp_path / "mine"})
    )
    assert owned == full != glanced


def test_a_workdir_without_verdicts_is_named(photos, model, judge, caplog):
    assert judge(photos / "fine.jpg") == ("public", "model")
    assert "holds no verdicts" in caplog.text
    with pytest.raises(UserError, match="photos"):
        tagkd.Scanner(model, workdir=photos)
