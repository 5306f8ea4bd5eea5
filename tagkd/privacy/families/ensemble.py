"""The teachers as one model: the mean of their calibrated log-odds."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Self, TypeVar

import numpy as np

from tagkd.core.model_files import ModelFiles
from tagkd.data.inputs import Inputs
from tagkd.privacy.families import family_of, needs_of
from tagkd.privacy.jobs import Classifier, Family, Job, Member, Trained

T = TypeVar("T")


def calibrated_mean(
    log_odds: Sequence[np.ndarray], calibration_temperatures: Sequence[float]
) -> np.ndarray:
    """The mean of several models' log-odds, each after its own temperature scaling."""
    pairs = zip(log_odds, calibration_temperatures, strict=True)
    return np.mean([own / temperature for own, temperature in pairs], axis=0)


def _prefixed(kind: str, named: Mapping[str, T]) -> dict[str, T]:
    return {f"{kind}.{name}": value for name, value in named.items()}


def _unprefixed(kind: str, named: Mapping[str, T]) -> dict[str, T]:
    prefix = f"{kind}."
    return {name.removeprefix(prefix): named[name] for name in named if name.startswith(prefix)}


@dataclasses.dataclass(frozen=True)
class Ensemble(Classifier):
    """The mean of several models' calibrated log-odds."""

    members: Mapping[str, Member]  # By family.

    def log_odds(self, inputs: Inputs) -> np.ndarray:
        """The log-odds that each photo is private."""
        return calibrated_mean(
            [member.classifier.log_odds(inputs) for member in self.members.values()],
            [member.calibration_temperature for member in self.members.values()],
        )

    def extra_needs(self) -> set[str]:
        """What any member reads."""
        return set().union(*(needs_of(kind, x.classifier) for kind, x in self.members.items()))

    def reads(self, tag: str) -> bool:
        """Whether any member does."""
        return any(member.classifier.reads(tag) for member in self.members.values())

    def to_files(self) -> ModelFiles:
        """The members' files, each under its family's name."""
        members = {}
        arrays: dict[str, np.ndarray] = {}
        texts: dict[str, str] = {}
        for kind, member in self.members.items():
            own = member.classifier.to_files()
            members[kind] = {
                "settings": own.settings,
                "temperature": member.calibration_temperature,
            }
            arrays |= _prefixed(kind, own.arrays)
            texts |= _prefixed(kind, own.texts)
        return ModelFiles("ensemble", {"members": members}, arrays, texts)

    @classmethod
    def from_files(cls, files: ModelFiles) -> Self:
        """Undoes `to_files`."""
        members = {}
        for kind, entry in files.settings["members"].items():
            arrays = _unprefixed(kind, files.arrays)
            own = ModelFiles(kind, entry["settings"], arrays, _unprefixed(kind, files.texts))
            members[kind] = Member(family_of(kind).from_files(own), entry["temperature"])
        return cls(members)


def train(job: Job) -> Trained:
    """Its members are trained already."""
    return Trained(Ensemble(job.members))


FAMILY = Family(train, Ensemble.from_files, needs=(), joins_teachers=True)
