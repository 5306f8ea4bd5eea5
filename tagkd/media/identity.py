"""How a photo is known again: as the same file, as the same picture, or as a near copy."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

_SIDE = 16
_NEAR = 4.0  # The most that the thumbnails of near copies differ, as a root mean square, of 255.


class Identity(NamedTuple):
    """What labels, verdicts and copies remember of a photo, whatever its name."""

    file: str  # The SHA-256 of its file. It is empty for a Pillow image.
    picture: str  # The SHA-256 of its picture alone, which no change of metadata changes.
    thumbnail: bytes  # A few pixels, which a smaller or re-saved copy hardly changes.


def tiny_thumbnail(image: Image.Image) -> bytes:
    """The `Identity.thumbnail` of an upright RGB image."""
    return image.resize((_SIDE, _SIDE), Image.Resampling.BILINEAR).tobytes()


def are_near_copies(thumbnails: Sequence[bytes], others: Sequence[bytes]) -> np.ndarray:
    """[thumbnails, others]: whether two show the same picture, also turned or mirrored."""
    rows = _pixels(thumbnails).reshape(len(thumbnails), 3 * _SIDE**2)
    found = np.zeros((len(thumbnails), len(others)), bool)
    for mirrored in (_pixels(others), _pixels(others).swapaxes(1, 2)):
        for turns in range(4):
            columns = np.rot90(mirrored, turns, axes=(1, 2)).reshape(len(others), 3 * _SIDE**2)
            squares = (rows**2).sum(1)[:, None] + (columns**2).sum(1) - 2 * rows @ columns.T
            found |= squares <= _NEAR**2 * rows.shape[1]
    return found


def mean_colours(thumbnails: Sequence[bytes]) -> np.ndarray:
    """[thumbnails, 3], on a scale on which those of near copies are at most 1 apart."""
    return _pixels(thumbnails).mean(axis=(1, 2)) / (_NEAR * 3**0.5)


def _pixels(thumbnails: Sequence[bytes]) -> np.ndarray:
    values = np.frombuffer(b"".join(thumbnails), np.uint8).reshape(-1, _SIDE, _SIDE, 3)
    return values.astype(np.float32) - 128
