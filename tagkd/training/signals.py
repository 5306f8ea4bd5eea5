"""Defers SIGTERM and Ctrl-C, so that a loop can save before it stops."""

import contextlib
import dataclasses
import signal
import threading
from collections.abc import Iterator, Mapping
from typing import Any


def _install(handlers: Mapping[int, Any]) -> None:
    for number, handler in handlers.items():
        signal.signal(number, handler or signal.SIG_DFL)


@dataclasses.dataclass(frozen=True)
class _Deferral:
    """A handler for the first signal, which leaves the second to the program's own."""

    own: Mapping[int, Any]
    received: list[int]

    def __call__(self, number: int, _frame: object) -> None:
        self.received.append(number)
        _install(self.own)


@contextlib.contextmanager
def deferred_stop() -> Iterator[list[int]]:
    """Yields a list that receives the first stop signal. A second one acts as it always does."""
    is_main = threading.current_thread() is threading.main_thread()  # No other can have handlers.
    numbers: list[int] = [signal.SIGINT, signal.SIGTERM] if is_main else []
    previous: dict[int, Any] = {number: signal.getsignal(number) for number in numbers}
    own = {}
    for number, handler in previous.items():  # Within another such block, look past its handler.
        own[number] = handler.own[number] if isinstance(handler, _Deferral) else handler
    deferral = _Deferral(own, [])
    _install(dict.fromkeys(numbers, deferral))
    try:
        yield deferral.received
    finally:
        _install(previous)
