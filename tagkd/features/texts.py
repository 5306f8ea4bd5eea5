"""Vectors of texts, in the space that SigLIP shares with photos. Each text is computed once."""

import functools
import hashlib
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from tagkd.core.console import progress
from tagkd.features.cache import Cache
from tagkd.features.network import batch_size
from tagkd.models import hub

# From texts to their vectors [texts, width], in the space of the photos' features.
TextVectors = Callable[[Sequence[str]], np.ndarray]


def load_text_vectors(backbone: str) -> TextVectors | None:
    """The text tower of an image network, if it has one."""
    if hub.read_json(backbone, "config.json").get("model_type") != "siglip":
        return None
    return functools.partial(embed_texts, backbone=backbone)


def embed_texts(texts: Sequence[str], backbone: str) -> np.ndarray:
    """The vectors [texts, width] that the text tower of `backbone` gives.

    If all of them are cached, no network is loaded and JAX is not imported.
    """
    hub.read_config(backbone, ["siglip"])  # Refuses another network before its weights are fetched.
    tokenizer = ["tokenizer.json", "tokenizer_config.json"]
    cache = Cache("text tower", hub.model_digest(backbone, tokenizer, "float32"))
    keys = {text: hashlib.sha256(text.encode()).digest() for text in texts}
    stored = cache.get(list(keys.values()))
    if missing := [text for text, key in keys.items() if key not in stored]:
        for batch in _computed_batches(missing, backbone):
            fresh = {keys[text]: vector.astype("<f4").tobytes() for text, vector in batch.items()}
            cache.put(fresh)
            stored |= fresh
    return np.stack([np.frombuffer(stored[keys[text]], "<f4") for text in texts])


def _computed_batches(texts: list[str], backbone: str) -> Iterator[dict[str, np.ndarray]]:
    from tagkd.models.siglip import load_text_tower
    from tagkd.training import parallel

    network, params, tokens = load_text_tower(backbone, texts)
    params = parallel.replicate(params)
    size = batch_size()  # Whatever the number of texts, so that one more compiles nothing.
    with progress("text vectors", len(texts), "texts") as bar:
        for start in range(0, len(texts), size):
            batch = texts[start : start + size]
            padded = np.resize(tokens[start : start + size], (size, tokens.shape[1]))
            vectors = parallel.map_rows(network, params, padded)
            yield dict(zip(batch, vectors, strict=False))
            bar.update(len(batch))
