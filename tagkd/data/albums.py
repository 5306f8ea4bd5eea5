"""Photos to classify: those of any source that have pixels, with their classes and splits."""

import dataclasses
import os
import pathlib
import re
from collections.abc import Collection, Iterable, Mapping, Sequence

from tagkd.core.console import log, report_count
from tagkd.core.errors import require, some
from tagkd.core.files import PathLike
from tagkd.data import labels, reader, sources, tfds_source
from tagkd.data.cleaning import clean_tags
from tagkd.data.context import ReadContext
from tagkd.data.library import listings
from tagkd.data.options import TableOptions
from tagkd.data.records import SPLIT_NAMES, Photo
from tagkd.media import paths, walk

_WITHOUT_PIXELS = {
    "raw": "it is a raw file, and classes are learnt from developed photos",
    "video": "it is a video",
    "sidecar": "it is a sidecar without its photo",
    "": "it is not a photo",
}


def read_album(
    path: PathLike,
    options: TableOptions | ReadContext | None = None,
    *,
    classes: Collection[str] = (),
    need_files: bool = True,
    everything: bool = False,
) -> list[Photo]:
    """The photos of a folder, or of a table whose file names are relative to it. Tags are cleaned.

    Args:
        path: A table; a Flickr export; `tfds:NAME`; a folder with `[split/]metadata.csv`; or one
            of `[split/][class/]photo`.
        options: Settles what is ambiguous in a table.
        classes: If given, class folders of other names are not searched.
        need_files: False if the photos' features come from elsewhere, so that files may be absent.
        everything: Take each photo under the folder, listed or not, and leave labels and parts out.
    """
    path = os.fspath(path)
    given = tfds_source.local_path(path).absolute()
    require(given.exists(), f"no such file or folder: {path}")
    context = dataclasses.replace(ReadContext.of(options), required=("id",), ids_are_files=True)
    if not given.is_dir():
        album = _listed(_read(given, context), given.parent, "", need_files)
    elif everything:
        album = photos_with_pixels(given, context)
    else:
        album = _from_folders(given, context, classes, need_files)
    require(
        album, f"{path} has no photos" + (f" of the classes {some(classes)}" if classes else "")
    )
    return _one_spelling([dataclasses.replace(x, tags=clean_tags(x.tags)) for x in album])


def _read(source: pathlib.Path, context: ReadContext) -> list[Photo]:
    """What the one reader gives, without the files that have no pixels to learn from."""
    photos = []
    for photo in reader.read_photos(str(source), context):
        if photo.path and photo.kind != "image":
            context.skipped.leave_out(photo.path, _WITHOUT_PIXELS[photo.kind])
        else:
            photos.append(photo)
    report_count(
        "photos whose keywords cannot all be read", [x.id for x in photos if x.path and x.faults]
    )
    return photos


def photos_with_pixels(source: pathlib.Path, context: ReadContext) -> list[Photo]:
    """The photo files of a source by their paths, whether or not a table names them."""
    return _unlabelled(_read(source, context.needing("id")), source)


def photos_among(inputs: Sequence[str], context: ReadContext) -> list[Photo]:
    """Those of a command's inputs, each of which is a photo or a folder."""
    sources.check_paths(inputs)
    photos = []
    for path in map(tfds_source.local_path, inputs):
        require(reader.kind_of(str(path)) != "table", f"{path} is not a photo or a folder")
        photos += photos_with_pixels(path, context)
    require(photos, f"{inputs[0]} has no photos")
    return photos


def _in_folder_order(photos: Iterable[Photo], root: pathlib.Path) -> list[Photo]:
    """Those that have a file, each under the id of that file."""
    files = {photo.path: photo for photo in photos if photo.path}
    ordered = sorted(files, key=lambda file: (file.parent.parts, file.name))
    return [dataclasses.replace(files[file], id=paths.identifier(file, root)) for file in ordered]


def _unlabelled(photos: Sequence[Photo], root: pathlib.Path) -> list[Photo]:
    report_count(f"photos left out because {root} lacks them", [x.id for x in photos if not x.path])
    return [dataclasses.replace(x, label="", split="") for x in _in_folder_order(photos, root)]


def _from_folders(
    root: pathlib.Path, context: ReadContext, classes: Collection[str], need_files: bool
) -> list[Photo]:
    """Each split's photos: those that its table lists, or else those in its class folders."""
    homes = {root: ""} if listings.has_table(root) else _split_folders(root)
    above_classes = [home for home in homes if not listings.has_table(home)]

    def enters(folder: pathlib.Path) -> bool:
        if folder.name.startswith("."):
            context.skipped.leave_out(folder, "a hidden folder is no class")
            return False
        if folder.parent == root and root not in homes and folder not in homes:
            context.skipped.leave_out(folder, "the folders beside it are splits, and it is none")
            return False
        return not classes or folder.parent not in above_classes or folder.name in classes

    photos = _read(root, dataclasses.replace(context, enters=enters))
    if any(photo.listed_in == root for photo in photos):  # A Flickr export.
        homes = {root: ""}
        above_classes = []
    album = []
    taken = set()
    for home, split in homes.items():
        if home in above_classes:
            own = _from_class_folders(photos, home, root, split)
        else:
            rows = [x for x in photos if x.listed_in and home in (x.listed_in, x.listed_in.parent)]
            own = _listed(rows, root, split, need_files)
        album += own
        taken |= {photo.path for photo in own}
    if need_files:
        for photo in photos:
            if photo.path and photo.path not in taken:
                is_loose = root not in homes and photo.path.parent == root
                cause = "it is in no split's folder" if is_loose else "the table does not name it"
                context.skipped.leave_out(photo.path, cause)
    return album


