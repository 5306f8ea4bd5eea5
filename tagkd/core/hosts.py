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

from tagkd.core.errors import DivergedError, Interrupted, first_line, require
from tagkd.core.settings import changed_keys

P = ParamSpec("P")
T = TypeVar("T")


@dataclasses.dataclass
class Team:
    """The processes of a job, as one of them sees them."""

    index: int
    count: int
    exchange: Callable[[bytes], list[bytes]]  # From this process's message to those of all.
    signals: Sequence[int] = ()  # The stop signals that this process has received.
    has_ended: bool = False  # All have heard of an error or a signal.
    can_meet: bool = True

    def meet(self, topic: str, content: Any = None, error: str = "") -> list[Any]:
        """Each process's `content`, which is bytes or JSON. Raises if any failed or must stop."""
        raw = isinstance(content, bytes)
        header = {
            "topic": topic,
            "error": error,
            "signal": max(self.signals, default=0),
            "raw": raw,
        }
        body = content if raw else json.dumps(content).encode()
        heard = [
            x.partition(b"\n") for x in self.exchange(f"{json.dumps(header)}\n".encode() + body)
        ]
        headers = [json.loads(line) for line, _, _ in heard]
        topics = sorted({theirs["topic"] for theirs in headers})
        self.has_ended = len(topics) > 1 or any(x["error"] or x["signal"] for x in headers)
        for index, theirs in enumerate(headers):
            require(not theirs["error"], f"process {index}: {theirs['error']}")
        require(len(topics) == 1, f"the processes are out of step, at {' and '.join(topics)}")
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
    except (Exception, Interrupted) as error:
        if team and team.can_meet and not team.has_ended:  # The others hear at their next meeting.
            with contextlib.suppress(Exception):  # This error matters more than a broken channel.
                team.meet("an error", error=first_line(error))
        raise
    finally:
        _team.reset(token)


@contextlib.contextmanager
def in_step() -> Iterator[None]:
    """Marks work in which the others wait for this process's devices, and cannot hear of errors."""
    try:
        yield
    except Exception as error:
        if (team := _team.get()) and not isinstance(error, DivergedError):  # All meet that one.
            team.can_meet = False
        raise


def place() -> tuple[int, int]:
    """This process's number, and how many are working together."""
    return (team.index, team.count) if (team := _team.get()) else (0, 1)


def gather(topic: str, content: T) -> list[T]:
    """Each process's `content`, which is bytes or JSON."""
    return team.meet(topic, content) if (team := _team.get()) else [content]


def share(items: Sequence[T]) -> Sequence[T]:
    """This process's part of `items`: every n-th, from its own number on."""
    index, count = place()
    return items[index::count]


def require_same(values: Mapping[str, Any]) -> None:
    """Requires all processes to have the same JSON `values`."""
    first, *others = gather("a comparison", values)
    for index, theirs in enumerate(others, 1):
        keys = changed_keys(first, theirs)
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
        return team.meet(function.__qualname__, result)[0]

    return call
