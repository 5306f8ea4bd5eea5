"""What the launchers share: flags, and errors as one line."""

import functools
import io
import logging
import os
import re
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Sequence
from typing import Any

from absl import flags

from tagkd.core import console
from tagkd.core.errors import Interrupted, UserError, first_line, require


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


def _on_unraisable(found: Any) -> None:
    """Python drops a Ctrl-C that lands in a finaliser or an import's callback, so it is resent."""
    if issubclass(found.exc_type, KeyboardInterrupt):
        threading.Timer(0.01, os.kill, (os.getpid(), signal.SIGINT)).start()
    else:
        sys.__unraisablehook__(found)


def run_main(main: Callable[[Sequence[str]], int | None], arguments: Sequence[str]) -> int:
    """Calls `main`, and turns what a user can act on into one line and an exit status."""
    console.show_notices()
    sys.unraisablehook = _on_unraisable
    if isinstance(sys.stdout, io.TextIOWrapper):  # Some terminals cannot show "±" or a user's tags.
        sys.stdout.reconfigure(errors="backslashreplace")
    for library in ("huggingface_hub", "jax._src.xla_bridge"):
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
