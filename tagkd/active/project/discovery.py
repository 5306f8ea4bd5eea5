"""Finds the concepts of a pool, for a person who does not yet know its classes."""

import functools
from typing import NamedTuple

import numpy as np

from tagkd.active.embedding import Embedding
from tagkd.active.methods import concepts, semantic
from tagkd.active.pool import Pool
from tagkd.active.settings import SemanticSettings

DEFAULT_COUNT = 12
MAX_COUNT = 60

_PHOTOS_SEEN = 100_000  # By the VAE, over all epochs. A larger pool gets fewer of them.


class Concept(NamedTuple):
    """Photos are given by the store's ids."""

    members: list[int]
    typical: list[int]
    tags: list[str]


class Discovery:
    """The same count always gives the same concepts."""

    def __init__(self, pool: Pool):
        self._pool = pool
        self._found: dict[int, list[Concept]] = {}
        self.default_count = max(2, min(DEFAULT_COUNT, len(pool) // 8))

    @functools.cached_property
    def _space(self) -> Embedding:
        pool = self._pool
        if not pool.tagged.any():
            return Embedding.fit(pool.features)
        epochs = min(SemanticSettings.epochs, 1 + _PHOTOS_SEEN // int(pool.tagged.sum()))
        return semantic.train_vae(pool, SemanticSettings(epochs=epochs), 0).embedding(pool.features)

    def concepts(self, count: int) -> list[Concept]:
        """Up to `count` clusters of the semantic space, the largest first."""
        if count not in self._found:
            self._found[count] = self._find(count)
        return self._found[count]

    def _find(self, count: int) -> list[Concept]:
        clusters = concepts.find_clusters(self._pool, self._space, count, seed=0)
        typical = clusters.typical_photos(self._pool, 6)
        tags = clusters.top_tags(self._pool, 6)
        ids = np.array(self._pool.ids, int)
        found = []
        for number in range(clusters.count):
            if members := ids[clusters.members == number].tolist():
                found.append(Concept(members, ids[typical[number]].tolist(), tags[number]))
        return sorted(found, key=lambda concept: -len(concept.members))
