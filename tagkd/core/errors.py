"""Failures that a user can act on. Launchers print them as one line, without a traceback."""

import contextlib
import difflib
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import TypeVar

T = TypeVar("T")


class UserError(Exception):
    """Bad input or a bad setting. The message names the cause and, where there is one, the fix."""


class DamagedError(UserError):
    """Storage has answered, and a file is missing or is not what was written."""


class MissingPackageError(UserError):
    """An extra is not installed. A reader stops at it, and does not leave the file out."""


class DivergedError(UserError):
    """Training met a loss or a gradient that is not finite."""


class Interrupted(BaseException):
    """A signal stopped training, after its state was saved. `except Exception` lets it pass."""

    def __init__(self, message: str, signal_number: int):
        super().__init__(message, signal_number)  # With both, it can cross to another process.
        self.signal_number = signal_number

    def __str__(self) -> str:
        return self.args[0]


def require(condition: object, message: str) -> None:
    """Raises a `UserError` unless `condition` holds."""
    if not condition:
        raise UserError(message)


@contextlib.contextmanager
def from_extra(extra: str, what: str) -> Iterator[None]:
    """Makes a failed import in the block the advice to install that extra, which `what` needs."""
    try:
        yield
    except ImportError as error:
        raise MissingPackageError(f'{what} needs: pip install "tagkd[{extra}]"') from error


def require_choice(what: str, name: str, choices: Collection[str]) -> None:
    """Raises a `UserError` that lists `choices`, unless `name` is among them."""
    if name not in choices:
        raise UserError(
            f"unknown {what} {name!r}{suggestion(name, choices)}; choose from {', '.join(choices)}"
        )


def look_up(what: str, name: str, table: Mapping[str, T]) -> T:
    """`table[name]`, or a `UserError` that lists the names."""
    require_choice(what, name, table)
    return table[name]


def suggestion(name: str, choices: Iterable[str]) -> str:
    """A "did you mean" clause, or nothing if no choice is close."""
    close = difflib.get_close_matches(str(name), list(choices), n=1)
    return f" (did you mean {close[0]!r}?)" if close else ""


def first_line(error: BaseException) -> str:
    """A library's error, short enough to quote in ours."""
    lines = str(error).strip().splitlines()
    return lines[0][:200] if lines else type(error).__name__


def some(items: Iterable[object], limit: int = 3) -> str:
    """The first few items, quoted, for use as examples in a message."""
    shown = [repr(str(item)[:60]) for item in items]
    if len(shown) > limit:
        shown = [*shown[:limit], "..."]
    return ", ".join(shown)
