"""Tells by its words whether a text is about someone's health or money.

Each kind has a compact model, which `kd` distils from a multilingual BERT. Its tags are the words.
"""

import functools
import pathlib
import re
from collections.abc import Sequence

import numpy as np

from tagkd.privacy.model import PrivacyModel

KINDS = ("medical", "money")
BUNDLED = pathlib.Path(__file__).with_name("bundled")

_WORD = re.compile(r"[^\W\d_]{2,}+(?!\d)")
_NEEDS = {"medical": re.compile(r"[^\W\d_]{3}"), "money": re.compile(r"(?<![\d:])\d[\d.,k](?!:)")}
_LEAST_PROBABILITY = {"medical": 0.35, "money": 0.55}


def words_of(text: str) -> list[str]:
    """The distinct words of a text, in lower case. Single letters and "DE89" are none."""
    return list(dict.fromkeys(_WORD.findall(text.lower())))


@functools.cache
def _model(kind: str) -> PrivacyModel:
    return PrivacyModel.load(BUNDLED / kind)


def scores(kind: str, texts: Sequence[str]) -> np.ndarray:
    """How sure it is that each text is of that kind, from 0.5 up. Money needs an amount."""
    can_be = [bool(_NEEDS[kind].search(text)) for text in texts]
    probabilities = can_be * np.nan_to_num(_model(kind).probabilities(map(words_of, texts)))
    return np.interp(probabilities, [0, _LEAST_PROBABILITY[kind], 1], [0, 0.5, 1])
