"""From the rows of a table to photos: which columns to read, and how to split their cells."""

import re
from collections.abc import Iterator
from typing import Any

from tagkd.core.console import log
from tagkd.core.errors import UserError, require, some
from tagkd.data import labels
from tagkd.data.context import ROLES, ReadContext
from tagkd.data.records import Photo
from tagkd.data.tables import cells, columns
from tagkd.data.tables.table import SourceTable
from tagkd.media.metadata import fields


def photos(table: SourceTable, context: ReadContext) -> Iterator[Photo]:
    """The photos of a table that has a column for each required role."""
    if table.header is None:
        require(
            set(context.required) <= {"id", "tags"},
            f"{table.name} has no header; it needs the columns {', '.join(context.required)}",
        )
        return _ragged_photos(table, context)
    from_exiftool = "sourcefile" in map(columns.simplify, table.header)  # Its `ID` is no photo's.
    if (context.ids_are_files or from_exiftool) and not context.options.id_column:
        context = context.with_options(id_column=columns.file_column(table.header))
    return _ColumnRoles(table, table.header, context).photos()


def _ragged_photos(table: SourceTable, context: ReadContext) -> Iterator[Photo]:
    joined = 0
    for number, row in table.rows():
        if ";" in "".join(row):
            joined += 1
        if row[0]:
            yield Photo(row[0], tags=tuple(filter(None, row[1:])), origin=table.origin(number))
        else:
            context.skipped.reject(f"{table.origin(number)}: the id is empty")
    if joined:
        context.skipped.doubt(
            f"{table.name}: {joined} rows have a semicolon in a cell, which is read as one tag; "
            "if it joins tags, add the header id,tags"
        )


def _cell(row: list[Any], column: int) -> Any:
    return row[column] if column < len(row) else None


