"""The active learner behind the page, in the store's terms: ids of photos and of classes."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import scipy.special

from tagkd.active.classifier import ImageClassifier, smoothed
from tagkd.active.engine import Engine
from tagkd.active.methods import default, evidence, mistakes
from tagkd.active.methods.mistakes import Mistake
from tagkd.active.pool import Pool
from tagkd.active.project.decisions import NONE_OF_THESE
from tagkd.active.rounds import NO_LABEL
from tagkd.active.settings import DefaultSettings

_SETTINGS = DefaultSettings()
_LOOKS_LIKE = 0.6  # Above a half, which two classes that nothing tells apart would each have.
_CLASS_BLOCK = 32  # Classes are padded to a multiple of it, so that few new ones compile.

Names = Mapping[int, Sequence[str]]  # By class. One that others were merged into has several.


class _Given(NamedTuple):
    """All that the evidence depends on."""

    numbers: list[int]
    names: list[Sequence[str]]
    groups: dict[int, int]

    @classmethod
    def of(
        cls, classes: Mapping[int, str], groups: Mapping[int, int], names: Names | None
    ) -> "_Given":
        chosen: dict[int, Sequence[str]] = {number: (name,) for number, name in classes.items()}
        chosen |= {**(names or {}), NONE_OF_THESE: (evidence.NONE_NAME,)}
        return cls(list(classes), [chosen[number] for number in classes], dict(groups))


class Advisor:
    """Chooses photos and predicts classes. Make one for a project, and keep it up to date.

    `set_classes` and `learn` refit, in a time that grows with the pool. `ask` does not refit. Only
    the first calls compile, and the one that brings a 33rd class, a 65th, and so on. Any thread may
    call it, but one at a time. `classes` and the array of `logits` are replaced and never changed,
    so another thread may keep reading those that it was handed.

    Args:
        pool: The photos that it may ask about and learn from, as `Library.pool` gives them.
        features: Of all the photos to predict, which include the check photos.
        classes, groups, names: As in `set_classes`.
    """

    def __init__(
        self,
        pool: Pool,
        features: np.ndarray,
        classes: Mapping[int, str],
        groups: Mapping[int, int],
        names: Names | None = None,
    ):
        self._pool = pool
        self._photos = [int(photo) for photo in pool.ids]
        self._indices = {photo: index for index, photo in enumerate(self._photos)}
        self._answers: dict[int, int] = {}
        self.classes = dict(classes)
        self._given = _Given.of(classes, groups, names)
        self._sources = self._gather(self._given)
        method = default.from_evidence(pool, self._sources, _SETTINGS)
        self._engine = Engine(method, pool.features, seed=0)
        self._embedded = self._engine.method.embedding(features)
        self._logits: np.ndarray | None = None

    def set_classes(
        self,
        classes: Mapping[int, str],
        groups: Mapping[int, int],
        names: Names | None = None,
    ) -> None:
        """Adds, removes or renames classes, and keeps the answers.

        An answer whose class is not among `classes` teaches nothing, as long as that is so.

        Args:
            classes: The names that are shown, by id. `NONE_OF_THESE` may be one of them.
            groups: For each photo in a group that the person named, its class.
            names: The names that tags and pictures are compared with, by id. Give those that the
                classes were created with, and a rename changes no prediction. A class that has
                none here goes by the name that is shown.
        """
        given = _Given.of(classes, groups, names)
        is_new = given != self._given
        if is_new:
            self._sources = self._gather(given)
        self.classes = dict(classes)
        self._given = given
        if is_new:
            self._refit(self._engine.method.fixed._replace(evidence=self._sources))

    def _gather(self, given: _Given) -> evidence.Evidence:
        return evidence.gather(
            self._pool,
            given.names,
            _SETTINGS,
            groups=self._columns(given.groups, given.numbers),
            capacity=math.ceil(len(given.names) / _CLASS_BLOCK) * _CLASS_BLOCK,
        )

    def _columns(self, of_photos: Mapping[int, int], classes: Iterable[int]) -> np.ndarray:
        """For each photo of the pool, the place among `classes` of its class, or `NO_LABEL`."""
        column_of = {number: column for column, number in enumerate(classes)}
        columns = np.full(len(self._photos), NO_LABEL)
        for photo, number in of_photos.items():
            if photo in self._indices:
                columns[self._indices[photo]] = column_of.get(number, NO_LABEL)
        return columns

    def _refit(self, fixed: default.DefaultConstants | None = None) -> None:
        self._engine.relabel(self._columns(self._answers, self.classes), fixed)
        self._logits = None

    def _weights(self) -> np.ndarray:
        return self._engine.weights()[:, : len(self.classes)]

    def ask(self, count: int = 1) -> list[int]:
        """Up to `count` photos, the most useful first, that are unlike each other.

        None has an answer, and none is given again unless `learn` gets `None` for it.
        """
        return [self._photos[index] for index in self._engine.ask(count)]

    def learn(self, answers: Mapping[int, int | None]) -> None:
        """Learns answers, new or corrected, in one refit. Check photos are passed over.

        `SKIP` leaves a photo without a label for good. `None` makes it as if it had never been
        asked about: that is for an undo, a cleared label, or a question that was never shown.
        """
        own = {photo: answer for photo, answer in answers.items() if photo in self._indices}
        before = self._columns(self._answers, self.classes)
        for photo, answer in own.items():
            if answer is None:
                self._answers.pop(photo, None)
            else:
                self._answers[photo] = answer
        self._engine.release([self._indices[photo] for photo in own if photo not in self._answers])
        self._engine.withhold([self._indices[photo] for photo in own if photo in self._answers])
        if (self._columns(self._answers, self.classes) != before).any():
            self._refit()

    def lookalikes(self, number: int) -> list[int]:
        """The photos answered `NONE_OF_THESE` that look like class `number`, the likest first.

        It goes by the class's name, group and labels, so a class with a personal name has none
        until it has a label. It may cost a refit, and changes nothing: the caller chooses which
        to ask about again, and remembers which it has.
        """
        rejected = [photo for photo, answer in self._answers.items() if answer == NONE_OF_THESE]
        column = list(self.classes).index(number)
        is_known = number in self._answers.values() or self._sources.fitting[column]
        if not rejected or not is_known:
            return []
        others = {photo: own for photo, own in self._answers.items() if own != NONE_OF_THESE}
        # With their answers in the fit, the rejected photos would vouch for each other.
        weights = self._engine.weights_if(self._columns(others, self.classes))
        features = self._pool.features[[self._indices[photo] for photo in rejected]]
        logits = self._engine.method.embedding(features) @ weights[:, : len(self.classes)]
        chances = scipy.special.softmax(logits, axis=1)[:, column]
        return [rejected[at] for at in np.argsort(-chances) if chances[at] > _LOOKS_LIKE]

    def logits(self) -> np.ndarray:
        """[photos, classes], from the image alone."""
        if self._logits is None:
            self._logits = self._embedded @ self._weights()
        return self._logits

    def predictions(self, indices: Sequence[int] | slice = slice(None)) -> np.ndarray:
        """The likeliest class of photos, by their places in `features`."""
        return np.array(list(self.classes))[self.logits()[indices].argmax(axis=1)]

    def confidence(self) -> np.ndarray:
        """The probability of each photo's likeliest class."""
        return smoothed(self.logits(), self._engine.smoothing()).max(axis=1)

    def classifier(self, backbone: str, image_size: int) -> ImageClassifier:
        """The classifier as it is now, under the names of the classes."""
        return self._engine.classifier(list(self.classes.values()), backbone, image_size)

    def mistakes(self) -> list[Mistake]:
        """The labels and the tags that are probably wrong, the likeliest first."""
        return mistakes.find(self._engine.held_out(), self._photos, self._given.numbers)
