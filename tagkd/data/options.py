"""What a user can tell the table reader, where a file does not speak for itself."""

import dataclasses

from tagkd.core.console import log
from tagkd.core.errors import UserError

_NAMED = 100  # Beyond this many, what is skipped is only counted.


@dataclasses.dataclass(frozen=True)
class TableOptions:
    """An empty value means: work it out from the file, or stop if it is ambiguous."""

    id_column: str = ""
    tags_column: str = ""
    label_column: str = ""
    split_column: str = ""
    tag_separator: str = ""  # What joins the tags in a cell; "space" and "none" serve too.
    private_value: str = ""  # The label that means private, such as "1" or "yes".
    encoding: str = ""
    sheet: str = ""
    headerless: bool = False  # The rows are `id,tag,tag,...`.

    def flag(self, name: str) -> str:
        """How the user sets the option `name`, for messages."""
        return f"--config.data.{name}"

    def reads(self, role: str) -> bool:
        """Whether to look for the column of `role`, such as `label`."""
        return True

    def reject(self, message: str) -> None:
        """Is told of a line or a photo that cannot be read, perhaps more than once.

        Training stops here. A subclass may return instead, and the reader then goes on without it.
        """
        raise UserError(message)


@dataclasses.dataclass(frozen=True)
class Lenient(TableOptions):
    """For commands that read only ids and tags. A bad line or photo is named and counted."""

    skipped: set[int] = dataclasses.field(default_factory=set)  # Hashes of the messages.

    def flag(self, name: str) -> str:
        return f"--{name}"

    def reads(self, role: str) -> bool:
        return role in ("id", "tags")

    def reject(self, message: str) -> None:
        if hash(message) not in self.skipped:
            self.skipped.add(hash(message))
            if len(self.skipped) <= _NAMED:
                log.warning("skipped %s", message)
