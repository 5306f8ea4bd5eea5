"""One photo's evidence, added up: its own file's, its sidecars', and that of any row about it."""

import dataclasses
import functools
import pathlib
from collections.abc import Iterable

from tagkd.data.context import ReadContext
from tagkd.data.records import Photo
from tagkd.media import paths
from tagkd.media.metadata import fields, inspection
from tagkd.media.sidecars import Sidecars

NOT_A_PHOTO = "it is not a photo, nor a sidecar of one"


class PhotoFiles:
    """Reads photo files for one `ReadContext`. It lists each folder once, to find sidecars."""

    def __init__(self, context: ReadContext):
        self._reading = context
        self._inspect = context.inspect or inspection.inspect
        self._sidecars_in = functools.lru_cache(maxsize=256)(Sidecars)

    def read(self, path: pathlib.Path, identifier: str) -> Photo:
        """What a file and its sidecars say. If it is no photo, its `kind` is empty."""
        own = self._inspect(path)
        photo = Photo(identifier, path, own.keywords, origin=paths.as_text(path), kind=own.kind)
        photo.exposes = own.exposes
        photo.faults = own.faults
        if own.kind not in inspection.MEDIA:
            return photo
        sidecars = self._sidecars_in(path.parent)
        photo.faults += sidecars.faults
        groups = [own.keywords]
        for sidecar in filter(pathlib.Path.is_file, sidecars.of(path)):
            metadata = self._inspect(sidecar)
            if metadata.kind == "sidecar":
                self._reading.skipped.ignored[sidecar] = "a sidecar"
                photo.tags = tuple(fields.without_cut_copies(photo.tags + metadata.keywords))
                groups.append(metadata.keywords)
                photo.exposes = fields.in_order(photo.exposes + metadata.exposes)
                photo.faults += tuple(
                    f"{paths.as_text(sidecar.name)}: {x}" for x in metadata.faults
                )
                # Some decoders have applied the file's own rotation already.
                if metadata.orientation not in (0, own.orientation or 1):
                    photo.orientation = metadata.orientation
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
