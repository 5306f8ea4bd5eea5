"""Pairs a photo with the files beside it that describe it, by their names."""

import os
import pathlib
import re
from collections.abc import Iterator, Sequence

from tagkd.media import placeholders
from tagkd.media.metadata.inspection import SIDECAR_SUFFIXES
from tagkd.media.names import folded

_TAKEOUT = ".supplemental-metadata"
_TAKEOUT_LENGTH = 46  # Takeout cuts a sidecar's name here, before any twin's number and `.json`.
_TWIN = re.compile(r"(.*)(\(\d+\))")
_EDITED = re.compile(r"(.+)-[^\W\d_]+")  # Takeout's `-edited`, in any language and however cut.
_DUPLICATE = re.compile(r"(.+)_\d\d(\.\w+)")  # darktable's `IMG_01.NEF.xmp`.
# What Syncthing, Dropbox and Nextcloud add to the name of one of two versions of a file.
_CONFLICT = re.compile(r"\.sync-conflict-[\w-]+| \([^()]*conflicted copy[^()]*\)")


def _takeout_names(stem: str, suffix: str) -> Iterator[str]:
    """What Takeout may have called the sidecar of `IMG.jpg`, `IMG(1).jpg` or `IMG-edited.jpg`."""
    originals = [(stem, "")]
    if twin := _TWIN.fullmatch(stem):
        originals.append((twin[1], twin[2]))
    for original, number in list(originals):
        if edited := _EDITED.fullmatch(original):
            originals.append((edited[1], number))
    for original, number in originals:
        whole = original + suffix + _TAKEOUT
        lengths = {_TAKEOUT_LENGTH, *range(len(original + suffix), len(whole) + 1)}
        yield from (whole[:length] + number for length in sorted(lengths))


class Sidecars:
    """The files of one folder that are named like sidecars."""

    def __init__(self, folder: pathlib.Path, names: Sequence[str]):
        self._by_stem: dict[str, list[pathlib.Path]] = {}
        self._has_json = False
        keys = set(map(folded, names))
        for name in names:
            stem, suffix = os.path.splitext(folded(placeholders.real_name(name)))
            if suffix in SIDECAR_SUFFIXES and not name.startswith("._"):
                self._has_json |= suffix == ".json"
                duplicate = stem not in keys and _DUPLICATE.fullmatch(stem)
                if duplicate and duplicate[1] + duplicate[2] in keys:
                    stem = duplicate[1] + duplicate[2]
                if suffix == ".aae":  # `IMG_O0001.AAE` belongs to `IMG_0001` too.
                    stem = stem.replace("img_o", "img_")
                for key in {stem, _CONFLICT.sub("", stem)}:
                    self._by_stem.setdefault(key, []).append(folder / name)

    def of(self, photo: pathlib.Path) -> list[pathlib.Path]:
        """Those of `IMG.NEF`: `IMG.NEF.xmp`, `IMG.xmp`, the same in JSON, and Takeout's."""
        if not self._by_stem:
            return []
        name = folded(photo.name)
        stem, suffix = os.path.splitext(name)
        found = [*self._by_stem.get(name, ()), *self._by_stem.get(stem, ())]
        for candidate in _takeout_names(stem, suffix) if self._has_json else ():
            found += [x for x in self._by_stem.get(candidate, ()) if x.suffix.lower() == ".json"]
        return [path for path in dict.fromkeys(found) if path != photo]
