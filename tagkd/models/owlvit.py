"""OWL-ViT: a CLIP whose every patch proposes a box, and says how well any text describes it."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from tagkd.core.errors import UserError, first_line
from tagkd.models import hub, transformer
from tagkd.models.backbones import ImageNetwork
from tagkd.models.image_network import example_images
from tagkd.models.layers import Dense, LayerNorm, activation_type, gelu
from tagkd.models.preprocessing import PROCESSOR, Squash
from tagkd.models.pretrained import WeightSource, dense, lay_over, norm, tensor

TOKENIZER_FILES = ("vocab.json", "merges.txt", "tokenizer_config.json")


class Proposals(NamedTuple):
    """What each patch of each image proposes."""

    boxes: jax.Array  # [n, patches, 4]: left, top, right and bottom, as shares of the sides.
    vectors: jax.Array  # [n, patches, width], of length one, in the space of the texts.
    shift: jax.Array  # [n, patches, 1]
    scale: jax.Array  # [n, patches, 1]

    def logits(self, queries: jax.Array) -> jax.Array:
        """[n, patches, queries]: that a box holds what a text's unit vector describes."""
        return (self.vectors @ queries.T + self.shift) * self.scale


def _unit(x: jax.Array) -> jax.Array:
    return x / (jnp.linalg.norm(x, axis=-1, keepdims=True) + 1e-6)


def _prior_boxes(side: int) -> np.ndarray:
    """The logits [patches, 4] of a box of one patch's size, at each patch's lower right corner."""
    y, x = np.indices((side, side)).reshape(2, -1) + 1
    boxes = np.stack([x, y, np.ones_like(x), np.ones_like(x)], axis=1) / side
    return (np.log(boxes + 1e-4) - np.log1p(1e-4 - boxes)).astype(np.float32)


class ObjectTower(nn.Module):
    """Maps normalised images [n, size, size, 3] to `Proposals`. `side` counts patches."""

    shape: transformer.Shape
    patch: int
    side: int
    text_width: int
    dtype: Any = jnp.float32

    @nn.compact
    def __call__(self, images: jax.Array) -> Proposals:
        width, epsilon = self.shape.width, self.shape.epsilon
        x = Dense(width, self.dtype, name="patches")(transformer.patches_of(images, self.patch))
        first = self.param("class_token", nn.initializers.zeros, (width,))
        x = jnp.concatenate([jnp.broadcast_to(first, (len(x), 1, width)), x], axis=1)
        x += self.param("positions", nn.initializers.zeros, (1 + self.side**2, width))
        x = LayerNorm(epsilon, name="first_norm")(x).astype(activation_type(self.dtype))
        x = transformer.encode(self, x, self.shape, self.dtype)
        x = LayerNorm(epsilon, name="last_norm")(x).astype(jnp.float32)
        x = LayerNorm(epsilon, name="merged_norm")(x[:, 1:] * x[:, :1])

        hidden = gelu(Dense(width, name="box_1")(gelu(Dense(width, name="box_0")(x))))
        boxes = nn.sigmoid(Dense(4, name="box_2")(hidden) + _prior_boxes(self.side))
        centres, sizes = jnp.split(boxes, 2, axis=-1)
        return Proposals(
            boxes=jnp.concatenate([centres - sizes / 2, centres + sizes / 2], axis=-1),
            vectors=_unit(Dense(self.text_width, name="vectors")(x)),
            shift=Dense(1, name="shift")(x),
            scale=nn.elu(Dense(1, name="scale")(x)) + 1,
        )


class QueryTower(nn.Module):
    """Maps tokens [n, length] to unit vectors [n, width]. A text ends at its highest token."""

    shape: transformer.Shape
    vocabulary: int
    outputs: int

    @nn.compact
    def __call__(self, tokens: jax.Array) -> jax.Array:
        x = nn.Embed(self.vocabulary, self.shape.width, name="words")(tokens)
        x += self.param("positions", nn.initializers.zeros, x.shape[1:])
        earlier = jnp.tri(tokens.shape[1], dtype=bool)[None]
        x = transformer.encode(self, x, self.shape, jnp.float32, mask=earlier)
        x = LayerNorm(self.shape.epsilon, name="norm")(x[jnp.arange(len(x)), tokens.argmax(axis=1)])
        return _unit(x @ self.param("head", nn.initializers.zeros, (self.outputs, x.shape[1])).T)


