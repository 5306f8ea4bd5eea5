"""Streams word2vec and GloVe files, keeping only the words that are needed."""

import itertools
import re
import zlib
from collections.abc import Collection, Iterable, Iterator
from typing import IO

import numpy as np

from tagkd.core.console import report_count
from tagkd.core.errors import UserError, first_line, require
from tagkd.data import streams
from tagkd.data.cleaning import clean_tag

_Entries = Iterator[tuple[int, bytes, bytes]]  # A number for messages, the word, its raw vector.


def _is_number(field: bytes) -> bool:
    try:
        float(field)
    except ValueError:
        return False
    return True


def _text_entries(
    lines: Iterable[tuple[int, bytes]], count: int, width: int, path: str
) -> _Entries:
    seen = 0
    for number, line in lines:
        seen += 1
        # A GloVe token may hold spaces, so the vector is counted from the right.
        word, *fields = line.rsplit(None, width)
        require(len(fields) == width, f"{path}, line {number}: expected a word and {width} numbers")
        yield number, word, line[len(word) :]
    require(seen >= count, f"{path} is cut short at word {seen} of {count}")


def _binary_entries(stream: IO[bytes], count: int, width: int, path: str) -> _Entries:
    buffer = b""
    at = 0
    size = 4 * width
    for number in range(1, count + 1):
        if len(buffer) - at < size + 4096:
            buffer = buffer[at:] + stream.read(size + (1 << 20))
            at = 0
        end = buffer.find(b" ", at, at + 4096)
        require(0 <= end < len(buffer) - size, f"{path} is cut short at word {number} of {count}")
        yield number, buffer[at:end].lstrip(b"\n"), buffer[end + 1 : end + 1 + size]
        at = end + 1 + size


def _open_entries(stream: IO[bytes], path: str) -> tuple[_Entries, bool]:
    """The entries of any of the three formats, and whether they are binary."""
    start = streams.head(stream, 1 << 16)
    require(not start.startswith((b"\xff\xfe", b"\xfe\xff")), f"{path} is UTF-16; save it as UTF-8")
    raw = iter(lambda: stream.readline(streams.MAX_LINE), b"")
    stripped = (line.removeprefix(b"\xef\xbb\xbf").strip() for line in raw)
    lines: Iterator[tuple[int, bytes]] = (
        (number, line) for number, line in enumerate(stripped, 1) if line
    )
    first = next(lines, None)
    if first is None:
        raise UserError(f"{path} is empty")
    require(b"\r" not in first[1], f"{path} ends its lines with CR alone; save it with LF")
    if header := re.fullmatch(rb"(\d+)\s+([1-9]\d{0,4})", first[1]):
        count, width = map(int, header.groups())
        if re.search(rb"[\x00-\x08\x0e-\x1f]", start):  # Bytes that text never has.
            return _binary_entries(stream, count, width, path), True
    else:
        width = len(list(itertools.takewhile(_is_number, reversed(first[1].split()[1:]))))
        require(width, f"{path} is not a word2vec or GloVe file: its first line has no vector")
        count = 0
        lines = itertools.chain([first], lines)
    return _text_entries(lines, count, width, path), False


def read_word_vectors(path: str, words: Collection[str]) -> dict[str, np.ndarray]:
    """The vectors of those cleaned `words`, or phrases, that the file has.

    A word's own spelling wins over one that cleans to it: `paris`, then `Paris`.
    """
    found: dict[str, np.ndarray] = {}
    exact: set[str] = set()
    damaged: list[str] = []
    try:
        with streams.open_file(path) as file:
            entries, binary = _open_entries(streams.decompressed(file), path)
            for number, raw_word, raw in entries:
                spelling = raw_word.decode(errors="replace").replace("_", " ")
                if "\ufffd" in spelling:  # word2vec cuts long words, even within a character.
                    damaged.append(spelling)
                    continue
                word = spelling if spelling in words else clean_tag(spelling)
                if word not in words or word in exact or (word in found and word != spelling):
                    continue
                valid = binary or all(map(_is_number, raw.split()))
                require(valid, f"{path}, line {number}: the vector of {word!r} is not numbers")
                found[word] = np.frombuffer(raw, "<f4") if binary else np.array(raw.split(), "f4")
                require(np.isfinite(found[word]).all(), f"{path}: {word!r} has NaN or infinity")
                if word == spelling:
                    exact.add(word)
    except (OSError, EOFError, zlib.error) as error:
        raise UserError(f"cannot read {path}: {first_line(error)}") from error
    report_count(f"words of {path} that are passed over, because they are not UTF-8", damaged)
    return found
