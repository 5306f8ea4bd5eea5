"""Says which photos look private, how surely, and because of which tags."""

import dataclasses
import itertools
import math
import pathlib
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from tagkd.core import files, odds
from tagkd.core.errors import require
from tagkd.data.cleaning import Tags, clean_tags
from tagkd.privacy.families.compact import Compact
from tagkd.privacy.model import PrivacyModel

BUNDLED = pathlib.Path(__file__).with_name("compact")
DECISIONS = ("private", "review", "public", "unknown")
DEFAULT_RECALL = 0.8

_REASONS = 3
_TAGS_AT_ONCE = 50_000
_TRIED_TAGS = 100  # Of one photo, where each try costs a run of the model.


@dataclasses.dataclass(slots=True)
class Prediction:
    """What is said of one photo."""

    id: str
    p_private: float | None  # Calibrated. None if nothing is left of its tags after cleaning.
    decision: str  # One of `DECISIONS`.
    because: list[str]  # Cleaned tags, the weightiest first.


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
        calibration, self._explain = self.model.calibration, explain
        self._review_from = calibration.recall_thresholds[math.ceil(round(100 * recall, 6))]
        self._private_from = max(calibration.f1_threshold, self._review_from)

    @property
    def thresholds(self) -> dict[str, float]:
        """The probabilities from which a photo is `review`, and from which it is `private`."""
        review, private = self._calibrated(np.array([self._review_from, self._private_from]))
        return {"review": review, "private": private}

    def predict_one(self, tags: Iterable[str]) -> Prediction:
        """The prediction for one photo's tags."""
        return self.predict([tags])[0]

    def predict(self, tag_lists: Iterable[Iterable[str]]) -> list[Prediction]:
        """A prediction for each list of tags. Their ids are their numbers, from 1."""
        return list(self.stream(zip(map(str, itertools.count(1)), tag_lists, strict=False)))

    def stream(self, photos: Iterable[tuple[str, Iterable[str]]]) -> Iterator[Prediction]:
        """Predictions for pairs of id and tags, in order and in bounded memory."""
        ids, lists, size = list[str](), list[Tags](), 0
        for identifier, tags in photos:
            ids.append(identifier)
            lists.append(clean_tags(tags))
            size += 1 + len(lists[-1])
            if size >= _TAGS_AT_ONCE:
                yield from self._decide(ids, lists)
                ids, lists, size = [], [], 0
        if ids:
            yield from self._decide(ids, lists)

    def _calibrated(self, log_odds: np.ndarray) -> list[float]:
        return odds.probabilities(log_odds / self.model.calibration.temperature).tolist()

    def _leave_one_out(self, lists: Sequence[Tags]) -> tuple[np.ndarray, np.ndarray]:
        """The log-odds of each photo, and end to end, those without each of its tags in turn."""
        classifier = self.model.classifier
        if isinstance(classifier, Compact):
            return classifier.leave_one_out(lists)
        log_odds = classifier.log_odds(lists)
        without = log_odds.repeat([len(tags) for tags in lists])
        tried = [at < _TRIED_TAGS for tags in lists for at in range(len(tags))]
        shorter = [x[:at] + x[at + 1 :] for x in lists for at in range(min(len(x), _TRIED_TAGS))]
        without[np.array(tried, bool)] = classifier.log_odds(shorter)
        return log_odds, without

    def _reasons(
        self, lists: Sequence[Tags], unread: set[str]
    ) -> tuple[np.ndarray, list[list[str]]]:
        """The log-odds, and the tags without which each photo would most nearly change sides.

        The weightiest tag is always given, and the next ones if they weigh the same way.
        """
        log_odds, without = self._leave_one_out(lists)
        counts = np.array([len(tags) for tags in lists])
        towards = np.where(log_odds.astype(float) >= self._review_from, 1, -1).repeat(counts)
        weights = towards * (log_odds.repeat(counts) - without)
        ignored = map(unread.__contains__, itertools.chain.from_iterable(lists))
        weights[np.fromiter(ignored, bool, len(weights))] = -np.inf
        owners = np.arange(len(lists)).repeat(counts)
        order, starts = np.lexsort((-weights, owners)), (np.cumsum(counts) - counts)[owners]
        rank = np.arange(len(order)) - starts
        kept = (rank == 0) | ((rank < _REASONS) & (weights[order] > 0))
        reasons: list[list[str]] = [[] for _ in lists]
        for owner, at in zip(owners[kept].tolist(), (order - starts)[kept].tolist(), strict=True):
            reasons[owner].append(lists[owner][at])
        return log_odds, reasons

    def _decide(self, ids: Sequence[str], lists: Sequence[Tags]) -> Iterator[Prediction]:
        unread = set(itertools.filterfalse(self.model.classifier.reads, set().union(*lists)))
        foreign = set(itertools.filterfalse(str.isascii, unread))
        if self._explain:
            log_odds, reasons = self._reasons(lists, unread)
        else:
            log_odds, reasons = self.model.classifier.log_odds(lists), [[] for _ in lists]
        log_odds = log_odds.astype(np.float64)
        require(np.isfinite(log_odds).all(), "the model is damaged: its outputs are not finite")
        levels = (log_odds < self._private_from).astype(int) + (log_odds < self._review_from)
        columns = (ids, lists, self._calibrated(log_odds), levels.tolist(), reasons)
        for identifier, tags, p, level, because in zip(*columns, strict=True):
            if unread.issuperset(tags):
                yield Prediction(identifier, p if tags else None, "unknown", [])
            elif DECISIONS[level] == "public" and 2 * len(foreign.intersection(tags)) > len(tags):
                yield Prediction(identifier, p, "review", because)
            else:
                yield Prediction(identifier, p, DECISIONS[level], because)