def _object_names(side: int) -> dict[str, WeightSource]:
    embeddings = "vision_model.embeddings"
    return transformer.clip_block_names("vision_model") | {
        "patches": WeightSource(
            transformer.read_patch_layer, f"{embeddings}.patch_embedding", has_bias=False
        ),
        "class_token": tensor(f"{embeddings}.class_embedding"),
        "positions": WeightSource(
            transformer.read_positions,
            f"{embeddings}.position_embedding.weight",
            side=side,
            leading=1,
        ),
        "first_norm": norm("vision_model.pre_layernorm"),
        "last_norm": norm("vision_model.post_layernorm"),
        "merged_norm": norm("layer_norm"),
        "box_{}": dense("box_head.dense{}"),
        "vectors": dense("class_head.dense0"),
        "shift": dense("class_head.logit_shift"),
        "scale": dense("class_head.logit_scale"),
    }


_QUERY_NAMES = transformer.clip_block_names("text_model") | {
    "words/embedding": tensor("text_model.embeddings.token_embedding.weight"),
    "positions": tensor("text_model.embeddings.position_embedding.weight"),
    "norm": norm("text_model.final_layer_norm"),
    "head": tensor("text_projection.weight"),
}


def _shape(tower: dict[str, Any]) -> transformer.Shape:
    return transformer.Shape.of(tower, epsilon=1e-5, activation="quick_gelu")


@dataclasses.dataclass(frozen=True)
class ObjectNetwork:
    """The pure function from uint8 pixels [n, size, size, 3] to boxes and their logits.

    Its parameters are the `tower`'s, and the `queries` [queries, width] to look for.
    """

    tower: ImageNetwork

    def __call__(self, params: Any, pixels: jax.Array) -> tuple[jax.Array, jax.Array]:
        proposals = self.tower(params["tower"], pixels)
        return proposals.boxes, proposals.logits(params["queries"])


def load(name: str, size: int = 0, dtype: Any = jnp.float32) -> tuple[ObjectNetwork, Any]:
    """The network, and its tower's parameters. A `size` of 0 is the model's own."""
    config = hub.read_config(name, ["owlvit"])
    processor = hub.read_json(name, PROCESSOR)
    size = Squash.of(processor, size).size
    tower = config["vision_config"]
    side = transformer.patches_per_side(size, tower["patch_size"])
    text_width = config["text_config"]["hidden_size"]
    module = ObjectTower(_shape(tower), tower["patch_size"], side, text_width, dtype)
    weights = hub.Checkpoint(name, prefix="owlvit.")
    params = lay_over(module, example_images(size), _object_names(side), weights)
    network = ImageNetwork(module, tuple(processor["image_mean"]), tuple(processor["image_std"]))
    return ObjectNetwork(network), params


def _tokenize(name: str, texts: Sequence[str], length: int) -> np.ndarray:
    import transformers  # It takes seconds to import.

    folder = hub.fetch(name, TOKENIZER_FILES)
    try:
        tokenizer: Any = transformers.CLIPTokenizer.from_pretrained(folder)
    except Exception as error:  # The tokenizers library raises bare exceptions.
        raise UserError(f"cannot load the tokenizer of {name!r}: {first_line(error)}") from error
    rows = tokenizer(list(texts), truncation=True, max_length=length)["input_ids"]
    return np.array([np.pad(row, (0, length - len(row))) for row in rows], np.int32)


def embed_queries(name: str, texts: Sequence[str]) -> np.ndarray:
    """The unit vectors [texts, width] of things to look for, in English."""
    config = hub.read_config(name, ["owlvit"])
    tower = config["text_config"]
    tokens = _tokenize(name, texts, tower["max_position_embeddings"])
    module = QueryTower(_shape(tower), tower["vocab_size"], config["projection_dim"])
    params = lay_over(module, tokens[:1], _QUERY_NAMES, hub.Checkpoint(name, prefix="owlvit."))
    return np.asarray(jax.jit(module.apply)({"params": params}, tokens))
