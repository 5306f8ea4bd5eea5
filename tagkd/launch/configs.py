"""Finds an experiment's config, packaged or the user's own, and applies the flags to it."""

import itertools
import os
import pathlib
import re
from collections.abc import Mapping, Sequence
from typing import Any

from absl import flags

import tagkd
from tagkd.core.errors import UserError, first_line, require, suggestion
from tagkd.core.settings import flatten
from tagkd.launch.common import take_flag, wants_help

_PACKAGE = pathlib.Path(tagkd.__file__).parent
# A wheel has the configs inside the package, and a checkout has them beside it.
CONFIGS = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"


def _config_argument(given: str, packaged: str) -> str:
    """`FILE[:variant]`, where `FILE` is the packaged config if it is absent or has its name."""
    path, colon, variant = re.fullmatch(r"(.*?)(:?)((?<=:)[^:/\\]*|)", given).groups()  # type: ignore[union-attr]
    if not os.path.exists(path) and path in ("", f"{packaged}.py", f"configs/{packaged}.py"):
        path = str(CONFIGS / f"{packaged}.py")
    advice = f"; a variant is written :{path}" * path.isidentifier()
    require(os.path.isfile(path), f"no such config file: {path}{advice}")
    return path + colon + variant


def _load(argument: str, overrides: Sequence[str]) -> flags.FlagValues:
    from ml_collections import config_flags  # `predict` starts sooner without it.

    values, argv = flags.FlagValues(), ["", f"--config={argument}", *overrides]
    config_flags.DEFINE_config_file("config", flag_values=values, sys_argv=argv)
    flags.DEFINE_string("workdir", "", "The run's folder.", flag_values=values)
    try:
        extra = values(argv)[1:]
    except UserError:
        raise
    except flags.Error as error:
        raise UserError(f"{first_line(error)}; see --help") from error
    except Exception as error:  # A config is the user's own program, and may raise anything.
        raise UserError(f"cannot load {argument} with these flags: {first_line(error)}") from error
    require(not extra, f"unexpected argument {extra[:1]}; flags have the form --name=value")
    return values


def load_config(name: str, config: str = "") -> Any:
    """The `ConfigDict` that `tagkd NAME --config=CONFIG` uses: `load_config("kd", ":best")`."""
    loaded = _load(_config_argument(config, name), []).config
    require(
        hasattr(loaded, "to_dict"),
        f"get_config in {config} must return a ConfigDict; start from tagkd.load_config({name!r})",
    )
    return loaded


def _check_flags(arguments: Sequence[str], keys: Mapping[str, Any]) -> None:
    for item, following in itertools.zip_longest(arguments, arguments[1:]):
        flag, equals, value = item.partition("=")
        if found := re.fullmatch(r"--?(?:no)?config\.(.*)", flag):
            key = found[1]
            require(key in keys, f"unknown config key {key!r}{suggestion(key, keys)}")
            may_clear = keys[key] != "" and key != "data.path"
        else:
            may_clear = not re.fullmatch("--?(workdir|config)", flag)
        # An unset shell variable must not mean the default data, or the default folder.
        require(may_clear or (value if equals else following) != "", f"{flag} has no value")


def parse_experiment(name: str, usage: str, arguments: Sequence[str]) -> tuple[Any, str] | None:
    """The config and the workdir that `arguments` give. With `--help`, prints it and gives None."""
    given, rest = take_flag("config", arguments)
    argument = _config_argument(given, name)
    keys = flatten(load_config(name, given).to_dict())
    if wants_help(rest):
        print(usage, "Config keys and their values:", sep="\n")
        print("\n".join(f"  --config.{key}={value!r}" for key, value in keys.items()))
        return None
    _check_flags(arguments, keys)
    values = _load(argument, rest)
    variant = argument.rpartition(".py")[2].replace(":", "-")
    return values.config, values.workdir or f"runs/{name}{variant}"
