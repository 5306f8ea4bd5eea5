"""BERT and its kin over packed rows, with the classification heads of transformers."""

import dataclasses
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from tagkd.data.packing import Packed
from tagkd.models.dropout import RowDropout
from tagkd.models.layers import Dense, LayerNorm, activation_type, attend, gelu
from tagkd.models.sequences import as_packed


@dataclasses.dataclass(frozen=True)
class BertShape:
    """The sizes of a BERT, under the names that its `config.json` gives them."""

    vocab_size: int
    hidden_size: int
    num_hidden_layers: int
    num_attention_heads: int
    intermediate_size: int
    max_position_embeddings: int  # Without the rows that RoBERTa skips.
    layer_norm_eps: float = 1e-12
    model_type: str = "bert"  # Of these, only "distilbert" computes anything differently.


class Layer(nn.Module):
    """One post-norm transformer block."""

    shape: BertShape
    dropout: float
    dtype: Any

    @nn.compact
    def __call__(
        self, x: jax.Array, mask: jax.Array, keys: jax.Array | None, only: jax.Array | None = None
    ) -> jax.Array:
        """Maps `x` [rows, length, width]. With `only` [rows, n], computes just those columns."""
        width = self.shape.hidden_size
        epsilon = self.shape.layer_norm_eps
        project = Dense(3 * width, self.dtype, name="qkv")
        if only is None:
            query, key, value = jnp.split(project(x), 3, axis=-1)
        else:
            key, value = jnp.split(project(x, slice(width, None)), 2, axis=-1)
            x = jnp.take_along_axis(x, only[..., None], axis=1)
            mask = jnp.take_along_axis(mask, only[..., None], axis=1)
            query = project(x, slice(width))

        def drop(values: jax.Array) -> jax.Array:
            return RowDropout(self.dropout)(values, keys)

        mixed = attend(query, key, value, self.shape.num_attention_heads, mask, drop)
        mixed = Dense(width, self.dtype, name="attention_output")(mixed)
        x = LayerNorm(epsilon, name="attention_norm")(x + drop(mixed))
        hidden = gelu(Dense(self.shape.intermediate_size, self.dtype, name="intermediate")(x))
        hidden = Dense(width, self.dtype, name="output")(hidden)
        return LayerNorm(epsilon, name="output_norm")(x + drop(hidden))


class BertEncoder(nn.Module):
    """One vector for each sequence: its `[CLS]` state, or the mean of its states."""

    shape: BertShape
    pooling: str = "mean"
    dropout: float = 0.0
    dtype: Any = jnp.float32

    @nn.compact
    def __call__(
        self,
        tokens: Packed | jax.Array,
        mask: jax.Array | None = None,
        *,
        keys: jax.Array | None = None,  # They turn dropout on.
    ) -> jax.Array:
        """Maps `tokens` and `mask` [..., length] to vectors [..., width]."""
        batch, unpacked = as_packed(tokens, mask)
        shape = self.shape
        width = shape.hidden_size
        x = nn.Embed(shape.vocab_size, width, name="words")(batch.tokens)
        x += nn.Embed(shape.max_position_embeddings, width, name="positions")(batch.positions)
        if shape.model_type != "distilbert":
            x += self.param("token_type", nn.initializers.zeros, (width,))
        x = LayerNorm(shape.layer_norm_eps, name="embedding_norm")(x)
        x = RowDropout(self.dropout)(x.astype(activation_type(self.dtype)), keys)

        # Padding attends to padding, so no softmax is over an empty set.
        attention = batch.segments[:, :, None] == batch.segments[:, None, :]
        for depth in range(shape.num_hidden_layers):
            first_only = self.pooling == "cls" and depth == shape.num_hidden_layers - 1
            layer = Layer(shape, self.dropout, self.dtype, name=f"layer_{depth}")
            x = layer(x, attention, keys, batch.starts if first_only else None)
        x = x.astype(jnp.float32)
        if self.pooling == "cls":
            return unpacked(x)
        members = jax.nn.one_hot(batch.segments, batch.starts.shape[1], axis=1)
        return unpacked(members @ x / jnp.maximum(members.sum(-1, keepdims=True), 1))


class BertClassifier(nn.Module):
    """Logits of classes. With `cls` pooling it is transformers' classifier."""

    shape: BertShape
    pooling: str = "cls"
    dropout: float = 0.1
    dtype: Any = jnp.float32
    classes: int = 2  # For privacy, public and then private.

    @nn.compact
    def __call__(
        self,
        tokens: Packed | jax.Array,
        mask: jax.Array | None = None,
        *,
        keys: jax.Array | None = None,  # They turn dropout on.
    ) -> jax.Array:
        """Maps `tokens` and `mask` [..., length] to logits [..., classes]."""
        batch, unpacked = as_packed(tokens, mask)
        encoder = BertEncoder(self.shape, self.pooling, self.dropout, self.dtype, name="encoder")
        x = encoder(batch, keys=keys)
        if self.pooling == "cls":
            activation = nn.relu if self.shape.model_type == "distilbert" else nn.tanh
            x = activation(Dense(self.shape.hidden_size, name="pooler")(x))
        return unpacked(Dense(self.classes, name="classifier")(RowDropout(self.dropout)(x, keys)))
