"""Where a training keeps its record. Imports no JAX."""

import dataclasses
from collections.abc import Callable

from etils import epath

Point = dict[str, float]


@dataclasses.dataclass(frozen=True)
class Journal:
    """A name for messages, a folder for checkpoints, and a place for the curve."""

    name: str = "training"
    checkpoints: epath.Path | None = None
    write_curve: Callable[[list[Point]], None] = lambda curve: None
