"""Judges what a photo shows as a whole, with the scene model on an image network's features."""

import collections
from collections.abc import Sequence

import numpy as np

from tagkd.core import model_files
from tagkd.core.console import log
from tagkd.data.records import Photo
from tagkd.features import network
from tagkd.features.extraction import Arrays
from tagkd.media.images import Picture
from tagkd.media.issues import ReadIssue, Severity
from tagkd.media.regions import WHOLE, Region
from tagkd.media.tiles import tiles_of
from tagkd.models import hub
from tagkd.models.preprocessing import PROCESSOR, Squash
from tagkd.privacy.pixels.model import Assessment, SceneModel, is_usable, unit
from tagkd.scan.detections import ALWAYS_REVIEW, Detection, Outputs
from tagkd.scan.detectors import boxes, faces
from tagkd.scan.detectors.text import TextFacts
from tagkd.scan.kinds import kind_of_concept
from tagkd.scan.models import ScanModels

SOURCE = "scene"

_VERSION = 2
_SCREENS = ("screen", "message")
_PAPERS = ("document", "money", "ticket", "identity", "medical", "plate")
_PEOPLE = ("people", "face", "children")


class SceneExtractor:
    """Gives the `features` of the whole photo, and then of any `tiles`; and the `faces`' logits."""

    def __init__(self, model: SceneModel):
        self._model = model
        self.least_side = model.image_size
        self._network = network.LazyNetwork(self._load)
        self._squash: Squash | None = None

    def fingerprint(self) -> object:
        """The network's weights, its size and its precision, and the probe."""
        weights = hub.model_digest(self._model.backbone, [PROCESSOR], "")
        probe = model_files.describe(faces.BUNDLED)
        return _VERSION, weights, self._model.image_size, network.precision(), probe

    def _load(self) -> network.LoadedNetwork:
        from tagkd.models.backbones import load_backbone
        from tagkd.models.faces import NetworkWithProbe
        from tagkd.training import parallel

        dtype = parallel.compute_dtype(network.precision())
        backbone = load_backbone(self._model.backbone, self._model.image_size, dtype)
        if not (probe := dict(faces.probe_for(self._model))):
            log.info("this model has a network of its own, with which small faces are not sought")
        params = {"tower": backbone.params, "probe": probe}
        return network.LoadedNetwork(NetworkWithProbe(backbone.network), params, dtype)

    def prepare(self, picture: Picture) -> tuple[np.ndarray, list[Region]]:
        """The pixels that the network sees of each tile, and those tiles."""
        self._network.load_ahead()
        if self._squash is None:
            processor = hub.read_json(self._model.backbone, PROCESSOR)
            self._squash = Squash.of(processor, self._model.image_size)
        image = picture.rgb(self.least_side)
        tiles = list(dict.fromkeys([WHOLE, *tiles_of(picture.size)]))
        return np.stack([self._squash(image.crop(x.pixels(image.size))) for x in tiles]), tiles

    def compute(self, prepared: Sequence[tuple[np.ndarray, list[Region]]]) -> list[Arrays]:
        """Runs the network."""
        outputs = self._network(np.concatenate([pixels for pixels, _ in prepared]))
        found: list[Arrays] = []
        start = 0
        for _, tiles in prepared:
            own = {name: rows[start : start + len(tiles)] for name, rows in outputs.items()}
            found.append(own | {"tiles": np.array(tiles, np.float64)})
            start += len(tiles)
        return found


