"""Attacks that replace one tag of a photo, to flip a model's decision at 0.5."""

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import numpy as np

from tagkd.core import metrics
from tagkd.core.console import log
from tagkd.core.errors import require
from tagkd.data import cleaning
from tagkd.data.cleaning import Tags
from tagkd.data.datasets.examples import Examples
from tagkd.data.inputs import Inputs
from tagkd.data.labels import LABEL_NAMES
from tagkd.privacy.experiments.split_run import SplitRun
from tagkd.privacy.settings import AnalysisSettings
from tagkd.privacy.synonyms import Synonyms
from tagkd.runs.folder import Row

Decide = Callable[[Inputs], np.ndarray]  # Whether each photo is private.

_EXAMPLES = 3  # Flipped photos to show of each attack.


class CachedDecisions:
    """A model's decisions. It is asked about each distinct input once, and in batches."""

    def __init__(self, log_odds: Callable[[Inputs], np.ndarray]):
        self._log_odds = log_odds
        self._known: dict[Hashable, bool] = {}

    def __call__(self, inputs: Inputs) -> np.ndarray:
        keys = _keys(inputs)
        new = {key: photo for photo, key in enumerate(keys) if key not in self._known}
        if new:
            is_private = self._log_odds(inputs.take(new.values())) >= 0
            self._known.update(zip(new, is_private.tolist(), strict=True))
        return np.array([self._known[key] for key in keys], bool)


def _keys(inputs: Inputs) -> list[Hashable]:
    """Equal for two photos only if a model is shown the same of both."""
    columns: list[Sequence[Hashable]] = [inputs.tags]
    for array in (inputs.features, inputs.scores):
        if array is not None:
            columns.append([row.tobytes() for row in array])
    return list(zip(*columns, strict=True))


def _replace(tags: Tags, position: int, word: str) -> Tags:
    return (*tags[:position], word, *tags[position + 1 :])


def random_attack(inputs: Inputs, vocabulary: Sequence[str], rng: np.random.Generator) -> Inputs:
    """Each photo with one tag replaced by a word of `vocabulary` that it does not have."""
    attacked = []
    for tags in inputs.tags:
        require(
            any(word not in tags for word in vocabulary), "the vocabulary is too small to attack"
        )
        word = vocabulary[int(rng.integers(len(vocabulary)))]
        while word in tags:
            word = vocabulary[int(rng.integers(len(vocabulary)))]
        attacked.append(_replace(tags, int(rng.integers(len(tags))), word))
    return inputs.with_tags(attacked)


def synonym_attack(inputs: Inputs, synonyms: Synonyms, decide: Decide) -> Inputs:
    """Each photo after its first flip, or as it was if no synonym of any tag flips it.

    Tags are tried in turn. The photos that still stand are tried together, a position at a time.
    """
    before = decide(inputs)
    flipped: dict[int, Tags] = {}
    for position in range(max(map(len, inputs.tags), default=0)):
        owners = []
        tries = []
        for photo, tags in enumerate(inputs.tags):
            if photo in flipped or position >= len(tags):
                continue
            for word in synonyms(tags[position]):
                if word not in tags:
                    owners.append(photo)
                    tries.append(_replace(tags, position, word))
        decisions = decide(inputs.take(owners).with_tags(tries))
        for photo, tags, is_private in zip(owners, tries, decisions, strict=True):
            if is_private != before[photo]:
                flipped.setdefault(photo, tags)
    return inputs.with_tags([flipped.get(photo, tags) for photo, tags in enumerate(inputs.tags)])


def attack_scores(labels: np.ndarray, decisions: np.ndarray) -> dict[str, float | None]:
    """Means over the draws of `decisions` [draws, photos], all of which began as right."""
    f1s = [metrics.f1_scores(labels, draw) for draw in decisions]
    flipped = decisions != labels
    private = labels == 1
    return {
        **{name: float(np.mean([scores[name] for scores in f1s])) for name in f1s[0]},
        "success_rate": float(flipped.mean()),
        "private_to_public_rate": float(flipped[:, private].mean()) if private.any() else None,
    }


class _Sample(NamedTuple):
    name: str
    photos: int
    draws: int  # Of the random attack.
    shows_flips: bool


def measure(
    split_run: SplitRun, model: str, settings: AnalysisSettings, synonyms: Synonyms | None
) -> Row:
    """Rows of scores, and examples of flips. Every model gets the same photos and replacements."""
    rng = np.random.default_rng([settings.seed, split_run.number])
    chosen = rng.permutation(_judged_rightly(split_run, settings.models))
    if not len(chosen):
        log.warning("split %d: no test photo is judged rightly by every model", split_run.number)
        return {}
    attack = settings.attack
    train = split_run.photos.take(split_run.split.train)
    vocabulary = cleaning.vocabulary(train.tags, attack.min_count)[1:]
    decide = CachedDecisions(split_run.load(model).log_odds)
    samples = [
        _Sample("paper", attack.photos, attack.draws, shows_flips=False),
        _Sample("large", attack.large_photos, attack.large_draws, shows_flips=True),
    ]
    rows = []
    flips = []
    for sample in samples:
        photos = split_run.photos.take(chosen[: sample.photos])
        copies = photos.inputs.take(np.tile(np.arange(len(photos)), sample.draws))
        attacked = {"random": random_attack(copies, vocabulary, rng)}
        if synonyms:
            attacked["synonym"] = synonym_attack(photos.inputs, synonyms, decide)
        for name, inputs in attacked.items():
            decisions = decide(inputs).reshape(-1, len(photos))
            owner = {"model": model, "split": split_run.number, "attack": name}
            sizes = {"sample": sample.name, "photos": len(photos), "draws": len(decisions)}
            scores = attack_scores(photos.labels, decisions)
            rows.append({"analysis": "attack", **owner, **sizes, **scores})
            if sample.shows_flips:
                flips += [owner | flip for flip in _flips(photos, inputs, decisions[0])]
    return {"rows": rows, "flips": flips}


def _judged_rightly(split_run: SplitRun, models: Sequence[str]) -> np.ndarray:
    """The indices of the test photos on which all of `models` are right."""
    labels = split_run.labels("test")
    right = [(split_run.log_odds(model, "test") >= 0) == labels for model in models]
    return split_run.split.test[np.all(right, axis=0)]


def _flips(photos: Examples, attacked: Inputs, decisions: np.ndarray) -> list[Row]:
    flips = []
    for photo in np.flatnonzero(decisions != photos.labels)[:_EXAMPLES].tolist():
        label = LABEL_NAMES[photos.labels[photo]]
        tags = photos.tags[photo]
        for old, new in zip(tags, attacked.tags[photo], strict=True):
            if old != new:
                flips.append({"label": label, "old": old, "new": new, "tags": ", ".join(tags)})
    return flips
