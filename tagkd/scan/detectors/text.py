"""Reads a photo's text, and finds the secrets in it. Only their kinds and boxes are kept."""

import functools
import hashlib
import importlib.metadata
import pathlib
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tagkd.data.records import Photo
from tagkd.features.extraction import Arrays
from tagkd.media.images import Picture
from tagkd.media.issues import ReadIssue, Severity
from tagkd.media.regions import Region
from tagkd.privacy.pixels.model import Thresholds
from tagkd.scan.detections import Detection, Outputs
from tagkd.scan.detectors import boxes
from tagkd.scan.models import ScanModels

SOURCE = "text"
THRESHOLDS = Thresholds(review=0.5, private=0.9)

_LIBRARIES = ("rapidocr", "phonenumberslite", "python-stdnum", "zxing-cpp")
_SHORT_ROW = 4  # In its heights. A shorter row that cannot be read is mostly a symbol or a texture.
_DENSE = 25  # The length of unread rows from which a photo needs a person. It is about 50 letters.
_PROMINENT = 0.002  # The share of a photo that text must cover to be what the scene model saw.
_PLATE = 0.03  # Of a photo's area.
_CAPITALS = re.compile(r"(?:[A-Z\d]\W{0,2}){4,9}")


class TextFacts(NamedTuple):
    """What may be kept of a photo's text, beside the places of its secrets."""

    read_area: float = 0.0  # As a share of the photo.
    unread_length: float = 0.0
    tiny_length: float = 0.0  # Of rows that are too small for anyone to read.
    is_like_a_plate: float = 0.0  # 1 if any row is.

    @classmethod
    def of(cls, outputs: Outputs) -> "TextFacts":
        """Those of one photo."""
        return cls(*outputs[SOURCE]["facts"].tolist()) if SOURCE in outputs else cls()

    @property
    def is_known(self) -> bool:
        """Whether the photo has prominent text, and all of it has been read."""
        return self.read_area >= _PROMINENT and not self.unread_length and self.tiny_length < _DENSE


@functools.cache
def rules_digest() -> str:
    """The text is not kept, so a photo is read again whenever a rule or a library changes."""
    scan = pathlib.Path(__file__).parents[1]
    patterns = ("text/*.py", "text/*.toml", "text/bundled/*/*.json", "detectors/text.py")
    digest = hashlib.sha256(repr([importlib.metadata.version(x) for x in _LIBRARIES]).encode())
    for path in sorted(path for pattern in patterns for path in scan.glob(pattern)):
        digest.update(path.read_bytes())
    return digest.hexdigest()


def _is_like_a_plate(text: str, region: Region) -> bool:
    """A few capitals and digits. Without a digit they must be small, or they are a brand's name."""
    has_digit = any(map(str.isdigit, text))
    return len(text) < 12 and bool(_CAPITALS.search(text)) and (has_digit or region.area < _PLATE)


class TextExtractor:
    """All of its work is on the decoding threads, so no text outlives the work on its photo."""

    least_side = 600

    def fingerprint(self) -> object:
        """The reader and the rules."""
        return rules_digest()

    def prepare(self, picture: Picture) -> Arrays:
        """The boxes of the secrets, and the `TextFacts`."""
        from tagkd.scan.text import reader, secrets  # A scan from the cache does without them.

        blocks = reader.read(picture)
        found = []
        for block in blocks:
            for kind, score, rows in secrets.find([row.text for row in block]):
                region = functools.reduce(Region.joined, (block[index].region for index in rows))
                found.append(boxes.ScoredBox(kind, score, region))
        every = [row for block in blocks for row in block]
        unread = [row for row in every if not row.is_read and row.length >= _SHORT_ROW]
        facts = TextFacts(
            sum(row.region.area for row in every if row.is_read),
            sum(row.length for row in unread if row.is_legible),
            sum(row.length for row in unread if not row.is_legible),
            any(_is_like_a_plate(row.text, row.region) for row in every),
        )
        return boxes.to_arrays(boxes.merged(found, 0.8)) | {"facts": np.array(facts)}

    def compute(self, prepared: Sequence[Arrays]) -> Sequence[Arrays]:
        """There is nothing more to do."""
        return prepared


class TextDetector:
    """Gives each secret with its box, and an issue for dense text that could not be read."""

    def __init__(self, models: ScanModels):
        self.extractor = TextExtractor()

    def detect(
        self, photos: Sequence[Photo], outputs: Sequence[Outputs]
    ) -> list[list[Detection | ReadIssue]]:
        """What each photo's text holds."""
        return [self._found(x) if x else [] for x in outputs]

    def _found(self, outputs: Outputs) -> list[Detection | ReadIssue]:
        found: list[Detection | ReadIssue] = [
            Detection(kind, score, SOURCE, THRESHOLDS, region)
            for kind, score, region in boxes.from_arrays(outputs[SOURCE])
        ]
        if TextFacts.of(outputs).unread_length >= _DENSE:
            found.append(ReadIssue(Severity.PARTIAL, "it has text that could not be read"))
        return found