def _from_class_folders(
    photos: Sequence[Photo], home: pathlib.Path, root: pathlib.Path, split: str
) -> list[Photo]:
    """The photos under `home`, each labelled by the top folder that it is in."""
    album = []
    depth = len(home.parts)
    for photo in _in_folder_order(photos, root):
        assert photo.path
        if photo.path.parts[:depth] == home.parts:
            label = photo.path.parts[depth] if len(photo.path.parts) > depth + 1 else ""
            album.append(dataclasses.replace(photo, label=label, split=split))
    return album


def _listed(rows: Sequence[Photo], root: pathlib.Path, split: str, need_files: bool) -> list[Photo]:
    """The photos of one table's `rows`, each under the id of its file."""
    if not rows:
        return []
    table = rows[0].listed_in
    photos: dict[str, Photo] = {}
    for row in rows:
        file = row.path if need_files or not row.id.isdigit() else None
        name = paths.identifier(file or paths.named_file(root, row.id), root)
        label = "" if row.label in labels.NO_LABEL else row.label
        new = dataclasses.replace(
            row, id=name, path=file, label=label, split=labels.checked_part(row) or split
        )
        old = photos.get(name)
        require(
            old is None or (old.label, old.split) == (new.label, new.split),
            f"{row.origin}: {row.id!r} is listed before, with another label or split",
        )
        photos[name] = dataclasses.replace(new, tags=old.tags + new.tags) if old else new
    album = list(photos.values())
    _require_one_label_each(album)
    if need_files:
        absent = [photo.id for photo in album if not photo.path]
        album = [photo for photo in album if photo.path]
        require(album, f"none of the photos that {table} names is there: {some(absent)}")
        report_count(f"photos that {table} names and the folder lacks", absent)
    return _with_folder_facts(album, str(table))


def _require_one_label_each(photos: Sequence[Photo]) -> None:
    """A comma may be part of a name, as in ImageNet's, unless each side of it is a class."""
    first_with = {photo.label: photo for photo in reversed(photos)}
    for label, photo in first_with.items():
        pieces = [piece.strip() for piece in label.split(",")]
        are_classes = len(pieces) > 1 and all(piece in first_with for piece in pieces)
        require(
            not are_classes and not re.search(r"[;|]\s*\S|^\[.*,.*\]$", label),
            f"{photo.origin}: {label!r} is several labels, and a photo can have one class only",
        )


def _subfolders(folder: pathlib.Path) -> list[pathlib.Path]:
    children = (path for path in sorted(folder.iterdir()) if path.is_dir())
    return [x for x in children if not x.name.startswith(".") and not walk.clutter_folder(x.name)]


def _split_folders(root: pathlib.Path) -> Mapping[pathlib.Path, str]:
    """The folders that hold class folders or metadata, each with the split that it is."""
    children = _subfolders(root)
    named = {child: split for child in children if (split := _split_named(child.name))}
    # `train` beside `bus` and `car` is a class: it has no folders or metadata of its own.
    nested = {x: split for x, split in named.items() if _subfolders(x) or listings.has_table(x)}
    are_all_splits = len(named) == len(children) and len(set(named.values())) > 1
    return {**nested, **named} if nested or are_all_splits else {root: ""}


def _split_named(folder_name: str) -> str:
    """The split that a folder such as `val` or `seg_train` is, or nothing."""
    words = re.findall("[a-z]+", folder_name.casefold())
    return next((SPLIT_NAMES[word] for word in words if word in SPLIT_NAMES), "")


def _with_folder_facts(photos: list[Photo], table: str) -> list[Photo]:
    """Takes splits and labels from paths of the form `[split/][class/]photo`, if it has none."""
    above = [photo.id.split("/")[:-1] for photo in photos]
    splits = [_split_named(names[0]) if names else "" for names in above]
    if all(splits):
        above = [names[1:] for names in above]
    if all(splits) and not any(photo.split for photo in photos):
        log.info("%s has no splits, so they are taken from the folders' names", table)
        photos = [dataclasses.replace(p, split=x) for p, x in zip(photos, splits, strict=True)]
    classes = [names[0] if names else "" for names in above]
    if len(set(classes) - {""}) > 1 and not any(photo.label for photo in photos):
        log.info("%s has no labels, so they are taken from the folders' names", table)
        photos = [dataclasses.replace(p, label=x) for p, x in zip(photos, classes, strict=True)]
    return photos


def _one_spelling(photos: Iterable[Photo]) -> list[Photo]:
    """Labels that differ only in case or spacing are one class, under its first spelling."""
    spellings: dict[str, str] = {}
    merged = set()
    result = []
    for photo in photos:
        label = spellings.setdefault(labels.name_key(photo.label), photo.label)
        if label != photo.label:
            merged.add(photo.label)
        result.append(dataclasses.replace(photo, label=label))
    report_count("labels read as another spelling of the same class", sorted(merged))
    return result
