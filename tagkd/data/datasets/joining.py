"""Joins tables of tags and of labels by id, and reports each row that it leaves out."""

import collections
import dataclasses
import sys
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from tagkd.core.console import report_count
from tagkd.core.errors import UserError, require, some
from tagkd.data import labels
from tagkd.data.cleaning import cleaner
from tagkd.data.context import ReadContext
from tagkd.data.labels import LABEL_NAMES, UNLABELLED
from tagkd.data.matching import ByPhoto
from tagkd.data.options import TableOptions
from tagkd.data.records import MAX_TAGS, Photo

Read = Callable[[str, ReadContext], Iterable[Photo]]  # From a source's path to its photos.


@dataclasses.dataclass(frozen=True)
class DataFiles:
    """Where the tags and the labels of some photos are."""

    path: str  # It has the labels too, unless there is a `labels_path`.
    options: TableOptions = TableOptions()  # Settles what is ambiguous in those two.
    labels_path: str = ""
    more_tags: Sequence[str] = ()  # Further tags for the same ids, such as an image classifier's.
    only_with_more_tags: bool = False  # Keep just the photos that each of those lists.
    # Tables like `path` by their part, such as "test". The rows of `path` are then for training.
    part_paths: Mapping[str, str] = dataclasses.field(default_factory=dict)


class Annotations(NamedTuple):
    """What the tables say of photos beside their tags, each by id."""

    labels: dict[str, str]
    splits: dict[str, str]
    groups: dict[str, str]


def join(sources: DataFiles, read: Read) -> list[Photo]:
    """The photos that have a usable tag, with their tags cleaned and their labels spelt alike."""
    context = ReadContext.of(sources.options)
    tables = main_tables(sources, read, context)
    known = annotations(tables, context)
    require(
        known.labels,
        f"{sources.labels_path or sources.path} has no labels; name their column with "
        f"{context.advice('label_column')}, or their file with {context.advice('labels_path')}",
    )
    by_id = _by_id(tables[0], sources.path)
    require_overlap(sources.path, by_id, sources.labels_path, known.labels)
    untagged = [name for name in known.labels if name not in by_id]
    report_count("labelled ids left out because they have no row of tags", untagged)
    for path in sources.more_tags:
        more = _by_id(_whole(read, path, _for_more_tags(context)), path)
        by_id = _with_more(by_id, more, path, sources)

    clean = cleaner(sources.options.as_text)
    for name, photo in by_id.items():
        require(len(photo.tags) <= MAX_TAGS, f"the id {name!r} has more than {MAX_TAGS:,} tags")
        photo.tags = clean(photo.tags)
        photo.label = known.labels.get(name, "")
        photo.split = known.splits.get(name, "")
        photo.group = known.groups.get(name, "")
    unusable = [name for name, photo in by_id.items() if not photo.tags]
    report_count("photos left out because they have no usable tag", unusable)
    require(len(unusable) < len(by_id), f"no photo in {sources.path} has a usable tag")
    return [photo for photo in by_id.values() if photo.tags]


def _whole(read: Read, path: str, context: ReadContext) -> list[Photo]:
    """Photos share one copy of each tag, which would otherwise take most of their memory."""
    photos = []
    for photo in read(path, context):
        photo.tags = tuple(map(sys.intern, photo.tags))
        photo.label = sys.intern(photo.label)
        photos.append(photo)
    return photos


def main_tables(sources: DataFiles, read: Read, context: ReadContext) -> list[list[Photo]]:
    """The rows of tags, and then any rows of labels."""
    for_tags = (
        context.needing("tags", "id") if sources.labels_path or sources.more_tags else context
    )
    if not sources.labels_path:
        return [_of_all_parts(sources, read, for_tags)]
    for_tags = for_tags.with_options(label_column="", split_column="", group_column="")
    for_labels = context.needing("id", "label").with_options(
        tags_column="", headerless=False, sheet=""
    )
    return [_of_all_parts(sources, read, for_tags), _whole(read, sources.labels_path, for_labels)]


