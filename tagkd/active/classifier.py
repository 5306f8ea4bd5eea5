"""What active learning produces: a classifier of image features, which needs no tags."""

import dataclasses

import numpy as np
import scipy.special

from tagkd.active.embedding import Embedding
from tagkd.core import files, model_files
from tagkd.core.errors import require
from tagkd.data.resources.feature_files import check_features


def smoothed(logits: np.ndarray, smoothing: float) -> np.ndarray:
    """Probabilities [photos, classes], of which a share is spread over all the classes."""
    return (1 - smoothing) * scipy.special.softmax(logits, axis=1) + smoothing / logits.shape[1]


@dataclasses.dataclass(frozen=True)
class ImageClassifier:
    """A linear softmax on embedded features. It runs on NumPy."""

    classes: tuple[str, ...]
    embedding: Embedding
    weights: np.ndarray  # [width, classes]
    backbone: str = ""  # The network whose features it takes; empty if they came from a file.
    image_size: int = 0
    smoothing: float = 0.0

    def probabilities(self, features: np.ndarray) -> np.ndarray:
        """[photos, classes]. The default method calibrates them, and the paper's do not."""
        features = check_features(features, None, "the feature array")
        width = len(self.embedding.centre)
        require(
            features.shape[1] == width,
            f"the classifier takes {width} features, not {features.shape[1]}",
        )
        return smoothed(self.embedding(features) @ self.weights, self.smoothing)

    def predict(self, features: np.ndarray) -> list[str]:
        """The likeliest class of each photo."""
        return [self.classes[index] for index in self.probabilities(features).argmax(axis=1)]

    def save(self, folder: files.PathLike) -> None:
        """Writes a folder that `load` opens."""
        model_files.save(folder, self.to_files())

    def to_files(self) -> model_files.ModelFiles:
        """What to store of it."""
        settings = {
            "classes": self.classes,
            "backbone": self.backbone,
            "image_size": self.image_size,
            "smoothing": self.smoothing,
        }
        arrays = {"weights": self.weights, **self.embedding.arrays()}
        return model_files.ModelFiles(model_files.IMAGE_CLASSIFIER, settings, arrays)

    @classmethod
    def load(cls, folder: files.PathLike) -> "ImageClassifier":
        """Opens a saved classifier."""
        stored = model_files.load(folder)
        require(
            stored.kind == model_files.IMAGE_CLASSIFIER,
            f"{folder} holds a {stored.kind}, not an image classifier",
        )
        return cls(
            classes=tuple(stored.settings["classes"]),
            embedding=Embedding.from_arrays(stored.arrays),
            weights=stored.arrays["weights"],
            backbone=stored.settings["backbone"],
            image_size=stored.settings["image_size"],
            smoothing=stored.settings.get("smoothing", 0.0),
        )
