"""Finds faces, plates and whatever the owner names, each with its box. It is slow: see `cover`."""

import functools
import hashlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

from tagkd.core import odds
from tagkd.data.records import Photo
from tagkd.features import network
from tagkd.features.cache import Cache
from tagkd.features.extraction import Arrays
from tagkd.media.images import Picture
from tagkd.media.regions import Region
from tagkd.media.tiles import tiles_of
from tagkd.models import hub
from tagkd.models.preprocessing import PROCESSOR, Squash
from tagkd.scan.detections import ALWAYS_REVIEW, Detection, Outputs
from tagkd.scan.detectors import boxes
from tagkd.scan.models import ScanModels

SOURCE = "objects"
NETWORK = "google/owlvit-base-patch32"


class Query(NamedTuple):
    """A text that the network looks for."""

    kind: str  # For a thing that the owner names, "also" and that name.
    text: str
    least_score: float  # Of a small box. It rises with the area, since a wrong box then hides more.
    sure_score: float  # It is enough for a box of any size.

    def accepts(self, score: float, region: Region) -> bool:
        """Whether a box with that score is one of this kind."""
        return score >= min(self.sure_score, self.least_score * max(1, region.area / _SMALL))


QUERIES = (
    Query("face", "human face", 0.02, 0.1),
    Query("face", "a person's head", 0.05, 1.0),  # For faces that are turned away.
    Query("plate", "a photo of a car's number plate", 0.05, 0.15),
)

_VERSION = 1
_SMALL = 0.02  # Of a photo's area.
_OWN_SCORES = (0.05, 0.1)
_SMALL_FACE = 0.04  # Of the width. A photo with such a face may have smaller ones.
_MORE_TO_SEE = 1.4  # A photo's quarters show more if it is so much larger than the network's input.
_QUARTERS = [Region(x, y, x + 0.6, y + 0.6) for y in (0, 0.4) for x in (0, 0.4)]
_MERGE_OVERLAP = 0.6


class ObjectExtractor:
    """Sees a photo whole. If it is large and has small faces, it sees each quarter too."""

    least_side = 1280

    def __init__(self, name: str, queries: Sequence[Query]):
        self._name = name
        self._queries = queries
        self.network = network.LazyNetwork(self._load)

    def fingerprint(self) -> object:
        """The network's weights and its precision, and what it looks for."""
        weights = hub.model_digest(self._name, [PROCESSOR], "")
        return _VERSION, weights, network.precision(), self._queries

    def _query_vectors(self) -> np.ndarray:
        from tagkd.models import owlvit

        texts = [query.text for query in self._queries]
        cache = Cache("queries", hub.model_digest(self._name, [], ""))
        key = hashlib.sha256(repr(texts).encode()).digest()
        if not (stored := cache.get([key]).get(key)):
            stored = owlvit.embed_queries(self._name, texts).astype("<f4").tobytes()
            cache.put({key: stored})
        return np.frombuffer(stored, "<f4").reshape(len(texts), -1)

    def _load(self) -> network.LoadedNetwork:
        from tagkd.models import owlvit
        from tagkd.training import parallel

        dtype = parallel.compute_dtype(network.precision())
        function, tower = owlvit.load(self._name, dtype=dtype)
        params = {"tower": tower, "queries": self._query_vectors()}
        return network.LoadedNetwork(function, params, dtype)

    @functools.cached_property
    def _squash(self) -> Squash:
        return Squash.of(hub.read_json(self._name, PROCESSOR), 0)

    def prepare(self, picture: Picture) -> Image.Image:
        """The photo, at no more than its quarters need."""
        image = picture.rgb(self.least_side)
        scale = min(1, self.least_side / min(image.size))
        return image.resize([max(1, round(scale * side)) for side in image.size], reducing_gap=2)

    def compute(self, prepared: Sequence[Image.Image]) -> list[Arrays]:
        """The boxes in each photo."""
        found = self._find(prepared, [tiles_of(image.size) for image in prepared])
        closer = [
            [x.within(tile) for tile in tiles_of(image.size) for x in _QUARTERS]
            if any(map(_is_a_small_face, own))
            and max(image.size) > _MORE_TO_SEE * self._squash.size
            else []
            for image, own in zip(prepared, found, strict=True)
        ]
        every = map(list.__add__, found, self._find(prepared, closer))
        return [boxes.to_arrays(boxes.merged(own, _MERGE_OVERLAP)) for own in every]

    def _find(
        self, images: Sequence[Image.Image], tiles: Sequence[Sequence[Region]]
    ) -> list[list[boxes.ScoredBox]]:
        from tagkd.training import parallel

        views = [(index, tile) for index, own in enumerate(tiles) for tile in own]
        found: list[list[boxes.ScoredBox]] = [[] for _ in images]
        rows = 2 * len(parallel.devices())
        for batch in (views[start : start + rows] for start in range(0, len(views), rows)):
            crops = (images[index].crop(tile.pixels(images[index].size)) for index, tile in batch)
            edges, logits = self.network(np.stack(list(map(self._squash, crops))), rows)
            scores = odds.probabilities(logits)
            least = [query.least_score for query in self._queries]
            for row, patch, column in np.argwhere(scores >= least).tolist():
                index, tile = batch[row]
                query, score = self._queries[column], float(scores[row, patch, column])
                region = Region(*edges[row, patch]).clipped()
                if region.area and query.accepts(score, region):
                    found[index].append(boxes.ScoredBox(query.kind, score, region.within(tile)))
        return found


def _is_a_small_face(box: boxes.ScoredBox) -> bool:
    return box.kind == "face" and box.region.right - box.region.left < _SMALL_FACE


class ObjectDetector:
    """Gives every box that the network proposes for a kind."""

    def __init__(self, models: ScanModels):
        own = [Query(f"also {name}", name, *_OWN_SCORES) for name in models.scene.own_concepts]
        self.extractor = ObjectExtractor(NETWORK, (*QUERIES, *own))

    def detect(self, photos: Sequence[Photo], outputs: Sequence[Outputs]) -> list[list[Detection]]:
        """What each photo holds, and where."""
        return [[_detection(box) for box in boxes.from_arrays(x.get(SOURCE, {}))] for x in outputs]


def _detection(box: boxes.ScoredBox) -> Detection:
    kind, _, name = box.kind.partition(" ")
    return Detection(kind, box.score, SOURCE, ALWAYS_REVIEW, box.region, name)
