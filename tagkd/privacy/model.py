"""The table of privacy models, and their saved form. A new model is one more entry here.

Entries are imported when they are used, so that only the models that need JAX load it.
"""

import dataclasses
import pkgutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from tagkd.core import files, model_files, odds
from tagkd.core.errors import UserError, first_line, look_up, require
from tagkd.core.model_files import ModelFiles
from tagkd.data import cleaning
from tagkd.data.cleaning import Tags
from tagkd.privacy.jobs import Classifier, Job, Trained


@dataclasses.dataclass(frozen=True)
class Family:
    """A kind of model. One that `distils` is also a student, under its name plus `_kd`."""

    train: Callable[[Job], Trained]
    from_files: Callable[[ModelFiles], Classifier]
    distils: bool = False


def calibrated_mean(scores: Iterable[tuple[np.ndarray, float]]) -> np.ndarray:
    """The mean of several models' log-odds, each divided by its temperature."""
    return np.mean([log_odds / temperature for log_odds, temperature in scores], axis=0)


@dataclasses.dataclass(frozen=True)
class Ensemble:
    """The mean of several models' calibrated log-odds."""

    members: Mapping[str, tuple[Classifier, float]]  # By kind, each with its temperature.

    def log_odds(self, tag_lists: Sequence[Tags]) -> np.ndarray:
        """The log-odds that each photo is private."""
        return calibrated_mean((m.log_odds(tag_lists), scale) for m, scale in self.members.values())

    def reads(self, tag: str) -> bool:
        """Whether any member does."""
        return any(member.reads(tag) for member, _ in self.members.values())

    def to_files(self) -> ModelFiles:
        """The members' files, each under its kind."""
        settings, arrays, texts = {}, dict[str, np.ndarray](), dict[str, str]()
        for kind, (member, temperature) in self.members.items():
            own = member.to_files()
            settings[kind] = {"settings": own.settings, "temperature": temperature}
            arrays |= {f"{kind}.{name}": array for name, array in own.arrays.items()}
            texts |= {f"{kind}.{name}": text for name, text in own.texts.items()}
        return ModelFiles("ensemble", {"members": settings}, arrays, texts)

    @classmethod
    def from_files(cls, stored: ModelFiles) -> "Ensemble":
        """Undoes `to_files`."""

        def under(kind: str, named: Mapping[str, Any]) -> dict[str, Any]:
            return {k.partition(".")[2]: v for k, v in named.items() if k.startswith(f"{kind}.")}

        members = {}
        for kind, own in stored.settings["members"].items():
            arrays, texts = under(kind, stored.arrays), under(kind, stored.texts)
            member = family_of(kind).from_files(ModelFiles(kind, own["settings"], arrays, texts))
            members[kind] = (member, own["temperature"])
        return cls(members)


def _lazy(name: str) -> Callable[[Any], Any]:
    return lambda argument: pkgutil.resolve_name(f"tagkd.privacy.{name}")(argument)


_NETWORK = _lazy("networks:Network.from_files")
FAMILIES: dict[str, Family] = {
    "bot": Family(
        _lazy("families.baselines:train_bag_of_tags"),
        _lazy("families.baselines:BagOfTags.from_files"),
    ),
    "ngram": Family(
        _lazy("families.baselines:train_ngrams"), _lazy("families.baselines:Ngrams.from_files")
    ),
    "tagcnn": Family(_lazy("distillation:train_tagcnn"), _NETWORK, distils=True),
    "bert": Family(_lazy("distillation:train_bert"), _NETWORK, distils=True),
    "compact": Family(
        _lazy("families.compact_training:train_compact"),
        _lazy("families.compact:Compact.from_files"),
        distils=True,
    ),
    "ensemble": Family(lambda job: Trained(Ensemble(job.members), None, {}), Ensemble.from_files),
}


def family_of(model: str) -> Family:
    """The family of a model or of a student."""
    students = {f"{name}_kd": family for name, family in FAMILIES.items() if family.distils}
    return look_up("model", model, FAMILIES | students)


@dataclasses.dataclass(frozen=True)
class Calibration:
    """What validation says of a model's log-odds. The thresholds apply before the temperature."""

    temperature: float
    f1_threshold: float
    recall_thresholds: list[float]  # Entry k is reached by at least k% of the private photos.

    def __post_init__(self) -> None:
        finite = np.isfinite([self.temperature, self.f1_threshold, *self.recall_thresholds]).all()
        if not finite or self.temperature <= 0 or len(self.recall_thresholds) != 101:
            raise ValueError("its calibration is not valid")

    @classmethod
    def fit(cls, labels: np.ndarray, log_odds: np.ndarray) -> "Calibration":
        """Fits to validation photos."""
        from tagkd.core import metrics  # It needs scikit-learn, which prediction does without.

        private = log_odds[labels == 1]
        return cls(
            metrics.fit_temperature(labels, log_odds),
            metrics.best_threshold(labels, log_odds),
            np.quantile(private, np.linspace(1, 0, 101), method="lower").tolist(),
        )


@dataclasses.dataclass(frozen=True)
class PrivacyModel:
    """A classifier with its calibration, as a run saves it."""

    classifier: Classifier
    calibration: Calibration

    def probabilities(self, tag_lists: Iterable[Iterable[str]]) -> np.ndarray:
        """The calibrated probability that each photo is private; NaN if it has no usable tag."""
        cleaned = [cleaning.clean_tags(tags) for tags in tag_lists]
        log_odds = self.classifier.log_odds(cleaned) / self.calibration.temperature
        return np.where([bool(tags) for tags in cleaned], odds.probabilities(log_odds), np.nan)

    def to_files(self) -> ModelFiles:
        """What to store of it."""
        stored = self.classifier.to_files()
        more = {"cleaning": cleaning.VERSION, "calibration": dataclasses.asdict(self.calibration)}
        return dataclasses.replace(stored, settings=stored.settings | more)

    @classmethod
    def load(cls, folder: files.PathLike, precision: str = "float32") -> "PrivacyModel":
        """Opens a model folder such as `WORKDIR/split1/bert_kd`. `precision` is for networks."""
        return cls.from_files(model_files.load(folder), folder, precision)

    @classmethod
    def from_files(
        cls, stored: ModelFiles, folder: files.PathLike, precision: str
    ) -> "PrivacyModel":
        """Undoes `to_files`. `folder` is for messages."""
        family = look_up("kind of privacy model", stored.kind, FAMILIES)
        try:
            require(
                stored.settings["cleaning"] <= cleaning.VERSION,
                f"the model in {folder} cleans tags in a newer way: upgrade tagkd",
            )
            classifier: Any = family.from_files(stored)
            calibration = Calibration(**stored.settings["calibration"])
        except (KeyError, TypeError, ValueError) as error:
            raise UserError(f"the model in {folder} is damaged: {first_line(error)}") from error
        if hasattr(classifier, "in_precision"):
            classifier = classifier.in_precision(precision)
        return cls(classifier, calibration)
