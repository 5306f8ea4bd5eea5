"""The scene model: from an image tower's features to a probability with reasons. NumPy alone."""

import dataclasses
import functools
import itertools
import pathlib
from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from tagkd.core import files, model_files, odds
from tagkd.core.errors import UserError, require

BUNDLED = pathlib.Path(__file__).with_name("bundled")
GENERAL_REASON = "resembles private photos"  # Where no concept is in sight.

_REASONS = 3
# These are differences in cosine similarity.
_REASON_GAP = 0.01  # A concept further behind the best one only resembles it, and is no reason.
_BACKGROUND_GAP = 0.02  # How far a concept in the background may fall behind a harmless subject.
_PRIVATE_GAP = 0.02  # From where a concept alone makes a photo `review`, to where it is `private`.
_RUNNER_UP_GAP = 0.02  # A concept this close behind the best one may be in the photo too.
_WIDER_GAPS = {"children": 0.03}  # A child among adults changes the scene little.


class Thresholds(NamedTuple):
    """The probabilities from which a photo is `review`, and from which it is `private`."""

    review: float
    private: float


class Assessment(NamedTuple):
    """What the scene model makes of one photo."""

    p_private: float
    reasons: dict[str, float]  # The concepts that flag it, with their scores, the highest first.
    runners_up: tuple[str, ...] = ()  # Other concepts that a flagged photo may show.


def unit(vectors: np.ndarray) -> np.ndarray:
    """Each row at length one. The product of two such rows is their cosine similarity."""
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


class Resemblance(NamedTuple):
    """How near some photos are to the prompts."""

    # [photos]: the log-odds that a softmax picks a concept's prompt. It is
    # `log Σ exp(sharpness · cosine)` over the concepts' prompts, minus that over the harmless.
    evidence: np.ndarray
    similarity: np.ndarray  # [photos, concepts]: that of each concept's best prompt.
    margins: np.ndarray  # [photos, concepts]: how much nearer each concept is than the harmless.


@dataclasses.dataclass(frozen=True)
class Prompts:
    """The unit vectors [prompts, width] of a table of concepts."""

    concepts: Mapping[str, np.ndarray]  # By name.
    harmless: np.ndarray
    sharpness: float
    delicate: tuple[str, ...] = ()  # Concepts that are a reason only when in plain sight.
    signs: np.ndarray | None = None  # Harmless too, but only once a photo's text has been read.

    @functools.cached_property
    def vectors(self) -> np.ndarray:
        """Those of each concept's prompts in turn, and then the harmless ones."""
        return np.concatenate([*self.concepts.values(), self.harmless])

    def resemblance(self, photos: np.ndarray) -> Resemblance:
        """That of unit vectors [photos, width]."""
        cosines = photos @ self.vectors.T
        starts = np.cumsum([0, *map(len, self.concepts.values())])
        best = np.maximum.reduceat(cosines, starts, axis=1).astype(np.float64)
        sensitive, harmless = np.split(self.sharpness * cosines, starts[-1:], axis=1)
        evidence = _log_sum_exp(sensitive) - _log_sum_exp(harmless)
        return Resemblance(evidence, best[:, :-1], best[:, :-1] - best[:, -1:])


def _log_sum_exp(rows: np.ndarray) -> np.ndarray:
    """SciPy's would add a tenth of a second to the start of every scan."""
    highest = rows.max(axis=1)
    return highest + np.log(np.exp(rows - highest[:, None]).sum(axis=1))


def _similarity(photos: np.ndarray, concepts: Mapping[str, np.ndarray]) -> np.ndarray:
    """[photos, concepts]: that of each concept's best prompt."""
    similarity = np.zeros((len(photos), len(concepts)))
    for column, prompts in enumerate(concepts.values()):
        similarity[:, column] = (photos @ prompts.T).max(axis=1)
    return similarity


