"""Collections of photos to classify: class folders, a folder with metadata, or YFCC100M."""

import dataclasses
import os
import pathlib
import re
from collections.abc import Collection, Iterable

from tagkd.core.console import log, report_count
from tagkd.core.errors import require, some
from tagkd.core.files import PathLike, local
from tagkd.data import labels, tfds_source
from tagkd.data.cleaning import Tags, clean_tag, clean_tags
from tagkd.data.library import folders, images
from tagkd.data.options import TableOptions
from tagkd.data.reader import read_records
from tagkd.data.tables import flickr
from tagkd.data.tables.yfcc import read_yfcc


@dataclasses.dataclass(frozen=True, slots=True)
class Photo:
    """One photo of an album. Whatever is not known of it is empty."""

    id: str
    path: pathlib.Path | None
    tags: Tags = ()  # Cleaned.
    label: str = ""
    part: str = ""


def _visible_folders(folder: pathlib.Path) -> list[pathlib.Path]:
    children = sorted(folder.iterdir())
    return [path for path in children if path.is_dir() and not folders.is_hidden(path.name)]


def _from_class_folders(
    folder: pathlib.Path, root: pathlib.Path, part: str, classes: Collection[str]
) -> list[Photo]:
    """Photos with the keywords of their files, each labelled by the top folder that it is in."""
    loose = (x for x in sorted(folder.iterdir()) if x.is_file() and not folders.is_hidden(x.name))
    labelled = dict.fromkeys(loose, "") | {
        path: child.name
        for child in _visible_folders(folder)
        if not classes or child.name in classes
        for path in folders.all_files(child)
    }
    found, photos, unread = folders.with_sidecars(labelled), [], []
    others = [folders.identifier(x.path, root) for x in found if not images.is_photo(x.path)]
    report_count("raw files and lone sidecars left out, for want of pixels to read", others)
    for file in found:
        if images.is_photo(file.path):
            name, (tags, faults) = folders.identifier(file.path, root), file.keywords()
            unread += [name] * bool(faults)
            photos.append(Photo(name, file.path, clean_tags(tags), labelled[file.path], part))
    report_count("photos whose keywords cannot be read", unread)
    return photos


def _from_metadata(
    table: pathlib.Path, root: pathlib.Path, part: str, options: TableOptions, need_files: bool
) -> list[Photo]:
    """The photos that a table or a Flickr export lists."""
    photos: dict[str, Photo] = {}
    home = table if table.is_dir() else table.parent
    find = folders.Finder(home)
    for record in read_records(str(table), options, required=("id",), ids_are_files=True):
        path = find(record.id) if need_files or not record.id.isdigit() else None
        new = Photo(
            folders.identifier(path or folders.named_file(home, record.id), root),
            path,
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
    present = (folders.identifier(path, root) for path in folders.photo_files(home))
    report_count(
        f"photos left out because {table} does not name them",
        [i for i in present if i not in photos],
    )
    return _with_folder_facts([photo for photo in photos.values() if photo.path], table)


def _split_folders(root: pathlib.Path) -> dict[pathlib.Path, str]:
    """The folders that hold class folders or metadata, each with the part that it is."""
    children = _visible_folders(root)
    # `train` beside `bus` and `car` is a class: it has no folders or metadata of its own.
    parts = {
        child: part
        for child in children
        if (part := _part_of(child.name))
        and (_visible_folders(child) or folders.metadata_in(child))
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
    above = [photo.id.split("/")[:-1] for photo in photos]
    parts = [_part_of(names[0]) if names else "" for names in above]
    if all(parts) and not any(photo.part for photo in photos):
        log.info("%s has no splits, so they are taken from the folders' names", table)
        photos = [dataclasses.replace(p, part=x) for p, x in zip(photos, parts, strict=True)]
    classes = ["".join(names[all(parts) :][:1]) for names in above]
    if len(set(classes) - {""}) > 1 and not any(photo.label for photo in photos):
        log.info("%s has no labels, so they are taken from the folders' names", table)
        photos = [dataclasses.replace(p, label=x) for p, x in zip(photos, classes, strict=True)]
    return photos


def _one_spelling(photos: Iterable[Photo]) -> list[Photo]:
    """Labels that differ only in case or spacing are one class, under its first spelling."""
    spellings: dict[str, str] = {}
    merged, result = set(), []
    for photo in photos:
        label = spellings.setdefault(labels.name_key(photo.label), photo.label)
        if label != photo.label:
            merged.add(photo.label)
        result.append(dataclasses.replace(photo, label=label))
    report_count("labels read as another spelling of the same class", sorted(merged))
    return result


def _everything(path: str, root: pathlib.Path, options: TableOptions) -> list[Photo]:
    files = {folders.identifier(file, root): file for file in folders.photo_files(root)}
    require(files, f"{path} has no photos")
    tags: dict[str, list[str]] = {name: [] for name in files}
    find, absent = folders.Finder(root), []
    for record in read_records(str(root), options, required=("id",)):
        file = None if record.id in files else find(record.id)
        name = folders.identifier(file, root) if file else record.id
        if name in files:
            tags[name] += record.tags
        else:
            absent.append(name)
    report_count(
        f"photos left out because {path} lacks them, or has them only as raw files", absent
    )
    return [Photo(name, file, clean_tags(tags[name])) for name, file in files.items()]


def read_album(
    path: PathLike,
    options: TableOptions | None = None,
    *,
    classes: Collection[str] = (),
    need_files: bool = True,
    everything: bool = False,
) -> list[Photo]:
    """The photos of a folder, or of a metadata table whose file names are relative to it.

    Args:
        path: A table; a Flickr export; `tfds:NAME`; a folder with `[split/]metadata.csv`; or one
            of `[split/][class/]photo`, whose keywords are the tags.
        options: Settles what is ambiguous in a table.
        classes: If given, class folders of other names are not searched.
        need_files: False if the photos' features come from elsewhere, so that files may be absent.
        everything: Take each photo under the folder, listed or not, and leave labels and parts out.
    """
    path = os.fspath(path)
    root, options = tfds_source.local_path(path).absolute(), options or TableOptions()
    require(root.exists(), f"no such file or folder: {path}")
    if not root.is_dir():
        return _one_spelling(_from_metadata(root, root.parent, "", options, need_files))
    if everything:
        return _everything(path, root, options)
    if any(flickr.EXPORT_NAME.fullmatch(path.name) for path in folders.all_files(root)):
        return _from_metadata(root, root, "", options, need_files)
    parts = {root: ""} if folders.metadata_in(root) else _split_folders(root)
    photos = []
    for folder, part in parts.items():
        if table := folders.metadata_in(folder):
            photos += _from_metadata(table, root, part, options, need_files)
        else:
            photos += _from_class_folders(folder, root, part, classes)
    require(photos, f"{path} has no photos" + f" of the classes {some(classes)}" * bool(classes))
    return _one_spelling(photos)


def read_yfcc_album(folder: str, metadata: str, keyword: str) -> list[Photo]:
    """The photos in `folder`, each named by its Flickr id, that YFCC100M tags with `keyword`."""
    root, keyword = local(folder).absolute(), clean_tag(keyword)
    require(root.is_dir(), f"no such folder: {folder}")
    files = folders.Finder(root).by_flickr_id
    require(files, f"{folder} has no photos that are named by a Flickr id")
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
    there = len(set(files.values()))
    log.info("%s of the %s photos in %s are used", f"{len(photos):,}", f"{there:,}", folder)
    return list(photos.values())
