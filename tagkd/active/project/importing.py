"""Reads a table of labels into a project, and accounts for every row."""

import collections
import dataclasses
import decimal
import enum
import functools
import os
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import IO, NamedTuple

from tagkd.active.project import picture_codes
from tagkd.active.project.decisions import SKIP
from tagkd.active.project.exchange import AT_EXPORT
from tagkd.active.project.project import Project
from tagkd.active.project.store import Exported
from tagkd.core import spreadsheets
from tagkd.core.console import log, report_count
from tagkd.core.errors import require, some
from tagkd.data.context import ReadContext
from tagkd.data.labels import name_key
from tagkd.data.tables import cells, columns, formats
from tagkd.media.paths import Finder

_SAME_TABLE = 0.9  # The share of its probabilities by which an older export is recognised.
_ADVICE = {"encoding": "", "sheet": "a copy of the workbook that has no other"}


class ImportedRow(NamedTuple):
    """Cells as text. Those of a column that the table lacks are empty."""

    origin: str
    path: str
    label: str
    labelled_by: str
    in_folder: str
    probability: str
    at_export: str | None  # The label that was exported. None if that is not known.
    picture: str  # Its code, if the table was exported.

    @property
    def is_edited(self) -> bool:
        """Whether its label is known to have changed since the export."""
        return self.at_export is not None and name_key(self.at_export) != name_key(self.label)


def _rows(file: IO[bytes], name: str) -> Iterator[ImportedRow]:
    def advice(option: str) -> str:
        return _ADVICE.get(option, "a plain header, file_name,label")

    context = dataclasses.replace(ReadContext.of(None), advice=advice)
    with formats.open_table(file, name, context) as table:
        header = table.header or []
        context = context.with_options(id_column=columns.file_column(header))
        ids, labels = (columns.find(header, role, name, context) for role in ("id", "label"))
        require(ids and labels, f"{name} needs the columns file_name and label")
        names = [columns.simplify(x) for x in header]
        for number, row in table.rows():
            texts = [spreadsheets.plain_cell(cells.text(cell)) for cell in row]
            texts += [""] * (len(header) + 1 - len(texts))
            named = dict(zip(names, texts, strict=False))
            found = ImportedRow(
                origin=table.origin(number),
                path=texts[ids[0]],
                label=texts[labels[0]],
                labelled_by=named.get("labelledby", ""),
                in_folder=named.get("infolder", ""),
                probability=named.get("probability", ""),
                at_export=named.get(columns.simplify(AT_EXPORT)),
                picture=named.get(columns.simplify(picture_codes.COLUMN), ""),
            )
            # A further cell is a note, unless a delimiter in a name may have moved the cells.
            is_aligned = table.unit == "row" or found.labelled_by.casefold() in ("person", "model")
            require(
                is_aligned or not texts[len(header)],
                f"{found.origin}: more cells than columns; put quotes around a name that holds "
                "the delimiter, or give the column of notes a header",
            )
            if found.path or found.label:
                yield found


def _photo_finder(project: Project) -> Callable[[ImportedRow], int | None]:
    """Finds a row's photo, though Windows wrote its slashes or macOS its accents."""
    root = project.library.root
    files = Finder(root)
    composed = functools.partial(unicodedata.normalize, "NFC")
    exact = {x.id: photo for x, photo in zip(project.library.photos, project.indices, strict=True)}
    alike = {composed(path).strip(): photo for path, photo in exact.items()}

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


def _is_rounding_of(text: str, probability: float | None) -> bool:
    try:
        shown = decimal.Decimal(text.replace(",", ".").removesuffix("%"))
    except decimal.InvalidOperation:
        return False
    exact = decimal.Decimal(str(probability or 0)) * (100 if text.endswith("%") else 1)
    last_digit = decimal.Decimal(1).scaleb(-len(str(shown).partition(".")[2]))
    return shown.is_finite() and 2 * abs(shown - exact) <= last_digit


