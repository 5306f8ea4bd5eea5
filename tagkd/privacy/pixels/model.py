"""The pixel model: from an image tower's features to a verdict with reasons. NumPy alone."""

import dataclasses
import pathlib
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from tagkd.core import files, model_files, odds
from tagkd.core.errors import UserError, require

BUNDLED = pathlib.Path(__file__).with_name("bundled")
GENERAL_REASON = "resembles private photos"  # Where no concept is in sight.

_REASONS = 3
# These three are differences in likeness.
_REASON_GAP = 0.01  # A concept further behind the best one is its lookalike, and not a reason.
_BACKGROUND_GAP = 0.02  # How far a concept in the background may fall behind a harmless subject.
_PRIVATE_GAP = 0.02  # From where a concept alone makes a photo `review`, to where it is `private`.
# The standard deviations of the difference between a glance and a look at full size.
_GLANCE_ERROR_IN_LOG_ODDS = 0.35
_GLANCE_ERROR_IN_LIKENESS = 0.01


class Thresholds(NamedTuple):
    """The probabilities from which a photo is `review`, and from which it is `private`."""

    review: float
    private: float

    def decide(self, p_private: float) -> str:
        """`private`, `review` or `public`."""
        if p_private >= self.private:
            return "private"
        return "review" if p_private >= self.review else "public"


class Verdict(NamedTuple):
    """What is said of one photo."""

    p_private: float | None  # None if the decision is `unknown`.
    decision: str  # `private`, `review`, `public` or `unknown`.
    because: list[str]  # The weightiest first. Empty unless the photo is flagged.


def unit(vectors: np.ndarray) -> np.ndarray:
    """Each row at length one. The product of two such rows is their *likeness*."""
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


@dataclasses.dataclass(frozen=True)
class Prompts:
    """The unit vectors [prompts, width] of a table of concepts."""

    concepts: Mapping[str, np.ndarray]  # By name.
    harmless: np.ndarray
    sharpness: float
    delicate: tuple[str, ...] = ()  # Concepts that are a reason only when in plain sight.

    @property
    def vectors(self) -> np.ndarray:
        """Those of every prompt, harmless or not."""
        return np.concatenate([*self.concepts.values(), self.harmless])

    @property
    def concept_numbers(self) -> np.ndarray:
        """For each of `vectors`, the number of its concept. The harmless ones share the last."""
        sizes = [*map(len, self.concepts.values()), len(self.harmless)]
        return np.arange(len(sizes)).repeat(sizes)

    def evidence(self, photos: np.ndarray) -> np.ndarray:
        """For unit vectors [photos, width], the log-odds that a softmax picks a concept's prompt.

        `log Σ exp(sharpness · similarity)` over the concepts' prompts, minus that over the harmless.
        """
        sensitive = np.concatenate(list(self.concepts.values()))
        for_concepts = np.logaddexp.reduce(self.sharpness * photos @ sensitive.T, axis=1)
        return for_concepts - np.logaddexp.reduce(self.sharpness * photos @ self.harmless.T, axis=1)

    def margins(self, photos: np.ndarray) -> np.ndarray:
        """[photos, concepts]: how much nearer each concept is than any harmless prompt."""
        return _similarity(photos, self.concepts) - (photos @ self.harmless.T).max(1, keepdims=True)


def _similarity(photos: np.ndarray, concepts: Mapping[str, np.ndarray]) -> np.ndarray:
    """[photos, concepts]: that of each concept's best prompt."""
    similarity = np.zeros((len(photos), len(concepts)))
    for column, prompts in enumerate(concepts.values()):
        similarity[:, column] = (photos @ prompts.T).max(axis=1)
    return similarity


