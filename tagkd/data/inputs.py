"""What a privacy model is shown of some photos."""

import dataclasses
from collections.abc import Iterable, Sequence

import numpy as np

from tagkd.data.cleaning import Tags


@dataclasses.dataclass(frozen=True)
class Inputs:
    """Each field has one entry for each photo, or is None where it is not known."""

    tags: Sequence[Tags]  # Cleaned.
    features: np.ndarray | None = None  # [photos, width], from an image network.
    scores: np.ndarray | None = None  # [photos]; another model's probability of private.

    def __len__(self) -> int:
        return len(self.tags)

    def take(self, indices: Iterable[int]) -> "Inputs":
        """Those of the photos at `indices`, which may repeat."""
        at = list(indices)
        return Inputs(
            tags=tuple(self.tags[index] for index in at),
            features=None if self.features is None else self.features[at],
            scores=None if self.scores is None else self.scores[at],
        )

    def with_tags(self, tags: Sequence[Tags]) -> "Inputs":
        """The same photos under other tags."""
        return dataclasses.replace(self, tags=tags)
