"""The one record of a photo, which every source yields and every command takes."""

import dataclasses
import pathlib
import zlib

import numpy as np

from tagkd.media.regions import Region

MAX_TAGS = 10_000  # Of one photo.
SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "val", "valid", "dev"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}


# Not frozen: programs may both hash the photos of `read_album` and edit those of `read_records`.
@dataclasses.dataclass(slots=True, unsafe_hash=True)
class Photo:
    """One row or one file. Whatever is not known of it is empty."""

    id: str
    path: pathlib.Path | None = None
    tags: tuple[str, ...] = ()
    label: str = ""
    split: str = ""  # As its source spells it.
    origin: str = ""  # The file and line, for messages.
    label_column: str = ""  # The simplified name of the column that gave `label`.
    file_name: str = ""  # From a table's column of files, if the id is another column.
    listed_in: pathlib.Path | None = None  # The table or the export that names its file.
    kind: str = ""  # Of its file: "image", "raw", "video", or "sidecar" for one that is alone.
    exposes: tuple[str, ...] = ()  # Of "location", "people", "caption" and "owner".
    orientation: int = 0  # EXIF's number for a rotation that a sidecar states.
    tag_groups: tuple[tuple[str, ...], ...] = ()  # `tags` by their sources, if there are several.
    faults: tuple[str, ...] = ()  # What could not be read of it. It is then never public.
    marks: tuple[str, ...] = ()  # How its owner has put it away, such as "deleted" or "hidden".
    related: tuple[pathlib.Path, ...] = ()  # Other files of the same photo, such as its edits.
    crop: Region | None = None  # What an editor shows of the stored picture, if not all of it.
    is_encoding_guessed: bool = False  # Whether its tags may be in another code page than was read.
    group: str = ""  # Such as its album.
    id_prefix: str = ""  # The folder that a command has put before its path within that folder.
    score: float | None = None  # Another model's probability that it is private.
    features: np.ndarray | None = dataclasses.field(default=None, compare=False)  # [width]

    @property
    def possible_marks(self) -> tuple[str, ...]:
        """`marks`, and a word for each fault: what could not be read may hold others, or a crop."""
        if not self.faults:
            return self.marks
        sums = (zlib.crc32(fault.encode(errors="replace")) for fault in self.faults)
        return (*self.marks, *(f"damaged-{x:08x}" for x in sums))

    @property
    def part(self) -> str:
        """`split` as "train", "validation" or "test"; empty if it is none of those."""
        return SPLIT_NAMES.get(self.split.casefold(), "")
