"""Stands in for the network that finds boxes: a face is whatever is magenta.

As `--code`, it takes that network's place in a command.
"""

import numpy as np
import scipy.ndimage

from tagkd.media.regions import Region
from tagkd.scan import detectors
from tagkd.scan.detectors import boxes, objects

MAGENTA = (255, 0, 255)


def is_magenta(image):
    return (np.abs(np.asarray(image.convert("RGB"), int) - MAGENTA) < 70).all(axis=-1)


class MagentaFaces(objects.ObjectDetector):
    least_side = 0

    def __init__(self, models):
        self.extractor = self

    def fingerprint(self):
        return "magenta"

    def prepare(self, picture):
        width, height = picture.size
        places = scipy.ndimage.find_objects(scipy.ndimage.label(is_magenta(picture.rgb()))[0])
        regions = [
            Region(x.start / width, y.start / height, x.stop / width, y.stop / height)
            for y, x in places
        ]
        return boxes.to_arrays(boxes.ScoredBox("face", 0.9, region) for region in regions)

    def compute(self, prepared):
        return prepared


if __name__ == "<run_path>":
    detectors.BOX_DETECTORS[objects.SOURCE] = MagentaFaces
