"""Reads all the text of a photo: it finds text in a small copy, and reads it at full size."""

import functools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import shapely
from PIL import Image

from tagkd.media.images import Picture
from tagkd.media.regions import Region
from tagkd.media.tiles import tiles_of
from tagkd.models import ocr
from tagkd.scan.text import layout

OVERVIEW_PIXELS = 800 * 600  # Of the copy of a photo, or of a tile, in which text is first sought.

_LEAST_OVERVIEW_SCORE = 0.2  # The least score of a place that gets a closer look.
_LEAST_LINE_SCORE = 0.5  # The least score of a line that is read.
_LEAST_CLOSE_UP_SCORE = 0.35  # Lower, since a slanted line fills less of its box.
_BLURRY_SCALE = 0.4  # Below it, the detector may take a whole note for one line.
_MOST_NOTE_PIXELS = 130  # The length of such a note in the overview.
# These are heights of a line in pixels, with the margin that the detector gives it.
_LEGIBLE = 8
_WELL_FOUND = 13  # Lower lines run together, and lose their ends.
_CLOSE_UP_PIXELS = 512 * 384  # More if the region is too large to be enlarged twice in so few.
_LARGE = 0.1  # Of a photo's area.
_MARGIN = 0.025  # Around a close-up, as a share of the photo's shorter side.
_LEAST_CONFIDENCE = 0.75
_LEAST_DENSITY = 0.6  # Characters for each height of a row. Latin has about two, and Chinese one.
_HIGH_CONFIDENCE = 0.95  # A line that is read with less confidence may be upside down.
# These bound the time for a tile. Beyond them, text counts as not read.
_MOST_PIXELS = 4 * OVERVIEW_PIXELS  # Of all its close-ups.
_MOST_LENGTH = 1500  # Of all its lines, in their heights. It is about 4,000 characters.
_MOST_LENGTH_IN_A_PHOTO = 4 * _MOST_LENGTH
_LONGEST_LINE = 80


class Row(NamedTuple):
    """One row of text. It lives only until its photo is judged, and is never stored."""

    text: str
    confidence: float  # It is 0 if the row was not read.
    length: float  # In heights of the row.
    is_legible: bool  # Whether it is large enough for a person to read.
    region: Region

    @property
    def is_read(self) -> bool:
        """Whether it was read. In an unknown alphabet, OCR is sure of only a few characters."""
        characters = len(self.text.replace(" ", ""))
        return self.confidence >= _LEAST_CONFIDENCE and characters >= _LEAST_DENSITY * self.length


Block = list[Row]


