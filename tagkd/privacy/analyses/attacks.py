"""Attacks that replace one tag of a photo, to flip a model's decision at 0.5."""

from collections.abc import Callable, Sequence

import numpy as np

from tagkd.core import metrics
from tagkd.core.errors import require
from tagkd.data.cleaning import Tags

Decide = Callable[[Sequence[Tags]], np.ndarray]  # Whether each list is private.


class Decisions:
    """A model's decisions. It is asked about each distinct list once, and in batches."""

    def __init__(self, log_odds: Callable[[Sequence[Tags]], np.ndarray]):
        self._log_odds = log_odds
        self._known: dict[Tags, bool] = {}

    def __call__(self, tag_lists: Sequence[Tags]) -> np.ndarray:
        if new := [tags for tags in dict.fromkeys(tag_lists) if tags not in self._known]:
            self._known |= zip(new, (self._log_odds(new) >= 0).tolist(), strict=True)
        return np.array([self._known[tags] for tags in tag_lists], bool)


def _replace(tags: Tags, position: int, word: str) -> Tags:
    return (*tags[:position], word, *tags[position + 1 :])


def random_attack(
    tag_lists: Sequence[Tags], vocabulary: Sequence[str], rng: np.random.Generator
) -> list[Tags]:
    """Each list with one tag replaced by a word of `vocabulary` that the photo does not have."""
    attacked = []
    for tags in tag_lists:
        require(
            any(word not in tags for word in vocabulary), "the vocabulary is too small to attack"
        )
        while (word := vocabulary[int(rng.integers(len(vocabulary)))]) in tags:
            pass
        attacked.append(_replace(tags, int(rng.integers(len(tags))), word))
    return attacked


def synonym_attack(
    tag_lists: Sequence[Tags], synonyms: Callable[[str], Sequence[str]], decide: Decide
) -> list[Tags]:
    """Each list after its first flip, or as it was if no synonym of any tag flips it.

    Tags are tried in turn. The photos that still stand are tried together, a position at a time.
    """
    before, attacked = decide(tag_lists), list(tag_lists)
    for position in range(max(map(len, tag_lists), default=0)):
        candidates = [
            (photo, _replace(tags, position, word))
            for photo, tags in enumerate(tag_lists)
            if attacked[photo] == tags and position < len(tags)
            for word in synonyms(tags[position])
            if word not in tags
        ]
        decisions = decide([tags for _, tags in candidates])
        for (photo, tags), private in zip(candidates, decisions, strict=True):
            if private != before[photo] and attacked[photo] == tag_lists[photo]:
                attacked[photo] = tags
    return attacked


def attack_scores(labels: np.ndarray, decisions: np.ndarray) -> dict[str, float | None]:
    """Means over the draws of `decisions` [draws, photos], all of which began as right."""
    f1s = [metrics.f1_scores(labels, draw) for draw in decisions]
    flipped, private = decisions != labels, labels == 1
    return {
        **{name: float(np.mean([scores[name] for scores in f1s])) for name in f1s[0]},
        "success_rate": float(flipped.mean()),
        "private_to_public_rate": float(flipped[:, private].mean()) if private.any() else None,
    }
