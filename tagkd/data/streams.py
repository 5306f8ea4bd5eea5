"""From a path or standard input to bytes and lines that can be read more than once."""

import bz2
import codecs
import contextlib
import gzip
import io
import re
import sys
import tempfile
import zlib
from collections.abc import Iterator
from typing import IO

from tagkd.core.console import log
from tagkd.core.errors import UserError, first_line, require
from tagkd.core.files import local
from tagkd.data.options import TableOptions

MAX_LINE = 1 << 20  # Characters.
MAX_UNPACKED = 8 << 30  # Bytes.

UNDECODED = re.compile("[\udc80-\udcff]")  # What `open_text` makes of invalid bytes.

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
    file = local(path)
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
def _spooled(source: IO[bytes], name: str) -> Iterator[IO[bytes]]:
    with tempfile.TemporaryFile() as copy:
        try:
            while chunk := source.read(_CHUNK):
                copy.write(chunk)
                within = copy.tell() <= MAX_UNPACKED
                require(within, f"{name} unpacks to more than {MAX_UNPACKED >> 30} GB")
        except (OSError, EOFError, zlib.error) as error:
            raise UserError(f"cannot unpack {name}: {first_line(error)}") from error
        yield copy


@contextlib.contextmanager
def open_seekable(path: str) -> Iterator[IO[bytes]]:
    """The content of `path`, or of standard input for `-`, as a seekable stream."""
    with contextlib.ExitStack() as stack:
        stream = sys.stdin.buffer if path == "-" else stack.enter_context(open_file(path))
        if path == "-" or not stream.seekable():
            stream = stack.enter_context(_spooled(stream, display_name(path)))
        yield stream


@contextlib.contextmanager
def unpacked(file: IO[bytes], name: str) -> Iterator[IO[bytes]]:
    """The decompressed content of `file`, which is not empty and is quick to read again."""
    inner = decompressed(file)
    with contextlib.nullcontext(file) if inner is file else _spooled(inner, name) as stream:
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


def _likely_encoding(stream: IO[bytes]) -> str:
    """For text that is not valid UTF-8: Windows-1252, damaged UTF-8, or nothing.

    It is neither where whole words lie outside ASCII, as they do in other scripts' code pages.
    """
    stream.seek(0)
    utf8 = runs = long_runs = 0
    while chunk := stream.read(_CHUNK):
        for run in re.findall(rb"[\x80-\xff]+", chunk):
            runs += 1
            long_runs += len(run) >= 4
            utf8 += "\ufffd" not in run.decode(errors="replace")
    if utf8 <= runs / 50 and long_runs <= runs / 5 and not _first_bad_line(stream, "cp1252"):
        return "cp1252"
    return "utf-8" if utf8 >= runs / 2 or runs == 1 else ""


def not_valid(name: str, line: int, encoding: str, options: TableOptions) -> str:
    """The message for a line that cannot be decoded."""
    return (
        f"{name}, line {line}: not valid {encoding.replace('utf', 'UTF')}; save the file as UTF-8, "
        f"or name its encoding with {options.flag('encoding')}"
    )


def find_encoding(stream: IO[bytes], name: str, options: TableOptions) -> str:
    """The encoding of `stream`: UTF-8, UTF-16, UTF-32 or Windows-1252."""
    start = head(stream, 4096)
    encoding = options.encoding or next((e for m, e in _MARKS.items() if start.startswith(m)), "")
    if not encoding and b"\0" in start:
        even, odd = start[::2].count(0), start[1::2].count(0)
        wide = max(even, odd) > max(len(start) / 8, 4 * min(even, odd))
        require(wide, f"{name} has NUL bytes: it is not text, nor an xlsx or Parquet table")
        encoding = "utf-16-be" if even > odd else "utf-16-le"
    try:
        "a".encode(encoding or "utf-8", errors="surrogateescape")
    except (LookupError, UnicodeError) as error:
        raise UserError(f"unknown encoding {encoding!r}") from error
    line = _first_bad_line(stream, encoding or "utf-8")
    if line is None:
        return encoding or "utf-8"
    likely = "" if encoding else _likely_encoding(stream)
    if likely == "cp1252":
        log.warning(
            "%s is not UTF-8: reading it as Windows-1252; %s names another encoding",
            name,
            options.flag("encoding"),
        )
        return likely
    message = not_valid(name, line, encoding or "utf-8", options)
    require(likely, message)
    options.reject(message)
    return likely


@contextlib.contextmanager
def open_text(stream: IO[bytes], encoding: str) -> Iterator[IO[str]]:
    """`stream` as text from its start, with every line ending read as a newline."""
    stream.seek(0)
    text = io.TextIOWrapper(stream, encoding, errors="surrogateescape")
    try:
        yield text
    finally:
        if not stream.closed:
            text.detach()


def lines(stream: IO[bytes], name: str, encoding: str, options: TableOptions) -> Iterator[str]:
    """The lines of `stream`, without byte-order marks, which joined files have in the middle.

    A line that is rejected is given as a blank one, so that the others keep their numbers.
    """
    with open_text(stream, encoding) as text:
        for number, line in enumerate(iter(lambda: text.readline(MAX_LINE + 1), ""), 1):
            if len(line) > MAX_LINE:
                options.reject(f"{name}, line {number}: longer than {MAX_LINE:,} characters")
                while line and not line.endswith("\n"):
                    line = text.readline(MAX_LINE)
                yield "\n"
            elif not line.isascii() and UNDECODED.search(line):
                options.reject(not_valid(name, number, encoding, options))
                yield "\n"
            else:
                yield line.lstrip("\ufeff").removesuffix("\x1a")
