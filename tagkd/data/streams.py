"""From a path or standard input to bytes and lines that can be read more than once."""

import bz2
import codecs
import contextlib
import gzip
import io
import pathlib
import re
import sys
import tempfile
import zlib
from collections.abc import Iterator
from typing import IO

from tagkd.core.console import log
from tagkd.core.errors import UserError, first_line, require
from tagkd.data.options import TableOptions

MAX_LINE = 1 << 20  # Characters.
MAX_UNPACKED = 8 << 30  # Bytes.

_CHUNK = 1 << 20
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def display_name(path: str) -> str:
    """How messages refer to `path`."""
    return "standard input" if path == "-" else path


def open_file(path: str) -> IO[bytes]:
    """Opens a user's file for reading, or says why it cannot be."""
    file = pathlib.Path(path).expanduser()
    require(file.exists(), f"no such file: {path}")
    require(not file.is_dir(), f"{path} is a folder, where a file is needed")
    try:
        return file.open("rb")
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from error


def head(stream: IO[bytes], size: int) -> bytes:
    """The first `size` bytes. Leaves the stream at its start."""
    stream.seek(0)
    start = stream.read(size)
    stream.seek(0)
    return start


def decompressed(stream: IO[bytes]) -> IO[bytes]:
    """`stream`, through gzip or bzip2 if its first bytes say so."""
    start = head(stream, 10)
    if start.startswith(b"\x1f\x8b"):
        return gzip.GzipFile(fileobj=stream)  # type: ignore[return-value]
    return bz2.BZ2File(stream) if re.match(rb"BZh\d(1AY&SY|\x17rE8P)", start) else stream


@contextlib.contextmanager
def open_bytes(path: str) -> Iterator[IO[bytes]]:
    """The decompressed content of `path`, or of standard input for `-`, as a seekable stream."""
    name = display_name(path)
    with contextlib.ExitStack() as stack:

        def spool(source: IO[bytes]) -> IO[bytes]:
            copy = stack.enter_context(tempfile.TemporaryFile())
            try:
                while chunk := source.read(_CHUNK):
                    copy.write(chunk)
                    within = copy.tell() <= MAX_UNPACKED
                    require(within, f"{name} unpacks to more than {MAX_UNPACKED >> 30} GB")
            except (OSError, EOFError, zlib.error) as error:
                raise UserError(f"cannot unpack {name}: {first_line(error)}") from error
            return copy

        stream = sys.stdin.buffer if path == "-" else stack.enter_context(open_file(path))
        if path == "-" or not stream.seekable():
            stream = spool(stream)
        if (unpacked := decompressed(stream)) is not stream:
            stream = spool(unpacked)
        require(head(stream, 1), f"{name} is empty")
        yield stream


def _first_bad_line(stream: IO[bytes], encoding: str) -> int | None:
    stream.seek(0)
    decoder, line = codecs.getincrementaldecoder(encoding)(), 1
    try:
        while chunk := stream.read(_CHUNK):
            line += decoder.decode(chunk).count("\n")
        decoder.decode(b"", final=True)
    except UnicodeError as error:
        return line + getattr(error, "object", b"")[: getattr(error, "start", 0)].count(b"\n")
    return None


def _could_be_western(stream: IO[bytes]) -> bool:
    """False for damaged UTF-8, and for scripts in which whole words lie outside ASCII."""
    stream.seek(0)
    utf8 = runs = long_runs = 0
    while chunk := stream.read(_CHUNK):
        for run in re.findall(rb"[\x80-\xff]+", chunk):
            runs += 1
            long_runs += len(run) >= 4
            utf8 += "\ufffd" not in run.decode(errors="replace")
    return utf8 <= runs / 50 and long_runs <= runs / 5 and not _first_bad_line(stream, "cp1252")


def find_encoding(stream: IO[bytes], name: str, options: TableOptions) -> str:
    """An encoding in which all of `stream` is valid: UTF-8, UTF-16, UTF-32 or Windows-1252."""
    start = head(stream, 4096)
    encoding = options.encoding or next((e for m, e in _MARKS.items() if start.startswith(m)), "")
    if not encoding and b"\0" in start:
        even, odd = start[::2].count(0), start[1::2].count(0)
        wide = max(even, odd) > max(len(start) / 8, 4 * min(even, odd))
        require(wide, f"{name} has NUL bytes: it is not text, nor an xlsx or Parquet table")
        encoding = "utf-16-be" if even > odd else "utf-16-le"
    try:
        "".encode(encoding or "utf-8")
    except LookupError as error:
        raise UserError(f"unknown encoding {encoding!r}") from error
    line = _first_bad_line(stream, encoding or "utf-8")
    if line is None:
        return encoding or "utf-8"
    if not encoding and _could_be_western(stream):
        log.warning(
            "%s is not UTF-8: reading it as Windows-1252; %s names another encoding",
            name,
            options.flag("encoding"),
        )
        return "cp1252"
    raise UserError(
        f"{name}, line {line}: not valid {encoding or 'UTF-8'}; save the file as UTF-8, "
        f"or name its encoding with {options.flag('encoding')}"
    )


@contextlib.contextmanager
def open_text(stream: IO[bytes], encoding: str) -> Iterator[IO[str]]:
    """`stream` as text from its start, with every line ending read as a newline."""
    stream.seek(0)
    text = io.TextIOWrapper(stream, encoding)
    try:
        yield text
    finally:
        if not stream.closed:
            text.detach()


def lines(stream: IO[bytes], name: str, encoding: str) -> Iterator[str]:
    """The lines of `stream`, without byte-order marks, which joined files have in the middle."""
    with open_text(stream, encoding) as text:
        for number, line in enumerate(iter(lambda: text.readline(MAX_LINE + 1), ""), 1):
            if len(line) > MAX_LINE:
                raise UserError(f"{name}, line {number}: longer than {MAX_LINE:,} characters")
            yield line.lstrip("\ufeff").removesuffix("\x1a")
