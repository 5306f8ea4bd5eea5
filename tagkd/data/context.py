"""How one source is read: the user's settings, the command's needs, and where faults go."""

import dataclasses
import pathlib
from collections.abc import Callable, Collection

from tagkd.data.options import TableOptions
from tagkd.media.metadata.fields import Metadata
from tagkd.media.skip_log import SkipLog

ROLES = ("id", "tags", "label", "split", "group")


@dataclasses.dataclass(frozen=True)
class ReadContext:
    """What every reader is given beside its source."""

    options: TableOptions
    advice: Callable[[str], str]  # From an option's name to how the user sets it, for messages.
    skipped: SkipLog
    roles: Collection[str] = ROLES  # The columns to look for.
    required: Collection[str] = ("tags",)  # Those that a table must have.
    ids_are_files: bool = False  # Prefer a column of file names to one named `id`.
    finds_flickr_ids: bool = False  # Search a table's folder for the files that Flickr ids name.
    row_prefix: str = ""  # Stands before a row's number, which is its id if it has no other.
    enters: Callable[[pathlib.Path], bool] = lambda folder: True
    inspect: Callable[[pathlib.Path], Metadata] | None = (
        None  # One with a memory, for a file's facts.
    )

    @classmethod
    def of(cls, options: "TableOptions | ReadContext | None") -> "ReadContext":
        """As training and Python programs read: what cannot be read is an error."""
        if isinstance(options, ReadContext):
            return options
        options = options or TableOptions()
        roles = [role for role in ROLES if options.reads(role)]
        return cls(options, options.flag, SkipLog(options.reject), roles)

    @classmethod
    def lenient(cls, options: TableOptions | None = None) -> "ReadContext":
        """As commands with plain flags read: ids and tags only, and on past any fault."""
        return cls(options or TableOptions(), lambda name: f"--{name}", SkipLog(), ("id", "tags"))

    def needing(self, *required: str) -> "ReadContext":
        """The same reading, of a table that must have columns for these roles."""
        return dataclasses.replace(self, required=required)

    def with_options(self, **changes: str | bool) -> "ReadContext":
        """The same reading, under other settings."""
        options = dataclasses.replace(self.options, **changes)  # type: ignore[arg-type]
        return dataclasses.replace(self, options=options)
