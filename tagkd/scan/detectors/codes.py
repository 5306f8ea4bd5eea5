"""Decodes QR codes and barcodes, and finds the secrets in them. Their content is not kept."""

from collections.abc import Sequence

from tagkd.data.records import Photo
from tagkd.features.extraction import Arrays
from tagkd.media.images import Picture
from tagkd.media.regions import Region
from tagkd.scan.detections import Detection, Outputs
from tagkd.scan.detectors import boxes, text
from tagkd.scan.models import ScanModels

SOURCE = "barcode"

_VERSION = 1
_FORMATS = "QRCode,Aztec,DataMatrix,PDF417,Code128,Code39"  # A product's own code is no secret.
_LONGEST_SIDE = 60_000  # The decoder takes no more.


class CodeExtractor:
    """Gives the boxes of the codes that hold a secret."""

    least_side = 1500  # A code of 1/16 of the width then has three pixels to a module.

    def fingerprint(self) -> object:
        """The decoder and the rules."""
        return _VERSION, text.rules_digest()

    def prepare(self, picture: Picture) -> Arrays:
        """Finds and decodes the codes."""
        import zxingcpp

        from tagkd.scan.text import payloads

        grey = picture.rgb(self.least_side).convert("L")
        grey.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
        formats = zxingcpp.barcode_formats_from_str(_FORMATS)
        found = []
        for code in zxingcpp.read_barcodes(grey, formats, text_mode=zxingcpp.TextMode.Plain):
            at = code.position
            corners = (at.top_left, at.top_right, at.bottom_right, at.bottom_left)
            across = [corner.x / grey.width for corner in corners]
            down = [corner.y / grey.height for corner in corners]
            region = Region(min(across), min(down), max(across), max(down))
            region = region.grown(2 / grey.width, 2 / grey.height)
            kinds = payloads.secrets_in(code.text).items()
            found += [boxes.ScoredBox(kind, score, region) for kind, score in kinds]
        return boxes.to_arrays(found)

    def compute(self, prepared: Sequence[Arrays]) -> Sequence[Arrays]:
        """There is nothing more to do."""
        return prepared


class CodeDetector:
    """Gives each secret with the box of its code."""

    def __init__(self, models: ScanModels):
        self.extractor = CodeExtractor()

    def detect(self, photos: Sequence[Photo], outputs: Sequence[Outputs]) -> list[list[Detection]]:
        """What each photo's codes hold."""
        return [
            [
                Detection(kind, score, SOURCE, text.THRESHOLDS, region)
                for kind, score, region in boxes.from_arrays(x.get(SOURCE, {}))
            ]
            for x in outputs
        ]
