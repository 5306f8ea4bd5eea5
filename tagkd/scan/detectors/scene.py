"""Judges what a photo shows as a whole, with the scene model on an image network's features."""

from collections.abc import Sequence

import numpy as np

from tagkd.data.records import Photo
from tagkd.features import network
from tagkd.features.extraction import Arrays
from tagkd.media.images import Picture
from tagkd.media.issues import ReadIssue, Severity
from tagkd.models import hub
from tagkd.models.preprocessing import PROCESSOR, Squash
from tagkd.privacy.pixels.model import Assessment, SceneModel, is_usable
from tagkd.scan.detections import ALWAYS_REVIEW, Detection
from tagkd.scan.kinds import kind_of_concept
from tagkd.scan.models import ScanModels

SOURCE = "scene"


class SceneExtractor:
    """Gives `features` [1, width] of the whole photo."""

    def __init__(self, model: SceneModel):
        self._model = model
        self.least_side = model.image_size
        self._network = network.LazyNetwork(self._load)
        self._squash: Squash | None = None

    def fingerprint(self) -> object:
        """The network's weights, its size and its precision."""
        weights = hub.model_digest(self._model.backbone, [PROCESSOR], "")
        return weights, self._model.image_size, network.precision()

    def _load(self) -> network.LoadedNetwork:
        from tagkd.models.backbones import load_backbone
        from tagkd.training import parallel

        dtype = parallel.compute_dtype(network.precision())
        backbone = load_backbone(self._model.backbone, self._model.image_size, dtype)
        return network.LoadedNetwork(backbone.network, backbone.params, dtype)

    def prepare(self, picture: Picture) -> np.ndarray:
        """The pixels that the network sees."""
        if self._squash is None:
            processor = hub.read_json(self._model.backbone, PROCESSOR)
            self._squash = Squash.of(processor, self._model.image_size)
        return self._squash(picture.rgb(self.least_side))

    def compute(self, prepared: Sequence[np.ndarray]) -> list[Arrays]:
        """Runs the network."""
        return [{"features": row[None]} for row in self._network(np.stack(prepared))]


class SceneDetector:
    """Gives the concepts that flag a photo. For any other photo, it gives only the score."""

    def __init__(self, models: ScanModels):
        self._model = models.scene
        self.extractor = SceneExtractor(models.scene)

    def detect(
        self, photos: Sequence[Photo], outputs: Sequence[Arrays | None]
    ) -> list[list[Detection | ReadIssue]]:
        """What each photo seems to show."""
        found: list[list[Detection | ReadIssue]] = [[] for _ in photos]
        seen = {index: x["features"][0] for index, x in enumerate(outputs) if x is not None}
        for index in [index for index, row in seen.items() if not is_usable(row[None])[0]]:
            found[index] = [ReadIssue(Severity.UNSEEN, "the image network gave no usable features")]
            del seen[index]
        assessments = self._model.assess(np.array(list(seen.values()))) if seen else []
        for index, assessment in zip(seen, assessments, strict=True):
            found[index] += detections_of(assessment, self._model)
        return found


def detections_of(assessment: Assessment, model: SceneModel) -> list[Detection]:
    """An assessment as detections. If none flags the photo, one below the threshold scores it."""
    if not assessment.reasons:
        return [Detection("other", assessment.p_private, SOURCE, model.thresholds)]
    found = []
    for name, score in assessment.reasons.items():
        kind = "also" if name in model.own_concepts else kind_of_concept(name)
        found.append(Detection(kind, score, SOURCE, model.thresholds, phrase=name))
    for name in assessment.runners_up:
        kind, score = kind_of_concept(name), model.thresholds.review
        found.append(Detection(kind, score, SOURCE, ALWAYS_REVIEW, phrase=name, is_runner_up=True))
    return found
