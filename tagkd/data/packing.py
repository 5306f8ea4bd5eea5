"""Packs short token sequences into fixed-shape rows, so that little is spent on padding."""

import bisect
import dataclasses
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

Tokens = Sequence[int] | np.ndarray
Plan = list[list[int]]  # For each row, the indices of the sequences in it.


class Packed(NamedTuple):
    """Rows that each hold up to `slots` sequences, end to end. A pytree of int32 arrays."""

    tokens: Any  # [rows, length]; 0 on padding.
    segments: Any  # [rows, length]; the slot that owns each token, -1 on padding.
    positions: Any  # [rows, length]; restarts at 0 in each sequence.
    starts: Any  # [rows, slots]; the column of each sequence's first token.
    indices: Any  # [rows, slots]; which sequence fills each slot, -1 if none does.


@dataclasses.dataclass(frozen=True)
class Layout:
    """The shape of one batch. One layout means one compilation."""

    rows: int
    length: int
    slots: int


def choose_layout(
    lengths: Sequence[int], batch_size: int, max_tokens: int, coverage: float = 0.99
) -> Layout:
    """A layout that holds about `batch_size` sequences, and `coverage` of all of them uncut."""
    covering = np.quantile(lengths, coverage, method="higher")
    length = min(max_tokens, 16 * math.ceil(covering / 16))
    mean = float(np.minimum(lengths, length).mean())
    return Layout(
        rows=max(1, round(batch_size * mean / length)),
        length=length,
        slots=min(length, 2 * math.ceil(0.8 * length / mean)),
    )


def plan_rows(lengths: Sequence[int], order: Sequence[int], layout: Layout) -> Plan:
    """Puts each sequence, in `order`, into the fullest row that still has room for it."""
    plan: Plan = []
    open_rows: list[tuple[int, int]] = []  # (free tokens, row), ascending.
    for index in order:
        size = min(lengths[index], layout.length)
        at = bisect.bisect_left(open_rows, (size, -1))
        if at < len(open_rows):
            free, row = open_rows.pop(at)
        else:
            free = layout.length
            row = len(plan)
            plan.append([])
        plan[row].append(index)
        if free > size and len(plan[row]) < layout.slots:
            bisect.insort(open_rows, (free - size, row))
            # Bounds the list, and so keeps the time linear: the fullest row is closed first.
            del open_rows[:-256]
    return plan


def plan_batches(
    lengths: Sequence[int], layout: Layout, rng: np.random.Generator | None = None
) -> list[Plan]:
    """Plans one pass over all sequences, shuffled if there is an `rng`."""
    order = range(len(lengths)) if rng is None else rng.permutation(len(lengths)).tolist()
    plan = plan_rows(lengths, order, layout)
    return [plan[start : start + layout.rows] for start in range(0, len(plan), layout.rows)]


def pack(sequences: Sequence[Tokens], plan: Plan, layout: Layout) -> Packed:
    """Fills one batch. A sequence that is longer than a row loses its end."""
    tokens, positions = np.zeros((2, layout.rows, layout.length), np.int32)
    segments = np.full((layout.rows, layout.length), -1, np.int32)
    starts = np.zeros((layout.rows, layout.slots), np.int32)
    indices = np.full((layout.rows, layout.slots), -1, np.int32)
    for row, members in enumerate(plan):
        start = 0
        for slot, index in enumerate(members):
            sequence = sequences[index][: layout.length]
            span = np.s_[row, start : start + len(sequence)]
            tokens[span] = sequence
            segments[span] = slot
            positions[span] = np.arange(len(sequence))
            starts[row, slot] = start
            indices[row, slot] = index
            start += len(sequence)
    return Packed(tokens, segments, positions, starts, indices)
