"""What could not be read of a photo, or is hidden in its file."""

import enum
from typing import NamedTuple


class Severity(enum.IntEnum):
    """How much a read issue keeps from a scan."""

    EXTRA = 1  # The file holds more than a viewer shows. A clean copy leaves that out.
    PARTIAL = 2  # A part of the picture or of its tags was not read, so it is at best `review`.
    UNSEEN = 3  # The picture was not seen at all.


class ReadIssue(NamedTuple):
    """One such thing, with a sentence about it for the photo's owner."""

    severity: Severity
    message: str
