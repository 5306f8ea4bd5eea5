"""Says which photos look private, how surely, and because of which tags."""

import dataclasses
import itertools
import math
import pathlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tagkd.core import files
from tagkd.core.console import log
from tagkd.core.errors import require
from tagkd.data.cleaning import Cleaner, Tags, cleaner, damaged_tags
from tagkd.data.inputs import Inputs
from tagkd.data.records import Photo
from tagkd.data.resources.feature_files import check_features
from tagkd.inference.decisions import LogOddsThresholds, TagEvidence, decide_by_tags, most_private
from tagkd.privacy.model import PrivacyModel

BUNDLED = pathlib.Path(__file__).with_name("compact")
DEFAULT_RECALL = 0.8

_TAGS_AT_ONCE = 50_000
# A recall threshold is one validation photo's log-odds, whose last digits vary with the batch and
# the machine. Lowered by this much, it always flags that photo, and all with the same tags.
_ROUNDING = 1e-4


@dataclasses.dataclass(slots=True)
class Prediction:
    """What is said of one photo."""

    id: str
    p_private: float | None  # Calibrated. None if the model had nothing to judge it by.
    decision: str  # One of `decisions.DECISIONS`.
    because: list[str]  # Cleaned tags, the weightiest first.
    unfamiliar: list[str] = dataclasses.field(default_factory=list)  # Words that it hardly met.


