"""Synonyms from WordNet's own files. NLTK's reader cannot open Debian's copy, which lacks one."""

import collections
import os
import re
import sys
import zipfile

from tagkd.core.errors import require
from tagkd.core.files import local
from tagkd.data.cleaning import clean_tag

ADVICE = "install Debian's wordnet-base, or NLTK's wordnet, or set --config.wordnet_path"

# For each part of speech, the regular endings that WordNet leaves out, and what each stands for.
_ENDINGS = {
    "noun": "s: ses:s xes:x zes:z ches:ch shes:sh men:man ies:y",
    "verb": "s: ies:y es:e es: ed:e ed: ing:e ing:",
    "adj": "er: est: er:e est:e",
    "adv": "",
}


def find_wordnet() -> str:
    """Where Debian or NLTK put WordNet, or nothing."""
    roots = [*os.environ.get("NLTK_DATA", "").split(os.pathsep), "~/nltk_data"]
    roots += [f"{sys.prefix}/nltk_data", "/usr/share/nltk_data", "/usr/local/share/nltk_data"]
    folders = [f"{root}/corpora/wordnet{end}" for root in roots if root for end in ("", ".zip")]
    paths = (local(folder) for folder in ("/usr/share/wordnet", *folders))
    return next(
        (str(path) for path in paths if path.is_file() or (path / "data.noun").exists()), ""
    )


def _lines(path: str, name: str) -> list[str]:
    root = local(path)
    folder = zipfile.Path(root, "wordnet/") if zipfile.is_zipfile(root) else root
    require((folder / name).exists(), f"{path} is not WordNet: it has no {name}")
    lines = (folder / name).read_bytes().decode(errors="replace").splitlines()
    return [line for line in lines if line.strip() and not line.startswith(" ")]  # Not the licence.


class WordNet:
    """Maps a cleaned tag to the other words of each of its senses."""

    def __init__(self, path: str):
        """Reads a folder with `data.noun` and its fellows, or NLTK's `wordnet.zip`."""
        self._senses: dict[tuple[str, str], list[list[str]]] = collections.defaultdict(list)
        self._irregular: dict[tuple[str, str], list[str]] = {}
        for kind in _ENDINGS:
            for line in _lines(path, f"data.{kind}"):
                found = re.match(r"\d+ \d+ \w ([0-9a-f]{2}) (.*)", line)
                require(found, f"data.{kind} in {path} is damaged: {line[:40]!r}")
                count, rest = found.groups() if found else ("0", "")
                # An adjective may carry a marker of its position, such as `(p)`.
                words = [
                    clean_tag(w.split("(")[0]) for w in rest.split(" ")[: 2 * int(count, 16) : 2]
                ]
                for word in words:
                    self._senses[kind, word].append(words)
            for line in _lines(path, f"{kind}.exc"):
                form, *bases = map(clean_tag, line.split())
                self._irregular[kind, form] = bases

    def _forms(self, kind: str, tag: str) -> list[str]:
        rules = (rule.split(":") for rule in _ENDINGS[kind].split())
        regular = [tag.removesuffix(old) + new for old, new in rules if tag.endswith(old)]
        return [tag, *self._irregular.get((kind, tag), regular)]

    def __call__(self, tag: str) -> list[str]:
        """Synonyms, in WordNet's order. The tag's own base form, `kid` for `kids`, is not one."""
        known = [
            (k, form) for k in _ENDINGS for form in self._forms(k, tag) if (k, form) in self._senses
        ]
        own = {tag, "", *(form for _, form in known)}
        words = (word for key in known for sense in self._senses[key] for word in sense)
        return [word for word in dict.fromkeys(words) if word not in own]
