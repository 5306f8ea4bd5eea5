"""Finds small faces in SigLIP's patch tokens, which still hold what its pooling drops."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp

from tagkd.models.backbones import ImageNetwork

_LAYER = 8


def features_and_tokens(
    network: ImageNetwork, params: Any, pixels: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """A SigLIP's features [n, width], and its tokens [n, patches, width] at length one."""
    features, state = network.module.apply(
        {"params": params}, network.normalised(pixels), mutable="intermediates"
    )
    tokens = state["intermediates"]["states"][_LAYER].astype(jnp.float32)
    return features, tokens / jnp.linalg.norm(tokens, axis=-1, keepdims=True)


def face_logits(probe: Any, tokens: jax.Array) -> jax.Array:
    """[..., patches]: that a face's centre is in a patch. The probe has one hidden layer."""
    return (
        jax.nn.relu(tokens @ probe["kernel"] + probe["bias"]) @ probe["weights"] + probe["offset"]
    )


@dataclasses.dataclass(frozen=True)
class NetworkWithProbe:
    """The pure function from a `tower`, a `probe` and pixels to features and the faces' logits."""

    network: ImageNetwork

    def __call__(self, params: Any, pixels: jax.Array) -> dict[str, jax.Array]:
        if not params.get("probe"):
            return {"features": self.network(params["tower"], pixels)}
        features, tokens = features_and_tokens(self.network, params["tower"], pixels)
        return {"features": features, "faces": face_logits(params["probe"], tokens)}
