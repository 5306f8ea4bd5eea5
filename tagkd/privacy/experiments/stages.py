"""Trains and scores the models of one split, as stages that a resumed run skips."""

import dataclasses
import functools
import hashlib
import json
import zlib
from collections.abc import Callable, Sequence

import numpy as np

from tagkd.core import metrics, model_files, odds, predictions
from tagkd.core.console import log
from tagkd.core.runs import Row, Run
from tagkd.data.datasets.examples import Examples
from tagkd.data.datasets.splits import Split
from tagkd.data.labels import LABEL_NAMES
from tagkd.privacy.jobs import Classifier, Job, Pretrained, Teacher
from tagkd.privacy.model import Calibration, PrivacyModel, calibrated_mean, family_of
from tagkd.privacy.settings import Settings
from tagkd.training.journal import Journal


@dataclasses.dataclass(frozen=True)
class SplitRun:
    """The part of a run that is under `split<number>/`. A model's name is its path within that."""

    run: Run
    number: int
    photos: Examples
    split: Split
    settings: Settings
    pretrained: Pretrained

    @property
    def folder(self) -> str:
        """Where in the run its models and predictions go."""
        return f"split{self.number}"

    def stage(self, name: str, compute: Callable[[], Row]) -> Row:
        """The result of one of this split's stages."""
        return self.run.stage(f"split{self.number}/{name}", compute)

    def fit(
        self,
        name: str,
        identity: Row,
        inputs: Callable[[], tuple[Examples, Teacher | None]],
        temperature: float,
        members: Sequence[str] = (),
        is_student: bool = False,
    ) -> Row:
        """Trains, calibrates and saves a model, unless that is done. Returns its details.

        Args:
            name: Where it is saved.
            identity: Its `model`, and whatever else tells its curve and its row from others'.
            inputs: Gives the photos to train on, and any teacher.
            temperature: Of distillation.
            members: The saved models that an ensemble is made of, or that a student starts from.
            is_student: Whether the `student` settings apply.
        """
        model, owner = identity["model"], identity | {"split": self.number}
        checkpoints = f"{self.folder}/checkpoints/{name.replace('/', '-')}"
        more = "".join(f", {key} {value}" for key, value in identity.items() if key != "model")
        title = f"split {self.number} {model}{more}"

        def compute() -> Row:
            # Candidates for one place share a seed, so that only their temperature differs.
            entropy = [self.settings.seed, self.number, zlib.crc32(model.encode())]
            entropy += [identity[key] for key in ("labels", "round") if key in identity]
            train, teacher = inputs()
            job = Job(
                train=train,
                validation=self.photos.take(self.split.validation),
                settings=self.settings.for_students() if is_student else self.settings,
                pretrained=self.pretrained,
                seed=int(np.random.default_rng(entropy).integers(2**31)),
                journal=Journal(
                    title,
                    self.run.path / checkpoints,
                    functools.partial(self.run.write_curve, owner),
                ),
                teacher=teacher,
                temperature=temperature,
                members=self._members(members),
            )
            family = family_of(model)
            trained = family.train(job)
            # Thresholds are fitted to the model as it will be loaded, which is in float32.
            stored = family.from_files(trained.classifier.to_files())
            labels, log_odds = job.validation.labels, trained.validation_log_odds
            if log_odds is None:
                log_odds = stored.log_odds(job.validation.tags)
            calibrated = PrivacyModel(stored, Calibration.fit(labels, log_odds))
            self.run.save_model(f"{self.folder}/{name}", calibrated.to_files())
            self._write_scores(name, "validation", log_odds)
            precision = metrics.average_precision(labels, log_odds)
            log.info("%s: average precision %.3f on validation", title, precision)
            return {
                **owner,
                **trained.details,
                "train_examples_per_second": trained.examples_per_second,
                "validation_average_precision": precision,
            }

        details = self.stage(name, compute)
        self.run.remove_scratch(checkpoints)
        return details

    def load(self, name: str, precision: str = "float32") -> PrivacyModel:
        """A saved model."""
        place = f"{self.folder}/{name}"
        return PrivacyModel.from_files(self.run.load_model(place), self.run.path / place, precision)

    def _members(self, names: Sequence[str]) -> dict[str, tuple[Classifier, float]]:
        saved = {name.rpartition("/")[2]: self.load(name) for name in names}
        return {kind: (m.classifier, m.calibration.temperature) for kind, m in saved.items()}

    def copy(self, name: str, new_name: str, source: Run | None = None) -> Row:
        """Saves a model, of this run or of the same split of `source`, under a second name."""
        stored = (source or self.run).load_model(f"{self.folder}/{name}")
        self.run.save_model(f"{self.folder}/{new_name}", stored)
        return {"copy_of": name}

    def _scores_path(self, name: str, part: str) -> str:
        return f"{self.folder}/scores/{name.replace('/', '-')}.{part}.safetensors"

    def _write_scores(self, name: str, part: str, log_odds: np.ndarray) -> None:
        content = model_files.encode_arrays({"log_odds": log_odds})
        self.run.write(self._scores_path(name, part), content)

    def _scores(self, name: str, part: str, compute: Callable[[], np.ndarray]) -> np.ndarray:
        if not self.run.has(self._scores_path(name, part)):
            self._write_scores(name, part, compute())
        return model_files.decode_arrays(self.run.read(self._scores_path(name, part)))["log_odds"]

    def log_odds(self, name: str, part: str) -> np.ndarray:
        """A model's log-odds on `validation` or `test`. They are computed once."""
        tags = self.photos.take(getattr(self.split, part)).tags
        return self._scores(name, part, lambda: self.load(name).classifier.log_odds(tags))

    def teacher(self, names: Sequence[str], part: str, photos: Examples) -> Teacher:
        """Saved models as one teacher of `photos`. Several are calibrated, then averaged."""
        load = functools.cache(lambda name: self.load(name, self.settings.precision))

        def teach(tag_lists: Sequence[tuple[str, ...]]) -> np.ndarray:
            # Scores are stored, so that the next student of the same lists has them at once.
            key = part if tuple(tag_lists) == photos.tags else f"{part}-{_digest(tag_lists)}"

            def score(name: str) -> np.ndarray:
                return self._scores(name, key, lambda: load(name).classifier.log_odds(tag_lists))

            if len(names) == 1:
                return score(names[0])
            return calibrated_mean((score(n), load(n).calibration.temperature) for n in names)

        return teach

    def threshold(self, name: str) -> float:
        """The log-odds from which a model has its best F1 on validation."""
        labels = self.photos.labels[self.split.validation]
        return metrics.best_threshold(labels, self.log_odds(name, "validation"))

    def test_scores(self, name: str) -> Row:
        """The scores of a results row."""
        labels = self.photos.labels[self.split.test]
        return metrics.scores(labels, self.log_odds(name, "test"), self.threshold(name))

    def write_predictions(self, names: dict[str, str]) -> None:
        """Writes `predictions.csv`, with a column `p_<key>` for each model in `names`."""
        parts = {part: getattr(self.split, part) for part in ("validation", "test")}
        photos = self.photos.take(np.concatenate(list(parts.values())))
        probabilities = {
            key: np.concatenate([odds.probabilities(self.log_odds(name, part)) for part in parts])
            for key, name in names.items()
        }
        table = predictions.Predictions(
            photos.ids,
            [part for part, members in parts.items() for _ in members],
            [LABEL_NAMES[label] for label in photos.labels],
            probabilities,
        )
        predictions.write(self.run, self.number, table)


def _digest(tag_lists: Sequence[tuple[str, ...]]) -> str:
    return hashlib.sha256(json.dumps(list(tag_lists)).encode()).hexdigest()[:16]
