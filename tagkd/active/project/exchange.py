"""What leaves a project: its tables, and the classifier."""

import dataclasses
import hashlib
import io
import itertools
import json
import pathlib
import shlex
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import openpyxl
from openpyxl.cell import WriteOnlyCell

from tagkd.active.project import picture_codes
from tagkd.active.project.decisions import NONE_OF_THESE, SKIP
from tagkd.active.project.project import Project
from tagkd.active.project.store import Exported
from tagkd.core import files, spreadsheets
from tagkd.core.console import log, printable
from tagkd.core.errors import some

AT_EXPORT = "label_at_export"  # By this column, an import sees which labels were edited.
Rows = Iterator[Sequence[Any]]  # The header first. A file's name is in the first column.


def _picture_code(project: Project, photo: int) -> str:
    index = project.indices.get(photo)
    return "" if index is None else picture_codes.code_of(project.library.identities[index])


def _labels(project: Project) -> Rows:
    yield "file_name", "label", "labelled_by", "how", "in_folder", AT_EXPORT, picture_codes.COLUMN
    paths, decisions = project.store.paths(), project.decisions
    for photo, answer in decisions.answers.items():
        if answer != SKIP:
            how, present = decisions.origins[photo].source, str(photo in project.indices).lower()
            name = decisions.name_of(answer)
            yield paths[photo], name, "person", how, present, name, _picture_code(project, photo)


def _every_label(project: Project) -> dict[int, Exported]:
    """Each photo's label, or else the saved classifier's prediction."""
    advisor, decisions = project.final_advisor(), project.decisions
    guesses, confidence = advisor.predictions().tolist(), advisor.confidence().tolist()
    rows = {}
    for photo, guess, probability in zip(project.indices, guesses, confidence, strict=True):
        answer = decisions.answers.get(photo, SKIP)
        if answer == SKIP:
            rows[photo] = Exported(decisions.name_of(guess), round(probability, 4))
        else:
            rows[photo] = Exported(decisions.name_of(answer), None)
    return rows


def _author(row: Exported) -> str:
    return "person" if row.probability is None else "model"


def _predictions(project: Project) -> Rows:
    rows = _every_label(project)
    yield "file_name", "label", "labelled_by", "probability", AT_EXPORT, picture_codes.COLUMN
    for photo, (number, row) in zip(project.library.photos, rows.items(), strict=True):
        code = _picture_code(project, number)
        yield photo.id, row.label, _author(row), row.probability, row.label, code


def _metadata(project: Project) -> Rows:
    yield "file_name", "label", "labelled_by", "tags"
    for photo, row in zip(project.library.photos, _every_label(project).values(), strict=True):
        yield photo.id, row.label, _author(row), ";".join(photo.tags)


def _untrimmable(path: str) -> str:
    """A path that still names its file when a cell loses its leading space."""
    return f"./{path}" if path[:1].isspace() else path


def _file_name(path: str) -> str:
    """A path that still names its file, and that no spreadsheet takes for a formula."""
    return _untrimmable(path) if spreadsheets.csv_cell(path) == path else f"./{path}"


def _as_csv(rows: Rows) -> bytes:
    return spreadsheets.csv_text((_file_name(path), *rest) for path, *rest in rows).encode()


def _as_json_lines(rows: Rows) -> bytes:
    header = next(rows)
    lines = (json.dumps(dict(zip(header, row, strict=True))) + "\n" for row in rows)
    return "".join(lines).encode()


def _as_workbook(rows: Rows) -> bytes:
    workbook = openpyxl.Workbook(write_only=True)
    sheet = workbook.create_sheet("photos")
    sheet.freeze_panes = "A2"
    sheet.column_dimensions["A"].width = 40
    for column in "BCDEFG":
        sheet.column_dimensions[column].width = 18

    def cell(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        text = WriteOnlyCell(sheet, printable(value))
        text.data_type = "s"  # Also if it starts as a formula does.
        return text

    for path, *rest in rows:
        sheet.append([cell(value) for value in (_untrimmable(path), *rest)])
    content = io.BytesIO()
    workbook.save(content)
    return content.getvalue()


_TABLES = {"labels": _labels, "predictions": _predictions, "metadata": _metadata}
_FORMATS: dict[str, Callable[[Rows], bytes]] = {
    "csv": _as_csv,
    "jsonl": _as_json_lines,
    "xlsx": _as_workbook,
}
CSV_FILES = ("labels.csv", "predictions.csv", "metadata.csv")
SAVED = (*CSV_FILES, "metadata.jsonl")
DOWNLOADS = (*SAVED, "labels.xlsx", "predictions.xlsx")


def export(project: Project, name: str) -> bytes:
    """The content of one of `DOWNLOADS`."""
    table, suffix = name.split(".")
    return _FORMATS[suffix](_TABLES[table](project))


def _save_tables(project: Project, folder: pathlib.Path) -> None:
    """A table that is not as it was last saved has been edited, and is kept under another name."""
    record = files.absolute(folder / "saved_tables.json")
    digests = files.read_json(record, 1)["digests"] if files.exists(record) else {}
    for name in SAVED:
        path, content = folder / "export" / name, export(project, name)
        digest = hashlib.sha256(content).hexdigest()
        found = hashlib.sha256(path.read_bytes()).hexdigest() if path.exists() else digest
        if found not in (digest, digests.get(name)):
            names = (path.with_stem(f"{path.stem}-edited-{x}") for x in itertools.count(1))
            kept = path.rename(next(x for x in names if not x.exists()))
            log.warning("%s may have your edits, so it is kept as %s", name, kept)
        files.write(files.absolute(path), content, is_private=True)
        digests[name] = digest
    files.write(record, files.json_text({"format": 1, "digests": digests}).encode())


def save(project: Project) -> str:
    """Writes the classifier and the tables beside the store, and says what they are good for."""
    advisor, decisions, library = project.final_advisor(), project.decisions, project.library
    folder = project.store.path.parent
    classifier = advisor.classifier(library.backbone, library.image_size)
    names = tuple(map(decisions.name_of, advisor.classes))
    dataclasses.replace(classifier, classes=names).save(folder / "classifier")
    _save_tables(project, folder)
    given = set(advisor.predictions().tolist())
    if len(given) == 1:
        log.warning(
            "the classifier is of no use yet: it calls every photo “%s”. "
            "Label a few photos of each class, and save again",
            decisions.name_of(given.pop()),
        )
        return f"the tables are in {folder / 'export'}"
    if unused := [
        decisions.name_of(x) for x in advisor.classes if x not in {*given, NONE_OF_THESE}
    ]:
        log.warning("the classifier gives no photo to %s; a class needs a few labels", some(unused))
    model = shlex.quote(str(folder / "classifier"))
    photos = "--features=FILE" if library.feature_file else "PHOTOS"
    return f"saved, with the tables beside it; use it with: tagkd predict --model={model} {photos}"
