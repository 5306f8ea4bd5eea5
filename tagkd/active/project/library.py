"""A user's folder of photos, made ready to label."""

import collections
import dataclasses
import itertools
import pathlib
from collections.abc import Mapping, Sequence

import numpy as np

from tagkd.active.pool import Pool
from tagkd.core import files
from tagkd.core.console import log, report_count
from tagkd.core.errors import require
from tagkd.data import albums, tfds_source
from tagkd.data.context import ReadContext
from tagkd.data.options import TableOptions
from tagkd.data.records import Photo
from tagkd.data.resources.feature_files import features_of_files
from tagkd.features.extraction import Extractors, PictureSource
from tagkd.features.images import extract_features
from tagkd.features.tags import TagVectors, load_vectors
from tagkd.features.texts import TextVectors, load_text_vectors
from tagkd.media import paths
from tagkd.media.identity import Identity
from tagkd.models import hub
from tagkd.models.backbones import load_backbone
from tagkd.training import parallel

_EVERYWHERE = 0.95  # A tag of this share of the tagged photos tells none of them apart.


@dataclasses.dataclass(frozen=True)
class Library:
    """Sequences with one entry for each photo that could be read."""

    root: pathlib.Path
    photos: Sequence[Photo]
    identities: Sequence[Identity]
    features: np.ndarray
    vectors: TagVectors | None = None
    backbone: str = ""
    image_size: int = 0
    texts: TextVectors | None = None  # The backbone's text tower, if it has one.
    feature_file: str = ""  # Where the features came from, if no backbone made them.

    def pool(self, indices: Mapping[int, int]) -> Pool:
        """The photos that an `Advisor` may learn from: their indices here, by the store's ids."""
        tags = self.telling_tags()
        return Pool.create(
            ids=map(str, indices),
            features=self.features[list(indices.values())],
            tags=[tags[index] for index in indices.values()],
            vectors=self.vectors,
            texts=self.texts,
        )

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
    photos = albums.read_album(data, ReadContext.lenient(options), everything=given.is_dir())
    root = given if given.is_dir() else given.parent
    tagged = sum(bool(photo.tags) for photo in photos)
    count = f"{len(photos):,} photos, of which {tagged:,} have tags"
    log.info("%s: %s", paths.as_text(root), count)
    return root, photos


def _tag_vectors(photos: Sequence[Photo], encoder: str) -> TagVectors | None:
    return load_vectors(encoder) if any(photo.tags for photo in photos) else None


def load_library(
    data: str, options: TableOptions, backbone: str, image_size: int, encoder: str
) -> Library:
    """Reads the photos and computes their features, which are cached."""
    root, photos = read_photos(data, options)
    vectors = _tag_vectors(photos, encoder)
    network = load_backbone(backbone, image_size, parallel.compute_dtype("auto"))
    found = extract_features(photos, network)
    kept = [photos[index] for index in found.kept]
    return Library(
        root=root,
        photos=kept,
        identities=found.identities,
        features=found.features,
        vectors=vectors,
        backbone=hub.portable_name(backbone),
        image_size=image_size,
        texts=load_text_vectors(backbone),
    )


def _identities(photos: Sequence[Photo]) -> dict[pathlib.Path, Identity]:
    """The identity of each photo that can be decoded, by its file."""
    orientations = {photo.path: photo.orientation for photo in photos if photo.path}
    groups = Extractors({}).run(itertools.starmap(PictureSource, orientations.items()))
    identities = {}
    for path, found in zip(orientations, itertools.chain.from_iterable(groups), strict=True):
        if found.facts:
            identities[path] = found.facts.identity
        else:
            log.warning("skipped %s: %s", path, found.error)
    require(identities, f"none of the {len(photos)} photos could be read")
    return identities


def library_with_features(
    data: str, options: TableOptions, feature_file: str, encoder: str
) -> Library:
    """Reads the photos, and takes their features from a file. No network is loaded."""
    root, photos = read_photos(data, options)
    identities = _identities(photos)
    return Library(
        root=root,
        photos=[photo for photo in photos if photo.path in identities],
        identities=list(identities.values()),
        features=features_of_files(feature_file, list(identities), root),
        vectors=_tag_vectors(photos, encoder),
        feature_file=str(files.local(feature_file).absolute()),
    )
