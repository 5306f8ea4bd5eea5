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


@dataclasses.dataclass(frozen=True)
class _Message:
    """What one process says at a meeting. It travels as a line of JSON, and then the content."""

    topic: str
    content: Any
    error: str
    signal: int  # 0 unless the process has been told to stop.

    def encode(self) -> bytes:
        raw = isinstance(self.content, bytes)
        header = {"topic": self.topic, "error": self.error, "signal": self.signal, "raw": raw}
        body = self.content if raw else json.dumps(self.content).encode()
        return json.dumps(header).encode() + b"\n" + body

    @classmethod
    def decode(cls, data: bytes) -> "_Message":
        line, _, body = data.partition(b"\n")
        header = json.loads(line)
        content = body if header["raw"] else json.loads(body)
        return cls(header["topic"], content, header["error"], header["signal"])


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
        ours = _Message(topic, content, error, signal=max(self.signals, default=0))
        messages = [_Message.decode(data) for data in self.exchange(ours.encode())]
        topics = sorted({message.topic for message in messages})
        stop_signal = max(message.signal for message in messages)
        has_failed = any(message.error for message in messages)
        self.has_ended = has_failed or len(topics) > 1 or stop_signal > 0
        for index, message in enumerate(messages):
            require(not message.error, f"process {index}: {message.error}")
        require(len(topics) == 1, f"the processes are out of step, at {' and '.join(topics)}")
        if stop_signal:
            raise Interrupted("stopped; finished work is kept", stop_signal)
        return [message.content for message in messages]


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


def process_index_and_count() -> tuple[int, int]:
    """This process's number, and how many are working together."""
    return (team.index, team.count) if (team := _team.get()) else (0, 1)


def gather(topic: str, content: T) -> list[T]:
    """Each process's `content`, which is bytes or JSON."""
    return team.meet(topic, content) if (team := _team.get()) else [content]


def share(items: Sequence[T]) -> Sequence[T]:
    """This process's share of `items`: every n-th, from its own number on."""
    index, count = process_index_and_count()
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
        team = _team.get()
        if team is None:
            return function(*args, **kwargs)
        result = None
        if team.index == 0:
            with working_in(None):
                result = function(*args, **kwargs)
        return team.meet(function.__qualname__, result)[0]

    return call