@dataclasses.dataclass(frozen=True)
class SceneModel:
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

    def log_odds(self, photos: np.ndarray) -> np.ndarray:
        """The calibrated log-odds that each of the unit vectors [photos, width] is private."""
        return self._log_odds(photos, self.prompts.resemblance(photos))

    def _log_odds(self, photos: np.ndarray, resemblance: Resemblance) -> np.ndarray:
        return photos @ self.head + self.concept_weight * resemblance.evidence + self.bias

    def in_plain_sight(self, photos: np.ndarray) -> np.ndarray:
        """Whether each photo shows a concept so clearly that the head may not clear it."""
        return self.prompts.resemblance(photos).margins.max(axis=1) >= self.plain_margin

    def with_concepts(self, concepts: Mapping[str, np.ndarray]) -> "SceneModel":
        """A model that also flags `concepts`: by name, text vectors [width] or [texts, width]."""
        own = dict(self.own_concepts)
        for name, vectors in concepts.items():
            rows = self._checked(np.atleast_2d(vectors), f"the vectors of {name!r}")
            require(len(rows) and is_usable(rows).all(), f"{name!r} has no usable vector")
            own[name] = unit(rows)
        return dataclasses.replace(self, own_concepts=own)

    def for_read_text(self, without: Collection[str], may_be_a_sign: bool) -> "SceneModel":
        """The model for a photo whose text is known, and so needs no guess at some concepts."""
        prompts = self.prompts
        concepts = {name: x for name, x in prompts.concepts.items() if name not in without}
        if may_be_a_sign and prompts.signs is not None:
            harmless = np.concatenate([prompts.harmless, prompts.signs])
            prompts = dataclasses.replace(prompts, harmless=harmless)
        prompts = dataclasses.replace(prompts, concepts=concepts or prompts.concepts)
        return dataclasses.replace(self, prompts=prompts)

    def assess(self, features: np.ndarray) -> list[Assessment]:
        """An assessment of each row of `features` [photos, width]. Each must be `is_usable`."""
        features = self._checked(features, "the features")
        require(is_usable(features).all(), "the features must be finite, and not zero")
        photos = unit(features)
        resemblance = self.prompts.resemblance(photos)
        floors = self._on_thresholds(resemblance.margins.max(axis=1) - self.plain_margin)
        built_in = np.maximum(odds.probabilities(self._log_odds(photos, resemblance)), floors)
        # Harmless prompts have no say over a user's concepts, who may well ask for dogs.
        own = self._on_thresholds(_similarity(photos, self.own_concepts) - self.chance_similarity)
        columns = (built_in, *self._ranked_concepts(resemblance), own)
        return list(map(self._assessment, *(column.tolist() for column in columns)))

    def _ranked_concepts(self, resemblance: Resemblance) -> tuple[np.ndarray, ...]:
        """Three arrays [photos, concepts], in which each photo's nearest concept comes first.

        They hold the concepts' names, whether each is a reason, and whether it is near the first.
        The reasons are the concept that is most surely seen, and any as good in plain sight.
        """
        names = list(self.prompts.concepts)
        _, similarity, margins = resemblance
        is_plain = margins >= self.plain_margin
        is_in_background = (margins >= -_BACKGROUND_GAP) & (similarity >= self.chance_similarity)
        is_delicate = np.array([name in self.prompts.delicate for name in names])
        is_seen = is_plain | (~is_delicate & ((margins > 0) | is_in_background))
        seen = np.where(is_seen, margins, -np.inf)
        is_reason = is_plain & (margins >= seen.max(axis=1, keepdims=True) - _REASON_GAP)
        is_reason |= is_seen & (np.arange(len(names)) == seen.argmax(axis=1, keepdims=True))
        gaps = [_WIDER_GAPS.get(name, _RUNNER_UP_GAP) for name in names]
        is_close = margins + gaps >= margins.max(axis=1, keepdims=True)
        order = np.argsort(-margins, axis=1, kind="stable")
        marks = (np.take_along_axis(x, order, axis=1) for x in (is_reason, is_close))
        return np.array(names, object)[order], *marks

    def _assessment(
        self,
        p_built_in: float,
        names: list[str],
        is_reason: list[bool],
        is_close: list[bool],
        p_own: list[float],
    ) -> Assessment:
        scores: dict[str, float] = {}
        runners_up: tuple[str, ...] = ()
        if p_built_in >= self.thresholds.review:
            reasons = list(itertools.compress(names, is_reason))[:_REASONS]
            scores = dict.fromkeys(reasons or [GENERAL_REASON], p_built_in)
            runners_up = tuple(x for x in itertools.compress(names, is_close) if x not in scores)
        if not p_own:
            return Assessment(p_built_in, scores, runners_up)
        for name, p in zip(self.own_concepts, p_own, strict=True):
            if p >= self.thresholds.review:
                scores[name] = max(p, scores.get(name, 0))
        by_score = dict(sorted(scores.items(), key=lambda item: -item[1]))
        return Assessment(max([p_built_in, *p_own]), by_score, runners_up)

    def _checked(self, vectors: np.ndarray, what: str) -> np.ndarray:
        vectors = np.asarray(vectors, np.float64)
        require(
            vectors.shape[1:] == self.head.shape,
            f"{what} have the shape {vectors.shape}, and {self.backbone} gives rows of "
            f"{len(self.head)}",
        )
        return vectors

    def _on_thresholds(self, excess: np.ndarray) -> np.ndarray:
        """The least probability of a photo in which a concept is `excess` past being seen.

        It needs no votes, so it also serves the concepts on which nobody has voted.
        """
        steps = [0, _PRIVATE_GAP, 10 * _PRIVATE_GAP]
        levels = [self.thresholds.review, self.thresholds.private, 1]
        return np.interp(excess, steps, levels, left=0)

    def to_files(self) -> model_files.ModelFiles:
        """Everything but the user's own concepts."""
        settings = {
            "backbone": self.backbone,
            "image_size": self.image_size,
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
        if self.prompts.signs is not None:
            arrays["signs"] = self.prompts.signs
        for name, vectors in self.prompts.concepts.items():
            arrays[f"concept/{name}"] = vectors
        return model_files.ModelFiles(model_files.PIXELS, settings, arrays)

    @classmethod
    def load(cls, folder: files.PathLike = BUNDLED) -> "SceneModel":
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
                    arrays.get("signs"),
                ),
                thresholds=Thresholds(review, private),
                plain_margin=float(settings["plain_margin"]),
                chance_similarity=float(settings["chance_likeness"]),
            )
            # A weight that is not finite would call every photo public.
            is_sound = np.isfinite(model.log_odds(model.prompts.harmless)).all()
        except (KeyError, TypeError, ValueError) as error:
            raise UserError(f"the model in {folder} is damaged: {error!r}") from error
        require(
            is_sound and 0 < review <= private <= 1,
            f"the model in {folder} is damaged: its weights or thresholds are out of range",
        )
        return model


def is_usable(vectors: np.ndarray) -> np.ndarray:
    """Whether each row is finite, and not zero."""
    lengths = np.linalg.norm(vectors, axis=1)
    return np.isfinite(lengths) & (lengths > 0)
