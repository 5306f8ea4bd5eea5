"""Rectangles within a picture, as shares of its sides, so that they fit it at any size."""

import math
from typing import NamedTuple


class Region(NamedTuple):
    """Each edge is from 0 to 1, counted from the left or from the top."""

    left: float
    top: float
    right: float
    bottom: float

    @property
    def area(self) -> float:
        """Its share of the picture."""
        return max(0, self.right - self.left) * max(0, self.bottom - self.top)

    def clipped(self) -> "Region":
        """The part of it that lies within the picture."""
        return Region._make(min(1.0, max(0.0, float(edge))) for edge in self)

    def grown(self, across: float, down: float) -> "Region":
        """With a margin at each side, of these shares of the picture's width and height."""
        edges = (self.left - across, self.top - down, self.right + across, self.bottom + down)
        return Region._make(edges).clipped()

    def joined(self, other: "Region") -> "Region":
        """The smallest region that holds both."""
        return Region._make((*map(min, self[:2], other[:2]), *map(max, self[2:], other[2:])))

    def overlap(self, other: "Region") -> float:
        """The share of the picture that lies in both."""
        return Region._make((*map(max, self[:2], other[:2]), *map(min, self[2:], other[2:]))).area

    def within(self, part: "Region") -> "Region":
        """This region of a `part` of a picture, as a region of the whole picture."""
        width, height = part.right - part.left, part.bottom - part.top
        left, right = (part.left + x * width for x in (self.left, self.right))
        top, bottom = (part.top + y * height for y in (self.top, self.bottom))
        return Region._make((left, top, right, bottom))

    def pixels(self, size: tuple[int, int]) -> tuple[int, int, int, int]:
        """Its four edges in a picture of that size, rounded outwards to whole pixels."""
        left, top, right, bottom = (
            round(x * side, 3) for x, side in zip(self, size * 2, strict=True)
        )
        return math.floor(left), math.floor(top), math.ceil(right), math.ceil(bottom)

    def box(self, size: tuple[int, int]) -> list[int]:
        """`[x, y, width, height]` in the pixels of a picture of that size."""
        left, top, right, bottom = self.pixels(size)
        return [left, top, right - left, bottom - top]


WHOLE = Region(0, 0, 1, 1)