class SceneDetector:
    """Gives the concepts that flag a photo. For any other photo, it gives only the score."""

    def __init__(self, models: ScanModels):
        self._model = models.scene
        self.extractor = SceneExtractor(models.scene)

    def detect(
        self, photos: Sequence[Photo], outputs: Sequence[Outputs]
    ) -> list[list[Detection | ReadIssue]]:
        """What each photo seems to show."""
        found: list[list[Detection | ReadIssue]] = [[] for _ in photos]
        owners = [
            index for index, x in enumerate(outputs) if x for _ in x[SOURCE]["tiles"].tolist()
        ]
        if not owners:
            return found
        features = np.concatenate([x[SOURCE]["features"] for x in outputs if x])
        unusable = set(np.compress(~is_usable(features), owners).tolist())
        for index in unusable:
            found[index] = [ReadIssue(Severity.UNSEEN, "the image network gave no usable features")]
        rows = [row for row, index in enumerate(owners) if index not in unusable]
        assessments = self._assess(features[rows], [outputs[owners[row]] for row in rows])
        by_photo = collections.defaultdict(list)
        for row, assessment in zip(rows, assessments, strict=True):
            by_photo[owners[row]].append(assessment)
        for index, own in by_photo.items():
            found[index] += self._of_photo(outputs[index][SOURCE], own)
        return found

    def _assess(self, features: np.ndarray, outputs: Sequence[Outputs]) -> list[Assessment]:
        """Where a flagged tile's text has been read, it needs no guesses about that text."""
        model = self._model
        assessments = model.assess(features)
        texts = {row: TextFacts.of(outputs[row]) for row, x in enumerate(assessments) if x.reasons}
        read = [row for row, text in texts.items() if text.is_known]
        alike = collections.defaultdict(list)
        margins = model.prompts.resemblance(unit(features[read])).margins
        for row, own in zip(read, margins.tolist(), strict=True):
            alike[_settled_by_text(model, own, texts[row])].append(row)
        for settled, rows in alike.items():
            anew = model.for_read_text(*settled).assess(features[rows])
            for row, assessment in zip(rows, anew, strict=True):
                assessments[row] = assessment
        return assessments

    def _of_photo(self, arrays: Arrays, assessments: list[Assessment]) -> list[Detection]:
        tiles = list(map(Region._make, arrays["tiles"].tolist()))
        found = []
        for tile, assessment in zip(tiles, assessments, strict=True):
            found += detections_of(assessment, self._model, None if tile == WHOLE else tile)
        if "faces" in arrays and not any(x.kind in _PEOPLE and not x.is_runner_up for x in found):
            found += self._small_faces(arrays["faces"], tiles)
        return found

    def _small_faces(self, logits: np.ndarray, tiles: Sequence[Region]) -> list[Detection]:
        """Each makes a photo `review`. At that size, nothing tells a child from an adult."""
        if logits.max() < faces.LEAST_LOGIT:
            return []
        thresholds = self._model.thresholds
        every = (box for pair in zip(logits, tiles, strict=True) for box in faces.faces_in(*pair))
        found = []
        for kind, score, region in boxes.merged(every, 0.2):
            score = thresholds.review + (score - 0.5) * (thresholds.private - thresholds.review)
            found.append(Detection(kind, score, SOURCE, thresholds, region, "a face"))
        child = Detection("children", thresholds.review, SOURCE, ALWAYS_REVIEW, is_runner_up=True)
        return [*found, child]


def _settled_by_text(
    model: SceneModel, concept_margins: Sequence[float], text: TextFacts
) -> tuple[tuple[str, ...], bool]:
    """The concepts that give way to a photo's text, and whether the photo may be of a sign.

    Documents and screens stay flagged, even without a secret.
    """
    margins = dict(zip(model.prompts.concepts, concept_margins, strict=True))
    screen = max((x for name, x in margins.items() if kind_of_concept(name) in _SCREENS), default=0)
    is_a_screen = screen >= model.plain_margin

    def gives_way(name: str) -> bool:
        kind = kind_of_concept(name)
        if is_a_screen and kind in _PAPERS and margins[name] < screen:
            return True
        return kind in ("password", "address") or (kind == "plate" and not text.is_like_a_plate)

    return tuple(filter(gives_way, margins)), not is_a_screen


def detections_of(
    assessment: Assessment, model: SceneModel, region: Region | None = None
) -> list[Detection]:
    """An assessment as detections. If none flags the photo, one below the threshold scores it."""
    if not assessment.reasons:
        return [Detection("other", assessment.p_private, SOURCE, model.thresholds, region)]
    found = []
    for name, score in assessment.reasons.items():
        kind = "also" if name in model.own_concepts else kind_of_concept(name)
        found.append(Detection(kind, score, SOURCE, model.thresholds, region, name))
    for name in assessment.runners_up:
        kind, score = kind_of_concept(name), model.thresholds.review
        found.append(Detection(kind, score, SOURCE, ALWAYS_REVIEW, region, name, is_runner_up=True))
    return found
