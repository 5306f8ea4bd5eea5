"""Reads features that another network computed, from `.npy` or `.npz`."""

import os
import pathlib
import unicodedata
import zipfile
import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tagkd.core.console import log
from tagkd.core.errors import UserError, first_line, require, some
from tagkd.data import streams
from tagkd.data.matching import ByPhoto
from tagkd.data.records import Photo

_HOW_TO_SAVE = "save it with numpy.savez(FILE, features=FEATURES, ids=IDS)"


class FeatureFile(NamedTuple):
    """What such a file holds."""

    features: np.ndarray  # [rows, width]
    ids: list[str] | None  # Distinct, and one for each row; None if it has none.


def check_features(features: np.ndarray, count: int | None, source: str) -> np.ndarray:
    """`features` as finite float32 rows, of which there are `count` if that is given."""
    features = np.asarray(features)
    require(
        features.ndim == 2 and features.shape[1] and features.dtype.kind in "fiub",
        f"{source} must be numbers of shape [photos, width], not {features.dtype} {features.shape}",
    )
    require(count in (None, len(features)), f"{source} has {len(features)} rows for {count} photos")
    with np.errstate(over="ignore", invalid="ignore"):
        features = features.astype(np.float32, copy=False)
        bad = np.flatnonzero(~np.isfinite(features.sum(axis=1, dtype=np.float64)))
    require(not len(bad), f"{source} has NaN or infinity in {len(bad)} rows: {some(bad)}, from 0")
    return features


def read_feature_file(path: str) -> FeatureFile:
    """Every row, checked."""
    with streams.open_file(path) as file:
        magic = streams.head(file, 6)
        require(magic.startswith((b"\x93NUMPY", b"PK")), f"{path} is not a .npy or .npz file")
        try:
            loaded = np.load(file, allow_pickle=False)
            arrays = {"features": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
        except (ValueError, OSError, EOFError, zipfile.BadZipFile, zlib.error) as error:
            is_pickled = "allow_pickle" in str(error)
            why = "it holds Python objects; save ids as a list of texts" if is_pickled else ""
            raise UserError(f"cannot read {path}: {why or first_line(error)}") from error
    names = [name for name, array in arrays.items() if name == "ids" or array.dtype.kind in "SU"]
    require("ids" in names or len(names) < 2, f"{path} has the texts {some(names)}; name one 'ids'")
    stored = arrays.pop("ids" if "ids" in names else names[0]) if names else None
    require(
        "features" in arrays or len(arrays) == 1,
        f"{path} holds the arrays {some(arrays, 9)}; name one of them 'features'",
    )
    features = arrays.get("features", next(iter(arrays.values())))
    if stored is None:
        return FeatureFile(check_features(features, None, path), None)
    ids = [os.fsdecode(x) if isinstance(x, bytes) else str(x) for x in stored.ravel().tolist()]
    require(len(set(ids)) == len(ids), f"{path} has an id twice")
    return FeatureFile(check_features(features, len(ids), path), ids)


def _ids_of(file: FeatureFile, path: str) -> list[str]:
    if file.ids is None:
        raise UserError(f"{path} does not say which row is which photo; {_HOW_TO_SAVE}")
    return file.ids


def read_features(path: str, photos: Sequence[Photo], needs_ids: bool = False) -> np.ndarray:
    """A row for each photo: by the names in an `.npz` that has them, or else in order.

    Whatever decides on privacy `needs_ids`, since nothing would reveal a table that was sorted.
    """
    file = read_feature_file(path)
    if file.ids is None and not needs_ids:
        require(
            len(file.features) == len(photos),
            f"{path} has {len(file.features)} rows for {len(photos)} photos; "
            f"to match them by id, {_HOW_TO_SAVE}",
        )
        log.info("%s has no ids, so its rows are taken to be %s", path, some(x.id for x in photos))
        return file.features
    table = ByPhoto({name: row for row, name in enumerate(_ids_of(file, path))})
    rows = [table.get(photo) for photo in photos]
    absent = [photo.id for photo, row in zip(photos, rows, strict=True) if row is None]
    require(not absent, f"{path} has no features for {len(absent)} photos: {some(absent)}")
    return file.features[np.array(rows, int)]


def features_of_files(path: str, files: Sequence[pathlib.Path], root: pathlib.Path) -> np.ndarray:
    """A row for each of the `files` under `root`. Never by order, which a new photo would shift.

    The ids are absolute paths, or all start from `root`, or all from the working directory.
    """
    loaded = read_feature_file(path)
    stored = _ids_of(loaded, path)
    wanted = [_spelling(file) for file in files]
    readings = []
    for start in (root, pathlib.Path.cwd()):
        readings.append({_spelling(start / name): row for row, name in enumerate(stored)})
    rows = max(readings, key=lambda reading: len(reading.keys() & wanted))
    require(len(rows) == len(stored), f"{path} has two ids that name one photo")
    absent = [os.path.relpath(file, root) for file in files if _spelling(file) not in rows]
    require(
        not absent,
        f"{path} has no features for {len(absent)} photos: {some(absent)}; "
        f"its ids are {some(stored)}",
    )
    return loaded.features[[rows[name] for name in wanted]]


def _spelling(path: pathlib.Path) -> str:
    """One for each file, though Windows wrote its slashes or macOS its accents."""
    return unicodedata.normalize("NFC", os.path.abspath(str(path).replace("\\", "/")))
