"""From the bytes of a table to lines of text that can be read more than once."""

import contextlib
import dataclasses
import io
import re
from collections.abc import Iterator
from typing import IO

from tagkd.core import encodings
from tagkd.core.console import log
from tagkd.core.errors import UserError, require
from tagkd.data.context import ReadContext
from tagkd.data.streams import MAX_LINE, head

UNDECODED = re.compile("[\udc80-\udcff]")  # What `Text` makes of invalid bytes.

_EXAMINED_BYTES = 64 << 20  # Further on, a line in another encoding is rejected by its number.


@dataclasses.dataclass(frozen=True)
class Text:
    """A seekable stream with its encoding. Every line ending is read as a newline."""

    stream: IO[bytes]
    name: str
    encoding: str
    context: ReadContext

    @classmethod
    def of(cls, stream: IO[bytes], name: str, context: ReadContext) -> "Text":
        """`stream` in the encoding that the user has named, or else in the one that it has."""
        start = head(stream, _EXAMINED_BYTES)
        text = cls(stream, name, context.options.encoding or encodings.detect(start), context)
        try:
            "a".encode(text.encoding, errors="surrogateescape")
        except (LookupError, UnicodeError) as error:
            raise UserError(f"unknown encoding {text.encoding!r}") from error
        is_text = "\0" not in text.read(4096)
        require(is_text, f"{name} has NUL bytes: it is not text, nor an xlsx or Parquet table")
        if text.is_guessed:
            example = re.search(r"\w*[^\0-\x7f]\w*", start.decode(text.encoding, "replace"))
            log.warning(
                "%s is not UTF-8, and seems to be %s, in which it has words such as %r. "
                "If that is wrong, %s",
                *(name, text.encoding, example and example[0][:30], text._advice),
            )
        return text

    @property
    def is_guessed(self) -> bool:
        """Whether it is read in an older code page that the user has not named."""
        return not (self.context.options.encoding or encodings.is_unicode(self.encoding))

    @property
    def _advice(self) -> str:
        flag = self.context.advice("encoding")  # Empty where there is none, as on a page.
        return "save the file as UTF-8" + (f", or name its encoding with {flag}" if flag else "")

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
        origin = f"{self.name}, line {line}" if line else self.name
        return f"{origin}: not valid {self.encoding.upper()}; {self._advice}"

    def read(self, size: int) -> str:
        """Up to `size` characters from the start."""
        with self._opened() as text:
            return text.read(size).lstrip("\ufeff")

    def lines(self) -> Iterator[str]:
        """The lines, without byte-order marks, which joined files have in the middle.

        A line that is rejected is given as a blank one, so that the others keep their numbers.
        """
        reject = self.context.skipped.reject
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
                    yield line.lstrip("\ufeff").removesuffix("\x1a")
