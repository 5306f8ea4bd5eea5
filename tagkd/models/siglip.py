"""SigLIP and SigLIP 2: two towers that put photos and texts in one space.

SigLIP 2's models of one resolution have SigLIP's architecture, with a multilingual vocabulary.
"""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import tokenizers

from tagkd.core.errors import UserError, first_line, require
from tagkd.models import hub, transformer
from tagkd.models.image_network import PretrainedNetwork, example_images
from tagkd.models.layers import Dense, LayerNorm, activation_type, attend
from tagkd.models.preprocessing import PROCESSOR, Squash
from tagkd.models.pretrained import WeightSource, dense, lay_over, norm, tensor


class AttentionPooling(nn.Module):
    """Maps states [n, patches, width] to what one learnt query draws from them: [n, width]."""

    shape: transformer.Shape
    dtype: Any

    @nn.compact
    def __call__(self, states: jax.Array) -> jax.Array:
        width = self.shape.width
        probe = self.param("probe", nn.initializers.zeros, (1, 1, width))
        project = Dense(3 * width, self.dtype, name="qkv")
        query = project(probe, slice(width)).repeat(len(states), axis=0)
        key, value = jnp.split(project(states, slice(width, None)), 2, axis=-1)
        mixed = attend(query, key, value, self.shape.heads)[:, 0]
        x = Dense(width, self.dtype, name="attention_output")(mixed)
        return x + transformer.feed_forward(x, self.shape, self.dtype)


class ImageTower(nn.Module):
    """Maps normalised images [n, size, size, 3] to vectors [n, width]. `side` counts patches."""

    shape: transformer.Shape
    patch: int
    side: int
    dtype: Any = jnp.float32

    @nn.compact
    def __call__(self, images: jax.Array) -> jax.Array:
        patches = transformer.patches_of(images, self.patch)
        x = Dense(self.shape.width, self.dtype, name="patches")(patches)
        positions = self.param("positions", nn.initializers.zeros, (self.side**2, self.shape.width))
        x += positions
        x = transformer.encode(self, x.astype(activation_type(self.dtype)), self.shape, self.dtype)
        x = LayerNorm(self.shape.epsilon, name="norm")(x)
        return AttentionPooling(self.shape, self.dtype, name="pooling")(x).astype(jnp.float32)


class TextTower(nn.Module):
    """Maps tokens [n, length] to vectors [n, outputs].

    It was trained on texts padded to one length, with no mask, and is read at the last position.
    """

    shape: transformer.Shape
    vocabulary: int
    outputs: int
    dtype: Any = jnp.float32

    @nn.compact
    def __call__(self, tokens: jax.Array) -> jax.Array:
        x = nn.Embed(self.vocabulary, self.shape.width, name="words")(tokens)
        x += self.param("positions", nn.initializers.zeros, x.shape[1:])
        x = x.astype(activation_type(self.dtype))
        x = transformer.encode(self, x, self.shape, self.dtype, only=slice(-1, None))
        x = LayerNorm(self.shape.epsilon, name="norm")(x[:, -1])
        return Dense(self.outputs, self.dtype, name="head")(x).astype(jnp.float32)


def _read_joint_projection(weights: hub.Checkpoint, key: str) -> dict[str, np.ndarray]:
    return {"kernel": weights[f"{key}_weight"].T.copy(), "bias": weights[f"{key}_bias"]}


def _image_names(side: int) -> dict[str, WeightSource]:
    return transformer.clip_block_names("vision_model") | {
        "patches": WeightSource(
            transformer.read_patch_layer, "vision_model.embeddings.patch_embedding"
        ),
        "positions": WeightSource(
            transformer.read_positions,
            "vision_model.embeddings.position_embedding.weight",
            side=side,
        ),
        "norm": norm("vision_model.post_layernorm"),
        "pooling/probe": tensor("vision_model.head.probe"),
        "pooling/qkv": WeightSource(_read_joint_projection, "vision_model.head.attention.in_proj"),
        "pooling/attention_output": dense("vision_model.head.attention.out_proj"),
        "pooling/mlp_norm": norm("vision_model.head.layernorm"),
        "pooling/intermediate": dense("vision_model.head.mlp.fc1"),
        "pooling/output": dense("vision_model.head.mlp.fc2"),
    }


