"""Pretrained image networks, each with the preprocessing that it was trained with."""

import dataclasses
from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from PIL import Image

from tagkd.core.errors import UserError, require
from tagkd.models import dinov2, hub, resnet, siglip, vit
from tagkd.models.image_network import PretrainedNetwork
from tagkd.models.preprocessing import PROCESSOR, Preprocessing

# By the `model_type` in config.json: `load(name, config, size, dtype)`.
ARCHITECTURES: dict[str, Callable[[str, dict[str, Any], int, Any], PretrainedNetwork]] = {
    "dinov2": dinov2.load,
    "resnet": resnet.load,
    "siglip": siglip.load,
    "vit": vit.load,
}


@dataclasses.dataclass(frozen=True)
class ImageNetwork:
    """The pure function from parameters and uint8 pixels [n, size, size, 3] to features."""

    module: nn.Module
    mean: tuple[float, ...]
    deviation: tuple[float, ...]

    def __call__(self, params: Any, pixels: jax.Array) -> Any:
        return self.module.apply({"params": params}, self.normalised(pixels))

    def normalised(self, pixels: jax.Array) -> jax.Array:
        """The module's input."""
        return (pixels / 255 - jnp.array(self.mean)) / jnp.array(self.deviation)


@dataclasses.dataclass(frozen=True)
class Backbone:
    """An image network with its weights."""

    network: ImageNetwork
    params: Any
    preprocessing: Preprocessing
    digest: str  # Of the weights, the config, the preprocessing and the precision.

    @property
    def size(self) -> int:
        """The side of the square that the network sees."""
        return self.preprocessing.size

    @property
    def shortest(self) -> int:
        """The shorter side to which a photo is resized. Decoding it any larger gains little."""
        return self.preprocessing.shortest

    def preprocess(self, image: Image.Image) -> np.ndarray:
        """The uint8 pixels [size, size, 3] that the network sees."""
        return self.preprocessing(image)


def load_backbone(name: str, size: int = 0, dtype: Any = jnp.float32) -> Backbone:
    """Loads a hub model or a folder, for images of `size` pixels; 0 is the model's own size."""
    require(size == 0 or size >= 14, f"the image size must be at least 14 pixels, not {size}")
    config = hub.read_config(name, ARCHITECTURES)
    processor = hub.read_json(name, PROCESSOR)
    load = ARCHITECTURES[config["model_type"]]
    try:
        mean = tuple(processor["image_mean"])
        deviation = tuple(processor["image_std"])
        module, params, preprocessing = load(name, config, size, dtype)
    except KeyError as error:
        raise UserError(f"config.json or {PROCESSOR} of model {name!r} lacks {error}") from error
    settings = (*dataclasses.astuple(preprocessing), mean, deviation, jnp.dtype(dtype).name)
    digest = hub.model_digest(name, [], repr(settings))
    return Backbone(ImageNetwork(module, mean, deviation), params, preprocessing, digest)


def load_head(name: str) -> tuple[dict[str, np.ndarray], list[str]]:
    """The linear classifier on a ResNet's features, and the name of each of its classes."""
    names = hub.read_config(name, ["resnet"]).get("id2label", {})
    head = hub.Checkpoint(name, prefix="resnet.").dense("classifier.1")
    return head, [names.get(str(index), str(index)) for index in range(len(head["bias"]))]
