"""The one path from a user's table to records of photos."""

import dataclasses
from collections.abc import Collection, Iterator
from typing import Any

from tagkd.core.console import log
from tagkd.core.errors import UserError, require, some
from tagkd.data import cells, columns, tables
from tagkd.data.options import TableOptions

MAX_TAGS = 10_000  # In one row.


@dataclasses.dataclass(frozen=True, slots=True)
class Record:
    """One row, as its file gives it. Whatever the row lacks is empty."""

    id: str
    tags: tuple[str, ...]
    label: str
    split: str
    place: str  # The file and line, for messages.
    label_column: str = ""


def read_records(
    path: str,
    options: TableOptions | None = None,
    required: Collection[str] = ("tags",),
    ids_are_files: bool = False,
) -> Iterator[Record]:
    """Streams the rows of a table, which must have a column for each `required` role.

    The roles are `id`, `tags`, `label` and `split`. Without an id column, rows are numbered from 1.
    With `ids_are_files`, a column of file names is preferred to one named `id`.
    """
    options = options or TableOptions()
    with tables.open_table(path, options) as table:
        if table.header is None:
            require(
                set(required) <= {"id", "tags"},
                f"{table.name} has no header; it needs the columns {', '.join(required)}",
            )
            records = _ragged_records(table)
        else:
            if ids_are_files and not options.id_column:
                options = dataclasses.replace(options, id_column=columns.file_column(table.header))
            records = _named_records(table, table.header, options, required)
        found = False
        for record in records:
            found = True
            if len(record.tags) > MAX_TAGS:
                raise UserError(f"{record.place}: more than {MAX_TAGS:,} tags")
            yield record
        require(found, f"{table.name} is empty: it has a header and no rows")


def _ragged_records(table: tables.Table) -> Iterator[Record]:
    for number, row in table.rows():
        require(row[0], f"{table.place(number)}: the id is empty")
        yield Record(row[0], tuple(filter(None, row[1:])), "", "", table.place(number))


def _named_records(
    table: tables.Table, header: list[str], options: TableOptions, required: Collection[str]
) -> Iterator[Record]:
    roles = {role: columns.find(header, role, table.name, options) for role in columns.NAMES}
    for role in required:
        also = f", or set {options.flag('headerless')} for rows of id,tag,tag" * (role == "tags")
        require(
            roles[role],
            f"{table.name} has no {role.removesuffix('s')} column among {some(header, 12)}; "
            f"name it with {options.flag(role + '_column')}{also}",
        )

    def cell(row: list[Any], column: int) -> Any:
        return row[column] if column < len(row) else None

    def scalar(row: list[Any], role: str) -> str:
        return cells.text(cell(row, roles[role][0])) if roles[role] else ""

    names = [columns.simplify(name) for name in header]
    # Where tags come last and are not quoted together, they may run on past the header.
    may_run_on = roles["tags"][-1:] == [len(header) - 1]
    runs_on = may_run_on and any(len(row) > len(header) for _, row in table.rows())
    # exiftool never joins keywords by spaces, and neither does a column of single tags.
    splitters = {
        column: cells.choose_splitter(
            ((number, cell(row, column)) for number, row in table.rows()),
            table.place,
            options,
            spaces_may_join=not runs_on
            and "sourcefile" not in names
            and names[column].rstrip("0123456789") not in ("tag", "keyword")
            and all(names[at] for at in roles["tags"]),
        )
        for column in roles["tags"]
    }
    label_column = names[roles["label"][0]] if roles["label"] else ""
    count = repeated_headers = run_on = 0
    for number, row in table.rows():
        if row == header:
            repeated_headers += 1
            continue
        count += 1
        try:
            extra = row[len(header) :]
            if extra and not runs_on:
                raise UserError(
                    f"{len(row)} cells under {len(header)} columns; "
                    "put quotes around a cell that holds the delimiter"
                )
            run_on += bool(extra)
            tags = [
                t for at, how in splitters.items() for t in cells.split_tags(cell(row, at), how)
            ]
            identifier = scalar(row, "id") if roles["id"] else str(count)
            require(identifier, "the id is empty")
            label, split = scalar(row, "label"), scalar(row, "split")
        except UserError as error:
            raise UserError(f"{table.place(number)}: {error}") from None
        all_tags = (*tags, *filter(None, extra))
        yield Record(identifier, all_tags, label, split, table.place(number), label_column)
    if repeated_headers:
        log.warning("%s: passed over %d repeats of the header", table.name, repeated_headers)
    if run_on:
        log.warning("%s: %d rows run past the header; read the rest as tags", table.name, run_on)
