"""How the processes of one job act as one. Alone, every function here is a plain call. No JAX.

All processes run the same program. Process 0, the leader, alone touches the run's folder, and tells
the others what it read, so they need no shared disk. They talk in meetings, at which each hears
from all. A meeting also carries any process's error or stop signal, so that all end together.
"""

import contextlib
import contextvars
import dataclasses
import functools
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, ParamSpec, TypeVar

from tagkd.core.errors import Interrupted, UserError, require

P = ParamSpec("P")
T = TypeVar("T")


@dataclasses.dataclass
class Team:
    """The processes of a job, as one of them sees them."""

    index: int
    count: int
    exchange: Callable[[bytes], list[bytes]]  # From this process's message to those of all.
    signals: Sequence[int] = ()  # The stop signals that this process has received.
    has_ended: bool = False

    def meet(self, content: Any = None, error: str = "") -> list[Any]:
        """Each process's `content`, which is bytes or JSON. Raises if any failed or must stop."""
        raw = isinstance(content, bytes)
        header = {"error": error, "signal": max(self.signals, default=0), "raw": raw}
        body = content if raw else json.dumps(content).encode()
        heard = [
            x.partition(b"\n") for x in self.exchange(f"{json.dumps(header)}\n".encode() + body)
        ]
        headers = [json.loads(line) for line, _, _ in heard]
        self.has_ended = any(x["error"] or x["signal"] for x in headers)
        for index, theirs in enumerate(headers):
            require(not theirs["error"], f"process {index}: {theirs['error']}")
        if number := max(theirs["signal"] for theirs in headers):
            raise Interrupted("stopped; finished work is kept", number)
        return [x[2] if h["raw"] else json.loads(x[2]) for h, x in zip(headers, heard, strict=True)]


_team: contextvars.ContextVar[Team | None] = contextvars.ContextVar("team", default=None)


@contextlib.contextmanager
def working_in(team: Team | None) -> Iterator[None]:
    """Makes the block the work of `team`, or with None, of this process alone."""
    token = _team.set(team)
    try:
        yield
    except (UserError, OSError) as error:
        if team and not team.has_ended:  # The others learn of it at their next meeting.
            with contextlib.suppress(UserError):
                team.meet(error=str(error) or type(error).__name__)
        raise
    finally:
        _team.reset(token)


def place() -> tuple[int, int]:
    """This process's number, and how many are working together."""
    return (team.index, team.count) if (team := _team.get()) else (0, 1)


def gather(content: T) -> list[T]:
    """Each process's `content`, which is bytes or JSON."""
    return team.meet(content) if (team := _team.get()) else [content]


def share(items: Sequence[T]) -> Sequence[T]:
    """This process's part of `items`: every n-th, from its own number on."""
    index, count = place()
    return items[index::count]


def require_same(values: Mapping[str, Any]) -> None:
    """Requires all processes to have the same JSON `values`."""
    first, *others = gather(values)
    for index, theirs in enumerate(others, 1):
        keys = [key for key in {**first, **theirs} if first.get(key) != theirs.get(key)]
        require(not keys, f"processes 0 and {index} differ in {', '.join(keys)}")


def by_leader(function: Callable[P, T]) -> Callable[P, T]:
    """Makes the leader alone call `function`. All get its result, which is bytes or JSON."""

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        team, result = _team.get(), None
        if team is None:
            return function(*args, **kwargs)
        if team.index == 0:
            with working_in(None):
                result = function(*args, **kwargs)
        return team.meet(result)[0]

    return call
