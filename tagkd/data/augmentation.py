"""Other tag lists that the same photos could have had. A list is a set, and is never complete."""

from collections.abc import Sequence

import numpy as np

from tagkd.data.cleaning import Tags


def augment(
    tag_lists: Sequence[Tags], shuffle: bool, drop: float, rng: np.random.Generator
) -> list[Tags]:
    """Shuffles each list, and drops each tag with probability `drop`. One tag always stays."""
    augmented = []
    for tags in tag_lists:
        draws = rng.random(len(tags))
        order = rng.permutation(len(tags)) if shuffle else range(len(tags))
        least = min(drop, draws.max())
        augmented.append(tuple(tags[index] for index in order if draws[index] >= least))
    return augmented
