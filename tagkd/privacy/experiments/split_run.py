"""Carries out the plan of one split, as stages that a resumed run skips, and scores its models."""

import dataclasses
import functools
import hashlib
import json
import zlib
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from tagkd.core import files, metrics, odds
from tagkd.core.console import log
from tagkd.core.errors import require
from tagkd.data.datasets.examples import Examples
from tagkd.data.datasets.splits import Split
from tagkd.data.inputs import Inputs
from tagkd.data.labels import LABEL_NAMES, UNLABELLED
from tagkd.privacy.experiments import teacher_runs
from tagkd.privacy.experiments.plans import Choose, CopyModel, Step, Train
from tagkd.privacy.families import FAMILIES
from tagkd.privacy.families.ensemble import calibrated_mean
from tagkd.privacy.jobs import Classifier, Job, Member, PretrainedModels, Teacher, Trained
from tagkd.privacy.model import Calibration, PrivacyModel
from tagkd.runs import predictions, stored_scores
from tagkd.runs.folder import Row, Run
from tagkd.runs.trainings import Training
from tagkd.training.journal import Journal

_MEASURE = "validation_average_precision"
_COMPARED_PHOTOS = 64


@dataclasses.dataclass(frozen=True)
class SplitRun:
    """What a run has in the folder of one training. A model's name is its path within that."""

    run: Run
    training: Training
    photos: Examples
    split: Split
    pretrained: PretrainedModels

    @property
    def number(self) -> int:
        """That of the split."""
        return self.training.split

    def carry_out(self, plan: Sequence[Step]) -> dict[str, Row]:
        """Takes each step that does not stand from before. Returns their results, by name."""
        choices = [step for step in plan if isinstance(step, Choose)]
        choice_of = {name: choice for choice in choices for name in choice.candidates.values()}
        results: dict[str, Row] = {}
        for step in plan:
            if step.name in choice_of and self._stands(choice_of[step.name]):
                continue
            take = functools.partial(self._take, step, results)
            stage = self._path(step.name)
            results[step.name] = self.run.stage(stage, take, self._needs(step))
            self._remove_scratch(step)
        self.run.remove_scratch(self._path("checkpoints"))
        return results

    def _stands(self, step: Step) -> bool:
        return self.run.has_finished(self._path(step.name), self._needs(step))

    def _needs(self, step: Step) -> list[str]:
        needs = [self._path(name) for name in step.needs]
        if isinstance(step, Train) and step.temperature_from is not None:
            chooser = self.training._replace(split=step.temperature_from)
            needs.append(f"{chooser.folder}/{step.name}")
        return needs

    def _take(self, step: Step, earlier: Mapping[str, Row]) -> Row:
        match step:
            case Train():
                return self._train(step)
            case Choose():
                return self._choose(step, earlier)
            case CopyModel():
                return self._copy(step)

    def _remove_scratch(self, step: Step) -> None:
        match step:
            case Train():
                self.run.remove_scratch(self._checkpoints(step))
            case Choose():
                self.run.remove_scratch(self._path(step.folder))

    def _train(self, step: Train) -> Row:
        job = self._job(step)
        family = step.model.family  # For `bert`, the `FAMILY` of `privacy/families/bert.py`.
        trained = family.train(job)
        require(isinstance(trained, Trained), f"{step.model}'s train must return a tagkd.Trained")

        # Thresholds are fitted to the model as it will be loaded, which is in float32.
        stored = family.from_files(trained.classifier.to_files())
        if step.model.kind not in FAMILIES:
            _require_same_answers(trained.classifier, stored, job)
        log_odds = trained.validation_log_odds
        if log_odds is None:
            log_odds = stored.log_odds(job.validation.inputs)
        require(
            np.shape(log_odds) == (len(job.validation),) and np.isfinite(log_odds).all(),
            f"{job.journal.name}: its log_odds must give one finite number for each photo",
        )
        calibration = Calibration.fit(job.validation.labels, log_odds)
        data = job.settings.data
        model = PrivacyModel(step.model.kind, stored, calibration, data.has_more_tags, data.as_text)
        self.run.save_model(self._path(step.name), model.to_files())
        self._write_scores(step.name, "validation", log_odds)
        precision = metrics.average_precision(job.validation.labels, log_odds)
        log.info("%s: average precision %.3f on validation", job.journal.name, precision)
        return {
            **self._owner(step),
            **trained.details,
            "train_examples_per_second": trained.examples_per_second,
            _MEASURE: precision,
        }

    def _choose(self, step: Choose, earlier: Mapping[str, Row]) -> Row:
        best = max(step.candidates.values(), key=lambda name: earlier[name][_MEASURE])
        self._copy(CopyModel(step.name, best))
        result = dict(earlier[best])
        for temperature, name in step.candidates.items():
            result[f"{_MEASURE}_T{temperature:g}"] = earlier[name][_MEASURE]
        return result

    def _copy(self, step: CopyModel) -> Row:
        source, training = self.run, self.training
        if step.source_run:
            source = Run(files.absolute(step.source_run))
            training = teacher_runs.lender(source, training)
        original = source.load_model(f"{training.folder}/{step.original}")
        self.run.save_model(self._path(step.name), original)
        return {"copy_of": step.original}

    def _job(self, step: Train) -> Job:
        photos = self._training_photos(step)
        teacher = self._teacher(step, photos.inputs) if step.teachers else None
        if teacher and step.hard_labels:
            guesses = (teacher(photos.inputs) >= 0).astype(int)
            labels = np.where(photos.labels == UNLABELLED, guesses, photos.labels)
            photos = dataclasses.replace(photos, labels=labels)
            teacher = None
        members = {}
        for member in map(self.load, step.members):
            members[member.kind] = Member(member.classifier, member.calibration.temperature)
        return Job(
            train=photos,
            validation=self.photos.take(self.split.validation),
            settings=step.settings,
            pretrained=self.pretrained,
            seed=self._seed(step),
            journal=self._journal(step),
            teacher=teacher,
            distillation_temperature=step.distillation_temperature,
            warm_start=self.load(step.warm_start).classifier if step.warm_start else None,
            members=members,
        )

    def _training_photos(self, step: Train) -> Examples:
        """The labelled photos, and then those of any pool, with their labels hidden."""
        if step.pool is None:
            return self.photos.take(step.labelled)
        photos = self.photos.take([*step.labelled, *step.pool])
        labels = np.append(self.photos.labels[step.labelled], np.full(len(step.pool), UNLABELLED))
        return dataclasses.replace(photos, labels=labels)

    def _teacher(self, step: Train, own: Inputs) -> Teacher:
        """The step's teachers as one. Several are calibrated, then averaged."""
        load = functools.cache(lambda name: self.load(name, step.settings.precision))
        own_digest = _digest(own)
        own_key = "train" if step.pool is None else "pool"

        def teach(inputs: Inputs) -> np.ndarray:
            # Scores are stored, so that the next student of the same inputs has them at once.
            digest = _digest(inputs)
            key = own_key if digest == own_digest else f"{own_key}-{digest}"
            scores = [self._scores(name, key, inputs, load) for name in step.teachers]
            if len(scores) == 1:
                return scores[0]
            temperatures = [load(name).calibration.temperature for name in step.teachers]
            return calibrated_mean(scores, temperatures)

        return teach

    def _seed(self, step: Train) -> int:
        """Candidates for one place share a seed, so that only their temperature differs."""
        seed = step.settings.seed if self.training.seed is None else self.training.seed
        entropy = [seed, self.number, zlib.crc32(str(step.model).encode())]
        entropy += [step.identity[key] for key in ("labels", "round") if key in step.identity]
        return int(np.random.default_rng(entropy).integers(2**31))

    def _owner(self, step: Train) -> Row:
        return {"model": str(step.model), **step.identity, **self.training.identity}

    def _journal(self, step: Train) -> Journal:
        more = "".join(f", {key} {value}" for key, value in step.identity.items())
        return Journal(
            name=f"{self.training} {step.model}{more}",
            checkpoints=self.run.path / self._checkpoints(step),
            write_curve=functools.partial(self.run.write_curve, self._owner(step)),
        )

    def _path(self, name: str) -> str:
        return f"{self.training.folder}/{name}"

    def _checkpoints(self, step: Train) -> str:
        """Named for what the step needs too, so that no student resumes under a new teacher."""
        words = [step.name.replace("/", "-"), self.run.digest_of(self._needs(step))]
        return self._path(f"checkpoints/{'-'.join(filter(None, words))}")

    def _scores_file(self, name: str, key: str) -> str:
        return self._path(f"scores/{name.replace('/', '-')}.{key}.safetensors")

    def _write_scores(self, name: str, key: str, log_odds: np.ndarray) -> None:
        stored_scores.write(self.run, self._scores_file(name, key), self._path(name), log_odds)

    def _scores(
        self, name: str, key: str, inputs: Inputs, load: Callable[[str], PrivacyModel]
    ) -> np.ndarray:
        """A model's log-odds of `inputs`. It is loaded only if they are not stored under `key`."""
        log_odds = stored_scores.read(self.run, self._scores_file(name, key), self._path(name))
        if log_odds is None:
            log_odds = load(name).log_odds(inputs)
            self._write_scores(name, key, log_odds)
        return log_odds

    def load(self, name: str, precision: str = "float32") -> PrivacyModel:
        """A saved model."""
        path = self._path(name)
        return PrivacyModel.from_files(self.run.load_model(path), self.run.path / path, precision)

    def labels(self, part: str) -> np.ndarray:
        """The labels of `validation` or of `test`."""
        return self.photos.labels[getattr(self.split, part)]

    def log_odds(self, name: str, part: str) -> np.ndarray:
        """A model's log-odds on `validation` or on `test`. They are computed once."""
        inputs = self.photos.inputs.take(getattr(self.split, part))
        return self._scores(name, part, inputs, self.load)

    def threshold(self, name: str) -> float:
        """The log-odds from which a model has its best F1 on validation."""
        return metrics.best_threshold(self.labels("validation"), self.log_odds(name, "validation"))

    def test_scores(self, name: str) -> Row:
        """The scores of a results row."""
        log_odds = self.log_odds(name, "test")
        return metrics.scores(self.labels("test"), log_odds, self.threshold(name))

    def write_predictions(self, names: Mapping[str, str]) -> None:
        """Writes `predictions.csv`, with a column `p_<key>` for each model in `names`."""
        parts = {"validation": self.split.validation, "test": self.split.test}
        photos = self.photos.take(np.concatenate(list(parts.values())))
        probabilities = {}
        for key, name in names.items():
            by_part = [odds.probabilities(self.log_odds(name, part)) for part in parts]
            probabilities[key] = np.concatenate(by_part)
        table = predictions.Predictions(
            photos.ids,
            [part for part, indices in parts.items() for _ in indices],
            [LABEL_NAMES[label] for label in photos.labels],
            probabilities,
        )
        predictions.write(self.run, self.training.folder, table)


def _require_same_answers(trained: Classifier, stored: Classifier, job: Job) -> None:
    """The tolerance allows for weights that are rounded when they are stored."""
    inputs = job.validation.inputs.take(np.arange(len(job.validation))[:_COMPARED_PHOTOS])
    require(
        np.allclose(stored.log_odds(inputs), trained.log_odds(inputs), 0.05, 0.1, equal_nan=True),
        f"{job.journal.name}: from_files must undo to_files, but the model's answers change",
    )


def _digest(inputs: Inputs) -> str:
    digest = hashlib.sha256(json.dumps(list(inputs.tags)).encode())
    for array in (inputs.features, inputs.scores):
        if array is not None:
            digest.update(array.tobytes())
    return digest.hexdigest()[:16]
