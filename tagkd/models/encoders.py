"""Loads pretrained BERT encoders, by hub name or from a folder."""

import dataclasses
from typing import Any

import numpy as np
import tokenizers

from tagkd.core.errors import UserError, first_line, require
from tagkd.models import bert_names, hub
from tagkd.models.bert import BertShape

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
_TOKENIZER_FILES = (
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "vocab.txt",
)


@dataclasses.dataclass(frozen=True)
class Encoder:
    """A pretrained BERT."""

    shape: BertShape
    params: dict[str, Any]  # Of a `BertEncoder`.
    pooler: dict[str, np.ndarray] | None  # Some checkpoints have none.
    tokenizer: tokenizers.Tokenizer
    digest: str  # Of the weights.


def _read_shape(name: str) -> BertShape:
    config = hub.read_config(name, ["bert"])
    supported = {"hidden_act": "gelu", "position_embedding_type": "absolute", "is_decoder": False}
    for key, value in supported.items():
        require(
            config.get(key, value) == value,
            f"model {name!r} has {key}={config.get(key)!r}; only {value!r} is supported",
        )
    fields = [field.name for field in dataclasses.fields(BertShape)]
    try:
        return BertShape(**{field: config[field] for field in fields if field in config})
    except TypeError as error:
        raise UserError(f"config.json of model {name!r} is incomplete: {error}") from error


def _read_tokenizer(name: str) -> tokenizers.Tokenizer:
    import transformers  # It takes seconds to import.

    folder = hub.fetch(name, ["config.json", hub.WEIGHTS], _TOKENIZER_FILES)
    if not any((folder / file).exists() for file in ("tokenizer.json", "vocab.txt")):
        folder = hub.fetch(name, ["config.json", "vocab.txt"], _TOKENIZER_FILES)
    try:
        loaded: Any = transformers.AutoTokenizer.from_pretrained(folder)
    except Exception as error:  # The tokenizers library raises bare exceptions.
        raise UserError(f"cannot load the tokenizer of {name!r}: {first_line(error)}") from error
    tokenizer = loaded.backend_tokenizer
    require(
        isinstance(tokenizer.model, tokenizers.models.WordPiece),
        f"model {name!r} has a {type(tokenizer.model).__name__} tokenizer, not WordPiece",
    )
    return tokenizer


def load_encoder(name: str) -> Encoder:
    """Loads a BERT. Another architecture is refused before its weights are fetched."""
    shape = _read_shape(name)
    tokenizer = _read_tokenizer(name)
    weights = hub.Checkpoint(name, prefix=bert_names.PREFIX)
    params = bert_names.read_encoder(weights, shape)
    require(
        tokenizer.get_vocab_size() <= shape.vocab_size,
        f"the weights, config.json and tokenizer of model {name!r} do not belong together",
    )
    return Encoder(shape, params, bert_names.read_pooler(weights), tokenizer, weights.digest())
