"""What the launchers share: flags, packaged configs, and errors as one line."""

import functools
import importlib
import io
import logging
import os
import pathlib
import re
import signal
import sys
import traceback
from collections.abc import Callable, Sequence
from typing import Any

from absl import flags

import tagkd
from tagkd.core import console
from tagkd.core.errors import Interrupted, UserError, first_line, require, suggestion
from tagkd.core.settings import flatten

_PACKAGE = pathlib.Path(tagkd.__file__).parent
# A wheel has the configs inside the package, and a checkout has them beside it.
CONFIGS = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"


def _config_argument(given: str, packaged: str) -> str:
    """`FILE[:variant]`, where `FILE` is the packaged config if it is absent or has its name."""
    path, colon, variant = re.fullmatch(r"(.*?)(:?)((?<=:)[^:/\\]*|)", given).groups()  # type: ignore[union-attr]
    if not os.path.exists(path) and path in ("", f"{packaged}.py", f"configs/{packaged}.py"):
        path = str(CONFIGS / f"{packaged}.py")
    require(os.path.isfile(path), f"no such config file: {path}")
    return path + colon + variant


def take_flag(name: str, arguments: Sequence[str]) -> tuple[str, list[str]]:
    """The value of the flag `name`, and the other arguments."""
    given, rest, remaining = "", [], iter(arguments)
    for argument in remaining:
        if found := re.fullmatch(rf"--?{name}(?:=(.*))?", argument):
            given = next(remaining, "") if found[1] is None else found[1]
        else:
            rest.append(argument)
    return given, rest


def wants_help(arguments: Sequence[str]) -> bool:
    """Whether any of absl's flags for help is there."""
    return bool({"-h", "--help", "-help", "--helpfull", "--helpshort"} & set(arguments))


def definers(values: flags.FlagValues) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """The functions that add a text flag and a switch to `values`."""
    kinds = (flags.DEFINE_string, flags.DEFINE_boolean)
    text, switch = (functools.partial(kind, flag_values=values) for kind in kinds)
    return text, switch


_TABLE_OPTIONS = {
    "id_column": "The column of a table that holds ids.",
    "tags_column": "The column that holds tags.",
    "tag_separator": "What joins the tags in a cell: punctuation, space or none.",
    "encoding": "A table's encoding, if it is not UTF-8, UTF-16 or Windows-1252.",
    "sheet": "The sheet of a workbook.",
}


def define_table_options(values: flags.FlagValues) -> None:
    """Adds the flags that settle what is ambiguous in a table."""
    text, switch = definers(values)
    for name, about in _TABLE_OPTIONS.items():
        text(name, "", about)
    switch("headerless", False, "The rows are id,tag,tag,...")


def table_options(values: flags.FlagValues) -> dict[str, Any]:
    """The values of those flags."""
    return {name: values[name].value for name in (*_TABLE_OPTIONS, "headerless")}


def parse_flags(values: flags.FlagValues, usage: str, arguments: Sequence[str]) -> list[str] | None:
    """Sets `values`, and gives the other arguments. With `--help`, prints it and gives None."""
    if wants_help(arguments):
        print(usage)
        for flag in (values[name] for name in values):
            name = f"[no]{flag.name}" if flag.boolean and flag.default else flag.name
            default = f" Default: {flag.default}." if flag.default and not flag.boolean else ""
            print(f"  --{name:17}{flag.help.partition(chr(10))[0].rstrip(';')}{default}")
        return None
    try:
        others = values(["", *arguments])[1:]
    except flags.Error as error:
        raise UserError(f"{first_line(error)}; see --help") from error
    for flag in (values[name] for name in values):
        # An unset shell variable must not mean the default.
        require(not flag.present or flag.value != "", f"--{flag.name} has no value")
    return others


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


def load_config(name: str, given: str = "") -> Any:
    """The config that `--config=given` gives the launcher `name`, such as `":picalert"`."""
    return _load(_config_argument(given, name), []).config


def parse_experiment(name: str, usage: str, arguments: Sequence[str]) -> tuple[Any, str] | None:
    """The config and the workdir that `arguments` give. With `--help`, prints it and gives None."""
    given, rest = take_flag("config", arguments)
    argument = _config_argument(given, name)
    keys = flatten(load_config(name, given).to_dict())
    if wants_help(rest):
        print(usage, "Config keys and their values:", sep="\n")
        print("\n".join(f"  --config.{key}={value!r}" for key, value in keys.items()))
        return None
    for item in arguments:
        # An unset shell variable must not mean the default data, or the default folder.
        if re.fullmatch(r"--?(workdir|config|config\.data\.path)=", item):
            raise UserError(f"{item} has no value")
        if found := re.match(r"--?(?:no)?config\.([^=]*)", item):
            require(
                found[1] in keys, f"unknown config key {found[1]!r}{suggestion(found[1], keys)}"
            )
    values = _load(argument, rest)
    variant = argument.rpartition(".py")[2].replace(":", "-")
    return values.config, values.workdir or f"runs/{name}{variant}"


def launch_experiment(
    name: str, usage: str, arguments: Sequence[str], module: str, *more: str
) -> None:
    """Calls `module.run(config, workdir, *more)`; prints the summary of `tagkd.reports.<name>`."""
    if parsed := parse_experiment(name, usage, arguments):
        from tagkd.training import runtime  # JAX is imported only once the flags are good.

        runtime.prepare()
        config, workdir = parsed
        results = importlib.import_module(module).run(config, workdir, *more)
        print(importlib.import_module(f"tagkd.reports.{name}").summary(results))
        console.log.info("the report is %s", os.path.join(workdir, "report.html"))


def run_main(main: Callable[[Sequence[str]], int | None], arguments: Sequence[str]) -> int:
    """Calls `main`, and turns what a user can act on into one line and an exit status."""
    console.show_notices()
    if isinstance(sys.stdout, io.TextIOWrapper):  # Some terminals cannot show "±" or a user's tags.
        sys.stdout.reconfigure(errors="backslashreplace")
    for library in ("absl", "huggingface_hub", "jax._src.xla_bridge"):
        logging.getLogger(library).setLevel(logging.ERROR)
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    try:
        status = main(arguments) or 0
        sys.stdout.flush()
        return status
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Quiets the flush at exit.
        return 128 + 13
    except Interrupted as stop:
        message, status = str(stop), 128 + stop.signal_number
    except KeyboardInterrupt:
        message, status = "stopped; finished work is kept", 128 + signal.SIGINT
    except (UserError, OSError) as error:
        if os.environ.get("TAGKD_TRACEBACK"):
            traceback.print_exc()
        message, status = f"error: {error}", 2
    print(console.printable(message), file=sys.stderr)
    return status