class _Reading:
    """The work on one photo."""

    def __init__(self, picture: Picture):
        self._picture = picture
        self._size = picture.size
        self._length_left = 0.0
        self._length_read = 0.0
        self._pixels_left = 0.0
        self._known: dict[bytes, tuple[str, float]] = {}  # By a line's corners.

    def blocks(self) -> Iterator[Block]:
        for tile in tiles_of(self._size):
            self._length_left = min(_MOST_LENGTH, _MOST_LENGTH_IN_A_PHOTO - self._length_read)
            self._pixels_left = _MOST_PIXELS
            for block in layout.blocks(self._lines_in(tile)):
                yield self._read(self._upright(block))

    def _pixels(self, region: Region) -> float:
        return region.area * math.prod(self._size)

    def _source(self, scale: float) -> Image.Image:
        """The photo at no less than that scale, in its own colours."""
        return self._picture.in_own_colours(max(1, int(scale * min(self._size))))

    def _find(self, region: Region, scale: float, least: float) -> tuple[np.ndarray, np.ndarray]:
        """The lines in a region, which is seen at that scale, and their scores."""
        corners = np.reshape(region, (2, 2))
        start, extent = corners[0] * self._size, (corners[1] - corners[0]) * self._size
        seen = np.maximum(1, np.rint(extent * scale / ocr.STRIDE)).astype(int) * ocr.STRIDE
        source = self._source(scale)
        box = tuple((corners * source.size).ravel().tolist())
        view = source.resize(seen.tolist(), Image.Resampling.BILINEAR, box)
        shapes, scores = ocr.find_lines(self._picture.to_srgb(view), least)
        has_area = np.minimum(layout.lengths(shapes), layout.heights(shapes)) > 0
        return start + shapes[has_area] * extent / seen, scores[has_area]

    def _lines_in(self, tile: Region) -> np.ndarray:
        scale = min(1.0, math.sqrt(OVERVIEW_PIXELS / self._pixels(tile)))
        shapes, scores = self._find(tile, scale, _LEAST_OVERVIEW_SCORE)
        lines = layout.lengthwise(shapes)
        is_clear = np.array(
            [self._is_clear(*x, scale) for x in zip(lines, scores, strict=True)], bool
        )
        found = np.zeros((0, 4, 2))
        for region in self._close_ups(lines[~is_clear], scores[~is_clear]):
            pixels = self._pixels(region)
            closer = max(math.sqrt(_CLOSE_UP_PIXELS / pixels), 2 * scale)
            closer = min(closer, 1.0, math.sqrt(min(self._pixels_left, _MOST_PIXELS / 2) / pixels))
            if closer > 1.3 * scale:
                self._pixels_left = max(0, self._pixels_left - pixels * closer**2)
                found = _add_new_lines(
                    found, layout.lengthwise(self._find(region, closer, _LEAST_CLOSE_UP_SCORE)[0])
                )
        return _add_new_lines(
            _add_new_lines(lines[is_clear], found), lines[scores >= _LEAST_LINE_SCORE]
        )

    def _is_clear(self, line: np.ndarray, score: float, scale: float) -> bool:
        """Whether it is surely one whole line. The detector may take a small note for one."""
        may_be_a_note = scale < _BLURRY_SCALE and scale * layout.lengths(line) < _MOST_NOTE_PIXELS
        if score < _LEAST_LINE_SCORE or scale * layout.heights(line) < _WELL_FOUND or may_be_a_note:
            return False
        text, confidence = self._read_line(line)
        return confidence >= _HIGH_CONFIDENCE and len(text) >= layout.aspects(line) / 2

    def _close_ups(self, lines: np.ndarray, scores: np.ndarray) -> list[Region]:
        """Regions around those lines, the smallest first. Small ones stay apart from large ones."""
        margin = _MARGIN * min(self._size)
        regions = [layout.region_of(np.array([x - margin, x + margin]), self._size) for x in lines]
        small = _merge_overlapping([region for region in regions if region.area < _LARGE])
        likely = [
            region
            for region, score in zip(regions, scores, strict=True)
            if score >= _LEAST_LINE_SCORE
        ]
        large = _merge_overlapping([region for region in likely if region.area >= _LARGE])
        return sorted(small + large, key=lambda region: region.area)

    def _upright(self, lines: np.ndarray) -> np.ndarray:
        """A block's lines, turned over if its longest ones then read better."""
        longest = lines[layout.aspects(lines).argsort()[-2:]]
        confidence = np.mean([self._read_line(line)[1] for line in longest])
        if confidence >= _HIGH_CONFIDENCE:
            return lines
        turned = np.mean([self._read_line(line)[1] for line in layout.upside_down(longest)])
        return layout.upside_down(lines) if turned > confidence else lines

    def _read(self, lines: np.ndarray) -> Block:
        read = [self._read_line(line) for line in lines]
        lengths = layout.aspects(lines)
        return [
            Row(
                " ".join(read[number][0] for number in row),
                float(np.average([read[number][1] for number in row], weights=lengths[row])),
                float(lengths[row].sum()),
                bool(layout.heights(lines[row]).max() >= _LEGIBLE),
                layout.region_of(lines[row], self._size),
            )
            for row in layout.rows(lines)
        ]

    def _read_line(self, line: np.ndarray) -> tuple[str, float]:
        if line.tobytes() not in self._known:
            self._known[line.tobytes()] = self._read_anew(line)
        return self._known[line.tobytes()]

    def _read_anew(self, line: np.ndarray) -> tuple[str, float]:
        height = float(layout.heights(line))
        length = min(_LONGEST_LINE, float(layout.lengths(line)) / height)
        if height < _LEGIBLE or length > self._length_left:
            return "", 0.0
        self._length_left -= length
        self._length_read += length
        source = self._source(0.7 * ocr.LINE_HEIGHT / height)
        corners = (line * source.size / self._size)[[0, 3, 2, 1]].ravel().tolist()
        size = (max(ocr.LINE_HEIGHT, round(length * ocr.LINE_HEIGHT)), ocr.LINE_HEIGHT)
        upright = source.transform(size, Image.Transform.QUAD, corners, Image.Resampling.BICUBIC)
        return ocr.read_line(self._picture.to_srgb(upright))


def _merge_overlapping(regions: list[Region]) -> list[Region]:
    """Regions that hold those, and do not overlap."""
    found: list[Region] = []
    for region in regions:
        while touched := [other for other in found if other.overlap(region)]:
            found = [other for other in found if other not in touched]
            region = functools.reduce(Region.joined, touched, region)
        found.append(region)
    return found


def _add_new_lines(lines: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The lines, and those of the others that are not the same text again."""
    ours, theirs = shapely.polygons(lines), shapely.polygons(others)
    ours, theirs = shapely.convex_hull(ours), shapely.convex_hull(theirs)
    shared = shapely.area(shapely.intersection(ours[:, None], theirs))
    is_same = shared > 0.5 * np.minimum.outer(shapely.area(ours), shapely.area(theirs))
    return np.concatenate([lines, others[~is_same.any(axis=0)]])


def read(picture: Picture) -> list[Block]:
    """Each block of text in a photo, at any angle."""
    return list(_Reading(picture).blocks()) if min(picture.size) >= _LEGIBLE else []