def _of_all_parts(sources: DataFiles, read: Read, context: ReadContext) -> list[Photo]:
    """The rows of `path`, and then those of each part's own table."""
    photos = _whole(read, sources.path, context)
    for photo in photos if sources.part_paths else ():
        photo.split = photo.split or "train"
    for part, path in sources.part_paths.items():
        own = dataclasses.replace(context.with_options(split_column=""), row_prefix=f"{part} ")
        rows = _whole(read, path, own)
        repeated = sorted({photo.id for photo in photos} & {row.id for row in rows})
        require(
            not repeated,
            f"{path} has {len(repeated):,} ids of another part ({some(repeated)}); a photo can be "
            "in one part only. If they just count each file's rows, remove or rename their column",
        )
        has_labels = sources.labels_path or any(row.label for row in rows)
        require(has_labels, f"{path} has no labels, so it cannot be the {part} part")
        for row in rows:
            row.split = part
        photos += rows
    return photos


def _for_more_tags(main: ReadContext) -> ReadContext:
    """The user's options describe the main table, so these files must speak for themselves."""

    def advice(name: str) -> str:
        return main.advice(name) if name == "encoding" else "a plain header, id,tags, in that file"

    options = TableOptions(encoding=main.options.encoding)
    return dataclasses.replace(main, options=options, advice=advice, required=("id", "tags"))


def annotations(tables: Iterable[Sequence[Photo]], context: ReadContext) -> Annotations:
    """The label, the split and the group of each id that has one. The rows of one id must agree."""
    values: dict[str, dict[str, str]] = {"label": {}, "split": {}, "group": {}}
    origins: dict[tuple[str, str], str] = {}

    def note(kind: str, photo: Photo, value: str) -> None:
        origin = origins.setdefault((kind, photo.id), photo.origin)
        if (earlier := values[kind].setdefault(photo.id, value)) != value:
            raise UserError(
                f"{photo.origin}: the id {photo.id!r} has two {kind}s, "
                f"{value} here and {earlier} at {origin}"
            )

    for photos in tables:
        meanings = labels.label_meanings(photos, context)
        for photo in photos:
            if meanings[photo.label] != UNLABELLED:
                note("label", photo, LABEL_NAMES[meanings[photo.label]])
            if part := labels.checked_part(photo):
                note("split", photo, part)
            if photo.group:
                note("group", photo, photo.group)
    return Annotations(values["label"], values["split"], values["group"])


def _by_id(rows: Iterable[Photo], path: str) -> dict[str, Photo]:
    """The first row of each id, with the tags of them all."""
    rows_of = collections.defaultdict(list)
    for row in rows:
        rows_of[row.id].append(row)
    repeats = [row.id for own in rows_of.values() for row in own[1:]]
    report_count(f"rows of {path} that repeat an id, and add their tags to it", repeats)
    for own in rows_of.values():
        own[0].tags = tuple(tag for row in own for tag in row.tags)
    return {name: own[0] for name, own in rows_of.items()}


def _with_more(
    photos: dict[str, Photo], more: dict[str, Photo], path: str, sources: DataFiles
) -> dict[str, Photo]:
    table = ByPhoto(more)
    rows = {name: row for name, photo in photos.items() if (row := table.get(photo))}
    if not rows:
        require_overlap(sources.path, photos, path, more)
    used = {row.id for row in rows.values()}
    report_count(f"ids of {path} that are not among the photos", [x for x in more if x not in used])
    fate = "left out" if sources.only_with_more_tags else "kept"
    report_count(f"photos {fate} that {path} does not list", [x for x in photos if x not in rows])
    for name, row in rows.items():
        photos[name].tags += row.tags
    return {name: photos[name] for name in rows} if sources.only_with_more_tags else photos


def require_overlap(path: str, ids: Collection[str], other: str, others: Collection[str]) -> None:
    """Refuses two tables that share no id."""
    require(
        not set(ids).isdisjoint(others),
        f"{path} ({some(ids)}) and {other} ({some(others)}) have no id in common; "
        "give both the same ids, or name the photos' files in a column file_name",
    )
