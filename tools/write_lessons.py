"""Writes the table from which `kd` trains a wording model: python -m tools.write_lessons KIND FILE

A lesson is a few phrases with some common words, as a few lines of a note or a screen would be.
"""

import csv
import pathlib
import random
import string
import sys
import tomllib
from collections.abc import Iterator

import wordfreq

from tagkd.scan.text.wording import KINDS, words_of

PHRASES = pathlib.Path(__file__).with_name("wording_lessons.toml")
_LESSONS = {"train": 1400, "validation": 150, "test": 150}  # Of each language.
_COMMON_WORDS = 6000
_HELD_OUT = 10  # One phrase in so many is in no lesson for training.


def lessons(kind: str, language: str, part: str) -> Iterator[tuple[list[str], str]]:
    """The words and the label of each lesson. A quarter are private."""
    table = tomllib.loads(PHRASES.read_text(encoding="utf-8"))
    rng = random.Random(f"{kind} {language} {part}")

    def phrases(topic: str) -> list[str]:
        every = table[topic][language].split(",")
        return [x for index, x in enumerate(every) if index % _HELD_OUT or part != "train"]

    others = [x for topic in ("harmless", *KINDS) if topic != kind for x in phrases(topic)]
    common = wordfreq.top_n_list(language, _COMMON_WORDS)
    for number in range(_LESSONS[part]):
        is_private = number % 4 == 0
        chosen = rng.sample(phrases(kind) if is_private else others, rng.choice([1, 1, 2]))
        chosen += rng.sample(phrases("harmless"), rng.choice([0, 0, 1]))
        chosen += rng.sample(common, rng.randint(0, 4))
        if number % 4 == 1:  # Any word, or any scrap that a reader makes of a texture.
            scrap = "".join(rng.choices(string.ascii_lowercase, k=rng.randint(2, 6)))
            chosen = rng.sample([scrap, *rng.sample(common, 2)], rng.randint(1, 2))
        rng.shuffle(chosen)
        if words := words_of(" ".join(chosen)):
            yield words, "private" if is_private else "public"


def write(kind: str, path: pathlib.Path) -> None:
    """Writes the lessons of all languages."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["id", "tags", "label", "split"])
        for language in ("en", "de", "es", "fr"):
            for part in _LESSONS:
                for number, (words, label) in enumerate(lessons(kind, language, part)):
                    writer.writerow([f"{language}-{part}-{number}", ";".join(words), label, part])


if __name__ == "__main__":
    write(sys.argv[1], pathlib.Path(sys.argv[2]))
