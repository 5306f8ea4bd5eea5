"""Reads another model's probability that each photo is private, from a column of any table."""

import dataclasses
import math
import unicodedata
from collections.abc import Iterable, Iterator

from tagkd.core.errors import UserError, require
from tagkd.data import streams
from tagkd.data.context import ReadContext
from tagkd.data.options import TableOptions
from tagkd.data.records import Photo
from tagkd.data.tables.formats import open_table, read_table

DEFAULT_COLUMN = "p_private"  # As `tagkd scan` and `tagkd predict` write it.
_SCANS_OWN_COLUMN = "model_score"
_MISSING = ("", "na", "n/a", "#n/a", "nan", "none", "null", "-")


def read_scores(path: str, column: str, context: ReadContext, is_main: bool) -> dict[str, float]:
    """The scores by id. A photo whose cell is empty, or cannot be read, is not among them.

    The options of `context` describe the main table, which has the tags and may have no ids.
    """
    if not is_main:
        options = TableOptions(encoding=context.options.encoding)
        context = dataclasses.replace(context, options=options, roles=("id",), required=("id",))
    return by_id(scored_rows(path, column, context), context)


def default_column(path: str, context: ReadContext) -> str:
    """That of a model's own scores. A scan's `p_private` follows its owner's word too."""
    plain = dataclasses.replace(context, options=TableOptions(encoding=context.options.encoding))
    with streams.open_seekable(path) as file, open_table(file, path, plain) as table:
        return _SCANS_OWN_COLUMN if _SCANS_OWN_COLUMN in (table.header or ()) else DEFAULT_COLUMN


def scored_rows(path: str, column: str, context: ReadContext) -> Iterator[Photo]:
    """The rows that have a score."""
    # The reader gives a label as the text of its cell, whichever column that is.
    context = context.with_options(label_column=column or DEFAULT_COLUMN)
    context = dataclasses.replace(context, roles={*context.roles, "label"})
    for row in read_table(path, context.needing(*context.required, "label")):
        if row.label.casefold() not in _MISSING:
            try:
                yield dataclasses.replace(row, score=_probability(row.label))
            except UserError as error:
                context.skipped.reject(f"{row.origin}: {error}")


def by_id(rows: Iterable[Photo], context: ReadContext) -> dict[str, float]:
    """The rows of one id must agree."""
    scores: dict[str, float] = {}
    disputed = set()
    for row in rows:
        assert row.score is not None
        if (earlier := scores.setdefault(row.id, row.score)) != row.score:
            disputed.add(row.id)
            context.skipped.reject(
                f"{row.origin}: the id {row.id!r} has two scores, {earlier:g} and {row.score:g}"
            )
    return {name: score for name, score in scores.items() if name not in disputed}


def _probability(cell: str) -> float:
    """Between 0 and 1, a comma can only be a decimal one."""
    plain = unicodedata.normalize("NFKC", cell)
    try:
        number = float(plain.removesuffix("%").replace(",", "."))
    except ValueError:
        number = math.nan
    if plain.endswith("%"):
        number /= 100
    require(0 <= number <= 1, f"a score must be a probability from 0 to 1, not {cell[:40]!r}")
    return number
