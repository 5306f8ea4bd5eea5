"""Concepts in words, from the table or from a user, and their vectors."""

import itertools
import pathlib
import tomllib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tagkd.core import files
from tagkd.core.errors import UserError, first_line, require
from tagkd.features.texts import embed_texts
from tagkd.privacy.pixels.model import Prompts, SceneModel, unit

TABLE = pathlib.Path(__file__).with_name("concepts.toml")
FORMAT = 1


class ConceptTable(NamedTuple):
    """The prompts of each concept, by its name; and the harmless ones."""

    concepts: dict[str, list[str]]
    harmless: list[str]
    delicate: tuple[str, ...]  # Concepts that are a reason only when in plain sight.
    signs: tuple[str, ...] = ()  # Harmless too, but only once a photo's text has been read.


def read_table(path: files.PathLike = TABLE) -> ConceptTable:
    """Reads a file like `concepts.toml`."""
    try:
        content = tomllib.loads(files.read(files.absolute(path)).decode("utf-8-sig"))
    except ValueError as error:
        raise UserError(f"{path} is not TOML in UTF-8: {first_line(error)}") from error
    version = content.get("format", FORMAT)
    require(version == FORMAT, f"{path} has format {version}, and this tagkd reads {FORMAT}")
    concepts = _section(content, "concepts", path)
    groups = _section(content, "harmless", path)
    delicate = content.get("delicate", [])
    require(
        isinstance(delicate, list) and all(str(name) in concepts for name in delicate),
        f"{path}: delicate must be a list of the names under [concepts], not {delicate!r}",
    )
    harmless = [prompt for prompts in groups.values() for prompt in prompts]
    signs = _section(content, "signs", path) if "signs" in content else {}
    return ConceptTable(
        concepts, harmless, tuple(delicate), tuple(itertools.chain(*signs.values()))
    )


def _section(content: dict[str, Any], title: str, path: files.PathLike) -> dict[str, list[str]]:
    section = content.get(title)
    if not section or not isinstance(section, dict):
        raise UserError(f"{path} needs a section [{title}] with at least one entry")
    for name, prompts in section.items():
        is_list = isinstance(prompts, list) and len(prompts) > 0
        require(
            is_list and all(isinstance(prompt, str) and prompt.strip() for prompt in prompts),
            f'{path}: {name!r} must be a list of prompts, such as ["a passport"]',
        )
    return section


def embed_table(table: ConceptTable, backbone: str, sharpness: float) -> Prompts:
    """The vectors of the table's prompts."""
    texts = [prompt for prompts in table.concepts.values() for prompt in prompts] + table.harmless
    texts += table.signs
    vectors = dict(zip(texts, unit(embed_texts(texts, backbone)), strict=True))

    def stacked(prompts: Sequence[str]) -> np.ndarray:
        return np.stack([vectors[prompt] for prompt in prompts])

    concepts = {name: stacked(prompts) for name, prompts in table.concepts.items()}
    signs = stacked(table.signs) if table.signs else None
    return Prompts(concepts, stacked(table.harmless), sharpness, table.delicate, signs)


def concept_vectors(model: SceneModel, names: Sequence[str]) -> dict[str, np.ndarray]:
    """What `model.with_concepts` takes, for a user's own words in any language.

    The text tower is loaded only for a name that has not been asked for before. A name is embedded
    as it is: within "a photo of …" it finds fewer objects.
    """
    require(not isinstance(names, str), f"give a list of concepts, such as [{names!r}]")
    texts = [" ".join(name.split()) for name in names]
    for text in texts:
        require(any(map(str.isalnum, text)), f"a concept needs a word, and {text!r} has none")
        is_text = text.encode(errors="replace").decode() == text
        require(is_text, f"the concept {text!r} is not in this terminal's encoding")
    if not texts:
        return {}
    return dict(zip(texts, embed_texts(texts, model.backbone), strict=True))
