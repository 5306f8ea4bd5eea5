"""The feature vectors of a whole list of photo files, on every device and host."""

import dataclasses
import hashlib
import itertools
import os
import pathlib
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from tagkd.core import files
from tagkd.core.console import log, progress
from tagkd.core.errors import require
from tagkd.data.records import Photo
from tagkd.features.network import LazyNetwork
from tagkd.features.viewer import Picture, Viewer, cache_key
from tagkd.media import images
from tagkd.models.backbones import Backbone
from tagkd.training import collectives


@dataclasses.dataclass(frozen=True)
class Extracted:
    """The features of the photos that could be read."""

    features: np.ndarray  # [len(kept), width]
    kept: np.ndarray  # Their places in the list of paths.
    skipped: dict[pathlib.Path, str]  # Why each other file was left out.
    digests: list[str]  # Of the content of each photo that was kept.


def load_pixels(photo: Photo, backbone: Backbone) -> np.ndarray:
    """The uint8 pixels that `backbone` sees of a photo's file, as in `extract_features`."""
    content = images.read_bytes(photo.path or pathlib.Path(photo.id))
    return backbone.preprocess(images.decode(content, orientation=photo.orientation))


class _Outcome(NamedTuple):
    digest: str
    fault: str


def _extract(
    pictures: Sequence[Picture], backbone: Backbone
) -> tuple[list[_Outcome], dict[str, np.ndarray]]:
    """What became of each picture; and the vectors, by their keys in the cache."""
    outcomes = []
    vectors = {}
    viewer = Viewer(LazyNetwork(lambda: backbone), backbone.digest)
    sights = itertools.chain.from_iterable(viewer.look(pictures))
    with progress("image features", len(pictures), "photos") as bar:
        for picture, sight in zip(pictures, sights, strict=True):
            outcomes.append(_Outcome(sight.digest, sight.fault))
            if sight.features is not None:
                vectors[cache_key(sight.digest, picture.orientation)] = sight.features
            bar.update()
    return outcomes, vectors


def extract_features(paths: Iterable[files.PathLike | Photo], backbone: Backbone) -> Extracted:
    """The features of each readable photo. Each unreadable one is named in a warning.

    A `Photo` is turned as its sidecar says. Processes that work together each read a share of the
    photos, and cache that share.
    """
    given = [x if isinstance(x, Photo) else Photo("", files.local(x)) for x in paths]
    photos = [photo.path or pathlib.Path(photo.id) for photo in given]
    pictures = [Picture(path, x.orientation) for path, x in zip(photos, given, strict=True)]
    names = hashlib.sha256(b"/".join(os.fsencode(path.name) for path in photos)).hexdigest()
    outcomes, vectors = collectives.divide_work(
        lambda share: _extract(share, backbone),
        pictures,
        must_agree={"their lists of photos": names, "their image networks": backbone.digest},
    )
    kept = []
    digests = []
    features = []
    skipped = {}
    for index, (digest, fault) in enumerate(outcomes):
        if fault:
            skipped[photos[index]] = fault
            log.warning("skipped %s: %s", photos[index], fault)
        else:
            kept.append(index)
            digests.append(digest)
            features.append(vectors[cache_key(digest, pictures[index].orientation)])
    require(kept, f"none of the {len(photos)} photos could be read")
    return Extracted(np.stack(features), np.array(kept), skipped, digests)
