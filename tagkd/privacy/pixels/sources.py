"""What the scene model is made from, all as unit vectors in the space of one SigLIP."""

import collections
import csv
import dataclasses
import hashlib
import pathlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse

from tagkd.core import files
from tagkd.core.caches import dataset_folders
from tagkd.core.errors import UserError, require
from tagkd.data import catalogue
from tagkd.data.albums import read_album
from tagkd.data.datasets.examples import Examples
from tagkd.data.labels import UNLABELLED
from tagkd.data.records import Photo
from tagkd.features.images import extract_features
from tagkd.features.texts import embed_texts
from tagkd.models import hub
from tagkd.models.backbones import Backbone, load_backbone
from tagkd.privacy.pixels import concepts
from tagkd.privacy.pixels.model import Prompts, unit
from tagkd.privacy.pixels.settings import PixelSettings


class VotedPhoto(NamedTuple):
    """A row of `photos.csv`."""

    path: pathlib.Path
    share: float  # Of its raters, those who called it private.
    cells: dict[str, str]  # By column.


class TaggedPhotos(NamedTuple):
    """Labelled photos of which only the tags are known."""

    vectors: np.ndarray  # [photos, width]: the mean of a photo's tags, centred over all photos.
    labels: np.ndarray  # 1 for private.
    words: np.ndarray  # [vocabulary, width]


@dataclasses.dataclass(frozen=True)
class TrainingData:
    """Everything that training reads."""

    backbone: str
    image_size: int
    prompts: Prompts
    tagged: TaggedPhotos
    voted: np.ndarray  # [photos, width]
    shares: np.ndarray  # Of private votes, for each of those.
    harmless: np.ndarray  # [photos, width]
    digests: dict[str, str]  # Of each input, as a run's identity.


def _folder(given: str, name: str, key: str) -> pathlib.Path:
    folders = [files.local(given)] if given else dataset_folders(name)
    found = [folder for folder in folders if folder.is_dir()]
    advice = "" if given else f"; put {name} in $TAGKD_DATA_DIR, or set --config.{key}"
    require(found, f"no such folder: {folders[0]}{advice}")
    return found[0]


def read_votes(settings: PixelSettings) -> list[VotedPhoto]:
    """The photos of a table with the columns `file_name`, `raters` and `votes_private`."""
    table = _folder(settings.votes, "dipa2", "votes") / "photos.csv"
    require(table.is_file(), f"{table} is missing")
    photos = []
    with table.open(encoding="utf-8-sig", newline="") as file:
        reader = csv.DictReader(file)
        try:
            for cells in reader:
                share = int(cells["votes_private"]) / int(cells["raters"])
                require(0 <= share <= 1, f"{table}, line {reader.line_num}: more votes than raters")
                photos.append(VotedPhoto(table.parent / cells["file_name"], share, cells))
        except (KeyError, TypeError, ValueError, ZeroDivisionError) as error:
            raise UserError(
                f"{table}, line {reader.line_num}: a row needs file_name, and whole numbers of "
                f"raters and votes_private, with commas and in UTF-8 ({error!r})"
            ) from error
    private = sum(photo.share > 0.5 for photo in photos)
    public = sum(photo.share < 0.5 for photo in photos)
    require(
        min(private, public) >= 2 * settings.folds,
        f"{table} has {private} private and {public} public photos, too few for "
        f"{settings.folds} folds",
    )
    return photos


def harmless_photos(settings: PixelSettings, part: str) -> list[Photo]:
    """The harmless photos of a `part`, "train" or "test". Those without one are for training."""
    folder = _folder(settings.harmless, "flickr25", "harmless")
    photos = [
        photo
        for photo in read_album(folder)
        if (photo.part or "train") == part and photo.label not in settings.not_harmless
    ]
    require(photos, f"{folder} has no harmless {part} photo")
    return photos


def harmless_paths(settings: PixelSettings, part: str) -> list[pathlib.Path]:
    """Their files."""
    return [photo.path for photo in harmless_photos(settings, part) if photo.path]


def photo_vectors(paths: Sequence[pathlib.Path], backbone: Backbone) -> np.ndarray:
    """The unit vectors of photos that must all be readable."""
    extracted = extract_features(paths, backbone)
    require(not extracted.skipped, f"{len(extracted.skipped)} photos could not be read")
    return unit(extracted.features)


def embed_tagged(photos: Examples, backbone: str, vocabulary: int) -> TaggedPhotos:
    """Stands each labelled photo's commonest tags in for its pixels. One with none is left out."""
    counts = collections.Counter(tag for tags in photos.tags for tag in tags)
    common = sorted(counts, key=lambda tag: (-counts[tag], tag))[:vocabulary]
    columns = {tag: column for column, tag in enumerate(common)}
    weights = scipy.sparse.lil_array((len(photos.tags), len(common)), dtype=np.float32)
    for row, tags in enumerate(photos.tags):
        if known := [columns[tag] for tag in tags if tag in columns]:
            weights[row, known] = 1 / len(known)
    words = unit(embed_texts(common, backbone))
    means = weights.tocsr() @ words
    kept = means.any(axis=1) & (photos.labels != UNLABELLED)
    # Texts and photos lie in separate cones of the space. Centring each takes most of the gap away.
    return TaggedPhotos(unit(means[kept] - means[kept].mean(axis=0)), photos.labels[kept], words)


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def load_sources(settings: PixelSettings) -> TrainingData:
    """Reads every table, so that a fault shows early, and then computes what is not cached."""
    table = concepts.read_table(settings.concepts or concepts.TABLE)
    votes = read_votes(settings)
    harmless = harmless_paths(settings, "train")
    tagged = catalogue.load_dataset(settings.data).photos
    prompts = concepts.embed_table(table, settings.backbone, settings.sharpness)
    backbone = load_backbone(settings.backbone, settings.image_size)
    return TrainingData(
        backbone=hub.portable_name(settings.backbone),
        image_size=backbone.size,
        prompts=prompts,
        tagged=embed_tagged(tagged, settings.backbone, settings.vocabulary),
        voted=photo_vectors([photo.path for photo in votes], backbone),
        shares=np.array([photo.share for photo in votes], np.float32),
        harmless=photo_vectors(harmless, backbone),
        digests={
            "backbone": backbone.digest,
            "table of concepts": _digest(table),
            "data": tagged.digest(),
            "table of votes": _digest([(photo.path.name, photo.share) for photo in votes]),
            "list of harmless photos": _digest([path.name for path in harmless]),
        },
    )
