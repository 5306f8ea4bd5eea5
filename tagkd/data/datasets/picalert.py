"""PicAlert (Zerr et al., 2012), with the tags and splits that Tonge and Caragea released."""

import dataclasses
import pathlib

import numpy as np

from tagkd.core.caches import dataset_folders
from tagkd.core.console import log
from tagkd.core.errors import require
from tagkd.data.context import ReadContext
from tagkd.data.datasets import downloads
from tagkd.data.datasets.dataset import Dataset, DataSettings
from tagkd.data.datasets.further_inputs import examples_of
from tagkd.data.datasets.joining import Read, join
from tagkd.data.options import TableOptions
from tagkd.data.records import Photo

ADDRESS = (
    "https://raw.githubusercontent.com/ashwinitonge/deepprivate/"
    "9b390af3f751522d1041812ea6da8d76fb49d7a6"
)
TAGS = "ut.csv"
LABELS = "privacysetting.csv"
DEEP_TAGS = "deep_tags.csv"
DEEP_CHECKSUM = "7f64c2a5e44d705c6a264ddda763b28872beddbf3efbbf5d0272fd9adea4fb8c"
SPLITS = (1, 2, 3, 4, 5)
VALIDATION_SIZE = 5000
CHECKSUMS = {
    "ut.csv": "a91662c0dc605f294562b92cde06faca592d09188f52501f3841ab48c3e6b06e",
    "privacysetting.csv": "99046a762e5f3d0720f1ef784460143c59b40b6e60a258194df3f04a049730e0",
    "db-test-1.csv": "8ac591191a1dc6e006209f6ab72f6f35cd6ff31b8f626d210f741a475a9437f2",
    "db-test-2.csv": "f323df2e13e00b0f7c313984eb61577ba4d1188787c2f4a73beea8d8bb6c3ed8",
    "db-test-3.csv": "1c9b56ad819fe2919e9851ae09d4114b9133238d33af8a2a19d0d7fc3e3948af",
    "db-test-4.csv": "1652e21e35d4f00c5dd3417653e59ee98833c2596024bbf43bd2a37655cb2c86",
    "db-test-5.csv": "7992bc8356204817fe62e0271c70548015d689b0c2a4469ef271a60b73977d00",
    "db-train-1.csv": "7263f25e7659ea9420ba90aa5fade572bf7a52e0a8d5cff9f04b84a7d1a90220",
    "db-train-2.csv": "70c24b5e683775d964ff469cf272f7f1461bdab6b94a22419245a324042b357a",
    "db-train-3.csv": "f3901c591444567fb558bf84fb8438ae22e1f908536d94a17874070f15d97f0b",
    "db-train-4.csv": "fc9810c634ddc49fad49d228ab22ae21363f6a59e6ae05d10b041b1cb2ed5a3e",
    "db-train-5.csv": "34ba20c67370342653fa499f8ca29084825f1fdd23fd955ad0d60f228bd8e558",
}


def locate() -> pathlib.Path:
    """The folder with the published files: under `$TAGKD_DATA_DIR`, or else downloaded."""
    *given, cache = dataset_folders("picalert")
    folder = next((folder for folder in given if folder.is_dir()), cache)
    if folder == cache:
        files = {}
        for name, checksum in CHECKSUMS.items():
            within = "Features/UserTags" if name == TAGS else "dataset/dataset-splits-27k"
            files[name] = (f"{ADDRESS}/{within}/{name}", checksum)
        downloads.download(files, cache, "or put PicAlert's files in $TAGKD_DATA_DIR/picalert")
    for name, checksum in CHECKSUMS.items():
        downloads.verify(folder / name, checksum)
    return folder


def locate_deep_tags() -> pathlib.Path:
    """The table of ImageNet tags, which the user gathers: it is published as a file per photo."""
    folders = [folder / DEEP_TAGS for folder in dataset_folders("picalert")]
    path = next((folder for folder in folders if folder.is_file()), folders[0])
    require(path.is_file(), f"{path} is missing; docs/reference/data.md says how to gather it")
    if not downloads.matches(path, DEEP_CHECKSUM):
        log.warning("%s differs from the table behind tagkd's own figures", path)
    return path


def _photos(settings: DataSettings, folder: pathlib.Path, read: Read) -> list[Photo]:
    options = TableOptions(headerless=True)
    return join(settings.sources(str(folder / TAGS), options, str(folder / LABELS)), read)


def load(settings: DataSettings, read: Read) -> Dataset:
    """The photos, with the five published splits."""
    folder = locate()
    photos = _photos(settings, folder, read)
    ids = [photo.id for photo in photos]

    def members(number: int, part: str) -> np.ndarray:
        rows = read(str(folder / f"db-{part}-{number}.csv"), ReadContext.of(None).needing("id"))
        listed = {row.id for row in rows}
        return np.flatnonzero([identifier in listed for identifier in ids])

    given = {k: {part: members(k, part) for part in ("train", "test")} for k in SPLITS}
    return Dataset(
        "picalert",
        examples_of(photos, settings),
        given,
        published=True,
        validation_size=VALIDATION_SIZE,
    )


def load_deep(settings: DataSettings, read: Read) -> Dataset:
    """The photos that have deep tags too. They fall unevenly on the published splits."""
    more = (str(locate_deep_tags()), *settings.more_tags)
    both = dataclasses.replace(settings, more_tags=more, only_with_more_tags=True)
    return Dataset("picalert_deep", examples_of(_photos(both, locate(), read), settings), {})
