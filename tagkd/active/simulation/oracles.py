"""Simulated answers to queries: true labels, true labels with errors, or an ImageNet classifier."""

import pathlib
from collections.abc import Sequence

import numpy as np

from tagkd.active.rounds import NO_LABEL
from tagkd.core.errors import require, some, suggestion
from tagkd.features.images import extract_features
from tagkd.models.backbones import load_backbone, load_head


def another_class(labels: np.ndarray, classes: int, rng: np.random.Generator) -> np.ndarray:
    """For each label, one of the other classes at random."""
    return (labels + rng.integers(1, classes, len(labels))) % classes


def with_errors(labels: np.ndarray, classes: int, rate: float, seed: int) -> np.ndarray:
    """`labels`, each replaced by another with probability `rate`. A missing one stays missing."""
    rng = np.random.default_rng([seed, 1])
    wrong = (rng.random(len(labels)) < rate) & (labels != NO_LABEL)
    return np.where(wrong, another_class(labels, classes, rng), labels)


class ImageNetOracle:
    """Answers with the likeliest of some of a ResNet's classes."""

    def __init__(self, network: str, classes: Sequence[str]):
        """Each of `classes` is a class's number, its full name, or one of its synonyms."""
        head, names = load_head(network)
        columns = [_column(wanted, names) for wanted in classes]
        require(len(set(columns)) == len(columns), f"oracle.classes names a class twice: {classes}")
        self._kernel = head["kernel"][:, columns]
        self._bias = head["bias"][columns]
        self._backbone = load_backbone(network)

    def __call__(self, paths: Sequence[pathlib.Path]) -> np.ndarray:
        """An index into its classes for each photo; `NO_LABEL` for one that cannot be read."""
        extracted = extract_features(paths, self._backbone)
        answers = np.full(len(paths), NO_LABEL)
        answers[extracted.kept] = (extracted.features @ self._kernel + self._bias).argmax(axis=1)
        return answers


def _column(wanted: str, names: Sequence[str]) -> int:
    spellings = [[str(i), name.lower(), *name.lower().split(", ")] for i, name in enumerate(names)]
    found = [index for index, own in enumerate(spellings) if wanted.lower() in own]
    close = "" if found else suggestion(wanted, (word for own in spellings for word in own))
    require(found, f"the oracle has no class {wanted!r}{close}")
    options = some(f"{index}: {names[index]}" for index in found)
    require(
        len(found) == 1, f"the oracle's class {wanted!r} is ambiguous ({options}); give its number"
    )
    return found[0]
