"""The tags that a simulation gives its pool: its own or made-up ones, with noise."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from tagkd.active.embedding import unit
from tagkd.active.pool import Pool
from tagkd.active.rounds import NO_LABEL
from tagkd.active.settings import AlbumSettings
from tagkd.active.simulation.oracles import another_class
from tagkd.data.cleaning import Tags


def choose_tags(
    own: Sequence[Tags],
    labels: np.ndarray,
    classes: Sequence[str],
    settings: AlbumSettings,
    rng: np.random.Generator,
) -> list[Tags]:
    """Each photo's tags. Only `class_names` and `wrong_tags` read the labels."""
    count = len(own)
    tags = list(own)
    if settings.tags == "class_names":
        tags = [(classes[label],) if label != NO_LABEL else () for label in labels]
    elif settings.tags == "shuffled":
        tags = [own[index] for index in rng.permutation(count)]
    elif settings.tags == "none":
        tags = [()] * count

    def some_photos(share: float) -> np.ndarray:
        return rng.permutation(count)[: round(share * count)]

    if settings.wrong_tags:
        before = list(tags)
        present = np.unique(labels[labels != NO_LABEL])
        members = [np.flatnonzero(labels == label) for label in present]
        others = another_class(np.searchsorted(present, labels), len(present), rng)
        for photo in some_photos(settings.wrong_tags):
            tags[photo] = before[rng.choice(members[others[photo]])]
    for photo in some_photos(settings.missing_tags):
        tags[photo] = ()
    return tags


def disturb_vectors(pool: Pool, share: float, rng: np.random.Generator) -> Pool:
    """The paper's noise: a `share` of the photos' tag vectors get unit Gaussian noise added."""
    uses = rng.permutation(len(pool.columns))[: round(share * len(pool.columns))]
    originals = pool.columns[uses]
    columns = pool.columns.copy()
    columns[uses] = len(pool.tag_names) + np.arange(len(uses))
    noisy = pool.tag_vectors[originals] + rng.normal(size=(len(uses), pool.tag_vectors.shape[1]))
    return dataclasses.replace(
        pool,
        tag_names=(*pool.tag_names, *(pool.tag_names[tag] for tag in originals)),
        # Like every other tag vector, these are then scaled to unit length.
        tag_vectors=np.concatenate([pool.tag_vectors, unit(noisy)], dtype=np.float32),
        columns=columns,
    )
