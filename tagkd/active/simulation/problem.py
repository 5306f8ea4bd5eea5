"""From settings to a simulation's inputs: features, labels, a pool and held-out photos."""

import dataclasses
import hashlib
import json
import pathlib

import numpy as np
import sklearn.datasets

from tagkd.active.methods.evidence import NONE_NAME
from tagkd.active.pool import Pool
from tagkd.active.rounds import NO_LABEL
from tagkd.active.settings import ActiveSettings, AlbumSettings
from tagkd.active.simulation import holdout, noise, oracles
from tagkd.core.caches import dataset_folders
from tagkd.core.console import report_count
from tagkd.core.errors import UserError, require, some
from tagkd.data import albums
from tagkd.data.albums import Photo
from tagkd.data.cleaning import clean_tag
from tagkd.data.resources.feature_files import read_features
from tagkd.data.yfcc_album import read_yfcc_album
from tagkd.features.images import extract_features
from tagkd.features.tags import TagVectors, load_vectors
from tagkd.features.texts import TextVectors, load_text_vectors
from tagkd.models.backbones import Backbone, load_backbone
from tagkd.training import parallel

_DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
DIGIT_TAG_ERRORS = 0.5  # The digits have no tags, so each gets a name that is this often wrong.


@dataclasses.dataclass(frozen=True)
class Problem:
    """An album made ready. Arrays have one entry for each of `photos`."""

    name: str
    photos: list[Photo]
    features: np.ndarray
    classes: tuple[str, ...]
    labels: np.ndarray  # `NO_LABEL` where there is none.
    train: np.ndarray  # The indices of the pool.
    test: np.ndarray  # The indices of the photos on which accuracy is measured.
    backbone: Backbone | None
    vectors: TagVectors | None
    texts: TextVectors | None = None

    def digests(self) -> dict[str, str]:
        """Checksums that do not depend on the devices that computed the features."""
        described = [(photo.id, photo.tags, photo.label, photo.part) for photo in self.photos]
        digest = hashlib.sha256(json.dumps(described).encode())
        if self.backbone is None:
            digest.update(np.ascontiguousarray(self.features).data)
        else:
            for path in self.paths():
                digest.update(path.read_bytes())
        return {"data": digest.hexdigest()}

    def sizes(self) -> dict[str, int]:
        """How many photos are in the pool and held out, and how many classes there are."""
        return {"pool": len(self.train), "held_out": len(self.test), "classes": len(self.classes)}

    def paths(self) -> list[pathlib.Path]:
        """The file of each photo, for the work that needs them all."""
        return _paths(self.photos)

    def pool(self, settings: AlbumSettings, seed: int) -> Pool:
        """The training photos, with the tags and the noise of one seed."""
        rng = np.random.default_rng([seed, 0])
        photos = [self.photos[index] for index in self.train]
        own = [photo.tags for photo in photos]
        tags = noise.choose_tags(own, self.labels[self.train], self.classes, settings, rng)
        ids = [photo.id for photo in photos]
        features = self.features[self.train]
        pool = Pool.create(ids, features, tags, self.vectors, settings.min_count, self.texts)
        if settings.tags == "class_names":
            return noise.disturb_vectors(pool, settings.noisy_vectors, rng)
        return pool

    def answers(self, error_rate: float, seed: int) -> np.ndarray:
        """What the oracle would say of each photo of the pool."""
        return oracles.with_errors(self.labels[self.train], len(self.classes), error_rate, seed)


def _paths(photos: list[Photo]) -> list[pathlib.Path]:
    absent = [photo.id for photo in photos if photo.path is None]
    require(
        not absent, f"this needs the photos' files, and {len(absent)} are missing: {some(absent)}"
    )
    return [photo.path for photo in photos if photo.path]


def _folder(settings: AlbumSettings) -> str:
    if settings.path:
        return settings.path
    for folder in dataset_folders(settings.name):
        if folder.is_dir():
            return str(folder)
    raise UserError(
        f"the data set {settings.name!r} is not in $TAGKD_DATA_DIR/{settings.name}; "
        f"put it there, or give its folder as {settings.flag('path')}"
    )


def _digits() -> tuple[list[Photo], np.ndarray]:
    """scikit-learn's digits, each with a made-up tag, and their pixels as features."""
    pixels, digits = sklearn.datasets.load_digits(return_X_y=True)
    tags = oracles.with_errors(digits, len(_DIGITS), DIGIT_TAG_ERRORS, seed=2**31)
    photos = [
        Photo(str(index), None, (_DIGITS[tag],), _DIGITS[digit])
        for index, (tag, digit) in enumerate(zip(tags, digits, strict=True))
    ]
    return photos, pixels.astype(np.float32)