def _text_names(words: np.ndarray) -> dict[str, WeightSource]:
    return transformer.clip_block_names("text_model") | {
        "words/embedding": WeightSource(
            hub.Checkpoint.rows, "text_model.embeddings.token_embedding.weight", rows=words
        ),
        "positions": tensor("text_model.embeddings.position_embedding.weight"),
        "norm": norm("text_model.final_layer_norm"),
        "head": dense("text_model.head"),
    }


def _shape(tower: dict[str, Any]) -> transformer.Shape:
    return transformer.Shape.of(tower, epsilon=1e-6, activation="gelu_pytorch_tanh")


def load(name: str, config: dict[str, Any], size: int, dtype: Any) -> PretrainedNetwork:
    """The image tower for images of `size` pixels a side; 0 is the model's own size."""
    tower = config.get("vision_config", {})
    squash = Squash.of(hub.read_json(name, PROCESSOR), size)
    patch = tower.get("patch_size", 16)
    side = transformer.patches_per_side(squash.size, patch, tower.get("image_size", 224))
    module = ImageTower(_shape(tower), patch, side, dtype)
    weights = hub.Checkpoint(name, prefix="siglip.")
    params = lay_over(module, example_images(squash.size), _image_names(side), weights)
    return PretrainedNetwork(module, params, squash)


@dataclasses.dataclass(frozen=True)
class TextNetwork:
    """The pure function from parameters and tokens [n, length] to vectors."""

    module: TextTower

    def __call__(self, params: Any, tokens: jax.Array) -> Any:
        return self.module.apply({"params": params}, tokens)


class TextReader(NamedTuple):
    """A text tower that knows the words of some texts, and those texts as its input."""

    network: TextNetwork
    params: dict[str, Any]
    tokens: np.ndarray  # [texts, length]


def tokenize(name: str, texts: Sequence[str], length: int) -> np.ndarray:
    """Token ids [texts, length], of texts in lower case and padded, as the tower saw them."""
    path = hub.fetch(name, ["tokenizer.json"]) / "tokenizer.json"
    padding = hub.read_json(name, "tokenizer_config.json").get("pad_token", "<pad>")
    try:
        tokenizer = tokenizers.Tokenizer.from_file(str(path))
        tokenizer.enable_padding(pad_id=tokenizer.token_to_id(padding), length=length)
    except Exception as error:  # The tokenizers library raises bare exceptions.
        raise UserError(f"cannot load the tokenizer of {name!r}: {first_line(error)}") from error
    tokenizer.enable_truncation(length)
    encodings = tokenizer.encode_batch_fast([text.lower() for text in texts])
    return np.array([encoding.ids for encoding in encodings], np.int32)


def load_text_tower(name: str, texts: Sequence[str], dtype: Any = jnp.float32) -> TextReader:
    """The text tower, with the vectors of those words alone that `texts` have.

    SigLIP 2's whole vocabulary is half of its weights.
    """
    require(texts, "there is no text to embed")
    tower = hub.read_config(name, ["siglip"]).get("text_config", {})
    tokens = tokenize(name, texts, tower.get("max_position_embeddings", 64))
    words, indices = np.unique(tokens, return_inverse=True)
    words = np.pad(words, (0, -len(words) % 256), mode="edge")  # Few sizes, few compilations.
    shape = _shape(tower)
    module = TextTower(shape, len(words), tower.get("projection_size") or shape.width, dtype)
    weights = hub.Checkpoint(name, prefix="siglip.")
    params = lay_over(module, tokens[:1], _text_names(words), weights)
    return TextReader(TextNetwork(module), params, indices.reshape(tokens.shape).astype(np.int32))
