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
from tagkd.data import catalogue, reader
from tagkd.data.albums import read_album
from tagkd.data.context import ReadContext
from tagkd.data.datasets.examples import Examples
from tagkd.data.labels import LABEL_NAMES, UNLABELLED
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
    """The photos of a folder's `photos.csv`, or else of its folders `private` and `public`."""
    folder = _folder(settings.votes, "dipa2", "votes")
    table = folder / "photos.csv"
    photos = _votes_in_table(table) if table.is_file() else _votes_by_folder(folder)
    private = sum(photo.share > 0.5 for photo in photos)
    public = sum(photo.share < 0.5 for photo in photos)
    require(
        min(private, public) >= 2 * settings.folds,
        f"{folder} has {private} private and {public} public photos, too few for "
        f"{settings.folds} folds; it needs a photos.csv, or folders named private and public",
    )
    return photos


def _votes_by_folder(folder: pathlib.Path) -> list[VotedPhoto]:
    photos = []
    for photo in reader.read_photos(str(folder), ReadContext.lenient()):
        above = photo.id.casefold().split("/")[:-1]
        label = next((name for name in above if name in LABEL_NAMES), None)
        if label and photo.path and photo.kind == "image":
            photos.append(VotedPhoto(photo.path, LABEL_NAMES.index(label), {}))
    return photos


def _votes_in_table(table: pathlib.Path) -> list[VotedPhoto]:
    photos = []
    with table.open(encoding="utf-8-sig", newline="") as file:
        rows = csv.DictReader(file)
        try:
            for cells in rows:
                share = int(cells["votes_private"]) / int(cells["raters"])
                require(0 <= share <= 1, f"{table}, line {rows.line_num}: more votes than raters")
                photos.append(VotedPhoto(table.parent / cells["file_name"], share, cells))
        except (KeyError, TypeError, ValueError, ZeroDivisionError) as error:
            raise UserError(
                f"{table}, line {rows.line_num}: a row needs file_name, and whole numbers of "
                f"raters and votes_private, with commas and in UTF-8 ({error!r})"
            ) from error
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
    has_own_harmless = not settings.harmless and not votes[0].cells
    if (
        has_own_harmless
    ):  # A third of the user's public photos set the threshold, and teach nothing.
        harmless = [photo.path for photo in votes if not photo.share][::3]
        votes = [photo for photo in votes if photo.path not in harmless]
    else:
        harmless = harmless_paths(settings, "train")
    tagged = catalogue.load_dataset(settings.data).photos
    prompts = concepts.embed_table(table, settings.backbone, settings.sharpness)
    backbone = load_backbone(settings.backbone, settings.image_size)
    harmless_vectors = photo_vectors(harmless, backbone)
    if has_own_harmless:  # What plainly shows a concept is flagged at any threshold.
        is_plain = (
            prompts.resemblance(harmless_vectors).margins.max(axis=1) >= settings.plain_margin
        )
        harmless_vectors = harmless_vectors[~is_plain]
        require(len(harmless_vectors), "every public photo plainly shows a concept; add others")
    return TrainingData(
        backbone=hub.portable_name(settings.backbone),
        image_size=backbone.size,
        prompts=prompts,
        tagged=embed_tagged(tagged, settings.backbone, settings.vocabulary),
        voted=photo_vectors([photo.path for photo in votes], backbone),
        shares=np.array([photo.share for photo in votes], np.float32),
        harmless=harmless_vectors,
        digests={
            "backbone": backbone.digest,
            "table of concepts": _digest(table),
            "data": tagged.digest(),
            "table of votes": _digest([(photo.path.name, photo.share) for photo in votes]),
            "list of harmless photos": _digest([path.name for path in harmless]),
        },
    )
