"""Finds an experiment's config, packaged or the user's own, and applies `--config.KEY` to it."""

import os
import pathlib
import runpy
import sys
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from absl import flags

import tagkd
from tagkd.core.errors import UserError, first_line, require, suggestion
from tagkd.core.settings import flatten
from tagkd.launch import parsing

_PACKAGE = pathlib.Path(tagkd.__file__).parent
# A wheel has the configs inside the package, and a checkout has them beside it.
CONFIGS = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"


def load_config(name: str, config: str = "") -> Any:
    """The `ConfigDict` that `tagkd NAME --config=CONFIG` uses: `load_config("kd", ":best")`."""
    loaded = _load(_locate(name, config), overrides=[]).value
    require(
        hasattr(loaded, "to_dict"),
        f"get_config in {config} must return a ConfigDict; start from tagkd.load_config({name!r})",
    )
    return loaded


def load_with_overrides(
    name: str, config: str, overrides: Sequence[str], beside: Iterable[str] = ()
) -> Any:
    """That `ConfigDict`, changed by `overrides`: arguments such as `--config.seed=1`.

    Any other argument is refused. `beside` names the command's other flags, for that message.
    """
    defaults = flatten(load_config(name, config).to_dict())
    _require_known_keys(overrides, defaults)
    flag = _load(_locate(name, config), overrides, beside)
    for key, value in flag.override_values.items():
        # An unset shell variable must not mean the default data, or pass for no change.
        may_be_cleared = defaults[key] != "" and key != "data.path"
        require(value != "" or may_be_cleared, f"--config.{key} has no value")
    return flag.value


def load_sweep(name: str, config: str) -> Any:
    """The `SWEEP` of that config's file, or None."""
    return runpy.run_path(_locate(name, config).partition(":")[0]).get("SWEEP")


def describe_keys(name: str, config: str) -> str:
    """A line for each key of that `ConfigDict`, with its value."""
    keys = flatten(load_config(name, config).to_dict())
    return "\n".join(f"  --config.{key}={value!r}" for key, value in keys.items())


def default_workdir(name: str, config: str) -> str:
    """`runs/NAME`, or `runs/NAME-VARIANT`."""
    after_file = config.rpartition(".py")[2]
    return f"runs/{name}{after_file.replace(':', '-')}"


def _locate(name: str, config: str) -> str:
    """`FILE[:VARIANT]`, where `FILE` is the packaged config if it is absent or has its name."""
    path, colon, variant = config.partition(":")
    if not os.path.exists(path) and path in ("", f"{name}.py", f"configs/{name}.py"):
        path = str(CONFIGS / f"{name}.py")
    advice = f"; a variant is written :{path}" if path.isidentifier() else ""
    require(os.path.isfile(path), f"no such config file: {path}{advice}")
    return path + colon + variant


def _load(config: str, overrides: Sequence[str], beside: Iterable[str] = ()) -> Any:
    """The `--config` flag of ml_collections, once it has run the file and read `overrides`."""
    from ml_collections import config_flags  # `predict` starts sooner without it.

    values = flags.FlagValues()
    argv = ["tagkd", f"--config={config}", *overrides]
    config_flags.DEFINE_config_file("config", flag_values=values, sys_argv=argv)
    for name in set(beside) - {"config"}:  # absl then offers `--workdir` for `--wordir`.
        flags.DEFINE_string(name, None, "Read already.", flag_values=values)
    # Python would run a file's old bytecode after an edit that keeps its size and its second.
    before, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        others = values(argv)[1:]
    except UserError:
        raise
    except flags.Error as error:
        raise UserError(f"{first_line(error)}; see --help") from error
    except Exception as error:  # A config is the user's own program, and may raise anything.
        raise UserError(f"cannot load {config} with these flags: {first_line(error)}") from error
    finally:
        sys.dont_write_bytecode = before
    parsing.require_only_flags(others)
    return values["config"]


def _require_known_keys(overrides: Sequence[str], keys: Collection[str]) -> None:
    """Names a wrong key in full. ml_collections names only the piece that it could not find."""
    for argument in overrides:
        flag, dot, key = argument.partition("=")[0].partition(".")
        if dot and flag in ("--config", "-config", "--noconfig", "-noconfig"):
            require(key in keys, f"unknown config key {key!r}{suggestion(key, keys)}")
