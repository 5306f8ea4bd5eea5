"""Streams YFCC100M's metadata, which is far too large to hold."""

import urllib.parse
import zlib
from collections.abc import Iterator

from tagkd.core.console import log
from tagkd.core.errors import UserError, first_line, require
from tagkd.data import streams
from tagkd.data.reader import Record

_LAYOUTS = {23: (0, 8), 25: (1, 10)}  # For each number of columns, those of the id and the tags.


def read_yfcc(path: str) -> Iterator[Record]:
    """The id and the user tags of each photo. Videos are counted and left out."""
    videos = number = 0
    try:
        with streams.open_file(path) as file:
            stream = streams.decompressed(file)
            for number, line in enumerate(iter(lambda: stream.readline(streams.MAX_LINE), b""), 1):
                if not line.strip():
                    continue
                # The file has no quoting: every tab parts two fields.
                fields = line.decode("utf-8-sig", errors="replace").rstrip("\r\n").split("\t")
                place = f"{path}, line {number}"
                if len(fields) not in _LAYOUTS:
                    raise UserError(f"{place}: {len(fields)} columns; YFCC100M has 23 or 25")
                if fields[-1].strip() == "1":
                    videos += 1
                    continue
                identifier, joined = (fields[column] for column in _LAYOUTS[len(fields)])
                # A tag's own commas are encoded, so splitting comes before decoding.
                tags = tuple(urllib.parse.unquote_plus(tag) for tag in joined.split(",") if tag)
                yield Record(identifier.strip(), tags, "", "", place)
    except (OSError, EOFError, zlib.error) as error:
        raise UserError(f"cannot read {path}: {first_line(error)}") from error
    require(number, f"{path} is empty")
    if videos:
        log.info("%s: left out %s videos", path, f"{videos:,}")
