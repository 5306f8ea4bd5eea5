import dataclasses
import json
import os
import shutil

import pytest
from etils import epath

from tagkd.core import files, spreadsheets
from tagkd.core.errors import UserError
from tagkd.runs.folder import open_run
from tests.helpers import snapshot


@dataclasses.dataclass(frozen=True)
class Settings:
    rate: float = 1.0
    sizes: tuple[int, ...] = (1, 2)
    accumulate: int = 1


def opened(folder, settings=None, digest="a", devices=("cpu",), experiment="kd"):
    return open_run(folder, experiment, settings or Settings(), {"data": digest}, devices)


def test_a_finished_stage_is_skipped_even_on_other_devices(tmp_path):
    with opened(tmp_path) as run:
        with pytest.raises(ZeroDivisionError):
            run.stage("a/b", lambda: 1 / 0)
        assert run.stage("a/b", lambda: {"x": 1}) == {"x": 1}
    with opened(tmp_path, Settings(accumulate=4), devices=["tpu"] * 8) as run:
        assert run.stage("a/b", lambda: {"x": 2}) == {"x": 1}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"settings": Settings(rate=2.0)}, "rate is 1.0 there, 2.0 here"),
        ({"digest": "b"}, "the data has changed"),
        ({"experiment": "active"}, "belongs to a 'kd' run"),
    ],
)
def test_another_identity_is_refused_and_changes_nothing(tmp_path, change, message):
    with opened(tmp_path):
        pass
    before = snapshot(tmp_path)
    with pytest.raises(UserError, match=message), opened(tmp_path, **change):
        pass
    assert snapshot(tmp_path) == before


def test_a_folder_from_before_a_new_key_still_resumes(tmp_path):
    with opened(tmp_path) as run:
        description = run.description()
    del description["config"]["sizes"]
    (tmp_path / "config.json").write_text(json.dumps(description))
    shutil.rmtree(tmp_path / "stages")
    with opened(tmp_path) as run:
        assert run.description()["config"] == {"rate": 1.0, "accumulate": 1}


def test_a_second_job_and_a_strangers_folder_are_refused(tmp_path):
    with opened(tmp_path / "a"), pytest.raises(UserError, match="another job"):
        opened(tmp_path / "a").__enter__()
    with pytest.raises(UserError, match="not a run's folder"):
        opened(tmp_path).__enter__()


def test_a_rewritten_curve_stands_once(tmp_path):
    with opened(tmp_path) as run:
        run.write_curve({"model": "a"}, [{"step": 1}, {"step": 2}])
        run.write_curve({"model": "a", "round": 2}, [{"step": 1}])
        run.write_curve({"model": "a"}, [{"step": 1}])
        assert [(line.get("round"), line["step"]) for line in run.curves()] == [(None, 1), (2, 1)]


def test_a_failed_write_keeps_the_old_file(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    files.write(epath.Path(tmp_path / "x"), "old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        files.write(epath.Path(tmp_path / "x"), "new")
    assert snapshot(tmp_path) == {tmp_path / "x": b"old"}


def test_csv_text_is_never_a_formula():
    assert spreadsheets.csv_text([["=1+1", -2, "007"]]) == "'=1+1,-2,007\r\n"
