"""From rows of text to the secrets among them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tagkd.scan.text import numbers, patterns, wording
from tagkd.scan.text.matches import Match

_CONTEXT_ROWS = 2  # Rows on either side that belong to a secret, such as the name above an address.


class Secret(NamedTuple):
    """A secret's kind and its rows. It does not hold the secret."""

    kind: str
    score: float
    rows: range


def _is_part_of_another(match: Match, matches: Sequence[Match]) -> bool:
    """A part of an IBAN may look like a card or a phone number, and "PIN 4821" like a plate."""
    return any(
        other.kind != match.kind
        and other.score >= match.score
        and (other.start <= match.start and match.end <= other.end)
        and (other.score > match.score or other.end - other.start > match.end - match.start)
        for other in matches
    )


def _by_rules(rows: Sequence[str]) -> Iterator[Secret]:
    text = "\n".join(rows)
    matches: list[Match] = [x for find in (*numbers.FINDERS, patterns.find) for x in find(text)]
    for kind, score, start, end in (x for x in matches if not _is_part_of_another(x, matches)):
        yield Secret(kind, score, range(text.count("\n", 0, start), text.count("\n", 0, end) + 1))


def _by_wording(rows: Sequence[str]) -> Iterator[Secret]:
    """Reads each row alone, and with the next."""
    spans = [range(x, x + count) for count in (1, 2) for x in range(len(rows) - count + 1)]
    passages = [" ".join(rows[span.start : span.stop]) for span in spans]
    for kind in wording.KINDS:
        for span, score in zip(spans, wording.scores(kind, passages).tolist(), strict=True):
            if score >= 0.5:
                yield Secret(kind, score, span)


def find(rows: Sequence[str]) -> list[Secret]:
    """The secrets in one block of text. Those of one kind that touch are one."""
    found: list[Secret] = []
    every = [*_by_rules(rows), *_by_wording(rows)]
    for kind, score, own in sorted(every, key=lambda x: (x.kind, x.rows.start)):
        reach = 0 if kind == "plate" else _CONTEXT_ROWS
        start, stop = max(0, own.start - reach), min(len(rows), own.stop + reach)
        if found and found[-1].kind == kind and found[-1].rows.stop >= start:
            earlier = found.pop()
            score = max(score, earlier.score)
            start, stop = earlier.rows.start, max(stop, earlier.rows.stop)
        found.append(Secret(kind, score, range(start, stop)))
    return found
