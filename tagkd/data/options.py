"""What a user can tell the table reader, where a file does not speak for itself."""

import dataclasses

from tagkd.core.errors import UserError


@dataclasses.dataclass(frozen=True)
class TableOptions:
    """An empty value means: work it out from the file, or stop if it is ambiguous.

    The three methods are for a subclass to override. Readers never call them: `Reading.of` does.
    """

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
        """Is told of a line or a photo that cannot be read. If it returns, the reader goes on."""
        raise UserError(message)
