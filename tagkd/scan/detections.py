"""What a detector finds, and all that the detectors found in one photo."""

import dataclasses
import pathlib
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from tagkd.data.records import Photo
from tagkd.features.extraction import Arrays, Extractor
from tagkd.media.identity import Identity
from tagkd.media.issues import ReadIssue
from tagkd.media.regions import Region
from tagkd.privacy.pixels.model import Thresholds

# What the extractors made of one photo, by their detectors' names. It is empty without pixels.
Outputs = Mapping[str, Arrays]

ALWAYS_PRIVATE = Thresholds(review=0, private=0)
ALWAYS_REVIEW = Thresholds(review=0, private=float("inf"))


class Detection(NamedTuple):
    """One thing that may make a photo private."""

    kind: str  # A key of `kinds.KINDS`.
    score: float  # From 0 to 1.
    source: str  # The name of its detector.
    thresholds: Thresholds  # Its detector's, for this score.
    region: Region | None = None  # Where it is in the upright photo, if that is known.
    phrase: str = ""  # Takes the place of its kind's phrase as a reason, as a tag does.
    is_runner_up: bool = False  # A second guess. It flags only if a rule allows another kind.


class Detector(Protocol):
    """Finds one family of things. It is made from the `ScanModels`, and is safe under threads."""

    @property
    def extractor(self) -> Extractor | None:
        """If it looks at pixels, what it computes from them."""

    def detect(
        self, photos: Sequence[Photo], outputs: Sequence[Outputs]
    ) -> Sequence[Sequence[Detection | ReadIssue]]:
        """What it finds in each photo."""


@dataclasses.dataclass(slots=True, eq=False)
class Analysis:
    """All that was found in one photo, before its owner has a say."""

    photo: Photo
    detections: list[Detection]
    issues: list[ReadIssue]
    identity: Identity | None = None  # None if its pixels were not seen.
    size: tuple[int, int] = (0, 0)  # Of the upright photo.
    orientation: int = 1  # By which its stored picture was set upright.
    features: np.ndarray | None = None  # The scene model's.
    twin: pathlib.Path | None = None  # The JPEG that was seen in place of a raw file.
    related: tuple[Identity, ...] = ()  # Of its original or its edits.
