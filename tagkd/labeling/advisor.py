"""The active learner behind the page, in the store's terms: ids of photos and of classes."""

import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np
import scipy.special

from tagkd.active.classifier import ImageClassifier
from tagkd.active.learner import Learner
from tagkd.active.methods import catalog, tag_prior
from tagkd.active.pool import Pool
from tagkd.active.rounds import Method
from tagkd.labeling.store import NONE_OF_THESE, SKIP

# Both are in units of the cosine between a photo's tags and the name of a class. They were
# checked on the training photos of flickr25.
HINT = 0.15  # What being in a named concept adds.
NONE_LEVEL = 0.6  # Where no class is this near to a photo's tags, they say "none of these".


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
        names: Mapping[int, str] | None = None,
    ):
        self._pool = pool
        self._members = frozenset(pool.ids)
        self._answers: dict[int, int] = {}
        self.set_classes(classes, groups, names)
        self._embedded = self._learner.classifier().embedding(features)

    def set_classes(
        self,
        classes: Mapping[int, str],
        groups: Mapping[int, int],
        names: Mapping[int, str] | None = None,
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
        pool = self._pool
        self.classes = dict(classes)
        evidence = [(names or {}).get(number, name) for number, name in classes.items()]

        def build(context: catalog.Context) -> Method:
            similarity = pool.class_similarity(evidence)
            numbers = np.array(list(classes))
            similarity[:, numbers == NONE_OF_THESE] = NONE_LEVEL * pool.tagged[:, None]
            hinted = np.array([groups.get(int(photo), SKIP) for photo in pool.ids])
            similarity += np.where(hinted[:, None] == numbers, HINT, 0)
            return tag_prior.from_similarity(pool, similarity, context.settings.default)

        self._learner = Learner(pool, [str(number) for number in classes], build)
        self._logits: np.ndarray | None = None
        self.learn(dict(self._answers))

    def ask(self, count: int = 1) -> list[int]:
        """Up to `count` photos, the most useful first, that are unlike each other.

        None has an answer, and none is given again unless `learn` gets `None` for it.
        """
        return [int(photo) for photo in self._learner.ask(count)]

    def learn(self, answers: Mapping[int, int | None]) -> None:
        """Learns answers, new or corrected, in one refit. Check photos are passed over.

        `SKIP` leaves a photo without a label for good. `None` makes it as if it had never been
        asked about: that is for an undo, a cleared label, or a question that was never shown.
        """
        own = {photo: answer for photo, answer in answers.items() if str(photo) in self._members}
        for photo, answer in own.items():
            if answer is None:
                self._answers.pop(photo, None)
            else:
                self._answers[photo] = answer
        if labels := {str(x): str(answer) for x, answer in own.items() if answer in self.classes}:
            self._learner.tell(labels)
        self._learner.skip([str(x) for x, answer in own.items() if answer not in self.classes])
        if own:
            self._logits = None

    def lookalikes(self, number: int) -> list[int]:
        """The photos answered `NONE_OF_THESE` that look like class `number`, the likest first.

        It goes by the class's name, group and labels, so a class with a personal name has none
        until it has a label. It may cost a refit, and changes nothing: the caller chooses which
        to ask about again, and remembers which it has.
        """
        rejected = [photo for photo, answer in self._answers.items() if answer == NONE_OF_THESE]
        if not rejected:
            return []
        self.learn(dict.fromkeys(rejected, SKIP))
        probabilities = self._learner.pool_probabilities()
        self.learn(dict.fromkeys(rejected, NONE_OF_THESE))
        column = probabilities[:, list(self.classes).index(number)]
        chances = {photo: column[self._pool.ids.index(str(photo))] for photo in rejected}
        return sorted((x for x in rejected if chances[x] > 0.5), key=lambda x: -chances[x])

    def logits(self) -> np.ndarray:
        """[photos, classes], from the image alone."""
        if self._logits is None:
            self._logits = self._embedded @ self._learner.classifier().weights
        return self._logits

    def predictions(self, places: Sequence[int] | slice = slice(None)) -> np.ndarray:
        """The likeliest class of photos, by their places in `features`."""
        return np.array(list(self.classes))[self.logits()[places].argmax(axis=1)]

    def confidence(self) -> np.ndarray:
        """The probability of each photo's likeliest class. It is not calibrated."""
        return scipy.special.softmax(self.logits(), axis=1).max(axis=1)

    def classifier(self, backbone: str, image_size: int) -> ImageClassifier:
        """The classifier as it is now, under the names of the classes."""
        numbered = self._learner.classifier(backbone, image_size)
        return dataclasses.replace(numbered, classes=tuple(self.classes.values()))
