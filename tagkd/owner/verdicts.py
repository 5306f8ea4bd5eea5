"""An owner's verdicts, and the photos for which each holds."""

import functools
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from tagkd.media.identity import Identity, are_near_copies, mean_colours
from tagkd.media.regions import Region
from tagkd.privacy.pixels.model import unit

_SAME_SCENE = 0.95  # The cosine of features from which a photo counts as a version of another.


class Verdict(NamedTuple):
    """An owner's word on one picture, with what the scene model saw in it."""

    is_private: bool
    identity: Identity  # One from a store of format 1 has only `file`, until its photo is seen.
    network: str  # The image network that gave the features.
    features: np.ndarray
    marks: tuple[str, ...] = ()  # Those that its file had then, such as "hidden".
    # With any, the picture is private, and a copy that covers them is fine. They are regions of
    # the picture as it is stored, so that they stay in place if it is turned.
    boxes: tuple[Region, ...] = ()


class Verdicts:
    """The verdicts that stand at one moment, from the oldest to the newest."""

    def __init__(self, verdicts: Sequence[Verdict] = ()):
        self._verdicts = verdicts
        self._by_digest = {x.identity.picture or x.identity.file: n for n, x in enumerate(verdicts)}
        self._by_digest |= {x.identity.file: n for n, x in enumerate(verdicts)}
        self._by_digest.pop("", None)

    def __iter__(self) -> Iterator[Verdict]:
        return iter(self._verdicts)

    def __len__(self) -> int:
        return len(self._verdicts)

    def on(self, identity: Identity | None, marks: Collection[str] = ()) -> Verdict | None:
        """The verdict on a picture, under any name and with any metadata.

        One that lets it be shared gives way to its owner's later word: if the file has gained any
        of `marks` since, or a version of the picture has got a stricter verdict.
        """
        if identity is None:
            return None
        index = self._by_digest.get(identity.picture, self._by_digest.get(identity.file))
        if index is None:
            return None
        verdict = self._verdicts[index]
        if verdict.is_private and not verdict.boxes:
            return verdict
        holds = set(marks) <= set(verdict.marks) and not self._has_stricter_version(index)
        return verdict if holds else None

    @functools.cached_property
    def _private(self) -> tuple[np.ndarray, np.ndarray]:
        """The indices of the private and the covered pictures, and their mean colours."""
        indices = [n for n, x in enumerate(self._verdicts) if x.is_private and x.identity.thumbnail]
        thumbnails = [self._verdicts[index].identity.thumbnail for index in indices]
        return np.array(indices, int), mean_colours(thumbnails)

    def _has_stricter_version(self, index: int) -> bool:
        verdict = self._verdicts[index]
        own = [verdict.identity.thumbnail]
        if not verdict.identity.thumbnail:
            return False
        indices, colours = self._private
        may_be_near = np.linalg.norm(colours - mean_colours(own), axis=1) <= 1
        later = [self._verdicts[x] for x in indices[may_be_near & (indices > index)].tolist()]
        stricter = [x.identity.thumbnail for x in later if not (x.boxes and verdict.boxes)]
        return bool(stricter) and bool(are_near_copies(own, stricter).any())

    def calls_private(self, identity: Identity | None) -> bool:
        """Whether the verdict on a picture is that it is private."""
        verdict = self.on(identity)
        return verdict is not None and verdict.is_private

    def boxes_on(self, identity: Identity | None, marks: Collection[str]) -> tuple[Region, ...]:
        """The boxes under which its owner has called a picture fine, if they have."""
        verdict = self.on(identity, marks)
        return verdict.boxes if verdict else ()

    def are_versions_of_private(
        self, identities: Sequence[Identity], features: np.ndarray, network: str, covered: bool
    ) -> np.ndarray:
        """Whether each photo is a smaller, re-saved or lightly edited copy of a private one.

        `covered` chooses the private photos that are fine under boxes, or else the others.
        """
        private = [x for x in self._verdicts if x.is_private and bool(x.boxes) == covered]
        thumbnails = [x.identity.thumbnail for x in private if x.identity.thumbnail]
        found: Any = np.zeros(len(identities), bool)
        if thumbnails:
            found |= are_near_copies([x.thumbnail for x in identities], thumbnails).any(axis=1)
        if vectors := [x.features for x in private if x.network == network]:
            found |= (unit(features) @ unit(np.array(vectors)).T).max(axis=1) >= _SAME_SCENE
        return found
