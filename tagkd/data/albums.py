"""Collections of photos to classify: class folders, a folder with metadata, or YFCC100M."""

import dataclasses
import os
import pathlib
import re
from collections.abc import Collection, Iterable, Iterator

from tagkd.core.console import log, report_count
from tagkd.core.errors import require, some
from tagkd.data import images, labels
from tagkd.data.cleaning import Tags, clean_tag, clean_tags
from tagkd.data.options import TableOptions
from tagkd.data.reader import read_records
from tagkd.data.yfcc import read_yfcc

METADATA = ("metadata.csv", "metadata.jsonl", "metadata.parquet")


@dataclasses.dataclass(frozen=True, slots=True)
class Photo:
    """One photo of an album. Whatever is not known of it is empty."""

    id: str
    path: pathlib.Path | None
    tags: Tags = ()  # Cleaned.
    label: str = ""
    part: str = ""


def _visible_folders(folder: pathlib.Path) -> list[pathlib.Path]:
    return sorted(path for path in folder.iterdir() if path.is_dir() and not _is_hidden(path.name))


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "@eaDir", "Thumbs.db", "desktop.ini")


def photo_files(folder: pathlib.Path) -> Iterator[pathlib.Path]:
    """Every photo under `folder`, in the order of their paths."""
    return filter(images.is_photo, _files(folder))


def _files(folder: pathlib.Path) -> Iterator[pathlib.Path]:
    seen = set()  # Linked folders are followed, each once.
    for root, folders, names in os.walk(folder, followlinks=True):
        if os.path.realpath(root) in seen:
            folders.clear()
            continue
        seen.add(os.path.realpath(root))
        folders[:] = sorted(name for name in folders if not _is_hidden(name))
        yield from (pathlib.Path(root, name) for name in sorted(names) if not _is_hidden(name))


def _identifier(path: pathlib.Path, root: pathlib.Path) -> str:
    # A name that is not valid UTF-8 could not be written to a results file.
    return (
        os.fsencode(os.path.relpath(path, root))
        .decode(errors="backslashreplace")
        .replace(os.sep, "/")
    )


def _from_class_folders(
    folder: pathlib.Path, root: pathlib.Path, part: str, classes: Collection[str]
) -> list[Photo]:
    loose = [
        (path, "")
        for path in sorted(folder.iterdir())
        if images.is_photo(path) and not path.is_dir()
    ]
    filed = [
        (path, child.name)
        for child in _visible_folders(folder)
        if not classes or child.name in classes
        for path in _files(child)
    ]
    others = [_identifier(path, root) for path, _ in loose + filed if not images.is_photo(path)]
    report_count("files left out because their names are not those of photos", others)
    photos = [(path, label) for path, label in loose + filed if images.is_photo(path)]
    return [Photo(_identifier(path, root), path, (), label, part) for path, label in photos]


def _from_metadata(
    table: pathlib.Path, root: pathlib.Path, part: str, options: TableOptions, need_files: bool
) -> list[Photo]:
    photos: dict[str, Photo] = {}
    for record in read_records(str(table), options, required=("id",), ids_are_files=True):
        path = table.parent / record.id.replace("\\", "/")
        new = Photo(
            _identifier(path, root),
            path if os.path.isfile(path) else None,
            clean_tags(record.tags),
            record.label,
            labels.part_name(record) or part,
        )
        old = photos.setdefault(new.id, new)
        require(
            (old.label, old.part) == (new.label, new.part),
            f"{record.place}: {record.id!r} is listed before, with another label or split",
        )
        photos[new.id] = dataclasses.replace(new, tags=clean_tags(old.tags + new.tags))
    if not need_files:
        return _with_folder_facts(list(photos.values()), table)
    absent = [photo.id for photo in photos.values() if not photo.path]
    require(
        len(absent) < len(photos), f"none of the photos that {table} names is there: {some(absent)}"
    )
    report_count(f"photos that {table} names and the folder lacks", absent)
    present = (_identifier(path, root) for path in photo_files(table.parent))
    report_count(
        f"photos left out because {table} does not name them",
        [i for i in present if i not in photos],
    )
    return _with_folder_facts([photo for photo in photos.values() if photo.path], table)


def _metadata_in(folder: pathlib.Path) -> pathlib.Path | None:
    found = [path for path in sorted(folder.iterdir()) if path.name.lower() in METADATA]
    require(
        len(found) < 2, f"{folder} has {some(path.name for path in found)}; give one as the path"
    )
    return found[0] if found else None


