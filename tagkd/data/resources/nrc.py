"""Reads the NRC Emotion Lexicon (Mohammad and Turney, 2013), which users must bring themselves."""

import dataclasses
import re

from tagkd.core.errors import UserError, require
from tagkd.data import streams
from tagkd.data.cleaning import clean_tag
from tagkd.data.context import ReadContext
from tagkd.data.text import Text

EMOTIONS = ("anger", "anticipation", "disgust", "fear", "joy", "sadness", "surprise", "trust")
SENTIMENTS = ("negative", "positive")
ADVICE = "get the NRC Emotion Lexicon from its authors, and set --config.nrc_path"

_GAP = r'"?\s*[\t,;]\s*"?'  # Between two cells, however a spreadsheet saved them.
_CATEGORY = "|".join(EMOTIONS + SENTIMENTS)
_ROW = re.compile(rf'"?(.+?){_GAP}({_CATEGORY}){_GAP}([01])(?:\.0+)?"?[\s,;]*', re.IGNORECASE)
_LIKE_A_ROW = re.compile(
    rf"[^\t,;]+{_GAP}({_CATEGORY})({_GAP}(?!{_CATEGORY})[^\t,;]*)?", re.IGNORECASE
)


def read_lexicon(path: str) -> dict[str, frozenset[str]]:
    """The emotions and sentiments of each cleaned word that has any.

    Rows are `word TAB category TAB 0|1`. Any lines before the first are a header or a preamble.
    """
    lexicon: dict[str, frozenset[str]] = {}
    started = False
    context = dataclasses.replace(ReadContext.of(None), advice=lambda name: "a byte-order mark")
    with streams.open_seekable(path) as file, streams.unpacked(file, path) as stream:
        for number, line in enumerate(Text.of(stream, path, context).lines(), 1):
            row = _ROW.fullmatch(line.strip())
            started = started or bool(row or _LIKE_A_ROW.fullmatch(line.strip()))
            if row and row[3] == "1":
                word = clean_tag(row[1])
                lexicon[word] = lexicon.get(word, frozenset()) | {row[2].lower()}
            elif not row and started and line.strip(" \t\n,;"):
                raise UserError(f"{path}, line {number}: expected a word, a category, and 0 or 1")
    require(lexicon, f"{path} is not the word-level NRC lexicon: no row is `word, category, 1`")
    return lexicon
