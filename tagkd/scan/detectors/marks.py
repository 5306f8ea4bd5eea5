"""The marks with which an owner has already put a photo away: deleted, hidden, locked, edited."""

from collections.abc import Sequence

from tagkd.data.records import Photo
from tagkd.scan.detections import ALWAYS_PRIVATE, Detection, Outputs
from tagkd.scan.models import ScanModels

SOURCE = "library"


class MarkDetector:
    """The reader finds the marks, in names and in sidecars. Each is the id of a kind."""

    extractor = None

    def __init__(self, models: ScanModels):
        pass

    def detect(self, photos: Sequence[Photo], outputs: Sequence[Outputs]) -> list[list[Detection]]:
        """A detection for each mark."""
        return [[Detection(mark, 1.0, SOURCE, ALWAYS_PRIVATE) for mark in x.marks] for x in photos]
