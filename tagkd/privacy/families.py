"""The table of privacy models, and their saved form. A new model is one more entry here."""

import dataclasses
from collections.abc import Callable, Iterable

import numpy as np

from tagkd.core import files, metrics, model_files
from tagkd.core.errors import look_up, require
from tagkd.data import cleaning
from tagkd.privacy import baselines, networks
from tagkd.privacy.distillation import train_network
from tagkd.privacy.jobs import Classifier, Job, Trained


@dataclasses.dataclass(frozen=True)
class Family:
    """A kind of model. One that `distils` is also a student, under its name plus `_kd`."""

    train: Callable[[Job], Trained]
    from_files: Callable[[model_files.ModelFiles], Classifier]
    distils: bool = False


FAMILIES: dict[str, Family] = {
    "bot": Family(baselines.train_bag_of_tags, baselines.BagOfTags.from_files),
    "ngram": Family(baselines.train_ngrams, baselines.Ngrams.from_files),
    "tagcnn": Family(
        lambda job: train_network(networks.start_tagcnn(job), job),
        networks.Network.from_files,
        distils=True,
    ),
    "bert": Family(
        lambda job: train_network(networks.start_bert(job), job),
        networks.Network.from_files,
        distils=True,
    ),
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

    @classmethod
    def fit(cls, labels: np.ndarray, log_odds: np.ndarray) -> "Calibration":
        """Fits to validation photos."""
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
        return np.where([bool(tags) for tags in cleaned], metrics.probabilities(log_odds), np.nan)

    def save(self, folder: files.PathLike) -> None:
        """Writes a folder that `load` opens."""
        stored = self.classifier.to_files()
        more = {"cleaning": cleaning.VERSION, "calibration": dataclasses.asdict(self.calibration)}
        model_files.save(folder, dataclasses.replace(stored, settings=stored.settings | more))

    @classmethod
    def load(cls, folder: files.PathLike, precision: str = "float32") -> "PrivacyModel":
        """Opens a model folder such as `WORKDIR/split1/bert_kd`. `precision` is for networks."""
        stored = model_files.load(folder)
        family = look_up("kind of privacy model", stored.kind, FAMILIES)
        require(
            stored.settings["cleaning"] <= cleaning.VERSION,
            f"the model in {folder} cleans tags in a newer way: upgrade tagkd",
        )
        classifier = family.from_files(stored)
        if isinstance(classifier, networks.Network):
            classifier = classifier.in_precision(precision)
        return cls(classifier, Calibration(**stored.settings["calibration"]))
