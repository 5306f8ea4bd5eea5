"""Loads a pretrained BERT, DistilBERT, RoBERTa or XLM-R, by hub name or from a folder."""

import dataclasses
from typing import Any

import numpy as np
import tokenizers

from tagkd.core import file_checks
from tagkd.core.errors import UserError, first_line, require
from tagkd.models import bert_names, hub
from tagkd.models.bert import BertShape
from tagkd.models.tokens import special_tokens

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
_VOCABULARIES = ("tokenizer.json", "vocab.txt", "vocab.json")  # Any one will do.
_TOKENIZER_FILES = ("tokenizer_config.json", "special_tokens_map.json", "merges.txt")


@dataclasses.dataclass(frozen=True)
class Encoder:
    """A pretrained encoder of text."""

    shape: BertShape
    params: dict[str, Any]  # Of a `BertEncoder`.
    pooler: dict[str, np.ndarray] | None  # Some checkpoints have none.
    tokenizer: tokenizers.Tokenizer
    digest: str  # Of the weights.


def _read_tokenizer(name: str) -> tokenizers.Tokenizer:
    import transformers  # It takes seconds to import.

    vocabulary = hub.first_offered(name, _VOCABULARIES)
    folder = hub.fetch(name, ["config.json", vocabulary], _TOKENIZER_FILES)
    file_checks.check_file_type(folder / vocabulary, "a tokenizer")
    try:
        loaded: Any = transformers.AutoTokenizer.from_pretrained(folder)
        tokenizer = loaded.backend_tokenizer
    except Exception as error:  # The tokenizers library raises bare exceptions.
        raise UserError(f"cannot load the tokenizer of {name!r}: {first_line(error)}") from error
    require(
        tokenizer.num_special_tokens_to_add(False) == 2
        and "unk_token" in special_tokens(tokenizer),
        f"the tokenizer of model {name!r} is not supported: it must put one token at each end of "
        "a text, and have [UNK] or <unk>",
    )
    return tokenizer


def load_encoder(name: str) -> Encoder:
    """Loads an encoder. One that is not supported is refused before its weights are fetched."""
    shape = bert_names.read_shape(name)
    tokenizer = _read_tokenizer(name)
    require(
        tokenizer.get_vocab_size() <= shape.vocab_size,
        f"the config.json and tokenizer of model {name!r} do not belong together",
    )
    weights = bert_names.open_weights(name, shape)
    params = bert_names.read_encoder(weights, shape)
    pooler = bert_names.read_pooler(weights, shape)
    return Encoder(shape, params, pooler, tokenizer, weights.digest())
