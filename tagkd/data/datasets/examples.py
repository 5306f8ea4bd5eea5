"""Photos as the columns that a privacy model trains on."""

import dataclasses
import hashlib
import json
from collections.abc import Iterable, Sequence

import numpy as np

from tagkd.data.cleaning import Tags
from tagkd.data.inputs import Inputs
from tagkd.data.labels import LABEL_NAMES, UNLABELLED
from tagkd.data.records import Photo


@dataclasses.dataclass(frozen=True)
class Examples:
    """Parallel sequences with one entry for each photo. Every photo has a tag."""

    ids: tuple[str, ...]
    inputs: Inputs
    labels: np.ndarray  # 1 for private, 0 for public, -1 if unlabelled.
    parts: tuple[str, ...]  # "train", "validation", "test", or "" where the file names none.
    groups: tuple[str, ...]  # Such as an album's name, or "".

    @classmethod
    def of(cls, photos: Sequence[Photo]) -> "Examples":
        """From photos whose tags are cleaned, and whose labels are in `LABEL_NAMES` or empty."""
        numbers = {"": UNLABELLED, **{name: index for index, name in enumerate(LABEL_NAMES)}}
        return cls(
            ids=tuple(photo.id for photo in photos),
            inputs=Inputs(tuple(photo.tags for photo in photos)),
            labels=np.array([numbers[photo.label] for photo in photos]),
            parts=tuple(photo.part for photo in photos),
            groups=tuple(photo.group for photo in photos),
        )

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def tags(self) -> Sequence[Tags]:
        """Each photo's cleaned tags."""
        return self.inputs.tags

    def take(self, indices: Iterable[int]) -> "Examples":
        """The photos at `indices`."""
        at = list(indices)
        return Examples(
            ids=tuple(self.ids[i] for i in at),
            inputs=self.inputs.take(at),
            labels=self.labels[at],
            parts=tuple(self.parts[i] for i in at),
            groups=tuple(self.groups[i] for i in at),
        )

    def group_numbers(self) -> np.ndarray:
        """Equal for the photos of one group. Those that name none are grouped by their tags."""
        numbers: dict[str | frozenset[str], int] = {}
        keys = (name or frozenset(tags) for name, tags in zip(self.groups, self.tags, strict=True))
        return np.array([numbers.setdefault(key, len(numbers)) for key in keys])

    def digest(self) -> str:
        """A checksum of the content, which does not depend on how the files were saved."""
        content = json.dumps([self.ids, self.tags, self.labels.tolist(), self.parts])
        digest = hashlib.sha256(content.encode())
        if any(self.groups):
            digest.update(json.dumps(self.groups).encode())
        for array in (self.inputs.features, self.inputs.scores):
            if array is not None:
                digest.update(array.tobytes())
        return digest.hexdigest()
