"""From bytes to text, and to lines that can be read more than once. chardet tells the encoding."""

import contextlib
import dataclasses
import io
import itertools
import re
from collections.abc import Iterator
from typing import IO

from tagkd.core.console import log
from tagkd.core.errors import UserError, require
from tagkd.data.reading import Reading
from tagkd.data.streams import MAX_LINE

UNDECODED = re.compile("[\udc80-\udcff]")  # What `Text` makes of invalid bytes.

_WESTERN = "Windows-1252"
# On a few tags, a choice among all code pages is a guess. The user names any other.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", _WESTERN)
_BLOCK = 1 << 16
_BLOCKS = 3


def _detect(sample: bytes) -> str:
    import chardet  # `predict --tags` starts sooner without it.

    found = chardet.detect(sample, include_encodings=_ENCODINGS, no_match_encoding="utf-8")
    return found["encoding"] or "utf-8"


def decode(content: bytes) -> str:
    """A short text that does not say what its encoding is."""
    return content.decode(_detect(content), errors="replace")


def _sample(stream: IO[bytes]) -> bytes:
    """The first blocks that tell anything: plain ASCII is the same in every encoding."""
    stream.seek(0)
    blocks = iter(lambda: stream.read(_BLOCK) + stream.readline(_BLOCK), b"")
    telling = (block for block in blocks if not block.isascii() or b"\0" in block)
    return b"".join(itertools.islice(telling, _BLOCKS))


@dataclasses.dataclass(frozen=True)
class Text:
    """A seekable stream with its encoding. Every line ending is read as a newline."""

    stream: IO[bytes]
    name: str
    encoding: str
    reading: Reading

    @classmethod
    def of(cls, stream: IO[bytes], name: str, reading: Reading) -> "Text":
        """`stream` in the encoding that the user has named, or else in the one that it has."""
        text = cls(stream, name, reading.options.encoding or _detect(_sample(stream)), reading)
        try:
            "a".encode(text.encoding, errors="surrogateescape")
        except (LookupError, UnicodeError) as error:
            raise UserError(f"unknown encoding {text.encoding!r}") from error
        is_text = "\0" not in text.read(4096)
        require(is_text, f"{name} has NUL bytes: it is not text, nor an xlsx or Parquet table")
        if text._is_guessed:
            example = re.search(r"\w*[^\0-\x7f]\w*", _sample(stream).decode(_WESTERN, "replace"))
            log.warning(
                "%s is not UTF-8: reading it as Windows-1252, which gives %r; %s names another",
                *(name, example and example[0][:30], reading.advice("encoding")),
            )
        return text

    @property
    def _is_guessed(self) -> bool:
        return self.encoding == _WESTERN and not self.reading.options.encoding

    def _mended(self, text: str) -> str:
        """Lines of UTF-8 stay right in a file that one line has made Windows-1252."""
        if text.isascii() or not self._is_guessed:
            return text
        import ftfy

        return "\n".join(map(ftfy.fix_encoding, text.split("\n")))

    @contextlib.contextmanager
    def _opened(self) -> Iterator[IO[str]]:
        self.stream.seek(0)
        wrapper = io.TextIOWrapper(self.stream, self.encoding, errors="surrogateescape")
        try:
            yield wrapper
        except UnicodeError as error:  # The wide encodings cannot pass over damage.
            raise UserError(self.not_valid(None)) from error
        finally:
            if not self.stream.closed:
                wrapper.detach()

    def not_valid(self, line: int | None) -> str:
        """The message for a line that cannot be decoded."""
        place = f"{self.name}, line {line}" if line else self.name
        return (
            f"{place}: not valid {self.encoding.replace('utf', 'UTF')}; save the file as UTF-8, "
            f"or name its encoding with {self.reading.advice('encoding')}"
        )

    def read(self, size: int) -> str:
        """Up to `size` characters from the start."""
        with self._opened() as text:
            return self._mended(text.read(size).lstrip("\ufeff"))

    def lines(self) -> Iterator[str]:
        """The lines, without byte-order marks, which joined files have in the middle.

        A line that is rejected is given as a blank one, so that the others keep their numbers.
        """
        reject = self.reading.ledger.reject
        with self._opened() as text:
            for number, line in enumerate(iter(lambda: text.readline(MAX_LINE + 1), ""), 1):
                if len(line) > MAX_LINE and not line.endswith("\n"):
                    reject(f"{self.name}, line {number}: longer than {MAX_LINE:,} characters")
                    while line and not line.endswith("\n"):
                        line = text.readline(MAX_LINE)
                    yield "\n"
                elif line.isascii():
                    yield line.removesuffix("\x1a")
                elif UNDECODED.search(line):
                    reject(self.not_valid(number))
                    yield "\n"
                else:
                    yield self._mended(line).lstrip("\ufeff").removesuffix("\x1a")
