"""What an evaluation is asked to measure, and what it gives."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from tagkd.core.errors import require_choice
from tagkd.data.context import ReadContext
from tagkd.data.datasets.splits import PARTS
from tagkd.data.options import TableOptions
from tagkd.data.records import Photo
from tagkd.inference.predictor import DEFAULT_RECALL
from tagkd.runs.folder import Row


@dataclasses.dataclass(frozen=True)
class EvaluateRequest:
    """The arguments of `evaluate`. They are the config of its run."""

    source: str = ""
    model: str = ""  # Empty for the bundled one.
    labels_path: str = ""
    part: str = ""  # Empty for every labelled photo.
    split: int = 1
    recall: float = DEFAULT_RECALL
    more_tags: tuple[str, ...] = ()
    features: str = ""
    scores: str = ""
    scores_column: str = ""
    options: TableOptions = TableOptions()
    scan: bool = False
    allow: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.part:
            require_choice("part", self.part, PARTS)

    def context(self) -> ReadContext:
        """As training reads, so that no bad row goes uncounted, but with advice in plain flags."""
        return dataclasses.replace(ReadContext.of(self.options), advice=lambda name: f"--{name}")


@dataclasses.dataclass(frozen=True)
class Evaluation:
    """What was measured."""

    photos: Sequence[Photo]
    scores: Row  # The row of `results.json`.
    details: Row  # Its other entries.
    notes: list[str]  # What a reader must know to judge the scores.
    predictions: Sequence[Sequence[Any]]  # A header, and a line for each photo.
