"""Small faces, by a probe on the scene model's network. It fits that one network alone."""

import math
import pathlib
from collections.abc import Iterator

import numpy as np

from tagkd.core import model_files, odds
from tagkd.features.extraction import Arrays
from tagkd.media.regions import Region
from tagkd.privacy.pixels.model import SceneModel
from tagkd.scan.detectors.boxes import ScoredBox

BUNDLED = pathlib.Path(__file__).with_name("face_probe")
KIND = "face_probe"

LEAST_LOGIT = 1.5  # It adds 0.5% of false alarms on the photos that set the thresholds.


def probe_for(model: SceneModel) -> Arrays:
    """The probe's weights, or none if the model has another network."""
    stored = model_files.load(BUNDLED)
    fits = stored.settings == {"backbone": model.backbone, "image_size": model.image_size}
    return stored.arrays if fits else {}


def faces_in(logits: np.ndarray, tile: Region) -> Iterator[ScoredBox]:
    """A box around each patch of a tile that seems to hold a face. Its score is from 0.5 up."""
    side = math.isqrt(len(logits))
    for patch in np.flatnonzero(logits >= LEAST_LOGIT).tolist():
        row, column = divmod(patch, side)
        region = Region(*(x / side for x in (column - 0.5, row - 0.5, column + 1.5, row + 1.5)))
        score = float(odds.probabilities(logits[patch] - LEAST_LOGIT))
        yield ScoredBox("face", score, region.clipped().within(tile))
