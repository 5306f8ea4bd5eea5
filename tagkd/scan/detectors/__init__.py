"""The detectors of every scan. A new one is a file here, and a line in this table."""

from collections.abc import Callable

from tagkd.scan.detections import Detector
from tagkd.scan.detectors import codes, marks, objects, scene, tags, text
from tagkd.scan.models import ScanModels

DETECTORS: dict[str, Callable[[ScanModels], Detector]] = {
    marks.SOURCE: marks.MarkDetector,
    text.SOURCE: text.TextDetector,
    codes.SOURCE: codes.CodeDetector,
    scene.SOURCE: scene.SceneDetector,
    tags.SOURCE: tags.TagDetector,
}
# These run too when boxes are wanted.
BOX_DETECTORS: dict[str, Callable[[ScanModels], Detector]] = {
    objects.SOURCE: objects.ObjectDetector,
}
