"""Runs a launcher's `main` as a command: quiet libraries, one-line errors and an exit status."""

import atexit
import contextlib
import gc
import io
import logging
import os
import signal
import sys
import threading
import traceback
import warnings
from collections.abc import Callable, Sequence
from typing import Any

from tagkd.core import console, files
from tagkd.core.errors import Interrupted, UserError, first_line
from tagkd.launch.parsing import HelpShown

# From a command's arguments to its exit status, or None for success.
Main = Callable[[Sequence[str]], int | None]

_USER_ERROR = 2
_KILLED_BY = 128  # A shell adds the number of the signal.
_SIGPIPE = 13  # Not every platform's `signal` has it.


def run_main(main: Main, arguments: Sequence[str]) -> int:
    """Calls `main`, and turns what a user can act on into one line and an exit status."""
    _prepare_console()
    sys.unraisablehook = _on_unraisable
    try:
        status = None
        with contextlib.suppress(HelpShown):
            status = main(arguments)
        sys.stdout.flush()
        return status or 0
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Quiets the flush at exit.
        return _KILLED_BY + _SIGPIPE
    except Interrupted as stop:
        _say(str(stop))
        return _KILLED_BY + stop.signal_number
    except KeyboardInterrupt:
        _say("stopped; finished work is kept")
        return _KILLED_BY + signal.SIGINT
    except Exception as error:
        if files.is_cloud_error(error):
            message = f"a remote request failed ({first_line(error)}); finished work is kept"
        elif isinstance(error, UserError | OSError):
            message = str(error)
        else:
            raise
        if os.environ.get("TAGKD_TRACEBACK"):
            traceback.print_exc()
        _say(f"error: {message}")
        return _USER_ERROR


def collect_garbage_seldom() -> None:
    """For a command that makes many small records and no cycles. It saves a tenth of the time."""
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)  # Python's last collection then has nothing to go through.


def _say(message: str) -> None:
    print(console.printable(message), file=sys.stderr)


def _prepare_console() -> None:
    console.show_notices()
    if isinstance(sys.stdout, io.TextIOWrapper):  # Some terminals cannot show "±" or a user's tags.
        sys.stdout.reconfigure(errors="backslashreplace")
    for library in ("huggingface_hub", "jax._src.xla_bridge"):
        logging.getLogger(library).setLevel(logging.ERROR)
    for library in ("gcsfs", "fsspec"):  # They log a traceback, and then raise the same error.
        logging.getLogger(library).setLevel(logging.CRITICAL)
    warnings.filterwarnings("ignore", "coroutine .* was never awaited")  # Orbax's, after an error.
    warnings.filterwarnings("ignore", module=r"PIL\.")  # Of flaws that tagkd reports itself.
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")


def _on_unraisable(found: Any) -> None:
    """Python drops a Ctrl-C that lands in a finaliser or an import's callback, so it is resent."""
    if issubclass(found.exc_type, KeyboardInterrupt):
        threading.Timer(0.01, os.kill, (os.getpid(), signal.SIGINT)).start()
    elif str(found.exc_value) != "Event loop is closed":  # Reads that outlast a failed checkpoint.
        sys.__unraisablehook__(found)
