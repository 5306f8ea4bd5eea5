"""Embeds each word once, for benchmarks that make many pools of the same photos."""

import dataclasses
from collections.abc import Callable, Sequence

import numpy as np

from tagkd.active.simulation.problem import Problem

_Embed = Callable[[Sequence[str]], np.ndarray]


def _remembering(embed: _Embed) -> _Embed:
    known: dict[str, np.ndarray] = {}

    def remembered(words: Sequence[str]) -> np.ndarray:
        if new := [word for word in words if word not in known]:
            known.update(zip(new, embed(new), strict=True))
        return np.stack([known[word] for word in words])

    return remembered


def remembering_words(problem: Problem) -> Problem:
    """`problem`, with a memory for the vectors of its tags and of its names."""
    return dataclasses.replace(
        problem,
        vectors=problem.vectors and _remembering(problem.vectors),
        texts=problem.texts and _remembering(problem.texts),
    )
