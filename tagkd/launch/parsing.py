"""Parses flags with absl, prints `--help`, and makes absl's complaints one line."""

from collections.abc import Sequence

from absl import flags

from tagkd.core.errors import UserError, first_line, require

_HELP_FLAGS = ("h", "help", "helpfull", "helpshort")


class HelpShown(Exception):
    """The help has been printed, so the command is over, and has succeeded."""


def parse(values: flags.FlagValues, usage: str, arguments: Sequence[str]) -> list[str]:
    """Sets `values`, and returns the arguments that are not flags. Answers `--help`."""
    if wants_help(arguments):
        print(usage, describe(values), sep="\n")
        raise HelpShown
    others = read(values, arguments)
    require_values(values)
    return others


def read(values: flags.FlagValues, arguments: Sequence[str], known_only: bool = False) -> list[str]:
    """Sets `values`, and returns what is left: with `known_only`, unknown flags too."""
    try:
        return values(["tagkd", *arguments], known_only=known_only)[1:]
    except (flags.Error, ValueError) as error:  # `--noexplain=1` is a ValueError.
        raise UserError(f"{first_line(error)}; see --help") from error


def wants_help(arguments: Sequence[str]) -> bool:
    """Whether any of absl's flags for help is there, whatever else is wrong."""
    values = flags.FlagValues()
    for name in _HELP_FLAGS:
        flags.DEFINE_boolean(name, False, "Show the help.", flag_values=values)
    read(values, arguments, known_only=True)
    return any(values[name].value for name in _HELP_FLAGS)


def describe(values: flags.FlagValues) -> str:
    """A line for each flag, in the order of their definitions."""
    return "\n".join(_describe_flag(values[name]) for name in values)


def _describe_flag(flag: flags.Flag) -> str:
    name = f"[no]{flag.name}" if flag.boolean and flag.default else flag.name
    about = flag.help.splitlines()[0].rstrip(";")  # absl adds a line for a repeatable flag.
    default = f" Default: {flag.default}." if flag.default and not flag.boolean else ""
    return f"  --{name:17}{about}{default}"


def require_values(values: flags.FlagValues) -> None:
    """Refuses `--flag=`: an unset shell variable must not mean the default."""
    for name in values:
        require(not values[name].present or values[name].value != "", f"--{name} has no value")


def require_only_flags(others: Sequence[str]) -> None:
    """Refuses what `parse` left, for a command that takes no inputs."""
    require(not others, f"unexpected argument {others[:1]}; flags have the form --name=value")
