"""Joins tables of tags and of labels by id, and reports each row that it leaves out."""

import dataclasses
import sys
from collections.abc import Callable, Collection, Iterable, Sequence

from tagkd.core.console import report_count
from tagkd.core.errors import UserError, require, some
from tagkd.data import labels
from tagkd.data.cleaning import clean_tags
from tagkd.data.context import ReadContext
from tagkd.data.datasets.examples import Examples
from tagkd.data.labels import LABEL_NAMES, UNLABELLED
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


def join(sources: DataFiles, read: Read) -> Examples:
    """The photos that have a usable tag."""
    context = ReadContext.of(sources.options)
    tables = main_tables(sources, read, context)
    label_of, split_of = labels_and_splits(tables, context)
    require(
        label_of,
        f"{sources.labels_path or sources.path} has no labels; name their column with "
        f"{context.advice('label_column')}, or their file with {context.advice('labels_path')}",
    )
    tags = _tags_by_id(tables[0], sources.path)
    require_overlap(sources.path, tags, sources.labels_path, label_of)
    untagged = [name for name in label_of if name not in tags]
    report_count("labelled ids left out because they have no row of tags", untagged)
    for path in sources.more_tags:
        more = _tags_by_id(_whole(read, path, _for_more_tags(context)), path)
        tags = _with_more(tags, more, path, sources)

    photos = []
    unusable = []
    for name, own in tags.items():
        require(len(own) <= MAX_TAGS, f"the id {name!r} has more than {MAX_TAGS:,} tags")
        if cleaned := clean_tags(own):
            photos.append(
                Photo(name, None, cleaned, label_of.get(name, ""), split_of.get(name, ""))
            )
        else:
            unusable.append(name)
    report_count("photos left out because they have no usable tag", unusable)
    require(photos, f"no photo in {sources.path} has a usable tag")
    return Examples.of(photos)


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
        return [_whole(read, sources.path, for_tags)]
    for_tags = for_tags.with_options(label_column="", split_column="")
    for_labels = context.needing("id", "label").with_options(
        tags_column="", headerless=False, sheet=""
    )
    return [_whole(read, sources.path, for_tags), _whole(read, sources.labels_path, for_labels)]


def _for_more_tags(main: ReadContext) -> ReadContext:
    """The user's options describe the main table, so these files must speak for themselves."""

    def advice(name: str) -> str:
        return main.advice(name) if name == "encoding" else "a plain header, id,tags, in that file"

    options = TableOptions(encoding=main.options.encoding)
    return dataclasses.replace(main, options=options, advice=advice, required=("id", "tags"))


def labels_and_splits(
    tables: Iterable[Sequence[Photo]], context: ReadContext
) -> tuple[dict[str, str], dict[str, str]]:
    """Both by id. The rows of one id must agree."""
    values: dict[str, dict[str, str]] = {"label": {}, "split": {}}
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
    return values["label"], values["split"]


def _tags_by_id(photos: Iterable[Photo], path: str) -> dict[str, list[str]]:
    tags: dict[str, list[str]] = {}
    repeats = []
    for photo in photos:
        if photo.id in tags:
            repeats.append(photo.id)
        tags.setdefault(photo.id, []).extend(photo.tags)
    report_count(f"rows of {path} that repeat an id, and add their tags to it", repeats)
    return tags


def _with_more(
    tags: dict[str, list[str]], more: dict[str, list[str]], path: str, sources: DataFiles
) -> dict[str, list[str]]:
    require_overlap(sources.path, tags, path, more)
    report_count(f"ids of {path} that are not among the photos", [x for x in more if x not in tags])
    fate = "left out" if sources.only_with_more_tags else "kept"
    report_count(f"photos {fate} that {path} does not list", [x for x in tags if x not in more])
    kept = (name for name in tags if name in more or not sources.only_with_more_tags)
    return {name: tags[name] + more.get(name, []) for name in kept}


def require_overlap(path: str, ids: Collection[str], other: str, others: Collection[str]) -> None:
    """Refuses two tables that share no id."""
    require(
        not set(ids).isdisjoint(others),
        f"{path} ({some(ids)}) and {other} ({some(others)}) have no id in common",
    )
