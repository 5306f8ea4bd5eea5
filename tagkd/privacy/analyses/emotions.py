"""The shares of emotions and sentiments among the tags of a set of photos."""

import collections
from collections.abc import Mapping, Sequence

import numpy as np

from tagkd.core.console import log
from tagkd.data.cleaning import Tags
from tagkd.data.datasets.examples import Examples
from tagkd.data.labels import LABEL_NAMES
from tagkd.data.resources import nrc
from tagkd.privacy.settings import AnalysisSettings
from tagkd.runs.folder import Row

COUNTINGS = ("all", "paper")


def shares(
    tag_lists: Sequence[Tags],
    lexicon: Mapping[str, frozenset[str]],
    categories: Sequence[str],
    counting: str,
    rng: np.random.Generator,
    resamples: int = 1000,
) -> list[Row]:
    """Each category's share of all occurrences, its 95% interval over photos, and its top tags.

    A whole tag counts once for each of its `categories`; with the counting `paper`, only for the
    alphabetically last. If no tag has any, there are no shares.
    """
    counts = np.zeros((len(tag_lists), len(categories)))
    behind: dict[str, collections.Counter[str]] = {
        name: collections.Counter() for name in categories
    }
    for photo, tags in enumerate(tag_lists):
        for tag in tags:
            own = sorted(lexicon.get(tag, frozenset()).intersection(categories))
            for category in own[-1:] if counting == "paper" else own:
                counts[photo, categories.index(category)] += 1
                behind[category][tag] += 1
    if not counts.any():
        return []
    draws = (rng.integers(len(counts), size=len(counts)) for _ in range(resamples))
    totals = np.array([np.bincount(draw, minlength=len(counts)) @ counts for draw in draws])
    totals = totals[totals.any(axis=1)]
    low, high = np.quantile(totals / totals.sum(axis=1, keepdims=True), [0.025, 0.975], axis=0)
    return [
        {
            "emotion": category,
            "share": float(counts[:, index].sum() / counts.sum()),
            "low": float(low[index]),
            "high": float(high[index]),
            "tags": ", ".join(f"{tag} ({count})" for tag, count in behind[category].most_common(5)),
        }
        for index, category in enumerate(categories)
    ]


def measure(
    photos: Examples, lexicon: Mapping[str, frozenset[str]], settings: AnalysisSettings
) -> Row:
    """The shares among equally many public and private photos, by each way of counting."""
    rng = np.random.default_rng(settings.seed)
    by_label = {name: np.flatnonzero(photos.labels == x) for x, name in enumerate(LABEL_NAMES)}
    count = min(settings.emotion_photos, *map(len, by_label.values()))
    rows = []
    for label, indices in by_label.items():
        tags = photos.take(rng.permutation(indices)[:count]).tags
        for counting in COUNTINGS:
            owner = {"analysis": "emotion", "counting": counting, "label": label, "photos": count}
            for categories in (nrc.EMOTIONS, nrc.SENTIMENTS):
                rows += [owner | row for row in shares(tags, lexicon, categories, counting, rng)]
    if not rows:
        log.warning("no tag is in the lexicon, so there are no emotion shares")
    return {"rows": rows}
