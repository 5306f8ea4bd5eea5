"""Tagged photos with privacy labels, joined by id from one or more tables."""

import dataclasses
import hashlib
import json
import sys
from collections.abc import Collection, Iterable, Sequence

import numpy as np

from tagkd.core.console import report_count
from tagkd.core.errors import require, some
from tagkd.data import labels as label_reading
from tagkd.data.cleaning import Tags, clean_tags
from tagkd.data.inputs import Inputs
from tagkd.data.labels import LABEL_NAMES, UNLABELLED
from tagkd.data.options import TableOptions
from tagkd.data.reader import read_records
from tagkd.data.records import Record


@dataclasses.dataclass(frozen=True)
class Examples:
    """Parallel sequences with one entry for each photo. Every photo has a tag."""

    ids: tuple[str, ...]
    inputs: Inputs
    labels: np.ndarray  # 1 for private, 0 for public, -1 if unlabelled.
    parts: tuple[str, ...]  # "train", "validation", "test", or "" where the file names none.

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def tags(self) -> Sequence[Tags]:
        """Each photo's cleaned tags."""
        return self.inputs.tags

    def take(self, indices: Iterable[int]) -> "Examples":
        """The photos at `indices`."""
        at = list(indices)
        return Examples(
            ids=tuple(self.ids[i] for i in at),
            inputs=self.inputs.take(at),
            labels=self.labels[at],
            parts=tuple(self.parts[i] for i in at),
        )

    def digest(self) -> str:
        """A checksum of the content, which does not depend on how the files were saved."""
        content = json.dumps([self.ids, self.tags, self.labels.tolist(), self.parts])
        return hashlib.sha256(content.encode()).hexdigest()


class _FurtherTags(TableOptions):
    """The user's options describe the main table, so these files must speak for themselves."""

    def flag(self, name: str) -> str:
        return super().flag(name) if name == "encoding" else "a plain header, id,tags, in that file"


def _all_records(path: str, options: TableOptions, required: Collection[str]) -> list[Record]:
    """Photos share one copy of each tag, which would otherwise take most of their memory."""
    records = []
    for record in read_records(path, options, required=required):
        record.tags, record.label = tuple(map(sys.intern, record.tags)), sys.intern(record.label)
        records.append(record)
    return records


def _tags_by_id(records: Sequence[Record], path: str) -> dict[str, list[str]]:
    tags: dict[str, list[str]] = {}
    repeats = []
    for record in records:
        if record.id in tags:
            repeats.append(record.id)
        tags.setdefault(record.id, []).extend(record.tags)
    report_count(f"rows of {path} that repeat an id, and add their tags to it", repeats)
    return tags


def _require_overlap(path: str, ids: Collection[str], other: str, others: Collection[str]) -> None:
    require(
        not set(ids).isdisjoint(others),
        f"{path} ({some(ids)}) and {other} ({some(others)}) have no id in common",
    )


def _agree(kind: str, values: dict[str, tuple[str, str]], record: Record, value: str) -> None:
    earlier, place = values.setdefault(record.id, (value, record.place))
    require(
        earlier == value,
        f"{record.place}: the id {record.id!r} has two {kind}s, "
        f"{value} here and {earlier} at {place}",
    )


def read_examples(
    path: str,
    options: TableOptions | None = None,
    labels_path: str = "",
    more_tags: str | Sequence[str] = (),
    only_with_more_tags: bool = False,
) -> Examples:
    """Reads and joins tables of tags and labels, and reports each row that it leaves out.

    Args:
        path: The table of tags. It has the labels too, unless there is a `labels_path`.
        options: Settles what is ambiguous in `path`, and in the labels.
        labels_path: A table of ids and labels.
        more_tags: Tables of further tags for the same ids, such as an image classifier's.
        only_with_more_tags: Whether to keep just the photos that each of `more_tags` lists.
    """
    options = options or TableOptions()
    for_tags = options
    if labels_path:
        for_tags = dataclasses.replace(options, label_column="", split_column="")
    required = ("tags", "id") if labels_path or more_tags else ("tags",)
    tables = [_all_records(path, for_tags, required)]
    if labels_path:
        for_labels = dataclasses.replace(options, tags_column="", headerless=False, sheet="")
        tables.append(_all_records(labels_path, for_labels, ("id", "label")))

    labels: dict[str, tuple[str, str]] = {}
    parts: dict[str, tuple[str, str]] = {}
    for records in tables:
        meanings = label_reading.label_meanings(records, options)
        for record in records:
            if meanings[record.label] != UNLABELLED:
                _agree("label", labels, record, LABEL_NAMES[meanings[record.label]])
            if part := label_reading.part_name(record):
                _agree("split", parts, record, part)
    require(
        labels,
        f"{labels_path or path} has no labels; name their column with "
        f"{options.flag('label_column')}, or their file with {options.flag('labels_path')}",
    )

    tags = _tags_by_id(tables[0], path)
    _require_overlap(path, tags, labels_path, labels)
    report_count(
        "labelled ids left out because they have no row of tags",
        [i for i in labels if i not in tags],
    )
    for other in [more_tags] if isinstance(more_tags, str) else more_tags:
        more = _tags_by_id(
            _all_records(other, _FurtherTags(encoding=options.encoding), ("id", "tags")),
            other,
        )
        _require_overlap(path, tags, other, more)
        report_count(
            f"ids of {other} that are not among the photos", [i for i in more if i not in tags]
        )
        fate = "left out" if only_with_more_tags else "kept"
        report_count(
            f"photos {fate} that {other} does not list", [i for i in tags if i not in more]
        )
        tags = {
            i: own + more.get(i, [])
            for i, own in tags.items()
            if i in more or not only_with_more_tags
        }

    cleaned = {i: clean_tags(own) for i, own in tags.items()}
    report_count(
        "photos left out because they have no usable tag", [i for i in cleaned if not cleaned[i]]
    )
    ids = tuple(i for i in cleaned if cleaned[i])
    require(ids, f"no photo in {path} has a usable tag")
    return Examples(
        ids=ids,
        inputs=Inputs(tuple(cleaned[i] for i in ids)),
        labels=np.array(
            [LABEL_NAMES.index(labels[i][0]) if i in labels else UNLABELLED for i in ids]
        ),
        parts=tuple(parts[i][0] if i in parts else "" for i in ids),
    )
