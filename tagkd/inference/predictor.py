"""Says which photos look private, how surely, and because of which tags."""

import dataclasses
import itertools
import math
import pathlib
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tagkd.core import files
from tagkd.core.errors import require
from tagkd.data.cleaning import Tags, clean_tags
from tagkd.data.inputs import Inputs
from tagkd.inference.decisions import Evidence, Thresholds, decide
from tagkd.privacy.families import require_inputs
from tagkd.privacy.model import PrivacyModel

BUNDLED = pathlib.Path(__file__).with_name("compact")
DEFAULT_RECALL = 0.8

_TAGS_AT_ONCE = 50_000


@dataclasses.dataclass(slots=True)
class Prediction:
    """What is said of one photo."""

    id: str
    p_private: float | None  # Calibrated. None if nothing is left of its tags after cleaning.
    decision: str  # One of `decisions.DECISIONS`.
    because: list[str]  # Cleaned tags, the weightiest first.


class _Scores(NamedTuple):
    log_odds: np.ndarray  # [photos]
    pulls: Iterable[Sequence[float]]  # For each photo, `Evidence.pulls`.


class Predictor:
    """A privacy model with the thresholds that turn its scores into decisions.

    Args:
        model: A model folder from `kd` or `semi`. Without one, the bundled compact model.
        recall: The share of the model's private validation photos that are `private` or `review`.
        explain: Whether to fill in `because`. For any model but a compact one, that runs the model
            once more for each tag.
    """

    def __init__(
        self,
        model: files.PathLike | None = None,
        recall: float = DEFAULT_RECALL,
        explain: bool = True,
    ):
        require(0 < recall <= 1, f"recall must be above 0 and at most 1, not {recall}")
        self.model = PrivacyModel.load(BUNDLED if model is None else model)
        require_inputs(self.model.kind, Inputs(tags=()))
        self._explain = explain
        calibration = self.model.calibration
        review = calibration.recall_thresholds[math.ceil(round(100 * recall, 6))]
        self._thresholds = Thresholds(review, private=max(calibration.f1_threshold, review))

    @property
    def thresholds(self) -> dict[str, float]:
        """The probabilities from which a photo is `review`, and from which it is `private`."""
        log_odds = np.array([self._thresholds.review, self._thresholds.private])
        review, private = self.model.calibration.probabilities(log_odds).tolist()
        return {"review": review, "private": private}

    def predict_one(self, tags: Iterable[str]) -> Prediction:
        """The prediction for one photo's tags."""
        return self.predict([tags])[0]

    def predict(self, tag_lists: Iterable[Iterable[str]]) -> list[Prediction]:
        """A prediction for each list of tags. Their ids are their numbers, from 1."""
        ids = map(str, itertools.count(1))
        return list(self.stream(zip(ids, tag_lists, strict=False)))

    def stream(self, photos: Iterable[tuple[str, Iterable[str]]]) -> Iterator[Prediction]:
        """Predictions for pairs of id and tags, in order and in bounded memory."""
        ids: list[str] = []
        tag_lists: list[Tags] = []
        size = 0
        for identifier, tags in photos:
            ids.append(identifier)
            cleaned = clean_tags(tags)
            tag_lists.append(cleaned)
            size += 1 + len(cleaned)
            if size >= _TAGS_AT_ONCE:
                yield from self._predictions(ids, Inputs(tag_lists))
                ids, tag_lists = [], []
                size = 0
        if ids:
            yield from self._predictions(ids, Inputs(tag_lists))

    def _predictions(self, ids: Sequence[str], inputs: Inputs) -> list[Prediction]:
        """Scores the photos together, and has each one decided."""
        scores = self._score(inputs)
        probabilities = self.model.calibration.probabilities(scores.log_odds).tolist()
        distinct = set().union(*inputs.tags)
        unread = set(itertools.filterfalse(self.model.classifier.reads, distinct))
        photos = zip(
            ids, inputs.tags, scores.log_odds.tolist(), scores.pulls, probabilities, strict=True
        )
        predictions = []
        for identifier, tags, log_odds, pulls, probability in photos:
            evidence = Evidence(log_odds, tags, unread.intersection(tags), pulls)
            verdict = decide(evidence, self._thresholds)
            p_private = probability if tags else None
            predictions.append(Prediction(identifier, p_private, verdict.decision, verdict.because))
        return predictions

    def _score(self, inputs: Inputs) -> _Scores:
        pulls: Iterable[Sequence[float]]
        if self._explain:
            log_odds, without = self.model.classifier.leave_one_out(inputs)
            counts = [len(tags) for tags in inputs.tags]
            flat = (log_odds.repeat(counts) - without).tolist()
            edges = itertools.accumulate(counts, initial=0)
            pulls = (flat[start:end] for start, end in itertools.pairwise(edges))
        else:
            log_odds = self.model.classifier.log_odds(inputs)
            pulls = itertools.repeat((), len(inputs))
        require(np.isfinite(log_odds).all(), "the model is damaged: its outputs are not finite")
        return _Scores(log_odds.astype(np.float64), pulls)
