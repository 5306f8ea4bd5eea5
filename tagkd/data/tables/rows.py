"""From the rows of a table to records: which columns to read, and how to split their cells."""

import dataclasses
from collections.abc import Collection, Iterator
from typing import Any

from tagkd.core.console import log
from tagkd.core.errors import UserError, require, some
from tagkd.data.library import keywords
from tagkd.data.options import TableOptions
from tagkd.data.records import Record
from tagkd.data.tables import cells, columns, formats


def records(
    table: formats.Table, options: TableOptions, required: Collection[str], ids_are_files: bool
) -> Iterator[Record]:
    """The records of a table that has a column for each `required` role."""
    if table.header is None:
        require(
            set(required) <= {"id", "tags"},
            f"{table.name} has no header; it needs the columns {', '.join(required)}",
        )
        return _ragged_records(table, options)
    from_exiftool = "sourcefile" in map(columns.simplify, table.header)  # Its `ID` is no photo's.
    if (ids_are_files or from_exiftool) and not options.id_column:
        options = dataclasses.replace(options, id_column=columns.file_column(table.header))
    return _named_records(table, table.header, options, required)


def _ragged_records(table: formats.Table, options: TableOptions) -> Iterator[Record]:
    joined = 0
    for number, row in table.rows():
        joined += ";" in "".join(row)
        if row[0]:
            yield Record(row[0], tuple(filter(None, row[1:])), "", "", table.place(number))
        else:
            options.reject(f"{table.place(number)}: the id is empty")
    if joined:
        log.warning(
            "%s: %d rows have a semicolon in a cell, which is read as one tag; "
            "if it joins tags, add the header id,tags",
            *(table.name, joined),
        )


def _cell(row: list[Any], column: int) -> Any:
    return row[column] if column < len(row) else None


def _splitter(
    table: formats.Table,
    names: list[str],
    column: int,
    options: TableOptions,
    spaces_may_join: bool,
) -> cells.Splitter:
    name, from_exiftool = names[column], "sourcefile" in names
    if name == "xpkeywords":
        return cells.split_on(";")
    if from_exiftool and table.has_lists and not options.tag_separator:
        return cells.split_on("")  # A lone keyword comes as a scalar, commas and all.
    if name == "hierarchicalsubject":
        return cells.split_on(",")
    # exiftool never joins keywords by spaces, and neither does a column of single tags.
    spaces_may_join &= not from_exiftool and name.rstrip("0123456789") not in ("tag", "keyword")

    def column_cells() -> Iterator[tuple[int, Any]]:
        for number, row in table.rows():
            yield number, _cell(row, column)
            if len(row) > len(names) == column + 1:  # Tags that run on are a list of their own.
                yield number, row[column:]

    return cells.choose_splitter(column_cells(), table.place, options, spaces_may_join)


def _named_records(
    table: formats.Table, header: list[str], options: TableOptions, required: Collection[str]
) -> Iterator[Record]:
    roles = {
        role: columns.find(header, role, table.name, options) if options.reads(role) else []
        for role in columns.NAMES
    }
    for role in required:
        also = f", or set {options.flag('headerless')} for rows of id,tag,tag" * (role == "tags")
        require(
            roles[role],
            f"{table.name} has no {role.removesuffix('s')} column among {some(header, 12)}; "
            f"name it with {options.flag(role + '_column')}{also}",
        )

    def scalar(row: list[Any], role: str) -> str:
        return cells.text(_cell(row, roles[role][0])) if roles[role] else ""

    names = [columns.simplify(name) for name in header]
    # Where tags come last and are not quoted together, they may run on past the header.
    may_run_on = roles["tags"][-1:] == [len(header) - 1] and not table.has_lists
    spaces_may_join = all(names[at] for at in roles["tags"])
    splitters = {at: _splitter(table, names, at, options, spaces_may_join) for at in roles["tags"]}
    paths = {at: splitters.pop(at) for at in roles["tags"] if names[at] == "hierarchicalsubject"}
    failure = names.index("error") if {"sourcefile", "error"} <= set(names) else len(header)

    def tags_of(row: list[Any], how: dict[int, cells.Splitter]) -> list[str]:
        return [tag for at in how for tag in cells.split_tags(_cell(row, at), how[at])]

    label_column = names[roles["label"][0]] if roles["label"] else ""
    count = repeated_headers = run_on = 0
    for number, row in table.rows():
        if row == header:
            repeated_headers += 1
            continue
        count += 1
        try:
            extra = row[len(header) :]
            if extra and not may_run_on:
                raise UserError(
                    f"{len(row)} cells under {len(header)} columns; "
                    "put quotes around a cell that holds the delimiter"
                )
            run_on += bool(extra)
            tags = [*tags_of(row, splitters), *filter(None, extra)]
            if paths or "sourcefile" in names:
                tags = keywords.merge(tags, tags_of(row, paths))
            identifier = scalar(row, "id") if roles["id"] else str(count)
            require(identifier, "the id is empty")
            if not extra and _cell(row, failure):
                raise UserError(f"exiftool could not read {identifier}: {row[failure]}")
            label, split = scalar(row, "label"), scalar(row, "split")
        except UserError as error:
            options.reject(f"{table.place(number)}: {error}")
        else:
            yield Record(identifier, tuple(tags), label, split, table.place(number), label_column)
    if repeated_headers:
        log.warning("%s: passed over %d repeats of the header", table.name, repeated_headers)
    if run_on:
        log.warning("%s: %d rows run past the header; read the rest as tags", table.name, run_on)
