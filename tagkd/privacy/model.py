"""A privacy model as a run saves it: a classifier of any family, with its calibration."""

import dataclasses
from collections.abc import Iterable
from typing import Self

import numpy as np

from tagkd.core import files, model_files, odds
from tagkd.core.errors import UserError, first_line, require
from tagkd.core.model_files import ModelFiles
from tagkd.data import cleaning
from tagkd.data.inputs import Inputs
from tagkd.privacy.families import family_of, needs_of, require_inputs
from tagkd.privacy.jobs import Classifier


@dataclasses.dataclass(frozen=True)
class Calibration:
    """What validation says of a model's log-odds. The thresholds apply before the temperature."""

    temperature: float  # Of temperature scaling. It has nothing to do with distillation's.
    f1_threshold: float
    recall_thresholds: list[float]  # Entry k is reached by at least k% of the private photos.

    def __post_init__(self) -> None:
        finite = np.isfinite([self.temperature, self.f1_threshold, *self.recall_thresholds]).all()
        if not finite or self.temperature <= 0 or len(self.recall_thresholds) != 101:
            raise ValueError("its calibration is not valid")

    @classmethod
    def fit(cls, labels: np.ndarray, log_odds: np.ndarray) -> Self:
        """Fits to validation photos."""
        from tagkd.core import metrics  # It needs scikit-learn, which prediction does without.

        private = log_odds[labels == 1]
        return cls(
            temperature=metrics.fit_temperature(labels, log_odds),
            f1_threshold=metrics.best_threshold(labels, log_odds),
            recall_thresholds=np.quantile(private, np.linspace(1, 0, 101), method="lower").tolist(),
        )

    def probabilities(self, log_odds: np.ndarray) -> np.ndarray:
        """The calibrated probability of private."""
        return odds.probabilities(log_odds / self.temperature)


@dataclasses.dataclass(frozen=True)
class PrivacyModel:
    """A classifier with its calibration."""

    kind: str  # Its family's name.
    classifier: Classifier
    calibration: Calibration
    has_more_tags: bool = False  # Whether its photos had further tags, from other tables.
    as_text: bool = False  # Whether it learnt from short texts as they were written.

    def clean(self, tags: Iterable[str]) -> cleaning.Tags:
        """One photo's tags, or its text, as the model was given them in training."""
        return cleaning.cleaner(self.as_text)(tags)

    @property
    def needs(self) -> set[str]:
        """The fields of `Inputs` that it reads."""
        return needs_of(self.kind, self.classifier)

    def log_odds(self, inputs: Inputs) -> np.ndarray:
        """The classifier's uncalibrated log-odds, if `inputs` has all that it needs."""
        require_inputs(self.kind, self.needs, inputs)
        return self.classifier.log_odds(inputs)

    def probabilities(self, tag_lists: Iterable[Iterable[str]]) -> np.ndarray:
        """The calibrated probability that each photo is private; NaN if it has no usable tag."""
        cleaned = [self.clean(tags) for tags in tag_lists]
        probabilities = self.calibration.probabilities(self.log_odds(Inputs(cleaned)))
        return np.where([bool(tags) for tags in cleaned], probabilities, np.nan)

    def to_files(self) -> ModelFiles:
        """What to store of it."""
        stored = self.classifier.to_files()
        more = {"cleaning": cleaning.VERSION, "calibration": dataclasses.asdict(self.calibration)}
        if self.has_more_tags:
            more["more_tags"] = True
        if self.as_text:
            more["cleaning"] = cleaning.TEXT_VERSION
        return dataclasses.replace(stored, kind=self.kind, settings=stored.settings | more)

    @classmethod
    def load(cls, folder: files.PathLike, precision: str = "float32") -> Self:
        """Opens a model folder such as `WORKDIR/split1/bert_kd`. `precision` is for networks."""
        return cls.from_files(model_files.load(folder), folder, precision)

    @classmethod
    def from_files(cls, stored: ModelFiles, folder: files.PathLike, precision: str) -> Self:
        """Undoes `to_files`. `folder` is for messages."""
        family = family_of(stored.kind)
        try:
            require(
                stored.settings["cleaning"] <= cleaning.TEXT_VERSION,
                f"the model in {folder} cleans tags in a newer way: upgrade tagkd",
            )
            classifier = family.from_files(stored)
            calibration = Calibration(**stored.settings["calibration"])
        except (KeyError, TypeError, ValueError) as error:
            raise UserError(f"the model in {folder} is damaged: {first_line(error)}") from error
        return cls(
            stored.kind,
            classifier.in_precision(precision),
            calibration,
            has_more_tags=bool(stored.settings.get("more_tags")),
            as_text=stored.settings["cleaning"] == cleaning.TEXT_VERSION,
        )
