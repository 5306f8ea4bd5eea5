"""Reads a table of labels into a project, and accounts for every row."""

import collections
import dataclasses
import functools
import os
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import IO, NamedTuple

from tagkd.active.project.decisions import SKIP
from tagkd.active.project.project import Project
from tagkd.active.project.store import Exported
from tagkd.core import spreadsheets
from tagkd.core.console import log, report_count
from tagkd.core.errors import require, some
from tagkd.data.context import ReadContext
from tagkd.data.labels import name_key
from tagkd.data.tables import cells, columns, formats
from tagkd.media.paths import Finder

_OUR_COLUMNS = ("labelledby", "infolder", "probability")
_SAME_TABLE = 0.9  # The share of its probabilities by which an export is recognised.


class ImportedRow(NamedTuple):
    """Cells as text. Those of a column that the table lacks are empty."""

    origin: str
    path: str
    label: str
    labelled_by: str
    in_folder: str
    probability: str


def _rows(file: IO[bytes], name: str) -> Iterator[ImportedRow]:
    advice = "a plain UTF-8 table, with the header file_name,label"
    context = dataclasses.replace(ReadContext.of(None), advice=lambda option: advice)
    with formats.open_table(file, name, context) as table:
        header = table.header or []
        context = context.with_options(id_column=columns.file_column(header))
        ids, labels = (columns.find(header, role, name, context) for role in ("id", "label"))
        require(ids and labels, f"{name} needs the columns file_name and label")
        names = [columns.simplify(x) for x in header]
        ours = [names.index(x) if x in names else len(header) for x in _OUR_COLUMNS]
        for number, row in table.rows():
            require(len(row) <= len(header), f"{table.origin(number)}: more cells than columns")
            wanted = (ids[0], labels[0], *ours)
            texts = (cells.text(row[at] if at < len(row) else None) for at in wanted)
            yield ImportedRow(table.origin(number), *map(spreadsheets.plain_cell, texts))


def _photo_finder(project: Project) -> Callable[[ImportedRow], int | None]:
    """Finds a row's photo, though Windows wrote its slashes or macOS its accents."""
    root = project.library.root
    files = Finder(root)
    composed = functools.partial(unicodedata.normalize, "NFC")
    exact = {x.id: photo for x, photo in zip(project.library.photos, project.indices, strict=True)}
    alike = {composed(path): photo for path, photo in exact.items()}

    def find(row: ImportedRow) -> int | None:
        if row.in_folder.casefold() == "false":  # Another photo may have its name now.
            return None
        if row.path in exact:
            return exact[row.path]
        of_flickr = files.by_flickr_id.get(row.path) if row.path.isdigit() else None
        path = root / (of_flickr or row.path.replace("\\", "/"))
        found = exact.get(os.path.relpath(path, root))
        return found or alike.get(os.path.relpath(composed(str(path)), composed(str(root))))

    return find


def _probability(text: str) -> float | None:
    try:
        return round(float(text.replace(",", ".")), 4)
    except ValueError:
        return None


def _source_of(project: Project, rows: Sequence[tuple[int, ImportedRow]]) -> Mapping[int, Exported]:
    """The export that a table was before it was edited, or nothing if it is none of ours."""
    given = {photo: _probability(row.probability) for photo, row in rows if row.probability}
    if not given:
        return {}

    def agreement(export: Mapping[int, Exported]) -> int:
        return sum(x in export and export[x].probability == value for x, value in given.items())

    best = max(project.store.exports(), key=agreement, default={})
    return best if agreement(best) >= _SAME_TABLE * len(given) else {}


def _labels_of(
    rows: Sequence[tuple[int, ImportedRow]],
    source: Mapping[int, Exported],
    counts: collections.Counter[str],
) -> dict[int, str]:
    """The labels that a person gave, which a model's row is once its label has been edited."""
    labels: dict[int, str] = {}
    for photo, row in rows:
        is_edited = photo in source and name_key(source[photo].label) != name_key(row.label)
        if not row.label:
            counts["have no label"] += 1
        elif row.labelled_by.casefold() == "model" and not is_edited:
            counts["are a model's predictions, not labels"] += 1
        else:
            first = labels.setdefault(photo, row.label)
            require(
                name_key(first) == name_key(row.label),
                f"{row.origin}: {row.path!r} has two labels, {first!r} and {row.label!r}",
            )
    return labels


def import_labels(project: Project, file: IO[bytes], name: str, only_once: bool = False) -> str:
    """Adds the labels in a table, and says what became of its rows.

    An answer is replaced only if it was exported, was edited in that table, and still stands.
    With `only_once`, no label is imported a second time, even if it was undone or cleared.
    """
    find = _photo_finder(project)
    rows, absent = [], []
    for row in _rows(file, name):
        if photo := find(row):
            rows.append((photo, row))
        else:
            absent.append(row.path)
    require(rows or not absent, f"{name} names no photo in the folder: {some(absent)}")
    report_count(f"{name}: rows whose photos are not in the folder", absent)
    source = _source_of(project, rows)
    if not source and any(row.labelled_by.casefold() == "model" for _, row in rows):
        log.warning(
            "%s is no recent table of this project's predictions, so edits in a model's rows "
            "cannot be seen. To import such a row, set its labelled_by to person",
            name,
        )
    earlier = set()
    if only_once:
        earlier = {(photo, name_key(label)) for photo, label in project.store.ever_imported()}
    meaning_of = functools.cache(project.decisions.meaning_of)
    counts: collections.Counter[str] = collections.Counter()
    new = {}
    for photo, label in _labels_of(rows, source, counts).items():
        answer = project.decisions.answers.get(photo, SKIP)
        if answer == meaning_of(label):
            counts["were here already"] += 1
        elif (photo, name_key(label)) in earlier:
            counts["were imported before, and have been undone or changed since"] += 1
        elif answer == SKIP or (
            photo in source and _is_exported(source[photo], answer, meaning_of)
        ):
            new[photo] = label
        else:
            counts["differ from answers here, which stay"] += 1
    if new:
        project.import_labels(new, name)
    notes = [f"{count:,} {what}" for what, count in counts.items()]
    return "; ".join([f"{len(new):,} labels imported from {name}", *notes])


def _is_exported(row: Exported, answer: int, meaning_of: Callable[[str], int | None]) -> bool:
    """Whether an export showed this answer as the person's."""
    return row.probability is None and meaning_of(row.label) == answer
