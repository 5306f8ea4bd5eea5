"""The files within a folder that list its photos: metadata tables, and a Flickr export."""

import dataclasses
import pathlib
from collections.abc import Iterator, Sequence

from tagkd.core.console import log
from tagkd.core.errors import MissingPackageError, UserError
from tagkd.data.context import ReadContext
from tagkd.data.labels import LABEL_NAMES
from tagkd.data.records import SPLIT_NAMES, Photo
from tagkd.data.tables import flickr
from tagkd.data.tables.formats import read_table
from tagkd.media import paths
from tagkd.media.metadata import inspection

METADATA = ("metadata.csv", "metadata.jsonl", "metadata.parquet")  # Hugging Face's names.


def has_table(folder: pathlib.Path) -> bool:
    """Whether a metadata table lies in `folder` itself."""
    return any(path.name.lower() in METADATA for path in folder.iterdir())


def is_listing(path: pathlib.Path) -> bool:
    """Whether a file is one."""
    is_named = path.name.lower() in METADATA or flickr.EXPORT_NAME.fullmatch(path.name)
    return bool(is_named) and not inspection.holds_media(path)


def rows(
    listings: Sequence[pathlib.Path], root: pathlib.Path, context: ReadContext
) -> Iterator[Photo]:
    """The photos that they list, each with its file if that is there."""
    tables = [path for path in listings if path.name.lower() in METADATA]
    exported = [path for path in listings if path.name.lower() not in METADATA]
    if exported:
        log.info("%s is read as a Flickr export, of %d photos", root, len(exported))
        yield from _of_export(exported, root, context.needing("id", "tags"))
    # A table may hold only labels or captions, and leave the tags to the photos' keywords.
    required = {"id", *context.required} - {"tags"}
    for table in tables:
        yield from _of_table(
            table, root, dataclasses.replace(context, required=required, ids_are_files=True)
        )


def absence(row: Photo, name: str) -> tuple[str, ...]:
    """The fault of a row whose file is not there. A number may be the id of a photo on Flickr."""
    return () if name.isdigit() else (f"{row.origin}: there is no file {name}",)


def _read(listing: pathlib.Path, context: ReadContext) -> list[Photo]:
    try:
        found = list(read_table(str(listing), context))
    except MissingPackageError:
        raise
    except UserError as error:
        context.skipped.reject_file(listing, str(error))
        return []
    context.skipped.ignored[listing] = "a list of photos"
    return found


def _of_export(
    files: Sequence[pathlib.Path], root: pathlib.Path, context: ReadContext
) -> Iterator[Photo]:
    find = paths.Finder(root)
    restricted = 0
    for file in files:
        for photo in _read(file, context):
            photo.path = find(photo.id)
            photo.listed_in = root
            if photo.label and photo.label.casefold() not in LABEL_NAMES:
                photo.label = "private"
                restricted += 1
            yield photo
    if restricted:
        log.info("%d photos for friends or family only count as private", restricted)


def _of_table(table: pathlib.Path, root: pathlib.Path, context: ReadContext) -> Iterator[Photo]:
    home = table.parent
    find = paths.Finder(home)
    split = SPLIT_NAMES.get(home.name.casefold(), "") if home != root else ""
    for photo in _read(table, context):
        photo.path = find(photo.id)
        photo.listed_in = table
        photo.id = paths.identifier(paths.named_file(home, photo.id), root)
        photo.split = photo.split or split
        yield photo
