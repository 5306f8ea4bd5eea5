"""Divides work among the processes of a job, and gives each the whole result."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from tagkd.core import model_files
from tagkd.runs import hosts

Item = TypeVar("Item")
Arrays = dict[str, np.ndarray]


def team_size() -> int:
    """How many processes are working together."""
    _, count = hosts.process_index_and_count()
    return count


def gather_arrays(topic: str, arrays: Mapping[str, np.ndarray]) -> list[Arrays]:
    """Each process's `arrays`."""
    if team_size() == 1:
        return [dict(arrays)]
    encoded = hosts.gather(topic, model_files.encode_arrays(arrays))
    return [model_files.decode_arrays(content) for content in encoded]


def divide_work(
    work: Callable[[Sequence[Item]], tuple[Sequence[Any], Arrays]],
    items: Sequence[Item],
    must_agree: Mapping[str, str],
) -> tuple[list[Any], Arrays]:
    """`work(items)`, of which each process does a share.

    Args:
        work: Gives a JSON value for each item, and any number of named arrays.
        items: The same on every process.
        must_agree: Checksums of what the work depends on, each under its name in messages.
    """
    hosts.require_same(must_agree)
    own_outcomes, own_arrays = work(hosts.share(items))
    shares = hosts.gather("outcomes", own_outcomes)
    outcomes: list[Any] = [None] * len(items)
    for index, share in enumerate(shares):
        outcomes[index :: len(shares)] = share
    arrays: Arrays = {}
    for theirs in gather_arrays("arrays", own_arrays):
        arrays |= theirs
    return outcomes, arrays
