"""The labels and the tags that all the other evidence speaks against."""

from typing import Any, NamedTuple

import numpy as np
import scipy.special

LISTED_FROM = 0.25  # A chance that is worth a look.

_LABEL_ERRORS = 0.05  # Before any evidence, the chance that a label names another class.


class Judged(NamedTuple):
    """What the default makes of each photo, had it not learnt from that photo."""

    logits: Any  # [photos, classes]; by the picture and the votes, without the label.
    labels: Any  # [photos]
    tag_votes: Any  # [photos, classes], or None without tags.
    classes: Any  # How many there are, without the padding.


class Mistake(NamedTuple):
    """Photos and classes are given as by whatever found it."""

    photo: Any
    source: str  # "label" or "tags".
    given: Any  # The class that the source names.
    likely: Any  # The class that the photo seems to be of.
    chance: float  # That the source is wrong.


def find(judged: Judged, least_chance: float) -> list[Mistake]:
    """The mistakes of at least that chance, the likeliest first."""
    count = int(judged.classes)
    logits = judged.logits[:, :count].astype(np.float64)
    labelled = judged.labels[:, None] == np.arange(count)
    told = np.where(labelled, 1 - _LABEL_ERRORS, _LABEL_ERRORS / max(count - 1, 1))
    beliefs = scipy.special.softmax(logits + np.log(told), axis=1)
    found = _wrong("label", labelled.astype(float), beliefs, least_chance)
    if judged.tag_votes is not None:
        found += _wrong("tags", judged.tag_votes[:, :count], beliefs, least_chance)
    return sorted(found, key=lambda mistake: -mistake.chance)


def _wrong(source: str, votes: np.ndarray, beliefs: np.ndarray, least: float) -> list[Mistake]:
    """A source that names two classes, as a photo of both may, is right if either is."""
    support = votes / votes.max(axis=1, keepdims=True).clip(1e-12)
    against = beliefs * (1 - support)
    chances = votes.sum(axis=1) * against.sum(axis=1)
    given, likely = votes.argmax(axis=1).tolist(), against.argmax(axis=1).tolist()
    return [
        Mistake(photo, source, given[photo], likely[photo], float(chances[photo]))
        for photo in np.flatnonzero((chances >= least) & (chances > 0)).tolist()
    ]
