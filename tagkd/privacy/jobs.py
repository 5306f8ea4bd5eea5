"""What a family of privacy models is given, and what it gives back. Imports no JAX."""

import abc
import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeVar

import numpy as np

from tagkd.core.model_files import ModelFiles
from tagkd.data.datasets.examples import Examples
from tagkd.data.inputs import Inputs
from tagkd.privacy.settings import KdSettings
from tagkd.training.journal import Journal

if TYPE_CHECKING:
    from tagkd.models.encoders import Encoder

T = TypeVar("T")
Teacher = Callable[[Inputs], np.ndarray]  # Gives each photo's log-odds.

_TRIED_TAGS = 100  # Of one photo, where each try costs a run of the model.


class LeftOut(NamedTuple):
    """Photos' log-odds with all of their tags, and without each one in turn."""

    whole: np.ndarray  # [photos]
    without: np.ndarray  # [tags], one photo's after another's.


class Classifier(abc.ABC):
    """A trained model of any family."""

    @abc.abstractmethod
    def log_odds(self, inputs: Inputs) -> np.ndarray:
        """The uncalibrated log-odds that each photo is private."""

    @abc.abstractmethod
    def reads(self, tag: str) -> bool:
        """Whether a cleaned tag is more to it than an unknown token."""

    def unfamiliar_words(self, tag: str) -> list[str]:
        """The words of a cleaned tag that mean nothing to it."""
        return [] if self.reads(tag) else tag.split()

    @abc.abstractmethod
    def to_files(self) -> ModelFiles:
        """What to store of it. It is saved with its family's name as the `kind`."""

    def extra_needs(self) -> set[str]:
        """The fields of `Inputs` that this one model reads, beyond its family's `needs`."""
        return set()

    def in_precision(self, precision: str) -> Self:
        """The same model with its matrix products in `precision`, if it has that choice."""
        return self

    def leave_one_out(self, inputs: Inputs) -> LeftOut:
        """Runs the model once more for each tag. Those past a photo's first hundred weigh 0."""
        whole = self.log_odds(inputs)
        owners = []
        shorter = []
        indices = []
        start = 0
        for photo, tags in enumerate(inputs.tags):
            for index in range(min(len(tags), _TRIED_TAGS)):
                owners.append(photo)
                shorter.append(tags[:index] + tags[index + 1 :])
                indices.append(start + index)
            start += len(tags)
        without = whole.repeat([len(tags) for tags in inputs.tags])
        without[indices] = self.log_odds(inputs.take(owners).with_tags(shorter))
        return LeftOut(whole, without)


class Member(NamedTuple):
    """A classifier in an ensemble."""

    classifier: Classifier
    calibration_temperature: float


class PretrainedModels:
    """What the models of an experiment share. Each thing is loaded when it is first needed."""

    def __init__(self, settings: KdSettings, photos: Examples):
        self.settings = settings
        self.photos = photos
        self._loaded: dict[Callable[..., Any], Any] = {}

    @functools.cached_property
    def encoder(self) -> "Encoder":
        """The configured BERT."""
        from tagkd.models.encoders import load_encoder  # It needs JAX.

        return load_encoder(self.settings.encoder)

    def once(self, load: Callable[["PretrainedModels"], T]) -> T:
        """What a family's own `load` gives, kept for all the jobs of the experiment."""
        if load not in self._loaded:
            self._loaded[load] = load(self)
        return self._loaded[load]


@dataclasses.dataclass(frozen=True)
class Job:
    """One model to train. It has no test photos, so no choice can depend on them."""

    train: Examples  # With a teacher, some may be unlabelled.
    validation: Examples
    settings: KdSettings
    pretrained: PretrainedModels
    seed: int
    journal: Journal = dataclasses.field(default_factory=Journal)
    teacher: Teacher | None = None
    distillation_temperature: float = 1.0
    warm_start: Classifier | None = None  # The teacher whose parameters a student starts from.
    members: Mapping[str, Member] = dataclasses.field(default_factory=dict)  # By family.


@dataclasses.dataclass(frozen=True)
class Trained:
    """A classifier, and what a results row says of its training."""

    classifier: Classifier
    examples_per_second: float | None = None  # None if there were too few steps to time.
    details: dict[str, Any] = dataclasses.field(default_factory=dict)  # What validation chose, say.
    validation_log_odds: np.ndarray | None = None  # If known exactly, they are not computed again.


def _nothing_to_prepare(pretrained: PretrainedModels, is_student: bool) -> dict[str, str]:
    return {}


@dataclasses.dataclass(frozen=True)
class Family:
    """A kind of privacy model. Each module of `families/` has one, and a user may add more."""

    train: Callable[[Job], Trained]
    from_files: Callable[[ModelFiles], Classifier]  # Undoes `Classifier.to_files`.
    needs: tuple[str, ...] = ("tags",)  # The fields of `Inputs` that it reads.
    # Loads and checks what its training will need, so that a fault shows before a run starts. It is
    # told whether for a student, and returns digests that a resumed run must find unchanged.
    prepare: Callable[[PretrainedModels, bool], dict[str, str]] = _nothing_to_prepare
    distils: bool = False  # It can learn from `Job.teacher`, and so has a student.
    warm_starts: bool = False  # Its student can start from `Job.warm_start`.
    joins_teachers: bool = False  # It is made of the teachers, which it gets as `Job.members`.
