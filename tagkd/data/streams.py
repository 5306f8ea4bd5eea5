"""From a path or standard input to bytes that can be read more than once."""

import bz2
import contextlib
import gzip
import re
import sys
import tempfile
import zlib
from collections.abc import Iterator
from typing import IO

from tagkd.core.errors import UserError, first_line, require
from tagkd.core.files import local
from tagkd.media import placeholders

MAX_LINE = 1 << 20  # Characters.
MAX_UNPACKED = 8 << 30  # Bytes.

_CHUNK = 1 << 20

Source = str | IO[bytes] | IO[str]  # A path, `-` for standard input, or an open file.


def display_name(source: Source) -> str:
    """How messages refer to `source`."""
    if isinstance(source, str):
        return "standard input" if source == "-" else source
    return str(getattr(source, "name", "the file"))


def open_file(path: str) -> IO[bytes]:
    """Opens a user's file for reading, or says why it cannot be."""
    file = local(path)
    require(file.exists(), f"no such file: {path}")
    require(not file.is_dir(), f"{path} is a folder, where a file is needed")
    require(not placeholders.is_placeholder(file), f"{path}: {placeholders.CAUSE}")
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
def _spooled(source: IO[bytes] | IO[str], name: str) -> Iterator[IO[bytes]]:
    with tempfile.TemporaryFile() as copy:
        try:
            while chunk := source.read(_CHUNK):
                copy.write(chunk.encode() if isinstance(chunk, str) else chunk)
                within = copy.tell() <= MAX_UNPACKED
                require(within, f"{name} unpacks to more than {MAX_UNPACKED >> 30} GB")
        except (OSError, EOFError, zlib.error) as error:
            raise UserError(f"cannot unpack {name}: {first_line(error)}") from error
        except UnicodeError as error:
            raise UserError(f"cannot read {name} as text; open it with 'rb'") from error
        copy.seek(0)
        yield copy


@contextlib.contextmanager
def open_seekable(source: Source) -> Iterator[IO[bytes]]:
    """The content of `source` as a seekable stream. Text that is decoded already is UTF-8."""
    with contextlib.ExitStack() as stack:
        if not isinstance(source, str):
            yield stack.enter_context(_spooled(source, display_name(source)))
        elif source == "-":
            yield stack.enter_context(_spooled(sys.stdin.buffer, display_name(source)))
        else:
            file = stack.enter_context(open_file(source))
            yield file if file.seekable() else stack.enter_context(_spooled(file, source))


@contextlib.contextmanager
def unpacked(file: IO[bytes], name: str) -> Iterator[IO[bytes]]:
    """The decompressed content of `file`, which is not empty and is quick to read again."""
    inner = decompressed(file)
    with contextlib.nullcontext(file) if inner is file else _spooled(inner, name) as stream:
        require(head(stream, 1), f"{name} is empty")
        yield stream
