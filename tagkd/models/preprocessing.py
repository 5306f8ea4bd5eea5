"""From a photo to the square of pixels that an image network sees. Imports no JAX."""

import dataclasses
from typing import Any

import numpy as np
from PIL import Image

from tagkd.media import images

PROCESSOR = "preprocessor_config.json"


def _side(size: int | list[int] | dict[str, int]) -> int:
    if isinstance(size, list):
        return size[0]
    return size if isinstance(size, int) else size.get("shortest_edge") or size["height"]


@dataclasses.dataclass(frozen=True)
class CentreCrop:
    """Resizes a photo's shorter side, and cuts a square from its centre."""

    size: int
    shortest: int

    @classmethod
    def of(cls, processor: dict[str, Any], size: int) -> "CentreCrop":
        """Keeps the share of a photo that `processor` does. A `size` of 0 is the model's own."""
        own_size = _side(processor.get("crop_size") or processor["size"])
        kept = processor.get("crop_pct") or own_size / _side(processor["size"])
        size = size or own_size
        return cls(size, int(size / kept))

    def __call__(self, image: Image.Image) -> np.ndarray:
        return images.centre_crop(image, self.shortest, self.size)


@dataclasses.dataclass(frozen=True)
class Squash:
    """Resizes a whole photo to a square, whatever its proportions."""

    size: int
    filter: str  # The name of one of Pillow's.

    @classmethod
    def of(cls, processor: dict[str, Any], size: int) -> "Squash":
        """Resamples as `processor` does. A `size` of 0 is the model's own."""
        resampling = Image.Resampling(processor.get("resample", Image.Resampling.BILINEAR))
        return cls(size or _side(processor["size"]), resampling.name)

    @property
    def shortest(self) -> int:
        """The shorter side below which a photo would be enlarged."""
        return self.size

    def __call__(self, image: Image.Image) -> np.ndarray:
        return np.asarray(image.resize((self.size, self.size), Image.Resampling[self.filter]))


# From a photo to uint8 pixels [size, size, 3]. The values of its fields enter a backbone's digest.
Preprocessing = CentreCrop | Squash
