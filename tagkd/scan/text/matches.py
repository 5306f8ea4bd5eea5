"""A secret's place in a text. It does not hold the secret."""

from typing import NamedTuple

# The scores of rules. The first makes a photo `private`, and the second `review`.
SURE = 1.0
LIKELY = 0.6


class Match(NamedTuple):
    """The characters from `start` up to `end` are a secret of this kind."""

    kind: str
    score: float
    start: int
    end: int
