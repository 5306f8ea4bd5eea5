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
    """Chooses photos and predicts classes, for one list of classes.

    Args:
        pool: The photos that it may ask about and learn from. Their ids are the store's, as text.
        features: Of all the photos to predict, which include the check photos.
        classes: Names by id. `NONE_OF_THESE` may be one of them.
        hints: For photos in a named concept, its class.
    """

    def __init__(
        self, pool: Pool, features: np.ndarray, classes: Mapping[int, str], hints: Mapping[int, int]
    ):
        self.classes = dict(classes)
        self._members = frozenset(pool.ids)

        def build(context: catalog.Context) -> Method:
            similarity = pool.class_similarity(list(classes.values()))
            numbers = np.array(list(classes))
            similarity[:, numbers == NONE_OF_THESE] = NONE_LEVEL * pool.tagged[:, None]
            hinted = np.array([hints.get(int(photo), SKIP) for photo in pool.ids])
            similarity += np.where(hinted[:, None] == numbers, HINT, 0)
            return tag_prior.from_similarity(pool, similarity, context.settings.default)

        self._learner = Learner(pool, [str(number) for number in classes], build)
        self._embedded = self._learner.classifier().embedding(features)
        self._logits: np.ndarray | None = None

    def ask(self) -> int | None:
        """The most useful photo that has not been asked about, if there is one."""
        asked = self._learner.ask()
        return int(asked[0]) if asked else None

    def learn(self, answers: Mapping[int, int]) -> None:
        """Learns answers. `SKIP` takes a label back. Check photos are passed over."""
        own = {str(photo): a for photo, a in answers.items() if str(photo) in self._members}
        if labels := {photo: str(answer) for photo, answer in own.items() if answer != SKIP}:
            self._learner.tell(labels)
        self._learner.skip([photo for photo, answer in own.items() if answer == SKIP])
        if own:
            self._logits = None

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