def _with_stored_export(
    project: Project, rows: Sequence[tuple[int, ImportedRow]]
) -> Sequence[tuple[int, ImportedRow]]:
    """A table of an earlier release is known by its probabilities, and the store has its labels."""
    given = {photo: row.probability for photo, row in rows if row.probability}
    if not given or rows[0][1].at_export is not None:
        return rows

    def agreement(export: Mapping[int, Exported]) -> int:
        return sum(x in export and _is_rounding_of(given[x], export[x].probability) for x in given)

    best = max(project.store.exports(), key=agreement, default={})
    if agreement(best) < _SAME_TABLE * len(given):
        return rows
    return [(x, row._replace(at_export=best[x].label) if x in best else row) for x, row in rows]


def _one_for_each_photo(rows: Sequence[tuple[int, ImportedRow]]) -> dict[int, ImportedRow]:
    """Rows of one photo must agree."""
    by_photo: dict[int, ImportedRow] = {}
    for photo, row in rows:
        first = by_photo.setdefault(photo, row).label
        require(
            name_key(first) == name_key(row.label),
            f"{row.origin}: {row.path!r} has two labels, {first!r} and {row.label!r}",
        )
    return by_photo


def _is_a_guess(row: ImportedRow) -> bool:
    return row.labelled_by.casefold() == "model" and not row.is_edited


def _with_edits_taken_back(
    project: Project, rows: Sequence[tuple[int, ImportedRow]], name: str
) -> list[tuple[int, ImportedRow]]:
    """Settles the rows that are as they were exported, where an import has since said otherwise.

    Such a row was changed back if the table still has most of that import's edits. Otherwise it may
    be of another copy, whose silence must not undo them.
    """
    decisions = project.decisions
    kept: collections.Counter[int] = collections.Counter()
    differing: dict[int, dict[int, str]] = collections.defaultdict(dict)
    for photo, row in rows:
        if row.at_export and _was_imported(project, photo):
            action, answer = decisions.origins[photo].action, decisions.answers[photo]
            was_its_name = name_key(row.label) == name_key(decisions.first_names.get(answer, ""))
            if was_its_name or answer == decisions.meaning_of(row.label):
                kept[action] += row.is_edited
            elif not row.is_edited:
                differing[action][photo] = row.path
    taken_back: dict[int, str] = {}
    staying: dict[int, str] = {}
    for action, paths in differing.items():
        (taken_back if kept[action] >= len(paths) else staying).update(paths)
    report_count(f"{name}: earlier edits that are changed back", list(taken_back.values()))
    if staying:
        _warn_of_staying(f"{name} does not have edits that you imported before", staying.values())
    return [(x, row._replace(at_export="") if x in taken_back else row) for x, row in rows]


def _warn_of_staying(why: str, paths: Iterable[str]) -> None:
    log.warning(
        "%s, so the labels of %s stay. Only if the file's label should replace one, "
        "empty that row's cell under %s",
        *(why, some(paths), AT_EXPORT),
    )


def _was_imported(project: Project, photo: int) -> bool:
    origin = project.decisions.origins.get(photo)
    return origin is not None and origin.source == "imported"