def _read(settings: AlbumSettings) -> tuple[list[Photo], np.ndarray | None]:
    """The photos of the chosen classes, and their features if those come with them."""
    features = None
    if settings.name == "digits" and not settings.path:
        require(
            not settings.yfcc_metadata and not settings.features,
            f"data.yfcc_metadata and data.features need {settings.flag('path')} beside them",
        )
        photos, features = _digits()
    elif settings.yfcc_metadata:
        photos = read_yfcc_album(_folder(settings), settings.yfcc_metadata, settings.keyword)
    else:
        # A feature file has every class.
        only = () if settings.features or settings.keep_others else settings.classes
        photos = albums.read_album(
            _folder(settings), settings, classes=only, need_files=not settings.features
        )
    if settings.features:
        features = read_features(settings.features, photos)
    if not settings.classes:
        return photos, features
    absent = sorted(set(settings.classes) - {photo.label for photo in photos})
    require(not absent, f"no photo has the class {some(absent)}")
    if settings.keep_others:
        return photos, features
    kept = [index for index, photo in enumerate(photos) if photo.label in settings.classes]
    others = [photo.id for photo in photos if photo.label not in settings.classes]
    report_count("photos left out because they have none of data.classes", others)
    return [photos[index] for index in kept], None if features is None else features[kept]


def _class_names(
    photos: list[Photo], settings: ActiveSettings
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The classes as the data or the oracle calls them, and as the learner does."""
    given = settings.data.classes or tuple(sorted({photo.label for photo in photos} - {""}))
    if settings.oracle.kind == "imagenet":
        given = settings.oracle.classes
    require(
        given, "no photo has a label: put them in class folders, or give metadata a label column"
    )
    require(len(given) > 1 or settings.data.keep_others, f"there is one class only: {given[0]!r}")
    names = settings.data.class_names or given
    require(
        len(set(names)) == len(names) == len(given),
        f"data.class_names must give a distinct name to each of the {len(given)} classes",
    )
    rare = settings.data.rare_class
    require(not rare or rare in given, f"no photo has data.rare_class, {rare!r}")
    if settings.data.keep_others:
        require(settings.oracle.kind == "labels", "data.keep_others needs the oracle 'labels'")
        require(NONE_NAME not in names, f"data.keep_others adds the class {NONE_NAME!r} itself")
        return given, (*names, NONE_NAME)
    return given, names


def _vectors(
    photos: list[Photo], classes: tuple[str, ...], settings: ActiveSettings
) -> TagVectors | None:
    if settings.data.tags == "none":
        return None
    own = []
    if settings.data.tags != "class_names":
        own = [tag for photo in photos for tag in photo.tags]
        require(
            own,
            "no photo has tags; set --config.data.tags=class_names to make noisy ones from the "
            "labels, or --config.data.tags=none",
        )
    names = [clean_tag(name) for name in classes]
    vectors = load_vectors(settings.encoder, settings.vectors, [*own, *names])
    mute = [name for name, vector in zip(classes, vectors(names), strict=True) if not vector.any()]
    report_count("classes that tags cannot point to, because their names have no vector", mute)
    return vectors


def load_problem(settings: ActiveSettings) -> Problem:
    """Reads the album and computes its features. Cheap checks come before that work."""
    photos, features = _read(settings.data)
    given, classes = _class_names(photos, settings)
    vectors = _vectors(photos, classes, settings)
    oracle = None
    if settings.oracle.kind == "imagenet":
        oracle = oracles.ImageNetOracle(settings.oracle.network, given)
    require(
        features is None or not settings.semantic.fine_tune_epochs,
        "semantic.fine_tune_epochs needs an image network, and these features come without one",
    )
    texts = load_text_vectors(settings.backbone) if features is None else None
    require(
        texts or "zero_shot" not in settings.methods,
        "zero_shot needs a backbone with a text tower, such as google/siglip2-base-patch16-224",
    )
    backbone = None
    if features is None:
        dtype = parallel.compute_dtype(settings.precision)
        backbone = load_backbone(settings.backbone, settings.image_size, dtype)
        extracted = extract_features(photos, backbone)
        photos = [photos[index] for index in extracted.kept]
        features = extracted.features
    if oracle:
        labels = oracle(_paths(photos))
    else:
        numbers = {name: index for index, name in enumerate(given)}
        other = len(given) if settings.data.keep_others else NO_LABEL
        labels = np.array([numbers.get(x.label, other if x.label else NO_LABEL) for x in photos])
    ids = [photo.id for photo in photos]
    split = holdout.split_photos(ids, [photo.part for photo in photos], labels, settings)
    if settings.data.rare_class:
        rare = labels == given.index(settings.data.rare_class)
        split = holdout.make_rare(split, rare, settings.data.rare_share)
    return Problem(
        name=settings.data.path or settings.data.name,
        photos=photos,
        features=features,
        classes=classes,
        labels=labels,
        train=split.pool,
        test=split.held_out,
        backbone=backbone,
        vectors=vectors,
        texts=texts,
    )
