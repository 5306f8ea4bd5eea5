"""The one path from whatever a user has to records of photos."""

import dataclasses
import itertools
import os
import pathlib
from collections.abc import Collection, Iterable, Iterator

from tagkd.core.console import log, progress, report_count
from tagkd.core.errors import UserError, require
from tagkd.core.files import PathLike, is_tfds
from tagkd.data import labels, streams, tfds_source
from tagkd.data.library import folders
from tagkd.data.options import TableOptions
from tagkd.data.records import MAX_TAGS, Record
from tagkd.data.tables import flickr, formats, rows, yfcc


def read_records(
    path: PathLike,
    options: TableOptions | None = None,
    *,
    required: Collection[str] = ("tags",),
    ids_are_files: bool = False,
) -> Iterator[Record]:
    """Streams the photos of a table, a folder, a photo file, `tfds:NAME`, or `-` for the input.

    A table must have a column for each `required` role: `id`, `tags`, `label` or `split`. Without
    an id column, its rows are numbered from 1. With `ids_are_files`, a column of file names is
    preferred to one named `id`. In a folder, a photo's id is its path within the folder.
    """
    require(path := os.fspath(path), "a path is empty")
    options, file = options or TableOptions(), tfds_source.local_path(path)
    if is_tfds(path):
        records = _from_table(str(file / tfds_source.TABLE), options, required, ids_are_files)
    elif path != "-" and file.is_dir():
        records = _from_folder(file, options, required)
    elif folders.holds_keywords(file):
        require(file.exists(), f"no such file: {path}")
        yield from _limited(_from_photos([folders.single(file)], None, options), options)
        return
    else:
        records = _from_table(path, options, required, ids_are_files)
    first = next(records, None)
    if first is None:
        name = streams.display_name(path)
        raise UserError(f"{name} is empty: it has no row or photo that can be read")
    yield from _limited(itertools.chain([first], records), options)


def _limited(records: Iterable[Record], options: TableOptions) -> Iterator[Record]:
    for record in records:
        if len(record.tags) <= MAX_TAGS:
            yield record
        else:
            options.reject(f"{record.place}: more than {MAX_TAGS:,} tags")


def _from_table(
    path: str, options: TableOptions, required: Collection[str], ids_are_files: bool = False
) -> Iterator[Record]:
    name = streams.display_name(path)
    with streams.open_seekable(path) as file:
        if not options.headerless and yfcc.recognises(file, name):
            require(set(required) <= {"id", "tags"}, f"{name} is YFCC100M's, which has no labels")
            yield from yfcc.records(file, name, options)
        else:
            with formats.open_table(file, name, options) as table:
                yield from rows.records(table, options, required, ids_are_files)


def _keywords(photo: folders.PhotoFile, options: TableOptions) -> tuple[tuple[str, ...], bool]:
    """A photo's keywords, and whether all of its files could be read."""
    tags, faults = photo.keywords()
    for fault in faults:
        options.reject(fault)
    return tuple(tags), not faults


def _from_photos(
    photos: Collection[folders.PhotoFile], root: pathlib.Path | None, options: TableOptions
) -> Iterator[Record]:
    """Folders named `private` and `public` give labels, and `train` and the like give splits."""
    with progress("reading keywords", len(photos), "photos") as bar:
        for photo in photos:
            place = folders.as_text(photo.path)
            name = folders.identifier(photo.path, root) if root else place
            above = name.casefold().split("/")[:-1] if root else []
            label = next((x for x in reversed(above) if x in labels.LABEL_NAMES), "")
            split = above[0] if label and above[0] in labels.PART_NAMES else ""
            tags, is_whole = _keywords(photo, options)
            if tags or is_whole:
                yield Record(name, tags, label, split, place)
            bar.update()


def _from_export(paths: Iterable[pathlib.Path], options: TableOptions) -> Iterator[Record]:
    restricted = 0
    for path in paths:
        try:
            records = list(_from_table(str(path), options, ("id", "tags")))
        except UserError as error:
            options.reject(str(error))
            continue
        for record in records:
            if record.label and record.label.casefold() not in labels.LABEL_NAMES:
                record.label, restricted = "private", restricted + 1
            yield record
    if restricted:
        log.info("%d photos for friends or family only count as private", restricted)


def _from_metadata(
    table: pathlib.Path, root: pathlib.Path, options: TableOptions, required: Collection[str]
) -> Iterator[Record]:
    part = labels.PART_NAMES.get(table.parent.name.casefold(), "") if table.parent != root else ""
    for record in _from_table(str(table), options, required, ids_are_files=True):
        name = folders.identifier(folders.named_file(table.parent, record.id), root)
        yield dataclasses.replace(record, id=name, split=record.split or part)


def _from_folder(
    root: pathlib.Path, options: TableOptions, required: Collection[str]
) -> Iterator[Record]:
    """A Flickr export; or else photos, described by a metadata table above them or by keywords."""
    paths = list(folders.all_files(root))
    exported = [path for path in paths if flickr.EXPORT_NAME.fullmatch(path.name)]
    homes = dict.fromkeys(path.parent for path in paths if path.name.lower() in folders.METADATA)
    listed = set()
    if exported:
        log.info("%s is read as a Flickr export, of %d photos", root, len(exported))
        yield from _from_export(exported, options)
        found = map(folders.Finder(root), (path.stem.partition("_")[2] for path in exported))
        listed |= {folders.identifier(path, root) for path in found if path}
    described = bool(exported or homes)
    tables_too = (".json", ".csv", ".jsonl", ".parquet") * described
    found_files = folders.with_sidecars(x for x in paths if x.suffix.lower() not in tables_too)
    require(described or found_files, f"{root} has no photos")
    photos = {folders.identifier(photo.path, root): photo for photo in found_files}
    for table in filter(None, map(folders.metadata_in, homes)):
        # The table may hold only labels or captions, and leave the tags to the photos' keywords.
        for record in _from_metadata(table, root, options, {"id", *required} - {"tags"}):
            listed.add(record.id)
            if not record.tags and record.id in photos:
                record.tags = _keywords(photos[record.id], options)[0]
            yield record
    others = {name: photo for name, photo in photos.items() if name not in listed}
    if described:
        report_count(f"photos that nothing in {root} lists, read for their keywords", list(others))
    yield from _from_photos(others.values(), root, options)
