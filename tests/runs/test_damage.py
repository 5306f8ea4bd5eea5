"""Each file of each kind of run is cut, deleted and altered in turn, and the run is repeated."""

import dataclasses
import errno
import functools
import json
import os
import re
import shutil
from unittest.mock import Mock

import numpy as np
import pytest
from etils import epath
from PIL import Image

import tagkd
from tagkd.core.errors import UserError
from tagkd.privacy.analyses import analyze
from tagkd.privacy.experiments import kd, semi
from tagkd.privacy.families import family_of
from tagkd.privacy.pixels import experiment as pixels
from tagkd.reports import page
from tagkd.training import checkpoints
from tests.helpers import FIXTURES, ROOT, change_family, sample_head, snapshot, spy_on
from tests.pixel_helpers import TINY_SIGLIP

# Every run writes these anew. Nothing reads the others until a student is trained again.
REWRITTEN = re.compile(r"results\.json|report\.html|predictions\.csv|\.config\.json|tensorboard")
UNUSED = re.compile(r"\.lock|candidates|\.(train|pool)(-\w+)?\.safetensors")
TIMED = re.compile(rb'"(train_examples_per_second|checksum)": [^,\n]*')


def cut(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def delete(path):
    path.unlink()


def alter(path):
    content = bytearray(path.read_bytes() or b" ")
    content[len(content) * 2 // 3] ^= 1
    path.write_bytes(content)


DAMAGES = [cut, delete, alter]


@pytest.fixture(autouse=True)
def no_drawing(monkeypatch):
    """Most of a repeated run's time would go on it."""
    monkeypatch.setattr(page, "plot_picture", lambda _, caption: page.EmbeddedImage("", caption))
    monkeypatch.setattr(page, "new_figure", lambda count=1, **_: (Mock(), [Mock()] * count))


def names(folder):
    return sorted(path.relative_to(folder).as_posix() for path in snapshot(folder))


def outcome(folder):
    """Each file that is used, without timings. Curves may change places."""
    found = {x: (folder / x).read_bytes() for x in names(folder) if not UNUSED.search(x)}
    found["report.html"] = found["report.html"][-100:]
    found["metrics.jsonl"] = b"".join(sorted(found.get("metrics.jsonl", b"").splitlines()))
    return {name: TIMED.sub(b"", content) for name, content in found.items()}


def damaged_copy(folder, name, damage):
    copy = folder.with_name("copy")
    shutil.rmtree(copy, ignore_errors=True)
    shutil.copytree(folder, copy)
    damage(copy / name)
    return copy


def tiny(folder, **config):
    return {"data": {"path": sample_head(folder / "a.csv", 120)}, "models": ("ngram",), **config}


def kd_job(folder):
    distill = {"teachers": ("ngram",), "temperatures": (1, 2)}
    (folder / "vectors").write_text("baby 1 0\nsunset 0 1\ncat 1 1\n")
    tagcnn = {"epochs": 1, "filters": 4, "vectors": str(folder / "vectors")}
    config = tiny(folder, models=("ngram", "tagcnn_kd"), distill=distill, tagcnn=tagcnn)
    return functools.partial(kd.run, config)


def semi_job(folder):
    return functools.partial(semi.run, tiny(folder, pseudo_labels="hard", rounds=1))


def active_job(folder):
    config = json.loads((FIXTURES / "release1/active/config.json").read_text())["config"]
    return functools.partial(tagkd.run_active, config | {"methods": ["uherding", "trust_tags"]})


def analyze_job(folder):
    kd.run(tiny(folder), folder / "source")
    config = {"analyses": ("calibration", "attack"), "attack": {"draws": 2}}
    return functools.partial(analyze.run, config, source=folder / "source")


def pixels_job(folder):
    rng = np.random.default_rng(0)
    rows = ["file_name,raters,votes_private"]
    (folder / "harmless").mkdir()
    for index in range(12):
        is_private = index % 2
        colours = rng.normal((220, 30, 30) if is_private else (30, 30, 220), 9, (4, 4, 3))
        image = Image.fromarray(colours.astype(np.uint8))
        image.save(folder / f"{index}.png")
        rows.append(f"{index}.png,1,{is_private}")
        if not is_private:
            image.save(folder / f"harmless/{index}.png")
    (folder / "photos.csv").write_text("\n".join(rows))
    (folder / "c.toml").write_text('[concepts]\nred = ["red"]\n[harmless]\nall = ["blue sky"]')
    paths = {"votes": folder, "harmless": folder / "harmless", "concepts": folder / "c.toml"}
    config = {"backbone": TINY_SIGLIP, "data": {"name": "sample"}, "vocabulary": 16, "folds": 2}
    config |= {"plain_margin": 2}
    config |= {key: str(path) for key, path in paths.items()}
    return functools.partial(pixels.run, config)


def assert_mended(job, folder, name, damage, caplog):
    copy = damaged_copy(folder, name, damage)
    caplog.clear()
    job(copy)
    assert outcome(copy) == outcome(folder), (name, damage)
    is_noticed = bool(re.search("making .* again|missing or damaged", caplog.text))
    # An analysis with no marker may as well be one that is newly asked for.
    is_optional = damage is delete and re.match("stages/(calibration|.*attack)", name)
    is_quiet = REWRITTEN.search(name) or UNUSED.search(name) or is_optional
    assert is_noticed != bool(is_quiet), (name, damage)


@pytest.mark.faults
@pytest.mark.parametrize("make_job", [kd_job, semi_job, active_job, analyze_job, pixels_job])
def test_any_damage_to_any_file_is_mended(make_job, tmp_path, caplog, monkeypatch):
    monkeypatch.chdir(ROOT)
    job = make_job(tmp_path)
    job(tmp_path / "run")
    for name in names(tmp_path / "run"):
        for damage in DAMAGES:
            assert_mended(job, tmp_path / "run", name, damage, caplog)


def test_a_sample_of_that(tmp_path, caplog):
    job = functools.partial(kd.run, tiny(tmp_path))
    job(tmp_path / "run")
    for name, damage in {
        "split1/scores/ngram.test.safetensors": cut,
        "split1/scores/ngram.validation.safetensors": alter,
        "split1/ngram": shutil.rmtree,
        "split1/ngram/model.json": alter,
        "stages/split1/ngram.json": alter,
        "config.json": delete,
    }.items():
        assert_mended(job, tmp_path / "run", name, damage, caplog)


def test_students_follow_their_teacher_only_if_it_comes_out_differently(tmp_path, monkeypatch):
    job = functools.partial(semi.run, tiny(tmp_path, pseudo_labels="hard", full_supervision=False))
    job(tmp_path / "run")
    (teacher,) = (x.relative_to(tmp_path / "run") for x in tmp_path.glob("run/split1/*/*/round0"))
    trained = spy_on(monkeypatch, "ngram")
    job(damaged_copy(tmp_path / "run", teacher, shutil.rmtree))
    assert len(trained) == 1

    train = family_of("ngram").train

    def train_on_fewer(job):
        return train(dataclasses.replace(job, train=job.train.take(range(9, len(job.train)))))

    change_family(monkeypatch, "ngram", train=train_on_fewer)
    copy = damaged_copy(tmp_path / "run", teacher, shutil.rmtree)
    job(copy)
    job(tmp_path / "anew")
    assert outcome(copy) == outcome(tmp_path / "anew") != outcome(tmp_path / "run")


@pytest.mark.faults
def test_a_temperature_that_is_chosen_anew_reaches_the_later_splits(tmp_path, monkeypatch):
    (config,) = kd_job(tmp_path).args
    config |= {"splits": (1, 2), "distill": config["distill"] | {"choose_once": True}}
    kd.run(config, tmp_path / "run")
    train = family_of("tagcnn").train
    change_family(monkeypatch, "tagcnn", train=lambda job: train(dataclasses.replace(job, seed=7)))
    copy = damaged_copy(tmp_path / "run", "split1/tagcnn_kd", shutil.rmtree)
    for folder in (copy, tmp_path / "anew"):
        kd.run(config, folder)
    assert outcome(copy) == outcome(tmp_path / "anew") != outcome(tmp_path / "run")


@pytest.mark.faults
def test_damage_to_a_run_that_is_only_read_is_one_line_or_harmless(tmp_path):
    job = analyze_job(tmp_path)
    expected = job(tmp_path / "whole")
    for name in names(tmp_path / "source"):
        for damage in DAMAGES:
            copy = damaged_copy(tmp_path / "source", name, damage)
            try:
                assert job(copy / "analysis", source=copy) == expected, (name, damage)
            except UserError as error:
                assert str(copy) in str(error)


def released(kind, tmp_path):
    folder = shutil.copytree(FIXTURES / "release1" / kind, tmp_path / "run")
    config = json.loads((folder / "config.json").read_text())["config"]
    return folder, functools.partial(getattr(tagkd, f"run_{kind}"), config)


@pytest.mark.faults
@pytest.mark.parametrize("kind", ["kd", "active"])
def test_damage_to_a_released_run_is_mended_or_one_line(kind, tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    folder, job = released(kind, tmp_path)
    for index, name in enumerate(names(folder)):
        damage = DAMAGES[index % 3]  # One for each file, since most repairs train three models.
        copy = damaged_copy(folder, name, damage)
        try:
            job(copy)
        except UserError as error:
            assert str(copy) in str(error) and (damage is alter or name == "config.json")
        else:
            assert set(outcome(copy)) >= {x for x in names(folder) if not UNUSED.search(x)}


def test_a_released_run_has_a_model_made_again_before_and_after_its_upgrade(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    folder, job = released("kd", tmp_path)
    trained = spy_on(monkeypatch, "ngram")
    job(damaged_copy(folder, "split1/ngram", shutil.rmtree))
    assert len(trained) == 1
    job(folder)
    assert len(trained) == 1
    job(damaged_copy(folder, "split1/ngram/weights.safetensors", alter))
    assert len(trained) == 2


def fail_on(monkeypatch, call, suffix):
    """Makes `os.stat`, or the reading of a file, fail as a disk does."""
    owner = os if call == "stat" else type(epath.Path())
    real = getattr(owner, call)

    def failing(path, *arguments, **options):
        if str(path).endswith(suffix):
            raise OSError(errno.EIO, os.strerror(errno.EIO), str(path))
        return real(path, *arguments, **options)

    monkeypatch.setattr(owner, call, failing)


@pytest.mark.parametrize("call", ["stat", "read_bytes"])
def test_an_error_from_storage_is_not_damage(tmp_path, monkeypatch, caplog, call):
    job = functools.partial(kd.run, tiny(tmp_path))
    job(tmp_path / "run")
    before = snapshot(tmp_path / "run")
    for suffix in ("/config.json", "ngram.json", "weights.safetensors", "test.safetensors"):
        with monkeypatch.context() as patch, pytest.raises(OSError, match="Input/output error"):
            fail_on(patch, call, suffix)
            job(tmp_path / "run")
    assert snapshot(tmp_path / "run") == before and "again" not in caplog.text


@pytest.fixture
def saved(tmp_path):
    """A folder with the checkpoints 1 and 2."""
    for step in (1, 2):
        arrays = {"x": np.random.default_rng(step).random(500, np.float32)}
        checkpoints.save(epath.Path(tmp_path / "run"), step, arrays, {"step": step, "more": 1111})
    return tmp_path / "run"


def restored_step(folder):
    found = checkpoints.restore(epath.Path(folder), {"x": 0})
    step = found.notes["step"]
    assert found.notes == {"step": step, "more": 1111}
    assert (found.arrays["x"] == np.random.default_rng(step).random(500, np.float32)).all()
    return step


@pytest.mark.faults
def test_any_damage_to_a_checkpoint_leaves_it_or_the_one_before(saved):
    steps = set()
    for name in names(saved / "2"):
        for damage in DAMAGES:
            steps.add(restored_step(damaged_copy(saved, f"2/{name}", damage)))
    assert steps == {1, 2}


def test_an_error_from_storage_does_not_condemn_a_checkpoint(saved, monkeypatch, caplog):
    # TensorStore reports a failure of storage as a ValueError.
    monkeypatch.setattr(checkpoints, "_load", Mock(side_effect=ValueError("UNAVAILABLE")))
    fail_on(monkeypatch, "read_bytes", "manifest.ocdbt")
    with pytest.raises(OSError, match="Input/output error"):
        restored_step(saved)
    assert "damaged" not in caplog.text
