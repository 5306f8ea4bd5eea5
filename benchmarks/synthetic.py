"""Made-up photos: ten Gaussian classes in 384 dimensions, as wide as DINOv2-small's features."""

from collections.abc import Sequence

import numpy as np

CLASSES, WIDTH = [f"class{index}" for index in range(10)], 384


def synthetic(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Features and their labels."""
    rng = np.random.default_rng(0)
    labels = rng.integers(len(CLASSES), size=count)
    features = rng.standard_normal((count, WIDTH), np.float32)
    for label, centre in enumerate(0.2 * rng.standard_normal((len(CLASSES), WIDTH), np.float32)):
        features[labels == label] += centre
    return features, labels


def class_vectors(names: Sequence[str]) -> np.ndarray:
    """Vectors for the names of the classes, which also serve as tags."""
    return np.eye(len(CLASSES), dtype=np.float32)[[CLASSES.index(name) for name in names]]
