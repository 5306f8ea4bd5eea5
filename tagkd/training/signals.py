"""Defers SIGTERM and Ctrl-C, so that a loop can save before it stops."""

import contextlib
import signal
import threading
from collections.abc import Iterator


@contextlib.contextmanager
def deferred_stop() -> Iterator[list[int]]:
    """Yields a list that receives the first stop signal. A second one acts as it always does."""
    received: list[int] = []
    is_main = threading.current_thread() is threading.main_thread()  # No other can have handlers.
    previous = {n: signal.getsignal(n) for n in (signal.SIGINT, signal.SIGTERM) if is_main}

    def put_back() -> None:
        for number, handler in previous.items():
            signal.signal(number, handler or signal.SIG_DFL)

    def receive(number: int, _frame: object) -> None:
        received.append(number)
        put_back()

    for number in previous:
        signal.signal(number, receive)
    try:
        yield received
    finally:
        put_back()
