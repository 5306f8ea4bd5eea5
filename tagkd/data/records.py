"""What every source of tagged photos yields."""

import dataclasses

MAX_TAGS = 10_000  # Of one photo.


@dataclasses.dataclass(slots=True)
class Record:
    """One row or one photo file, as its source gives it. Whatever it lacks is empty."""

    id: str
    tags: tuple[str, ...]
    label: str
    split: str
    place: str  # The file and line, for messages.
    label_column: str = ""
