"""One photo's evidence, added up: its own file's, its sidecars', and that of any row about it."""

import dataclasses
import functools
import pathlib
from collections.abc import Iterable

from tagkd.data import fields
from tagkd.data.library import paths
from tagkd.data.library.metadata import inspection
from tagkd.data.library.sidecars import Sidecars
from tagkd.data.reading import Reading
from tagkd.data.records import Photo

NOT_A_PHOTO = "it is not a photo, nor a sidecar of one"


class PhotoFiles:
    """Reads photo files for one `Reading`. It lists each folder once, to find sidecars."""

    def __init__(self, reading: Reading):
        self._reading = reading
        self._inspect = reading.inspect or inspection.inspect
        self._sidecars_in = functools.lru_cache(maxsize=256)(Sidecars)

    def read(self, path: pathlib.Path, identifier: str) -> Photo:
        """What a file and its sidecars say. If it is no photo, its `kind` is empty."""
        own = self._inspect(path)
        photo = Photo(identifier, path, own.keywords, place=paths.as_text(path), kind=own.kind)
        photo.exposes = own.exposes
        photo.faults = own.faults
        if own.kind not in inspection.MEDIA:
            return photo
        sidecars = self._sidecars_in(path.parent)
        photo.faults += sidecars.faults
        groups = [own.keywords]
        for sidecar in filter(pathlib.Path.is_file, sidecars.of(path)):
            facts = self._inspect(sidecar)
            if facts.kind == "sidecar":
                self._reading.ledger.harmless[sidecar] = "a sidecar"
                photo.tags = tuple(fields.without_cut_copies(photo.tags + facts.keywords))
                groups.append(facts.keywords)
                photo.exposes = fields.in_order(photo.exposes + facts.exposes)
                photo.faults += tuple(f"{paths.as_text(sidecar.name)}: {x}" for x in facts.faults)
                # Some decoders have applied the file's own rotation already.
                if facts.orientation not in (0, own.orientation or 1):
                    photo.orientation = facts.orientation
        photo.tag_groups = _several(groups)
        return photo


def _several(groups: Iterable[tuple[str, ...]]) -> tuple[tuple[str, ...], ...]:
    distinct = tuple(dict.fromkeys(filter(None, groups)))
    return distinct if len(distinct) > 1 else ()


def with_file(row: Photo, own: Photo) -> Photo:
    """A table's `row`, with what its file and that file's sidecars say."""
    photo = joined(row, own)
    photo.tag_groups = _several([row.tags, *(own.tag_groups or [own.tags])])
    if not own.kind and not own.faults:
        photo.faults += (NOT_A_PHOTO,)
    return photo


def joined(row: Photo, other: Photo) -> Photo:
    """`row` with all that `other` knows of the same photo. Nothing of either is lost."""
    own = set(row.tags)
    return dataclasses.replace(
        row,
        path=row.path or other.path,
        tags=row.tags + tuple(tag for tag in other.tags if tag not in own),
        label=row.label or other.label,
        split=row.split or other.split,
        kind=row.kind or other.kind,
        exposes=fields.in_order(row.exposes + other.exposes),
        orientation=row.orientation or other.orientation,
        tag_groups=_several(row.tag_groups + other.tag_groups),
        faults=tuple(dict.fromkeys(row.faults + other.faults)),
    )
