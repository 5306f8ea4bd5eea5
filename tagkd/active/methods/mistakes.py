"""The labels and the tags that all the other evidence speaks against."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.special

LISTED_FROM = 0.15  # A chance that is worth a look.

# Before any evidence, the chance that each names another class.
_WRONG_LABELS = 0.05
_WRONG_TAGS = 0.2
# Above 1, a source is doubted more for its own class's low logit than for one rival's high one.
_TEMPERATURE = 3.0
_SECOND_VOTE = 0.3  # With this share of the top vote, a class is named too.


class HeldOut(NamedTuple):
    """What the default makes of each photo, had it not learnt from that photo."""

    picture: Any  # [photos, classes]; logits.
    votes: Any  # [photos, classes]; the log-likelihood of every source's votes.
    labels: Any  # [photos]
    tags: Any  # [photos, classes + 1]; their votes, or None.
    founded: Any  # [classes]; whether each takes photos. Nothing is known of the others.


class Mistake(NamedTuple):
    """Photos and classes are given as by whatever found it."""

    photo: Any
    source: str  # "label" or "tags".
    given: Any  # The class that the source names.
    likely: Any  # The class that the photo seems to be of.
    chance: float  # That the source is wrong.


def find(
    held_out: HeldOut, ids: Sequence[Any], names: Sequence[Any], least_chance: float = LISTED_FROM
) -> list[Mistake]:
    """The mistakes of at least that chance, the likeliest first, under those ids and names."""
    classes = np.flatnonzero(held_out.founded)
    picture = held_out.picture[:, classes].astype(np.float64)
    labelled = held_out.labels[:, None] == classes
    sources = {"label": (1.0 * labelled, picture + held_out.votes[:, classes], _WRONG_LABELS)}
    if held_out.tags is not None:
        speaks = np.isin(held_out.tags.argmax(axis=1), classes)
        told = np.where(labelled, 1 - _WRONG_LABELS, _WRONG_LABELS / max(len(classes) - 1, 1))
        votes = speaks[:, None] * held_out.tags[:, classes]
        sources["tags"] = (votes, picture + np.log(told), _WRONG_TAGS)
    found = [
        Mistake(ids[photo], source, names[classes[given]], names[classes[likely]], chance)
        for source, evidence in sources.items()
        for photo, given, likely, chance in _wrong(*evidence, least_chance)
    ]
    return sorted(found, key=lambda x: -x.chance)


def _wrong(
    votes: np.ndarray, logits: np.ndarray, prior: float, least_chance: float
) -> Iterator[tuple[int, int, int, float]]:
    """The fields of one source's mistakes. Of two classes that it names, either may be right."""
    is_named = votes > _SECOND_VOTE * votes.max(axis=1, keepdims=True)
    photos = np.flatnonzero(is_named.any(axis=1) & ~is_named.all(axis=1))
    is_named, logits = is_named[photos], logits[photos]
    others = np.where(is_named, -np.inf, logits)
    mean = scipy.special.logsumexp(others / _TEMPERATURE, axis=1) - np.log((~is_named).sum(axis=1))
    log_odds = _TEMPERATURE * mean - np.where(is_named, logits, -np.inf).max(axis=1)
    chances = scipy.special.expit(log_odds + scipy.special.logit(prior))
    columns = (photos, votes[photos].argmax(axis=1), others.argmax(axis=1), chances)
    return zip(*(column[chances >= least_chance].tolist() for column in columns), strict=True)