class _ColumnRoles:
    """What each column of a table with a header is for."""

    def __init__(self, table: SourceTable, header: list[str], context: ReadContext):
        self._table = table
        self._header = header
        self._context = context
        self._names = [columns.simplify(name) for name in header]
        self._from_exiftool = "sourcefile" in self._names
        self._roles = {role: self._find(role) for role in ROLES}
        file_column = columns.file_column(header)
        self._roles["file"] = [header.index(file_column)] if file_column else []
        tag_columns = self._roles["tags"]
        # Where tags come last and are not quoted together, they may run on past the header.
        is_last = tag_columns[-1:] == [len(header) - 1]
        self._may_run_on = is_last and not table.has_lists and not context.options.as_text
        self._splitters = {column: self._splitter(column) for column in tag_columns}
        self._has_fields = self._from_exiftool or "hierarchicalsubject" in self._names
        others = [at for at in range(len(header)) if not any(at in x for x in self._roles.values())]
        self._other_columns = others if self._from_exiftool or table.has_lists else []
        self._unread = [at for at in others if self._may_hold_tags(at) and "tags" in context.roles]

    def _find(self, role: str) -> list[int]:
        context = self._context
        name = self._table.name
        found = columns.find(self._header, role, name, context) if role in context.roles else []
        if role == "tags" and self._from_exiftool and not context.options.tags_column:
            found = [at for at, own in enumerate(self._header) if _is_keyword_field(own)]
        if role in context.required and not found:
            advice = f"name it with {context.advice(f'{role}_column')}"
            has_texts = not columns.TEXT_NAMES.isdisjoint(self._names)
            if role == "tags" and has_texts and "label" in context.roles:
                advice += f", or set {context.advice('as_text')} for short texts"
            elif role == "tags":
                advice += f", or set {context.advice('headerless')} for rows of id,tag,tag"
            what = f"{role.removesuffix('s')} column among {some(self._header, 12)}"
            raise UserError(f"{name} has no {what}; {advice}")
        return found

    def _may_hold_tags(self, column: int) -> bool:
        name = self._names[column]
        is_tool_field = _is_keyword_field(name) and name != "categories"
        return (
            is_tool_field or name in columns.TAG_NAMES or bool(re.search("tags$|keywords$", name))
        )

    def _splitter(self, column: int) -> cells.Splitter:
        table = self._table
        name = self._names[column]
        if self._context.options.as_text:
            return cells.split_on("")
        if self._from_exiftool and not self._context.options.tag_separator:
            return cells.split_on("")  # `fields` splits them, as it does in the photo itself.
        if name == "xpkeywords":
            return cells.split_on(";")
        if name == "hierarchicalsubject":
            return cells.split_on(",")
        # Spaces join nothing in columns of single tags, nor in those that have no name.
        is_single = name.rstrip("0123456789") in ("tag", "keyword")
        spaces_may_join = not is_single and all(self._names[at] for at in self._roles["tags"])

        def column_cells() -> Iterator[tuple[int, Any]]:
            for number, row in table.rows():
                yield number, _cell(row, column)
                if len(row) > len(self._names) == column + 1:  # Tags that run on are a list.
                    yield number, row[column:]

        return cells.choose_splitter(column_cells(), table.origin, self._context, spaces_may_join)

    def _scalar(self, row: list[Any], role: str) -> str:
        return cells.text(_cell(row, self._roles[role][0])) if self._roles[role] else ""

    def _label(self, row: list[Any]) -> str:
        if not self._roles["label"]:
            return ""
        cell = _cell(row, self._roles["label"][0])
        if isinstance(cell, list):
            raise UserError(labels.refusal_of_list(str(cell)))
        return cells.text(cell)

    def _file_name(self, row: list[Any]) -> str:
        """A column such as `photo` may hold other things, which are no fault of the row."""
        if self._roles["file"] in ([], self._roles["id"]):
            return ""
        cell = _cell(row, self._roles["file"][0])
        is_file = isinstance(cell, str) and "." in cell and "://" not in cell
        return cell.strip() if is_file else ""

    def _tags(self, row: list[Any], column: int) -> list[str]:
        return cells.split_tags(_cell(row, column), self._splitters[column])

    def _fields(self, row: list[Any]) -> Iterator[fields.Field]:
        """A row of ExifTool's, as the fields that the photo has."""
        for column in self._splitters:
            own = fields.simple_name(self._header[column])
            name = own if own in fields.KEYWORDS else "keywords"
            yield from (fields.Field(name, tag) for tag in self._tags(row, column))
        yield from (fields.Field("keywords", tag) for tag in row[len(self._header) :])
        for column in self._other_columns if self._from_exiftool else ():
            yield from fields.from_json({self._header[column]: _cell(row, column)})

    def _faults(self, row: list[Any]) -> tuple[str, ...]:
        unread = [at for at in self._unread if _cell(row, at)]
        if not self._from_exiftool:
            unread += [at for at in self._other_columns if columns.holds_tags(_cell(row, at))]
        if not unread:
            return ()
        named = some(dict.fromkeys(self._header[at] for at in unread))
        return (f"{self._table.name}: the column {named} may hold tags, and is not read",)

    def _photo(self, row: list[Any], count: int, origin: str) -> Photo:
        extra = row[len(self._header) :]
        if extra and not self._may_run_on:
            raise UserError(
                f"{len(row)} cells under {len(self._header)} columns; "
                "put quotes around a cell that holds the delimiter"
            )
        number = f"{self._context.row_prefix}{count}"
        identifier = self._scalar(row, "id") if self._roles["id"] else number
        require(identifier, "the id is empty")
        exposes: tuple[str, ...] = ()
        if self._has_fields:
            failure = "error" in self._names and _cell(row, self._names.index("error"))
            require(not failure, f"exiftool could not read {identifier}: {failure}")
            metadata = fields.interpret(self._fields(row))
            tags = metadata.keywords
            exposes = metadata.exposes
        else:
            tags = ()
            for column in self._splitters:
                tags += tuple(self._tags(row, column))
            tags += tuple(filter(None, extra))
        return Photo(
            id=identifier,
            tags=tags,
            label=self._label(row),
            split=self._scalar(row, "split"),
            group=self._scalar(row, "group"),
            origin=origin,
            label_column=self._names[self._roles["label"][0]] if self._roles["label"] else "",
            file_name=self._file_name(row),
            exposes=exposes,
            faults=self._faults(row) if self._unread or self._other_columns else (),
        )

    def photos(self) -> Iterator[Photo]:
        """A photo for each row that can be read."""
        table = self._table
        count = repeated_headers = run_on = 0
        for number, row in table.rows():
            if row == self._header:
                repeated_headers += 1
                continue
            count += 1
            try:
                photo = self._photo(row, count, table.origin(number))
            except UserError as error:
                self._context.skipped.reject(f"{table.origin(number)}: {error}")
            else:
                if len(row) > len(self._header):
                    run_on += 1
                yield photo
        if repeated_headers:
            log.warning("%s: passed over %d repeats of the header", table.name, repeated_headers)
        if run_on:
            log.warning(
                "%s: %d rows run past the header; the rest is read as tags", table.name, run_on
            )


def _is_keyword_field(name: str) -> bool:
    return fields.simple_name(name) in fields.KEYWORDS
