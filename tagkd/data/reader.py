"""The one path from whatever a user has to photos."""

import dataclasses
import os
from collections.abc import Callable, Collection, Iterator
from typing import IO, NamedTuple

from tagkd.core.errors import require
from tagkd.core.files import PathLike, is_tfds, local
from tagkd.data import streams, tfds_source
from tagkd.data.context import ReadContext
from tagkd.data.library import folders, listings
from tagkd.data.library.photo_files import PhotoFiles, with_file
from tagkd.data.options import TableOptions
from tagkd.data.records import MAX_TAGS, Photo
from tagkd.data.tables.formats import read_table
from tagkd.media import paths
from tagkd.media.metadata import inspection

_SHORTEST_FLICKR_ID = 7  # A shorter number beside other files is a row's.


class SourceKind(NamedTuple):
    """A kind of thing that holds photos.

    Where `read` gives a photo only a `path`, that file's own evidence is added for it.
    """

    recognises: Callable[[str], bool]  # From the path that the user gave.
    read: Callable[[str, ReadContext], Iterator[Photo]]
    opens_files: bool = False  # Whether `read` has added that evidence itself.


def _read_photo_file(path: str, context: ReadContext) -> Iterator[Photo]:
    require(local(path).exists(), f"no such file: {path}")
    yield PhotoFiles(context).read(local(path), paths.as_text(local(path)))


def _read_table_and_files(path: str, context: ReadContext) -> Iterator[Photo]:
    """A table's rows, each with the file beside the table that it names."""
    table = local(path)
    find = paths.Finder(table.parent)
    # Any other table may well be far from its photos.
    needs_files = table.name.lower() in listings.METADATA and find.has_photos()
    present = absent = 0
    for row in read_table(path, context):
        name = row.file_name or row.id
        if context.ids_are_files or needs_files or "." in name:
            row.listed_in = table
            row.path = find(name)
            if row.path:
                present += 1
            elif needs_files:
                row.faults += listings.absence(row, name)
            elif not name.isdigit():
                absent += 1
        elif context.finds_flickr_ids and len(name) >= _SHORTEST_FLICKR_ID:
            row.path = find.by_flickr_id.get(name)
            row.kind = "image" if row.path else ""  # Only to be shown: a report changes no answer.
        yield row
    if present and absent and "tags" in context.required:
        context.skipped.doubt(f"{path}: {absent:,} of the files that it names are not there")


def _read_tfds(name: str, context: ReadContext) -> Iterator[Photo]:
    return _read_table_and_files(str(tfds_source.local_path(name) / tfds_source.TABLE), context)


def _read_folder(path: str, context: ReadContext) -> Iterator[Photo]:
    return folders.read_folder(local(path), context)


# The first that recognises a path reads it, so `table` stays last.
SOURCES = {
    "tfds": SourceKind(is_tfds, _read_tfds),
    "folder": SourceKind(
        lambda path: path != "-" and local(path).is_dir(), _read_folder, opens_files=True
    ),
    "photo": SourceKind(lambda path: inspection.is_photo_file(local(path)), _read_photo_file),
    "table": SourceKind(lambda path: True, _read_table_and_files),
}


def kind_of(path: str) -> str:
    """Which of `SOURCES` reads a path."""
    require(path, "a path is empty")
    return next(name for name, kind in SOURCES.items() if kind.recognises(path))


def read_photos(source: streams.Source, context: ReadContext) -> Iterator[Photo]:
    """Every photo and video of a source, also those that could not be read: see their `faults`."""
    opens_files = False
    if isinstance(source, str):
        kind = SOURCES[kind_of(source)]
        photos = kind.read(source, context)
        opens_files = kind.opens_files
    else:
        photos = read_table(source, context)
    files = PhotoFiles(context, local(source).parent if isinstance(source, str) else None)
    is_empty = True
    for photo in photos:
        is_empty = False
        if photo.path and not photo.kind and not opens_files:
            photo = with_file(photo, files.read(photo.path, photo.id))
        if within_limit(photo, context):
            yield photo
    name = streams.display_name(source)
    require(not is_empty, f"{name} is empty: it has no row or photo that can be read")


def within_limit(photo: Photo, context: ReadContext) -> bool:
    """Rejects a photo that has too many tags."""
    if len(photo.tags) <= MAX_TAGS:
        return True
    if photo.path:
        context.skipped.reject_file(photo.path, f"more than {MAX_TAGS:,} tags")
    else:
        context.skipped.reject(f"{photo.origin}: more than {MAX_TAGS:,} tags")
    return False


def read_records(
    path: PathLike | IO[bytes] | IO[str],
    options: TableOptions | ReadContext | None = None,
    *,
    required: Collection[str] = ("tags",),
    ids_are_files: bool = False,
) -> Iterator[Photo]:
    """Streams the photos of a table, a folder, a photo file, `tfds:NAME`, or `-` for the input.

    This is `read_photos` for those who need tags: a file that gave none, and has a fault, is an
    error, or is left out by name. In a folder, a photo's id is its path within the folder.

    Args:
        path: The source. A table may also be an open file.
        options: Settles what is ambiguous in a table.
        required: The roles for which a table must have columns: `id`, `tags`, `label` or `split`.
            Without an id column, its rows are numbered from 1.
        ids_are_files: Whether to prefer a column of file names to one named `id`.
    """
    context = dataclasses.replace(
        ReadContext.of(options), required=required, ids_are_files=ids_are_files
    )
    skipped = context.skipped
    for photo in read_photos(os.fspath(path) if isinstance(path, os.PathLike) else path, context):
        if not photo.faults:
            yield photo
        elif photo.tags or not photo.path:
            report_faults(photo, context)
            yield photo
        elif photo.kind == "video":
            skipped.leave_out(photo.path, photo.faults[0])
        else:
            skipped.reject_file(photo.path, "; ".join(photo.faults))


def report_faults(photo: Photo, context: ReadContext) -> None:
    """Names what could not be read of a photo that is used all the same."""
    for fault in photo.faults:
        context.skipped.doubt(f"{paths.as_text(photo.path)}: {fault}" if photo.path else fault)
