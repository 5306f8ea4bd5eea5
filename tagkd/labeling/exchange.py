"""Labels in and out of a project: CSV files, and the classifier."""

import dataclasses
import os
import pathlib
from collections.abc import Callable, Iterator, Sequence
from typing import IO, Any

from tagkd.core import files, spreadsheets
from tagkd.core.errors import UserError, require, some
from tagkd.data.labels import name_key
from tagkd.data.library.paths import Finder
from tagkd.data.reading import Reading
from tagkd.data.tables import cells, columns, formats
from tagkd.labeling.project import Project
from tagkd.labeling.store import NONE_OF_THESE, SKIP

_AUTHOR = "labelled_by"


def _file_name(path: str) -> str:
    """A path that still names its file, and that no spreadsheet takes for a formula."""
    return path if spreadsheets.csv_cell(path) == path else f"./{path}"


def _labels(project: Project) -> Iterator[Sequence[Any]]:
    yield "file_name", "label", _AUTHOR, "how", "in_folder"
    paths, sources = project.store.paths(), project.store.sources()
    for photo, answer in project.answers.items():
        if answer != SKIP:
            name, present = _file_name(paths[photo]), str(photo in project.places).lower()
            yield name, project.name_of(answer), "person", sources[photo][-1], present


def _predictions(project: Project) -> Iterator[Sequence[Any]]:
    require(project.advisor, "there are no classes yet, and so no predictions")
    assert project.advisor
    yield "file_name", "label", _AUTHOR, "probability"
    names = {number: project.name_of(number) for number in (*project.classes, NONE_OF_THESE)}
    guesses = project.advisor.predictions().tolist(), project.advisor.confidence().tolist()
    for number, photo, guess, p in zip(
        project.places, project.library.photos, *guesses, strict=True
    ):
        answer = project.answers.get(number, SKIP)
        if answer == SKIP:
            yield _file_name(photo.id), names[guess], "model", round(p, 4)
        else:
            yield _file_name(photo.id), names[answer], "person", ""


def _metadata(project: Project) -> Iterator[Sequence[Any]]:
    tags = ["tags", *(";".join(photo.tags) for photo in project.library.photos)]
    return ((*row[:3], own) for row, own in zip(_predictions(project), tags, strict=True))


EXPORTS: dict[str, Callable[[Project], Iterator[Sequence[Any]]]] = {
    "labels.csv": _labels,
    "predictions.csv": _predictions,
    "metadata.csv": _metadata,
}


def export(project: Project, name: str) -> str:
    """The text of one of `EXPORTS`."""
    return spreadsheets.csv_text(EXPORTS[name](project))


def save(project: Project) -> pathlib.Path:
    """Writes the classifier and every export beside the store. Returns the classifier's folder."""
    require(project.advisor, "there are no classes yet, and so no classifier")
    assert project.advisor
    folder, library = project.store.path.parent, project.library
    project.advisor.classifier(library.backbone, library.image_size).save(folder / "classifier")
    for name in EXPORTS:
        files.write(files.absolute(folder / "export" / name), export(project, name))
    return folder / "classifier"


def _rows(file: IO[bytes], name: str) -> Iterator[tuple[str, ...]]:
    """Each row's place, file name and label, and its cells of `labelled_by` and `in_folder`."""
    advice = "a plain UTF-8 table, with the header file_name,label"
    reading = dataclasses.replace(Reading.of(None), advice=lambda option: advice)
    with formats.open_table(file, name, reading) as table:
        header = table.header or []
        reading = reading.with_options(id_column=columns.file_column(header))
        ids, labels = (columns.find(header, role, name, reading) for role in ("id", "label"))
        require(ids and labels, f"{name} needs the columns file_name and label")
        names = [columns.simplify(x) for x in header]
        ours = [names.index(x) if x in names else len(header) for x in ("labelledby", "infolder")]
        for number, row in table.rows():
            require(len(row) <= len(header), f"{table.place(number)}: more cells than columns")
            wanted = (ids[0], labels[0], *ours)
            texts = (cells.text(row[at] if at < len(row) else None) for at in wanted)
            yield table.place(number), *map(spreadsheets.plain_cell, texts)


def import_labels(project: Project, file: IO[bytes], name: str) -> str:
    """Adds the labels in a table, and says what became of its rows. It replaces no answer."""
    root, find = project.library.root, Finder(project.library.root)
    by_path = {x.id: n for x, n in zip(project.library.photos, project.places, strict=True)}
    labels: dict[int, str] = {}
    absent, guesses, empty = [], 0, 0
    for place, path, label, author, present in _rows(file, name):
        spelt = (find.by_flickr_id.get(path) if path.isdigit() else None) or path.replace("\\", "/")
        photo = by_path.get(path) or by_path.get(os.path.relpath(root / spelt, root))
        if author.casefold() == "model":
            guesses += 1
        elif not label:
            empty += 1
        elif photo is None or present.casefold() == "false":  # Another may have its name now.
            absent.append(path)
        elif name_key(labels.setdefault(photo, label)) != name_key(label):
            raise UserError(f"{place}: {path!r} has two labels, {labels[photo]!r} and {label!r}")
    require(labels or not absent, f"{name} names no photo in the folder: {some(absent)}")
    new = {x: label for x, label in labels.items() if project.answers.get(x, SKIP) == SKIP}
    held = [(project.answers[x], label) for x, label in labels.items() if x not in new]
    differing = sum(name_key(project.name_of(own)) != name_key(label) for own, label in held)
    if new:
        project.import_labels(new)
    others = {
        "were here already": len(held) - differing,
        "differ from answers here, which stay": differing,
        "are a model's predictions, not labels": guesses,
        "have no label": empty,
        f"name photos that are not in the folder ({some(absent)})": len(absent),
    }
    notes = [f"{count:,} {what}" for what, count in others.items() if count]
    return "; ".join([f"{len(new):,} labels imported from {name}", *notes])
