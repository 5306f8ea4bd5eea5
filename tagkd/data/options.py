"""What a user can tell the table reader, where a file does not speak for itself."""

import dataclasses

from tagkd.core.errors import UserError


@dataclasses.dataclass(frozen=True)
class TableOptions:
    """An empty value means: work it out from the file, or stop if it is ambiguous.

    The three methods are for a subclass to override. Only `ReadContext.of` calls them.
    """

    id_column: str = ""
    tags_column: str = ""
    label_column: str = ""
    split_column: str = ""
    group_column: str = ""  # Its rows of one value, such as an album's, stay in one part.
    tag_separator: str = ""  # What joins the tags in a cell; "space" and "none" serve too.
    private_value: str = ""  # The labels that mean private, such as "yes" or "2,3".
    public_value: str = ""  # Those that mean public, if several are left.
    encoding: str = ""
    sheet: str = ""
    headerless: bool = False  # The rows are `id,tag,tag,...`.
    as_text: bool = False  # A cell is a short text, which is neither split nor cleaned.

    def flag(self, name: str) -> str:
        """How the user sets the option `name`, for messages."""
        return f"--config.data.{name}"

    def reads(self, role: str) -> bool:
        """Whether to look for the column of `role`, such as `label`."""
        return role != "group"

    def reject(self, message: str) -> None:
        """Is told of a line or a photo that cannot be read. If it returns, the reader goes on."""
        raise UserError(message)
