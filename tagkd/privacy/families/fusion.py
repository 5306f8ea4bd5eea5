"""Tags and pixels together: logistic regression on the log-odds that each source gives a photo."""

import dataclasses
from typing import Self

import numpy as np

from tagkd.core import odds
from tagkd.core.errors import require
from tagkd.core.model_files import ModelFiles
from tagkd.data.inputs import Inputs
from tagkd.privacy.families.ensemble import Ensemble
from tagkd.privacy.jobs import Classifier, Family, Job, PretrainedModels, Trained

_FEATURE_COSTS = (0.1, 1.0, 10.0, 100.0)  # For features whose variances sum to 1.


def score_log_odds(scores: np.ndarray) -> np.ndarray:
    """They stay finite at 0 and 1."""
    return np.array([odds.log_odds(score) for score in scores.tolist()])


def fit_line(x: np.ndarray, labels: np.ndarray, cost: float = 1.0) -> tuple[np.ndarray, np.ndarray]:
    """The weights [columns] and the bias [1] of a logistic regression."""
    from sklearn.linear_model import LogisticRegression  # Prediction does without it.

    from tagkd.core.logistic import fit_logistic

    line = fit_logistic(LogisticRegression(max_iter=1000), cost, x, labels)
    return line.coef_[0], line.intercept_


@dataclasses.dataclass(frozen=True)
class FusionInputs:
    """What is fused."""

    of_tags: Ensemble
    has_scores: bool
    probe: np.ndarray | None  # [width]; a linear classifier of the features, if there are any.

    def log_odds(self, inputs: Inputs) -> np.ndarray:
        """[photos, sources]: each tag model's, then the score's, then the probe's."""
        columns = [
            member.classifier.log_odds(inputs) / member.calibration_temperature
            for _, member in sorted(self.of_tags.members.items())
        ]
        if self.has_scores:
            assert inputs.scores is not None
            columns.append(score_log_odds(inputs.scores))
        if self.probe is not None:
            assert inputs.features is not None
            width = inputs.features.shape[1]
            require(
                width == len(self.probe),
                f"the model learnt from {len(self.probe)} features of each photo, not {width}",
            )
            columns.append(inputs.features @ self.probe)
        return np.stack(columns, axis=1)


@dataclasses.dataclass(frozen=True)
class Fusion(Classifier):
    """A weighted sum of its sources' log-odds."""

    sources: FusionInputs
    weights: np.ndarray  # [sources]
    bias: np.ndarray  # [1]

    def log_odds(self, inputs: Inputs) -> np.ndarray:
        """The log-odds that each photo is private."""
        return self.sources.log_odds(inputs) @ self.weights + self.bias

    def extra_needs(self) -> set[str]:
        """Those of the scores and the features that it was trained with."""
        needs = self.sources.of_tags.extra_needs()
        if self.sources.has_scores:
            needs.add("scores")
        if self.sources.probe is not None:
            needs.add("features")
        return needs

    def reads(self, tag: str) -> bool:
        """Whether any of its tag models does."""
        return self.sources.of_tags.reads(tag)

    def unfamiliar_words(self, tag: str) -> list[str]:
        """The words that mean nothing to any of its tag models."""
        members = self.sources.of_tags.members.values()
        each = [member.classifier.unfamiliar_words(tag) for member in members]
        return [word for word in each[0] if all(word in words for words in each)]

    def to_files(self) -> ModelFiles:
        """An ensemble's files, and its own arrays."""
        stored = self.sources.of_tags.to_files()
        arrays = {**stored.arrays, "weights": self.weights, "bias": self.bias}
        if self.sources.probe is not None:
            arrays["probe"] = self.sources.probe
        settings = stored.settings | {"has_scores": self.sources.has_scores}
        return ModelFiles("fusion", settings, arrays, stored.texts)

    @classmethod
    def from_files(cls, files: ModelFiles) -> Self:
        """Undoes `to_files`."""
        of_tags = Ensemble.from_files(files)
        sources = FusionInputs(of_tags, files.settings["has_scores"], files.arrays.get("probe"))
        return cls(sources, files.arrays["weights"], files.arrays["bias"])


def prepare(pretrained: PretrainedModels, is_student: bool) -> dict[str, str]:
    """Requires something to fuse the tags with."""
    inputs = pretrained.photos.inputs
    require(
        inputs.scores is not None or inputs.features is not None,
        "the model fusion needs data.scores_column, data.scores_path or data.features_path",
    )
    return {}


def _fit_probe(job: Job) -> np.ndarray | None:
    """A direction among the training photos' features, with C chosen on validation."""
    from tagkd.core import metrics  # It needs scikit-learn.

    features = job.train.inputs.features
    if features is None:
        return None
    scale = np.sqrt(features.var(axis=0).sum()).clip(1e-12)
    scaled = (features - features.mean(axis=0)) / scale
    probes = [fit_line(scaled, job.train.labels, cost)[0] / scale for cost in _FEATURE_COSTS]

    def precision(probe: np.ndarray) -> float:
        log_odds = job.validation.inputs.features @ probe
        return metrics.average_precision(job.validation.labels, log_odds)

    return max(probes, key=precision)


def train(job: Job) -> Trained:
    """Weighs the sources on validation: each looks too good on the photos that it learnt from."""
    validation = job.validation
    sources = FusionInputs(
        Ensemble(job.members), validation.inputs.scores is not None, _fit_probe(job)
    )
    weights, bias = fit_line(sources.log_odds(validation.inputs), validation.labels)
    return Trained(Fusion(sources, weights, bias))


FAMILY = Family(train, Fusion.from_files, needs=(), prepare=prepare, joins_teachers=True)