def _split_folders(root: pathlib.Path) -> dict[pathlib.Path, str]:
    """The folders that hold class folders or metadata, each with the part that it is."""
    children = _visible_folders(root)
    # `train` beside `bus` and `car` is a class: it has no folders or metadata of its own.
    parts = {
        child: part
        for child in children
        if (part := _part_of(child.name)) and (_visible_folders(child) or _metadata_in(child))
    }
    if parts:
        parts |= {child: part for child in children if (part := _part_of(child.name))}
        others = [child.name for child in children if child not in parts]
        report_count("folders left out because they are not a split", others)
    return parts or {root: ""}


def _part_of(folder_name: str) -> str:
    """The part that a folder such as `val` or `seg_train` is, or nothing."""
    words = re.findall("[a-z]+", folder_name.casefold())
    return next((labels.PART_NAMES[word] for word in words if word in labels.PART_NAMES), "")


def _with_folder_facts(photos: list[Photo], table: pathlib.Path) -> list[Photo]:
    """Takes parts and labels from paths of the form `[split/][class/]photo`, if it has none."""
    folders = [photo.id.split("/")[:-1] for photo in photos]
    parts = [_part_of(names[0]) if names else "" for names in folders]
    if all(parts) and not any(photo.part for photo in photos):
        log.info("%s has no splits, so they are taken from the folders' names", table)
        photos = [dataclasses.replace(p, part=x) for p, x in zip(photos, parts, strict=True)]
    classes = ["".join(names[all(parts) :][:1]) for names in folders]
    if len(set(classes) - {""}) > 1 and not any(photo.label for photo in photos):
        log.info("%s has no labels, so they are taken from the folders' names", table)
        photos = [dataclasses.replace(p, label=x) for p, x in zip(photos, classes, strict=True)]
    return photos


def _one_spelling(photos: Iterable[Photo]) -> list[Photo]:
    """Labels that differ only in case or spacing are one class, under its first spelling."""
    spellings: dict[str, str] = {}
    merged, result = set(), []
    for photo in photos:
        label = spellings.setdefault(" ".join(photo.label.casefold().split()), photo.label)
        if label != photo.label:
            merged.add(photo.label)
        result.append(dataclasses.replace(photo, label=label))
    report_count("labels read as another spelling of the same class", sorted(merged))
    return result


def read_album(
    path: str,
    options: TableOptions | None = None,
    classes: Collection[str] = (),
    need_files: bool = True,
) -> list[Photo]:
    """The photos of a folder, or of a metadata table whose file names are relative to it.

    Args:
        path: A table; a folder with `[split/]metadata.csv`; or one of `[split/]class/photo`.
        options: Settles what is ambiguous in a table.
        classes: If given, class folders of other names are not searched.
        need_files: False if the photos' features come from elsewhere, so that files may be absent.
    """
    root, options = pathlib.Path(path).expanduser().absolute(), options or TableOptions()
    require(root.exists(), f"no such file or folder: {path}")
    if not root.is_dir():
        return _one_spelling(_from_metadata(root, root.parent, "", options, need_files))
    parts = {root: ""} if _metadata_in(root) else _split_folders(root)
    photos = []
    for folder, part in parts.items():
        if table := _metadata_in(folder):
            photos += _from_metadata(table, root, part, options, need_files)
        else:
            photos += _from_class_folders(folder, root, part, classes)
    require(photos, f"{path} has no photos" + f" of the classes {some(classes)}" * bool(classes))
    return _one_spelling(photos)


def read_yfcc_album(folder: str, metadata: str, keyword: str) -> list[Photo]:
    """The photos in `folder`, each named by its Flickr id, that YFCC100M tags with `keyword`."""
    root, keyword = pathlib.Path(folder).expanduser().absolute(), clean_tag(keyword)
    require(root.is_dir(), f"no such folder: {folder}")
    # Flickr's own file names are `<id>_<secret>.jpg`.
    files = {path.stem.split("_")[0]: path for path in photo_files(root)}
    require(files, f"{folder} has no photos")
    photos, absent = {}, []
    for record in read_yfcc(metadata):
        tags = clean_tags(record.tags)
        if not keyword or any(f" {keyword} " in f" {tag} " for tag in tags):
            if record.id in files:
                own = tuple(tag for tag in tags if tag != keyword)  # All of them have that one.
                photos[record.id] = Photo(record.id, files[record.id], own)
            else:
                absent.append(record.id)
    require(photos, f"no photo in {folder} is listed in {metadata} with the tag {keyword!r}")
    report_count(f"photos that {metadata} names and the folder lacks", absent)
    log.info("%s of the %s photos in %s are used", f"{len(photos):,}", f"{len(files):,}", folder)
    return list(photos.values())
