import numpy as np
import pytest

from tagkd.active.pool import Pool

CLASSES = ("cat", "dog", "owl")


class World:
    """Three Gaussian classes in 101 photos, which no number of devices divides."""

    classes = CLASSES
    settings = {"semantic": {"epochs": 60, "dimensions": 6, "hidden": 32, "dropout": 0.1}}  # noqa: RUF012

    def __init__(self):
        rng = np.random.default_rng(0)
        labels = rng.integers(3, size=401)
        features = rng.normal(size=(3, 12))[labels] + 0.7 * rng.normal(size=(401, 12))
        self.features, self.new = np.split(features.astype(np.float32), [101])
        self.labels, self.new_labels = np.split(labels, [101])
        self.ids = [f"p{index}" for index in range(101)]

    @staticmethod
    def vectors(names):
        table = dict(zip((*CLASSES, "sky"), np.eye(4, dtype=np.float32), strict=True))
        return np.stack([table.get(name, np.zeros(4, np.float32)) for name in names])

    def pool(self, tagged_as=None):
        """Every fifth photo has no tags, and every fourth a useless one too."""
        named = self.labels if tagged_as is None else tagged_as
        tags = [[CLASSES[c], "sky"][: 1 + (i % 4 == 0)] * bool(i % 5) for i, c in enumerate(named)]
        return Pool.create(self.ids, self.features, tags, self.vectors)

    def truth(self, ids):
        return {name: CLASSES[self.labels[self.ids.index(name)]] for name in ids}

    def accuracy(self, learner):
        return np.mean(np.array(learner.predict(self.new)) == np.take(CLASSES, self.new_labels))


@pytest.fixture(scope="session")
def world():
    return World()
