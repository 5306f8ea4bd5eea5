"""Finds secrets by their shapes, and by the words that stand beside them: see patterns.toml."""

import functools
import pathlib
import re
import tomllib
from collections.abc import Iterator
from typing import NamedTuple

from tagkd.scan.text.matches import LIKELY, SURE, Match

_TABLE = pathlib.Path(__file__).with_name("patterns.toml")


class _Rule(NamedTuple):
    kind: str
    score: float
    pattern: re.Pattern[str]
    unless: re.Pattern[str] | None  # Sought in the rows of a match.


@functools.cache
def _rules() -> list[_Rule]:
    table = tomllib.loads(_TABLE.read_text(encoding="utf-8"))

    def compiled(pattern: str) -> re.Pattern[str]:
        whole = re.sub(r"<(\w+)>", lambda name: f"(?:{table['parts'][name[1]]})", pattern)
        return re.compile(whole, re.VERBOSE | re.IGNORECASE | re.MULTILINE)

    return [
        _Rule(
            rule["kind"],
            LIKELY if rule.get("likely") else SURE,
            compiled(rule["pattern"]),
            compiled(rule["unless"]) if "unless" in rule else None,
        )
        for rule in table["rule"]
    ]


def find(text: str) -> Iterator[Match]:
    """Each match of each rule. A line break parts the rows of `text`."""
    for rule in _rules():
        for found in rule.pattern.finditer(text):
            start = text.rfind("\n", 0, found.start()) + 1
            end = f"{text}\n".index("\n", found.end())
            if not (rule.unless and rule.unless.search(text[start:end])):
                yield Match(rule.kind, rule.score, *found.span())
