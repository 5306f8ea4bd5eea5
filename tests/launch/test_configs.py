import os
import pathlib

import pytest

from tagkd.active.settings import ActiveSettings
from tagkd.core.errors import UserError
from tagkd.core.settings import from_config
from tagkd.launch.configs import load_config
from tagkd.launch.experiments import parse_job
from tagkd.privacy.settings import AnalysisSettings, KdSettings, SemiSettings


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("kd", KdSettings),
        ("semi", SemiSettings),
        ("analyze", AnalysisSettings),
        ("active", ActiveSettings),
    ],
)
def test_python_and_the_shell_have_the_same_defaults(name, kind):
    assert from_config(kind, load_config(name)) == from_config(kind, {})


@pytest.mark.parametrize(
    "flag", ["--workdir", "--config.data.path", "--config.distill.teacher_run"]
)
def test_an_unset_shell_variable_is_no_default(flag):
    for arguments in ([f"{flag}="], [flag, ""]):
        with pytest.raises(UserError, match=f"{flag} has no value"):
            parse_job("kd", "", arguments)


def test_mistakes_in_naming_or_writing_a_config(tmp_path):
    with pytest.raises(UserError, match="a variant is written :best"):
        load_config("kd", "best")
    (tmp_path / "plain.py").write_text("def get_config():\n    return {'seed': 1}\n")
    with pytest.raises(UserError, match="must return a ConfigDict"):
        load_config("kd", str(tmp_path / "plain.py"))


def test_a_path_may_be_an_object():
    assert from_config(KdSettings, {"data": {"path": pathlib.Path("a.csv")}}).data.path == "a.csv"


def test_a_config_that_is_rewritten_at_once_is_read_anew(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.dont_write_bytecode", False)
    path = tmp_path / "own.py"
    for seed in (1, 2):
        path.write_text(
            f"import ml_collections as m\nget_config = lambda: m.ConfigDict({{'seed': {seed}}})"
        )
        os.utime(path, (0, 0))
        assert load_config("kd", str(path)).seed == seed
