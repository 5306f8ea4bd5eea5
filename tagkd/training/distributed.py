"""Starts `jax.distributed`, and carries the messages of `core.hosts` over it."""

import contextlib
import urllib.parse
from collections.abc import Iterator

import jax
import numpy as np
from jax.experimental import multihost_utils

from tagkd.core import hosts
from tagkd.core.errors import UserError, first_line
from tagkd.training import signals

# Messages go in blocks of these sizes, so that there are only three shapes to compile.
_FIRST_BLOCK, _BLOCKS = 1 << 10, (1 << 16, 1 << 22)


def initialize(coordinator: str = "", count: int = 0, index: int = 0) -> None:
    """Joins the job's other processes. Call it before anything else that uses JAX.

    Args:
        coordinator: `HOST:PORT` of process 0. Without it, JAX asks the TPU VM, Slurm or Open MPI.
        count: With a `coordinator`, the number of processes.
        index: With a `coordinator`, this one's number.
    """
    # JAX's own handler would swallow SIGTERM wherever no training loop is asking for it.
    jax.config.update("jax_enable_preemption_service", False)
    try:
        if not coordinator:
            jax.distributed.initialize()
            return
        is_private = urllib.parse.urlsplit(f"//{coordinator}").hostname in (
            "127.0.0.1",
            "localhost",
        )
        jax.distributed.initialize(
            coordinator,
            count,
            index,
            cluster_detection_method="deactivate",
            coordinator_bind_address=coordinator if is_private else None,
        )
    except (ValueError, RuntimeError) as error:
        advice = "; name the job with --coordinator, --process_count and --process_index"
        raise UserError(
            f"cannot join the other processes: {first_line(error)}{advice * (not coordinator)}"
        ) from error


def _all_gather(block: bytes, size: int) -> list[bytes]:
    rows = multihost_utils.process_allgather(np.frombuffer(block.ljust(size, b"\0"), np.uint8))
    return [row.tobytes() for row in np.asarray(rows)]


def _exchange(message: bytes) -> list[bytes]:
    """Every process's `message`, of any length."""
    framed = len(message).to_bytes(8) + message
    parts = [[block] for block in _all_gather(framed[:_FIRST_BLOCK], _FIRST_BLOCK)]
    ends = [8 + int.from_bytes(own[0][:8]) for own in parts]
    size = _BLOCKS[max(ends) > 4 * _BLOCKS[0]]
    for start in range(_FIRST_BLOCK, max(ends), size):
        blocks = _all_gather(framed[start : start + size], size)
        for own, end, block in zip(parts, ends, blocks, strict=True):
            own.append(block[: max(0, end - start)])
    return [b"".join(own)[8:end] for own, end in zip(parts, ends, strict=True)]


@contextlib.contextmanager
def together() -> Iterator[None]:
    """Makes the block the work of all the job's processes, each of which must enter it.

    Outside such a block, every function of tagkd works on its own process's devices and files.
    """
    if not jax.distributed.is_initialized() or hosts.place()[1] == jax.process_count():
        yield
        return
    with signals.deferred_stop() as received:
        team = hosts.Team(jax.process_index(), jax.process_count(), _exchange, received)
        with hosts.working_in(team):
            yield
            team.meet()
