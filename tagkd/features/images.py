"""The feature vectors of a whole list of photo files, on every device and host."""

import dataclasses
import hashlib
import itertools
import os
import pathlib
from collections.abc import Iterable, Sequence

import numpy as np

from tagkd.core import files
from tagkd.core.console import log, progress
from tagkd.core.errors import require
from tagkd.data.records import Photo
from tagkd.features.extraction import Arrays, Extractors, PictureSource
from tagkd.features.network import LazyNetwork, LoadedNetwork
from tagkd.media import image_files, images
from tagkd.media.identity import Identity
from tagkd.models.backbones import Backbone
from tagkd.training import collectives


@dataclasses.dataclass(frozen=True)
class Extracted:
    """The features of the photos that could be read."""

    features: np.ndarray  # [len(kept), width]
    kept: np.ndarray  # Their indices in the list of paths.
    skipped: dict[pathlib.Path, str]  # Why each other file was left out.
    identities: list[Identity]  # Of each photo that was kept.


class _FeatureExtractor:
    """A backbone's features, from the photo at its full size."""

    least_side = 0

    def __init__(self, backbone: Backbone):
        self._backbone = backbone
        loaded = LoadedNetwork(backbone.network, backbone.params, backbone.network.module.dtype)
        self._network = LazyNetwork(lambda: loaded)

    def fingerprint(self) -> str:
        return self._backbone.digest

    def prepare(self, picture: images.Picture) -> np.ndarray:
        return self._backbone.preprocess(picture.rgb())

    def compute(self, prepared: Sequence[np.ndarray]) -> list[Arrays]:
        return [{"features": row} for row in self._network(np.stack(prepared))]


def load_pixels(photo: Photo, backbone: Backbone) -> np.ndarray:
    """The uint8 pixels that `backbone` sees of a photo's file, as in `extract_features`."""
    content = image_files.read_bytes(photo.path or pathlib.Path(photo.id))
    return backbone.preprocess(images.Picture(content, photo.orientation).rgb())


def _extract(
    sources: Sequence[PictureSource], backbone: Backbone
) -> tuple[list[list[str]], dict[str, np.ndarray]]:
    """For each source, why it was skipped or else its identity; and the vectors, by their keys."""
    outcomes = []
    vectors = {}
    groups = Extractors({"features": _FeatureExtractor(backbone)}).run(sources)
    with progress("image features", len(sources), "photos") as bar:
        for found in itertools.chain.from_iterable(groups):
            if found.facts:
                file, picture, thumbnail = found.facts.identity
                outcomes.append(["", found.key.decode(), file, picture, thumbnail.hex()])
                vectors[found.key.decode()] = found.outputs["features"]["features"]
            else:
                outcomes.append([found.error])
            bar.update()
    return outcomes, vectors


def extract_features(paths: Iterable[files.PathLike | Photo], backbone: Backbone) -> Extracted:
    """The features of each readable photo. Each unreadable one is named in a warning.

    A `Photo` is turned as its sidecar says. Processes that work together each read a share of the
    photos, and cache that share.
    """
    given = [x if isinstance(x, Photo) else Photo("", files.local(x)) for x in paths]
    photos = [photo.path or pathlib.Path(photo.id) for photo in given]
    sources = [PictureSource(path, x.orientation) for path, x in zip(photos, given, strict=True)]
    names = hashlib.sha256(b"/".join(os.fsencode(path.name) for path in photos)).hexdigest()
    outcomes, vectors = collectives.divide_work(
        lambda share: _extract(share, backbone),
        sources,
        must_agree={"their lists of photos": names, "their image networks": backbone.digest},
    )
    kept = []
    identities = []
    features = []
    skipped = {}
    for index, (error, *found) in enumerate(outcomes):
        if error:
            skipped[photos[index]] = error
            log.warning("skipped %s: %s", photos[index], error)
        else:
            key, file, picture, thumbnail = found
            kept.append(index)
            identities.append(Identity(file, picture, bytes.fromhex(thumbnail)))
            features.append(vectors[key])
    require(kept, f"none of the {len(photos)} photos could be read")
    return Extracted(np.stack(features), np.array(kept), skipped, identities)
