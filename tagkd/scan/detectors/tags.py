"""Judges a photo's keywords. They can flag a photo, and harmless ones clear nothing."""

import dataclasses
from collections.abc import Sequence

from tagkd.core.errors import some
from tagkd.data.cleaning import damaged_tags
from tagkd.data.records import Photo
from tagkd.inference.predictor import Prediction
from tagkd.media.issues import ReadIssue, Severity
from tagkd.privacy.pixels.model import Thresholds
from tagkd.scan.detections import ALWAYS_REVIEW, Detection, Outputs
from tagkd.scan.models import ScanModels

SOURCE = "tags"

# `predict` has only tags, and flags from low scores. By its thresholds, two harmless words such as
# "utah, america" would flag most of the photos that a scan has seen to be harmless.
_LEAST = Thresholds(review=0.4, private=0.5)


class TagDetector:
    """Asks the tag model."""

    extractor = None

    def __init__(self, models: ScanModels):
        self._predictor = models.tags
        self._thresholds = Thresholds(*map(max, _LEAST, models.tags.thresholds.values()))

    def detect(
        self, photos: Sequence[Photo], outputs: Sequence[Outputs]
    ) -> list[list[Detection | ReadIssue]]:
        """A detection for each tag that flags a photo, and an issue for words that are unknown."""
        # The policy counts a photo's faults, so the tag model is asked only about its words.
        predictions = self._predictor.stream(
            dataclasses.replace(photo, faults=()) for photo in photos if photo.tags
        )
        return [self._found(x, next(predictions)) if x.tags else [] for x in photos]

    def _found(self, photo: Photo, prediction: Prediction) -> list[Detection | ReadIssue]:
        found: list[Detection | ReadIssue] = []
        score = prediction.p_private or 0
        if prediction.decision != "unknown" and score >= self._thresholds.review:
            thresholds = self._thresholds if prediction.decision == "private" else ALWAYS_REVIEW
            for tag in prediction.because or [""]:
                found.append(Detection("tags", score, SOURCE, thresholds, phrase=tag))
        if damaged := damaged_tags(photo.tags):
            found.append(
                ReadIssue(Severity.PARTIAL, f"its tags have lost letters: {some(damaged)}")
            )
        if words := prediction.unfamiliar:
            message = f"the tag model does not know {some(words)}"
            if photo.is_encoding_guessed and not "".join(words).isascii():
                found.append(ReadIssue(Severity.PARTIAL, f"{message}, whose encoding is a guess"))
            else:
                found.append(ReadIssue(Severity.EXTRA, message))
        return found
