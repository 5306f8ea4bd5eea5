"""A user's folder of photos, made ready to label."""

import collections
import dataclasses
import pathlib
from collections.abc import Sequence

import numpy as np

from tagkd.core.console import log, report_count
from tagkd.data import albums, tfds_source
from tagkd.data.library import paths
from tagkd.data.options import TableOptions
from tagkd.data.reading import Reading
from tagkd.data.records import Photo
from tagkd.features.images import extract_features
from tagkd.features.tags import TagVectors, load_vectors
from tagkd.models import hub
from tagkd.models.backbones import load_backbone
from tagkd.training import parallel

_EVERYWHERE = 0.95  # A tag of this share of the tagged photos tells none of them apart.


@dataclasses.dataclass(frozen=True)
class Library:
    """Sequences with one entry for each photo that could be read."""

    root: pathlib.Path
    photos: Sequence[Photo]
    digests: Sequence[str]
    features: np.ndarray
    vectors: TagVectors | None = None
    backbone: str = ""
    image_size: int = 0

    def telling_tags(self) -> list[list[str]]:
        """Each photo's tags, without those that nearly all have, such as a search's keyword."""
        counts = collections.Counter(tag for photo in self.photos for tag in photo.tags)
        tagged = sum(bool(photo.tags) for photo in self.photos)
        common = [tag for tag, count in counts.items() if count >= max(_EVERYWHERE * tagged, 10)]
        report_count("tags ignored because nearly every photo has them", common)
        return [[tag for tag in photo.tags if tag not in common] for photo in self.photos]


def read_photos(data: str, options: TableOptions) -> tuple[pathlib.Path, list[Photo]]:
    """The folder and its photos: those that a table lists, or all that are in a folder."""
    given = tfds_source.local_path(data).absolute()
    photos = albums.read_album(data, Reading.lenient(options), everything=given.is_dir())
    return (given if given.is_dir() else given.parent), photos


def load_library(
    data: str, options: TableOptions, backbone: str, image_size: int, encoder: str
) -> Library:
    """Reads the photos and computes their features, which are cached."""
    root, photos = read_photos(data, options)
    tagged = sum(bool(photo.tags) for photo in photos)
    count = f"{len(photos):,} photos, of which {tagged:,} have tags"
    log.info("%s: %s", paths.as_text(root), count)
    vectors = load_vectors(encoder) if tagged else None
    network = load_backbone(backbone, image_size, parallel.compute_dtype("auto"))
    found = extract_features(photos, network)
    kept = [photos[index] for index in found.kept]
    source = (hub.portable_name(backbone), image_size)
    return Library(root, kept, found.digests, found.features, vectors, *source)
