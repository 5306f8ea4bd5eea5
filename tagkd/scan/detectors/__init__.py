"""The detectors of every scan. A new one is a file here, and a line in this table."""

from collections.abc import Callable

from tagkd.scan.detections import Detector
from tagkd.scan.detectors import marks, scene, tags
from tagkd.scan.models import ScanModels

DETECTORS: dict[str, Callable[[ScanModels], Detector]] = {
    marks.SOURCE: marks.MarkDetector,
    scene.SOURCE: scene.SceneDetector,
    tags.SOURCE: tags.TagDetector,
}