@dataclasses.dataclass(frozen=True)
class PixelModel:
    """`log-odds = head · photo + concept_weight · evidence + bias`, with thresholds and reasons."""

    backbone: str  # The hub name or the folder of the SigLIP whose features it reads.
    image_size: int
    head: np.ndarray  # [width]
    concept_weight: float
    bias: float
    prompts: Prompts
    thresholds: Thresholds
    plain_margin: float  # A concept with this margin is in plain sight, and is at least `review`.
    chance_similarity: float  # Few words come this near a photo that does not show them.
    own_concepts: Mapping[str, np.ndarray] = dataclasses.field(default_factory=dict)  # Not saved.
    glance_size: int = 0  # The smaller size at which a scan first sees a photo, if there is one.

    def log_odds(self, photos: np.ndarray) -> np.ndarray:
        """The calibrated log-odds that each of the unit vectors [photos, width] is private."""
        return photos @ self.head + self.concept_weight * self.prompts.evidence(photos) + self.bias

    def in_plain_sight(self, photos: np.ndarray) -> np.ndarray:
        """Whether each photo shows a concept so clearly that the head may not clear it."""
        return self.prompts.margins(photos).max(axis=1) >= self.plain_margin

    def with_concepts(self, concepts: Mapping[str, np.ndarray]) -> "PixelModel":
        """A model that also flags `concepts`: by name, text vectors [width] or [texts, width]."""
        own = dict(self.own_concepts)
        for name, vectors in concepts.items():
            rows = self._checked(np.atleast_2d(vectors), f"the vectors of {name!r}")
            require(len(rows) and _is_usable(rows).all(), f"{name!r} has no usable vector")
            own[name] = unit(rows)
        return dataclasses.replace(self, own_concepts=own)

    def assess(self, features: np.ndarray) -> list[Verdict]:
        """A verdict for each row of `features` [photos, width]; `unknown` if it is not finite."""
        features = self._checked(features, "the features")
        usable = _is_usable(features)
        verdicts = iter(self._verdicts(unit(features[usable])))
        return [
            next(verdicts) if is_usable else Verdict(None, "unknown", []) for is_usable in usable
        ]

    def in_doubt(self, features: np.ndarray) -> np.ndarray:
        """Whether each glance [photos, width] clears its photo by less than a glance's error.

        A glance that flags a photo stands: its mistake costs a look, and gives nothing away.
        """
        features = self._checked(features, "the features")
        usable = _is_usable(features)
        photos = unit(features[usable])
        own_likeness = _similarity(photos, self.own_concepts).max(axis=1, initial=-np.inf)
        best_margin = self.prompts.margins(photos).max(axis=1)
        review = odds.log_odds(self.thresholds.review)
        # For each way to be flagged, by how many errors a photo falls short of it.
        shortfalls = [
            (review - self.log_odds(photos)) / _GLANCE_ERROR_IN_LOG_ODDS,
            (self.plain_margin - best_margin) / _GLANCE_ERROR_IN_LIKENESS,
            (self.chance_similarity - own_likeness) / _GLANCE_ERROR_IN_LIKENESS,
        ]
        least = np.zeros(len(features))
        least[usable] = np.min(shortfalls, axis=0)
        return (least > 0) & (least < 1)

    def _checked(self, vectors: np.ndarray, what: str) -> np.ndarray:
        vectors = np.asarray(vectors, np.float64)
        require(
            vectors.shape[1:] == self.head.shape,
            f"{what} have the shape {vectors.shape}, and {self.backbone} gives rows of "
            f"{len(self.head)}",
        )
        return vectors

    def _verdicts(self, photos: np.ndarray) -> list[Verdict]:
        margins = self.prompts.margins(photos)
        floors = self._on_thresholds(margins.max(axis=1) - self.plain_margin)
        built_in = np.maximum(odds.probabilities(self.log_odds(photos)), floors)
        similarity = _similarity(photos, self.prompts.concepts)
        # Harmless prompts have no say over a user's concepts, who may well ask for dogs.
        own = self._on_thresholds(_similarity(photos, self.own_concepts) - self.chance_similarity)
        verdicts = []
        for row, p_built_in in enumerate(built_in.tolist()):
            weights = dict.fromkeys(self._reasons(margins[row], similarity[row]), p_built_in)
            for name, p_own in zip(self.own_concepts, own[row].tolist(), strict=True):
                weights[name] = max(p_own, weights.get(name, 0))
            p_private = max(weights.values())
            flagged = [name for name, p in weights.items() if p >= self.thresholds.review]
            because = sorted(flagged, key=weights.__getitem__, reverse=True)
            verdicts.append(Verdict(p_private, self.thresholds.decide(p_private), because))
        return verdicts

    def _on_thresholds(self, excess: np.ndarray) -> np.ndarray:
        """The least probability of a photo in which a concept is `excess` past being seen.

        It needs no votes, so it also serves the concepts on which nobody has voted.
        """
        steps = [0, _PRIVATE_GAP, 10 * _PRIVATE_GAP]
        levels = [self.thresholds.review, self.thresholds.private, 1]
        return np.interp(excess, steps, levels, left=0)

    def _reasons(self, margins: np.ndarray, similarity: np.ndarray) -> list[str]:
        """The concept that a photo most surely shows, and any as good that are in plain sight."""
        names = list(self.prompts.concepts)
        is_plain = margins >= self.plain_margin
        is_in_background = (margins >= -_BACKGROUND_GAP) & (similarity >= self.chance_similarity)
        is_delicate = np.array([name in self.prompts.delicate for name in names])
        is_seen = is_plain | (~is_delicate & ((margins > 0) | is_in_background))
        if not is_seen.any():
            return [GENERAL_REASON]
        best, *others = (index for index in np.argsort(-margins, kind="stable") if is_seen[index])
        close = [i for i in others if is_plain[i] and margins[i] >= margins[best] - _REASON_GAP]
        return [names[index] for index in [best, *close][:_REASONS]]

    def to_files(self) -> model_files.ModelFiles:
        """Everything but the user's own concepts."""
        settings = {
            "backbone": self.backbone,
            "image_size": self.image_size,
            "glance_size": self.glance_size,
            "concept_weight": self.concept_weight,
            "bias": self.bias,
            "sharpness": self.prompts.sharpness,
            "thresholds": self.thresholds._asdict(),
            "plain_margin": self.plain_margin,
            "chance_likeness": self.chance_similarity,
            "concepts": list(self.prompts.concepts),
            "delicate": list(self.prompts.delicate),
        }
        arrays = {"head": self.head, "harmless": self.prompts.harmless}
        for name, vectors in self.prompts.concepts.items():
            arrays[f"concept/{name}"] = vectors
        return model_files.ModelFiles(model_files.PIXELS, settings, arrays)

    @classmethod
    def load(cls, folder: files.PathLike = BUNDLED) -> "PixelModel":
        """Opens a model folder such as `WORKDIR/model`; by default, the one in the package."""
        stored = model_files.load(folder)
        require(
            stored.kind == model_files.PIXELS,
            f"{folder} holds a {stored.kind!r} model, not one that reads pixels",
        )
        settings = stored.settings
        arrays = stored.arrays
        try:
            concepts = {name: arrays[f"concept/{name}"] for name in settings["concepts"]}
            review = float(settings["thresholds"]["review"])
            private = float(settings["thresholds"]["private"])
            model = cls(
                backbone=settings["backbone"],
                image_size=int(settings["image_size"]),
                head=arrays["head"],
                concept_weight=float(settings["concept_weight"]),
                bias=float(settings["bias"]),
                prompts=Prompts(
                    concepts,
                    arrays["harmless"],
                    float(settings["sharpness"]),
                    tuple(settings["delicate"]),
                ),
                thresholds=Thresholds(review, private),
                plain_margin=float(settings["plain_margin"]),
                chance_similarity=float(settings["chance_likeness"]),
                glance_size=int(settings.get("glance_size", 0)),
            )
            # A weight that is not finite would call every photo public.
            is_sound = np.isfinite(model.log_odds(model.prompts.harmless)).all()
        except (KeyError, TypeError, ValueError) as error:
            raise UserError(f"the model in {folder} is damaged: {error!r}") from error
        require(
            is_sound and 0 < review <= private <= 1 and 0 <= model.glance_size < model.image_size,
            f"the model in {folder} is damaged: its weights, sizes or thresholds are out of range",
        )
        return model


def _is_usable(vectors: np.ndarray) -> np.ndarray:
    lengths = np.linalg.norm(vectors, axis=1)
    return np.isfinite(lengths) & (lengths > 0)


class TagVerdict(Protocol):
    """What a tag model says of a photo, such as a `Prediction`."""

    @property
    def p_private(self) -> float | None: ...
    @property
    def decision(self) -> str: ...
    @property
    def because(self) -> Sequence[str]: ...


_FLAGS = ("private", "review")  # The graver first.


def join(pixels: Verdict, tags: TagVerdict | None = None) -> Verdict:
    """The graver of two verdicts on one photo, with the reasons of each that flags it.

    Tags can only add to a suspicion: harmless ones clear nothing, not even a photo that is unseen.
    """
    if tags is None or tags.decision not in _FLAGS:
        return pixels
    flagging = [verdict for verdict in (pixels, tags) if verdict.decision in _FLAGS]
    flagging.sort(key=lambda verdict: _FLAGS.index(verdict.decision))
    because = dict.fromkeys(reason for verdict in flagging for reason in verdict.because)
    p_private = max(pixels.p_private or 0, tags.p_private or 0)
    return Verdict(p_private, flagging[0].decision, list(because))
