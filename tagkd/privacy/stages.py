"""Trains and scores the models of one split, as stages that a resumed run skips."""

import dataclasses
import functools
import zlib

import numpy as np
from etils import epath

from tagkd.core import files, metrics, model_files
from tagkd.core.console import log
from tagkd.core.runs import Row, Run
from tagkd.data.labels import LABEL_NAMES
from tagkd.data.photos import Photos
from tagkd.data.splits import Split
from tagkd.privacy.families import TEACHER, Calibration, PrivacyModel, family_of
from tagkd.privacy.jobs import Job, Pretrained
from tagkd.privacy.settings import Settings
from tagkd.training.loop import Journal


@dataclasses.dataclass(frozen=True)
class SplitRun:
    """The part of a run that is under `split<number>/`."""

    run: Run
    number: int
    photos: Photos
    split: Split
    settings: Settings
    pretrained: Pretrained

    @property
    def folder(self) -> epath.Path:
        """Where its models and predictions go."""
        return self.run.path / f"split{self.number}"

    def train(self, model: str, temperatures: tuple[float, ...]) -> Row:
        """Trains and saves `model`; a student at the best of `temperatures`. Returns details."""
        if not model.endswith("_kd"):
            return self._train(model, model, temperatures[0] if model == TEACHER else 1.0)
        if len(temperatures) == 1:
            return self._train(model, model, temperatures[0])
        details = self.run.stage(
            f"split{self.number}/{model}", lambda: self._choose(model, temperatures)
        )
        _remove(self.folder / "candidates" / model)
        return details

    def _choose(self, model: str, temperatures: tuple[float, ...]) -> Row:
        tried = {
            name: self._train(model, name, temperature)
            for temperature in temperatures
            for name in [f"candidates/{model}/T{temperature!r}"]
        }
        best = max(tried, key=lambda name: tried[name]["validation_average_precision"])
        model_files.save(self.folder / model, model_files.load(self.folder / best))
        scores = {
            f"validation_average_precision_T{row['temperature']:g}": row[
                "validation_average_precision"
            ]
            for row in tried.values()
        }
        return tried[best] | scores

    def _train(self, model: str, name: str, temperature: float) -> Row:
        is_student = model.endswith("_kd")
        owner: Row = {"model": model, "split": self.number}
        if is_student:
            owner["temperature"] = temperature
        checkpoints = self.folder / "checkpoints" / name.replace("/", "-")
        title = f"split {self.number} {model}" + f" (T={temperature:g})" * is_student

        def compute() -> Row:
            identity = [self.settings.seed, self.number, zlib.crc32(model.encode())]
            job = Job(
                train=self.photos.take(self.split.train),
                validation=self.photos.take(self.split.validation),
                settings=self.settings,
                pretrained=self.pretrained,
                seed=int(np.random.default_rng(identity).integers(2**31)),
                journal=Journal(title, checkpoints, functools.partial(self.run.write_curve, owner)),
                teacher_log_odds=self._teacher_log_odds() if is_student else None,
                temperature=temperature,
            )
            family = family_of(model)
            trained = family.train(job)
            # Thresholds are fitted to the model as it will be loaded, which is in float32.
            stored = family.from_files(trained.classifier.to_files())
            labels, log_odds = job.validation.labels, stored.log_odds(job.validation.tags)
            calibration = Calibration.fit(labels, log_odds)
            PrivacyModel(trained.classifier, calibration).save(self.folder / name)
            self._write_scores(name, "validation", log_odds)
            precision = metrics.average_precision(labels, log_odds)
            log.info("%s: average precision %.3f on validation", title, precision)
            return {
                **owner,
                **trained.details,
                "train_examples_per_second": trained.examples_per_second,
                "validation_average_precision": precision,
            }

        details = self.run.stage(f"split{self.number}/{name}", compute)
        _remove(checkpoints)
        return details

    def _teacher_log_odds(self) -> np.ndarray:
        self.train(TEACHER, self.settings.distill.temperatures)
        return self.log_odds(TEACHER, "train")

    def _scores_path(self, name: str, part: str) -> epath.Path:
        return self.folder / "scores" / f"{name.replace('/', '-')}.{part}.safetensors"

    def _write_scores(self, name: str, part: str, log_odds: np.ndarray) -> None:
        files.write(
            self._scores_path(name, part), model_files.encode_arrays({"log_odds": log_odds})
        )

    def log_odds(self, model: str, part: str) -> np.ndarray:
        """A saved model's log-odds on a part. They are computed once, and stored."""
        if not self._scores_path(model, part).exists():
            classifier = PrivacyModel.load(self.folder / model).classifier
            tags = self.photos.take(getattr(self.split, part)).tags
            self._write_scores(model, part, classifier.log_odds(tags))
        return model_files.read_arrays(self._scores_path(model, part))["log_odds"]

    def threshold(self, model: str) -> float:
        """The log-odds from which `model` has its best F1 on validation."""
        labels = self.photos.labels[self.split.validation]
        return metrics.best_threshold(labels, self.log_odds(model, "validation"))

    def test_scores(self, model: str) -> Row:
        """The scores of a results row."""
        labels = self.photos.labels[self.split.test]
        return metrics.scores(labels, self.log_odds(model, "test"), self.threshold(model))

    def write_predictions(self, models: tuple[str, ...]) -> None:
        """Writes `predictions.csv`."""
        rows = []
        for part in ("validation", "test"):
            columns = [metrics.probabilities(self.log_odds(m, part)).tolist() for m in models]
            for index, *values in zip(getattr(self.split, part), *columns, strict=True):
                label = LABEL_NAMES[self.photos.labels[index]]
                rows.append([self.photos.ids[index], part, label, *values])
        header = ["id", "part", "label", *(f"p_{model}" for model in models)]
        files.write_csv(self.folder / "predictions.csv", header, rows)


def _remove(folder: epath.Path) -> None:
    """Removes a finished stage's scratch folder, and its parent if that leaves it empty."""
    if folder.exists():
        folder.rmtree()
        if folder.parent.exists() and not any(folder.parent.iterdir()):
            folder.parent.rmdir()