def _rows_of_photos(project: Project, file: IO[bytes], name: str) -> list[tuple[int, ImportedRow]]:
    """Each row with its photo. It warns of the rows and the edits that it cannot take."""
    find = _photo_finder(project)
    identities = project.library.identities
    found, absent, replaced = [], [], []
    for row in _rows(file, name):
        if not (photo := find(row)):
            absent.append(row.path)
        elif not picture_codes.is_of_another(row.picture, identities[project.indices[photo]]):
            found.append((photo, row))
        elif not _is_a_guess(row):
            replaced.append(row.path)
    report_count(
        f"{name}: rows that are passed over, since their names now belong to other pictures "
        f"(to take one all the same, empty its cell under {picture_codes.COLUMN})",
        replaced,
    )
    require(found or replaced or not absent, f"{name} names no photo in the folder: {some(absent)}")
    report_count(f"{name}: rows whose photos are not in the folder", absent)
    rows = _with_edits_taken_back(project, _with_stored_export(project, found), name)
    if any(_is_a_guess(row) and row.at_export is None for _, row in rows):
        log.warning(
            "%s has no column %s, so edits in a model's rows cannot be seen. "
            "To import such a row, set its labelled_by to person",
            *(name, AT_EXPORT),
        )
    answers = project.decisions.answers
    emptied = [x.path for photo, x in rows if x.is_edited and not x.label and photo in answers]
    report_count(f"{name}: an emptied cell takes no label away; clear these on the page", emptied)
    return rows


class _Outcome(enum.Enum):
    """What becomes of a row with a label. The values are said to the user."""

    NEW = "new"
    REPLACING = "replacing an earlier import"
    SAME = "here already"
    OUTDATED = "imported before, and undone or changed since"
    OVERRULED = "different from the answer here, which stays"


def _outcome_of(
    project: Project, photo: int, row: ImportedRow, is_repeated: bool, only_once: bool
) -> _Outcome:
    """`is_repeated` says that the photo has got this label from an import before."""
    decisions = project.decisions
    answer = decisions.answers.get(photo, SKIP)
    edits_an_import = row.is_edited and _was_imported(project, photo)
    is_overtaken = edits_an_import and bool(row.at_export)
    if answer == decisions.meaning_of(row.label):
        return _Outcome.SAME
    if is_repeated and (only_once or is_overtaken):
        return _Outcome.OUTDATED
    if is_overtaken:
        return _Outcome.REPLACING
    was_exported = answer == decisions.meaning_of(row.at_export or "")
    edits_own = row.is_edited and was_exported and row.labelled_by.casefold() == "person"
    return _Outcome.NEW if answer == SKIP or edits_own or edits_an_import else _Outcome.OVERRULED


def import_labels(project: Project, file: IO[bytes], name: str, only_once: bool = False) -> str:
    """Adds the labels in a table, and says what became of its rows.

    Only an edited row replaces an answer: the one that was exported, or that of another import.
    With `only_once`, no label is imported a second time, even if it was undone or cleared.
    """
    rows = _rows_of_photos(project, file, name)
    counts = collections.Counter(
        "unedited predictions, which are no labels" if row.label else "without a label"
        for _, row in rows
        if not row.label or _is_a_guess(row)
    )
    labelled = [(photo, row) for photo, row in rows if row.label and not _is_a_guess(row)]
    earlier = {(photo, name_key(label)) for photo, label in project.store.ever_imported()}
    paths: dict[_Outcome, list[str]] = collections.defaultdict(list)
    new, refused = {}, []
    for photo, row in _one_for_each_photo(labelled).items():
        outcome = _outcome_of(
            project, photo, row, (photo, name_key(row.label)) in earlier, only_once
        )
        paths[outcome].append(row.path)
        if outcome in (_Outcome.NEW, _Outcome.REPLACING):
            new[photo] = row.label
        else:
            counts[outcome.value] += 1
        if outcome == _Outcome.OVERRULED and row.is_edited:
            refused.append(row.path)
    report_count(f"{name}: edits that give way to your answer on the page", refused)
    report_count(
        f"{name}: rows that replace the label of an earlier import", paths[_Outcome.REPLACING]
    )
    if paths[_Outcome.OUTDATED] and not only_once:
        why = f"{name} repeats edits that a later import changed, as an older copy would"
        _warn_of_staying(why, paths[_Outcome.OUTDATED])
    if new:
        project.import_labels(new, name)
    notes = [f"{what}: {count:,}" for what, count in counts.items()]
    return "; ".join([f"labels imported from {name}: {len(new):,}", *notes])
