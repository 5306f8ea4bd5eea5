"""Streams YFCC100M's metadata, which is far too large to hold or to unpack."""

import itertools
import urllib.parse
import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import IO

from tagkd.core.errors import UserError, first_line, require
from tagkd.data import streams
from tagkd.data.options import TableOptions
from tagkd.data.records import Photo
from tagkd.media.skip_log import SkipLog

_LAYOUTS = {23: (0, 8), 25: (1, 10)}  # For each number of columns, those of the id and the tags.


def _rows(file: IO[bytes], name: str) -> Iterator[tuple[int, list[str]]]:
    try:
        stream = streams.decompressed(file)
        for number, line in enumerate(iter(lambda: stream.readline(streams.MAX_LINE), b""), 1):
            if line.strip():  # The file has no quoting: every tab parts two fields.
                yield number, line.decode("utf-8-sig", errors="replace").rstrip("\r\n").split("\t")
    except (OSError, EOFError, zlib.error) as error:
        raise UserError(f"cannot unpack {name}: {first_line(error)}") from error


def has_shape(rows: Iterable[Sequence[str]]) -> bool:
    """Whether all rows have YFCC100M's columns, of which the last marks videos."""
    return all(len(row) in _LAYOUTS and row[-1].strip() in ("0", "1") for row in rows)


def recognises(file: IO[bytes], name: str) -> bool:
    """Whether the first line, or most of the first few, are YFCC100M's."""
    shaped = [
        has_shape([fields]) and fields[_LAYOUTS[len(fields)][0]].strip().isdigit()
        for _, fields in itertools.islice(_rows(file, name), 9)
    ]
    # Under a header, such lines are an ordinary table: its first line is as wide, and is not one.
    first = next(_rows(file, name), (0, []))[1]
    return any(shaped[:1]) or (len(first) not in _LAYOUTS and sum(shaped) > len(shaped) / 2)


def photos(file: IO[bytes], name: str, skipped: SkipLog) -> Iterator[Photo]:
    """The id and the user tags of each photo. Videos are counted and left out."""
    videos = number = 0
    for number, fields in _rows(file, name):
        origin = f"{name}, line {number}"
        if len(fields) not in _LAYOUTS:
            skipped.reject(f"{origin}: {len(fields)} columns; YFCC100M has 23 or 25")
        elif fields[-1].strip() == "1":
            videos += 1
        else:
            identifier, joined = (fields[column] for column in _LAYOUTS[len(fields)])
            # A tag's own commas are encoded, so splitting comes before decoding.
            tags = tuple(urllib.parse.unquote_plus(tag) for tag in joined.split(",") if tag)
            yield Photo(identifier.strip(), tags=tags, origin=origin)
    require(number, f"{name} is empty")
    if videos:
        skipped.doubt(f"{name}: left out {videos:,} videos")


def read_yfcc(path: str) -> Iterator[Photo]:
    """The `photos` of a file that must be YFCC100M's."""
    with streams.open_seekable(path) as file:
        yield from photos(file, streams.display_name(path), SkipLog(TableOptions().reject))
