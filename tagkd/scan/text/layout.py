"""Lines of text as shapes: how large they are, which belong together, and in what order.

A line is its four corners [4, 2] in a photo's pixels, clockwise from the start of its upper edge.
"""

import numpy as np
import scipy.sparse.csgraph

from tagkd.media.regions import Region

# Distances are in heights of a line.
_NEXT_ROW = 3.0  # From the middle of a row to that of the next.
_SAME_ROW = 0.55
_GAP_IN_A_ROW = 15.0  # A form has its labels at the left, and their values at the right.
_TALLER = 3.0  # The greatest ratio between the heights of two neighbours in a block.
_PARALLEL = 0.94  # The least cosine between two lines of a block.


def lengths(lines: np.ndarray) -> np.ndarray:
    """The length of each line."""
    return np.linalg.norm(lines[..., 1, :] - lines[..., 0, :], axis=-1)


def heights(lines: np.ndarray) -> np.ndarray:
    """The height of each line."""
    return np.linalg.norm(lines[..., 3, :] - lines[..., 0, :], axis=-1)


def aspects(lines: np.ndarray) -> np.ndarray:
    """The length of each line in its own heights. The greatest is the surest to be text."""
    return lengths(lines) / heights(lines)


def _directions(lines: np.ndarray) -> np.ndarray:
    return (lines[:, 1] - lines[:, 0]) / lengths(lines)[:, None]


def lengthwise(shapes: np.ndarray) -> np.ndarray:
    """Rectangles as lines: one that is clearly higher than long is a line that runs downwards."""
    is_standing = heights(shapes) > 1.4 * lengths(shapes)
    return np.where(is_standing[:, None, None], np.roll(shapes, -1, axis=1), shapes)


def upside_down(lines: np.ndarray) -> np.ndarray:
    """The same lines, read from their other ends."""
    return np.roll(lines, 2, axis=-2)


def region_of(lines: np.ndarray, size: tuple[int, int]) -> Region:
    """The smallest region of a photo of that size that holds the lines."""
    points = lines.reshape(-1, 2) / size
    return Region(*points.min(axis=0).tolist(), *points.max(axis=0).tolist()).clipped()


def blocks(lines: np.ndarray) -> list[np.ndarray]:
    """The lines of each note, sign or paragraph, all running the same way."""
    if not len(lines):
        return []
    along = _directions(lines)
    offsets = lines.mean(axis=1) - lines.mean(axis=1)[:, None]
    height = np.maximum.outer(heights(lines), heights(lines))
    gap = np.abs(np.einsum("ijd,id->ij", offsets, along))
    gap = (gap - np.add.outer(lengths(lines), lengths(lines)) / 2) / height
    across = np.abs(np.einsum("ijd,id->ij", offsets, along[:, ::-1] * [-1, 1])) / height
    is_near = ((across < _NEXT_ROW) & (gap < 1)) | ((across < _SAME_ROW) & (gap < _GAP_IN_A_ROW))
    is_parallel = np.abs(along @ along.T) > _PARALLEL
    is_alike = height < _TALLER * np.minimum.outer(heights(lines), heights(lines))
    count, numbers = scipy.sparse.csgraph.connected_components(is_near & is_parallel & is_alike)
    return [_one_way(lines[numbers == number]) for number in range(count)]


def _one_way(lines: np.ndarray) -> np.ndarray:
    along = _directions(lines)
    is_reversed = along @ along[aspects(lines).argmax()] < 0
    return np.where(is_reversed[:, None, None], upside_down(lines), lines)


def rows(block: np.ndarray) -> list[list[int]]:
    """The numbers of a block's lines in the order of reading, row by row."""
    x, y = _directions(block)[aspects(block).argmax()]
    along, down = block.mean(axis=1) @ [x, y], block.mean(axis=1) @ [-y, x]
    found: list[list[int]] = []
    for number in down.argsort().tolist():
        if found and down[number] - down[found[-1][0]] < _SAME_ROW * heights(block[number]):
            found[-1].append(number)
        else:
            found.append([number])
    return [sorted(row, key=along.__getitem__) for row in found]
