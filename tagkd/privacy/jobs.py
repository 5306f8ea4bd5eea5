"""What every family of privacy models is given to train on, and what it gives back. No JAX."""

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from tagkd.core.model_files import ModelFiles
from tagkd.data.cleaning import Tags
from tagkd.data.datasets.examples import Examples
from tagkd.privacy.settings import Settings
from tagkd.training.journal import Journal

if TYPE_CHECKING:
    from tagkd.features.tags import TagVectors
    from tagkd.models.encoders import Encoder

Teacher = Callable[[Sequence[Tags]], np.ndarray]  # From tag lists to log-odds.


class Classifier(Protocol):
    """A trained model of any family."""

    def log_odds(self, tag_lists: Sequence[Tags]) -> np.ndarray:
        """The uncalibrated log-odds that each photo is private, from its cleaned tags."""

    def reads(self, tag: str) -> bool:
        """Whether a cleaned tag is more to it than an unknown token."""

    def to_files(self) -> ModelFiles:
        """What to store of it."""


class Pretrained:
    """The pretrained parts that an experiment's models share, each loaded when first needed."""

    def __init__(self, settings: Settings, photos: Examples):
        self._settings, self._photos = settings, photos

    @functools.cached_property
    def encoder(self) -> "Encoder":
        """The configured BERT."""
        from tagkd.models.encoders import load_encoder

        return load_encoder(self._settings.encoder)

    @functools.cached_property
    def tag_vectors(self) -> "TagVectors":
        """TagCNN's vectors, for the tags of the experiment's photos."""
        from tagkd.features.tags import EncoderVectors, FileVectors

        if path := self._settings.tagcnn.vectors:
            return FileVectors(path, [tag for tags in self._photos.tags for tag in tags])
        return EncoderVectors(self.encoder)


@dataclasses.dataclass(frozen=True)
class Job:
    """One model to train. It has no test photos, so no choice can depend on them."""

    train: Examples  # With a teacher, some may be unlabelled.
    validation: Examples
    settings: Settings
    pretrained: Pretrained
    seed: int
    journal: Journal = dataclasses.field(default_factory=Journal)
    teacher: Teacher | None = None
    temperature: float = 1.0
    # An ensemble's members, or a student's warm start: by kind, each with its own temperature.
    members: Mapping[str, tuple[Classifier, float]] = dataclasses.field(default_factory=dict)


@dataclasses.dataclass(frozen=True)
class Trained:
    """A classifier, and what a results row says of its training."""

    classifier: Classifier
    examples_per_second: float | None  # None if there were too few steps to time.
    details: dict[str, Any]  # What validation chose, for example.
    validation_log_odds: np.ndarray | None = None  # If known exactly, they are not computed again.
