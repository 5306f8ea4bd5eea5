"""Progress and notices. They go to standard error, so that standard output holds only results."""

import logging
import re
import sys
from collections.abc import Sequence

import tqdm.auto

from tagkd.core.errors import some

log = logging.getLogger("tagkd")

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """`text` on one line, without the control codes that a terminal would obey."""
    return text if text.isprintable() else _CONTROL.sub(" ", text)


def report_count(what: str, items: Sequence[object]) -> None:
    """Warns of how many `items` there are, with examples, if there are any."""
    if items:
        log.warning("%s: %s (%s)", what, f"{len(items):,}", some(items))


def _is_live() -> bool:
    return sys.stderr.isatty() or "ipykernel" in sys.modules


def progress(label: str, total: int, unit: str, initial: int = 0) -> tqdm.auto.tqdm:
    """A bar with the rate and the time left. In a log file it writes a line each half minute."""
    live = _is_live()
    return tqdm.auto.tqdm(
        desc=printable(label),
        total=total,
        initial=initial,
        unit=f" {unit}",
        leave=False,
        delay=0.5 if live else 30,
        mininterval=0.2 if live else 30,
        maxinterval=60,
        dynamic_ncols=live,
        bar_format=None if live else "{l_bar}{bar}{r_bar}\n",
    )


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        write = tqdm.auto.tqdm.write if _is_live() else print  # The first draws each bar again.
        write(prefix + printable(record.getMessage()), file=sys.stderr)


def show_notices() -> None:
    """Prints the package's log lines as plain text, above any progress bar."""
    log.handlers = [_Handler()]
    log.setLevel(logging.INFO)
    log.propagate = False
    logging.getLogger("absl").setLevel(logging.ERROR)  # Orbax tells of each step of a save there.
    # If storage fails, each task that Orbax drops repeats the error there, with a traceback.
    logging.getLogger("asyncio").setLevel(logging.CRITICAL)
