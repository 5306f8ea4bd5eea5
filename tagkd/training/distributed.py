"""Starts `jax.distributed`, and carries the messages of `runs.hosts` over it."""

import atexit
import contextlib
import os
import signal
import sys
import urllib.parse
from collections.abc import Iterator

import jax
import numpy as np
from jax.experimental import multihost_utils

from tagkd.core.errors import UserError, first_line, require
from tagkd.runs import hosts
from tagkd.runs.folder import library_versions
from tagkd.training import collectives, parallel, signals, slurm

# Messages go in blocks of these sizes, so that there are only three shapes to compile.
_FIRST_BLOCK = 1 << 10
_SMALL_BLOCK = 1 << 16
_LARGE_BLOCK = 1 << 22
_HEADER = 8  # Bytes, which hold a message's length.
_LOOPBACK = ("127.0.0.1", "localhost", "::1")


def initialize(coordinator: str = "", process_count: int = 0, process_index: int = 0) -> None:
    """Joins the job's other processes. Call it on the main thread, before any other use of JAX.

    Args:
        coordinator: `HOST:PORT` of process 0. Without it, JAX asks the TPU VM, Slurm or Open MPI.
        process_count: With a `coordinator`, the number of processes.
        process_index: With a `coordinator`, this one's number.
    """
    require(
        0 <= process_index < process_count if coordinator else not process_count,
        "give a coordinator, a process_count N and a process_index from 0 to N - 1, or none",
    )
    host = urllib.parse.urlsplit(f"//{coordinator}").hostname
    try:
        if coordinator:
            jax.distributed.initialize(
                coordinator,
                process_count,
                process_index,
                cluster_detection_method="deactivate",
                coordinator_bind_address=coordinator if host in _LOOPBACK else None,
            )
        else:
            jax.distributed.initialize(local_device_ids=slurm.own_gpus(os.environ))
    except (ValueError, RuntimeError) as error:
        message = f"cannot join the other processes: {first_line(error)}"
        if not coordinator:
            message += "; name the job with --coordinator, --process_count and --process_index"
        raise UserError(message) from error
    # JAX has installed a handler behind Python's back, which would swallow SIGTERM.
    signal.signal(signal.SIGTERM, signal.getsignal(signal.SIGTERM) or signal.SIG_DFL)
    # GPU hosts tune a program together, and only process 0 would find it in its cache.
    if jax.default_backend() == "gpu" and jax.process_count() > 1:
        jax.config.update("jax_enable_compilation_cache", False)


def _all_gather(block: bytes, size: int) -> list[bytes]:
    rows = multihost_utils.process_allgather(np.frombuffer(block.ljust(size, b"\0"), np.uint8))
    return [row.tobytes() for row in np.asarray(rows)]


def _exchange(message: bytes) -> list[bytes]:
    """Every process's `message`, of any length."""
    framed = len(message).to_bytes(_HEADER) + message
    received = [bytearray(block) for block in _all_gather(framed[:_FIRST_BLOCK], _FIRST_BLOCK)]
    ends = [_HEADER + int.from_bytes(own[:_HEADER]) for own in received]
    size = _LARGE_BLOCK if max(ends) > 4 * _SMALL_BLOCK else _SMALL_BLOCK
    for start in range(_FIRST_BLOCK, max(ends), size):
        blocks = _all_gather(framed[start : start + size], size)
        for own, end, block in zip(received, ends, blocks, strict=True):
            own.extend(block[: max(0, end - start)])
    return [bytes(memoryview(own)[_HEADER:end]) for own, end in zip(received, ends, strict=True)]


@contextlib.contextmanager
def together() -> Iterator[None]:
    """Makes the block the work of all the job's processes, each of which must enter it.

    Outside such a block, every function of tagkd works on its own process's devices and files.
    """
    if not jax.distributed.is_initialized() or collectives.team_size() == jax.process_count():
        yield
        return
    with signals.deferred_stop() as received:
        team = hosts.Team(jax.process_index(), jax.process_count(), _exchange, received)
        try:
            with hosts.working_in(team):
                _require_alike()
                yield
                team.meet("the end")
        except BaseException:
            if not team.has_ended:
                atexit.register(_leave)
            raise


def _require_alike() -> None:
    """Processes that differ in these would compute different things, or take different paths."""
    hardware = {
        "their number of devices": jax.local_device_count(),
        "their support for bfloat16": np.dtype(parallel.compute_dtype("auto")).name,
    }
    hosts.require_same(hardware | {f"their {k}": v for k, v in library_versions().items()})


def _leave() -> None:
    """Exits without waiting for the others, which notice only when this process is gone."""
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(1)
