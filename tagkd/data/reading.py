"""How one source is read: the user's settings, the command's needs, and where faults go."""

import dataclasses
import pathlib
from collections.abc import Callable, Collection

from tagkd.data.fields import Facts
from tagkd.data.ledger import Ledger
from tagkd.data.options import TableOptions

ROLES = ("id", "tags", "label", "split")


@dataclasses.dataclass(frozen=True)
class Reading:
    """What every reader is given beside its source."""

    options: TableOptions
    advice: Callable[[str], str]  # From an option's name to how the user sets it, for messages.
    ledger: Ledger
    roles: Collection[str] = ROLES  # The columns to look for.
    required: Collection[str] = ("tags",)  # Those that a table must have.
    ids_are_files: bool = False  # Prefer a column of file names to one named `id`.
    finds_flickr_ids: bool = False  # Search a table's folder for the files that Flickr ids name.
    enters: Callable[[pathlib.Path], bool] = lambda folder: True
    inspect: Callable[[pathlib.Path], Facts] | None = None  # One with a memory, for a file's facts.

    @classmethod
    def of(cls, options: "TableOptions | Reading | None") -> "Reading":
        """As training and Python programs read: what cannot be read is an error."""
        if isinstance(options, Reading):
            return options
        options = options or TableOptions()
        roles = [role for role in ROLES if options.reads(role)]
        return cls(options, options.flag, Ledger(options.reject), roles)

    @classmethod
    def lenient(cls, options: TableOptions | None = None) -> "Reading":
        """As commands with plain flags read: ids and tags only, and on past any fault."""
        return cls(options or TableOptions(), lambda name: f"--{name}", Ledger(), ("id", "tags"))

    def needing(self, *required: str) -> "Reading":
        """The same reading, of a table that must have columns for these roles."""
        return dataclasses.replace(self, required=required)

    def with_options(self, **changes: str | bool) -> "Reading":
        """The same reading, under other settings."""
        options = dataclasses.replace(self.options, **changes)  # type: ignore[arg-type]
        return dataclasses.replace(self, options=options)