class _Question(NamedTuple):
    id: str
    tags: Tags
    groups: tuple[Tags, ...] = ()  # Each is judged too, so that no source's tags drown another's.
    is_whole: bool = True
    score: float | None = None
    features: np.ndarray | None = None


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
        has_more_tags: Whether you add further tags to each photo's own, as `data.more_tags` does.
    """

    def __init__(
        self,
        model: files.PathLike | None = None,
        recall: float = DEFAULT_RECALL,
        explain: bool = True,
        has_more_tags: bool = False,
    ):
        require(0 < recall <= 1, f"recall must be above 0 and at most 1, not {recall}")
        self.model = PrivacyModel.load(BUNDLED if model is None else model)
        self._needs = self.model.needs - {"tags"}
        if self.model.has_more_tags and not has_more_tags:
            log.warning(
                "%s learnt from photos with more_tags, and is unreliable without such tags; "
                "give them with --more_tags=FILE",
                model,
            )
        self._explain = explain
        calibration = self.model.calibration
        private = calibration.f1_threshold
        review = calibration.recall_thresholds[math.ceil(round(100 * recall, 6))]
        self._thresholds = LogOddsThresholds(min(review - _ROUNDING, private), private)

    @property
    def thresholds(self) -> dict[str, float]:
        """The probabilities from which a photo is `review`, and from which it is `private`."""
        log_odds = np.array([self._thresholds.review, self._thresholds.private])
        review, private = self.model.calibration.probabilities(log_odds).tolist()
        return {"review": review, "private": private}

    def require_given(self, *, scores: bool = False, features: bool = False) -> None:
        """Requires a caller to give just those of the two that the model reads."""
        for name, is_given in {"scores": scores, "features": features}.items():
            if name in self._needs:
                advice = f"give {name}= in Python, or --{name}=FILE to predict or evaluate"
                require(is_given, f"the model {self.model.kind} needs the photos' {name}; {advice}")
            else:
                require(not is_given, f"the model {self.model.kind} reads no {name}")

    def predict_one(
        self, tags: Iterable[str], score: float | None = None, features: ArrayLike | None = None
    ) -> Prediction:
        """The prediction for one photo."""
        scores = [score] if "scores" in self._needs or score is not None else None
        return self.predict([tags], scores, None if features is None else np.array([features]))[0]

    def predict(
        self,
        tag_lists: Iterable[Iterable[str]],
        scores: Sequence[float | None] | None = None,
        features: ArrayLike | None = None,
    ) -> list[Prediction]:
        """A prediction for each list of tags. Their ids are their numbers, from 1.

        For a model that reads them, `scores` has each photo's probability of private, or None or
        NaN where there is none, and `features` is [photos, width].
        """
        self.require_given(scores=scores is not None, features=features is not None)
        if not self._needs:
            return list(self.stream(zip(map(str, itertools.count(1)), tag_lists, strict=False)))
        photos = [Photo(str(at), tags=self.model.clean(x)) for at, x in enumerate(tag_lists, 1)]
        if scores is not None:
            require(len(scores) == len(photos), f"{len(scores)} scores for {len(photos)} photos")
            for photo, score in zip(photos, scores, strict=True):
                photo.score = score
        if features is not None:
            rows = check_features(np.asarray(features), len(photos), "features")
            for photo, row in zip(photos, rows, strict=True):
                photo.features = row
        return list(self.stream(photos))

    def stream(self, photos: Iterable[Photo | tuple[str, Iterable[str]]]) -> Iterator[Prediction]:
        """Predictions for pairs of id and tags, or for what `read_records` yields.

        They come in order, and in bounded memory. A photo that lacks a `score` or `features`, where
        the model reads them, is `unknown`.
        """
        waiting: list[_Question] = []
        size = 0
        clean = cleaner(self.model.as_text)
        for photo in photos:
            waiting.append(_question(photo, clean))
            size += 1 + len(waiting[-1].tags)
            if size >= _TAGS_AT_ONCE:
                yield from self._predictions(waiting)
                waiting = []
                size = 0
        if waiting:
            yield from self._predictions(waiting)

    def _predictions(self, questions: Sequence[_Question]) -> Iterator[Prediction]:
        if not self._needs:
            return self._answers(questions)
        is_complete = [_has(question, self._needs) for question in questions]
        answers = self._answers(list(itertools.compress(questions, is_complete)))
        return (
            next(answers) if is_answered else Prediction(question.id, None, "unknown", [])
            for question, is_answered in zip(questions, is_complete, strict=True)
        )

    def _inputs(self, questions: Sequence[_Question]) -> Inputs:
        """What the model reads of questions that have it all."""
        inputs = Inputs([question.tags for question in questions])
        if "scores" in self._needs:
            scores = np.array([question.score for question in questions], float)
            require(((scores >= 0) & (scores <= 1)).all(), "a score must be from 0 to 1")
            inputs = dataclasses.replace(inputs, scores=scores)
        if "features" in self._needs:
            features = np.array([question.features for question in questions], np.float32)
            inputs = dataclasses.replace(inputs, features=features)
        return inputs

    def _answers(self, questions: Sequence[_Question]) -> Iterator[Prediction]:
        inputs = self._inputs(questions)
        together = self._evidence(inputs)
        owners = [at for at, question in enumerate(questions) for _ in question.groups]
        groups = [tags for question in questions for tags in question.groups]
        apart = iter(self._evidence(inputs.take(owners).with_tags(groups)))
        gravest = []
        for question, evidence in zip(questions, together, strict=True):
            if question.groups:
                evidence = most_private(evidence, itertools.islice(apart, len(question.groups)))
            evidence.is_whole = question.is_whole
            evidence.is_more_than_tags = bool(self._needs)
            gravest.append(evidence)
        self._score_familiar_tags(gravest, inputs)
        log_odds = np.array([evidence.log_odds for evidence in gravest])
        probabilities = self.model.calibration.probabilities(log_odds).tolist()
        for question, evidence, probability in zip(questions, gravest, probabilities, strict=True):
            verdict = decide_by_tags(evidence, self._thresholds)
            p_private = probability if evidence.tags or self._needs else None
            unfamiliar = list(evidence.unfamiliar)
            yield Prediction(question.id, p_private, verdict.decision, verdict.because, unfamiliar)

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

    def _evidence(self, inputs: Inputs) -> list[TagEvidence]:
        tag_lists = inputs.tags
        if not tag_lists:
            return []
        classifier = self.model.classifier
        scores = self._score(inputs)
        strange = {}  # For each tag with an unfamiliar word, those that are not numbers.
        for tag in set().union(*tag_lists):
            if words := classifier.unfamiliar_words(tag):
                strange[tag] = [word for word in words if not word.isdigit()]
        all_unread = set(itertools.filterfalse(classifier.reads, strange))
        found = []
        for tags, log_odds, pulls in zip(
            tag_lists, scores.log_odds.tolist(), scores.pulls, strict=True
        ):
            evidence = TagEvidence(log_odds, tags, (), pulls)
            if own := list(filter(strange.__contains__, tags)):
                evidence.unread = all_unread.intersection(own)
                evidence.unfamiliar = [word for tag in own for word in strange[tag]]
            found.append(evidence)
        return found

    def _score_familiar_tags(self, found: Sequence[TagEvidence], inputs: Inputs) -> None:
        """Most models give a tag that they cannot read some weight, which convicts no photo."""
        private = self._thresholds.private
        indices = [at for at, x in enumerate(found) if x.unread and x.log_odds >= private]
        if accused := [found[at] for at in indices]:
            familiar = [tuple(tag for tag in x.tags if tag not in x.unread) for x in accused]
            shown = inputs.take(indices).with_tags(familiar)
            scores = self.model.classifier.log_odds(shown).tolist()
            for evidence, log_odds in zip(accused, scores, strict=True):
                evidence.familiar_log_odds = log_odds


def _has(question: _Question, needs: Collection[str]) -> bool:
    if "scores" in needs and (question.score is None or math.isnan(question.score)):
        return False
    return "features" not in needs or question.features is not None


def _question(photo: Photo | tuple[str, Iterable[str]], clean: Cleaner) -> _Question:
    if isinstance(photo, Photo):
        groups = tuple(map(clean, photo.tag_groups))
        cleaned = clean(photo.tags)
        is_whole = not photo.faults and not damaged_tags(photo.tags)
        return _Question(photo.id, cleaned, groups, is_whole, photo.score, photo.features)
    identifier, tags = photo
    tags = tags if isinstance(tags, str) else tuple(tags)
    return _Question(identifier, clean(tags), is_whole=not damaged_tags(tags))
