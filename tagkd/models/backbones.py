"""Pretrained image networks, each with the preprocessing that it was trained with."""

import dataclasses
import hashlib
from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from PIL import Image

from tagkd.core.errors import require
from tagkd.data import images
from tagkd.models import dinov2, hub, resnet

Loader = Callable[[dict[str, Any], hub.Checkpoint, int, Any], tuple[nn.Module, dict[str, Any]]]
ARCHITECTURES: dict[str, Loader] = {"dinov2": dinov2.load, "resnet": resnet.load}


@dataclasses.dataclass(frozen=True)
class ImageNetwork:
    """The pure function from parameters and uint8 pixels [n, size, size, 3] to features."""

    module: nn.Module
    mean: tuple[float, ...]
    deviation: tuple[float, ...]

    def __call__(self, params: Any, pixels: jax.Array) -> Any:
        normalised = (pixels / 255 - jnp.array(self.mean)) / jnp.array(self.deviation)
        return self.module.apply({"params": params}, normalised)


@dataclasses.dataclass(frozen=True)
class Backbone:
    """An image network with its weights."""

    network: ImageNetwork
    params: Any
    size: int  # The side of the square that the network sees.
    shortest: int  # The shorter side of a photo, before that square is cut from it.
    digest: str  # Changes with anything that changes the features.

    def preprocess(self, image: Image.Image) -> np.ndarray:
        """The uint8 pixels [size, size, 3] that the network sees."""
        return images.centre_crop(image, self.shortest, self.size)


def _side(size: int | dict[str, int]) -> int:
    return size if isinstance(size, int) else size.get("shortest_edge") or size["height"]


def load_backbone(name: str, size: int = 0, dtype: Any = jnp.float32) -> Backbone:
    """Loads a hub model or a folder, for images of `size` pixels; 0 is the model's own size."""
    config = hub.read_config(name, ARCHITECTURES)
    processor = hub.read_json(name, "preprocessor_config.json")
    own_size = _side(processor.get("crop_size") or processor["size"])
    kept = processor.get("crop_pct") or own_size / _side(processor["size"])
    size = size or own_size
    require(size >= 14, f"the image size must be at least 14 pixels, not {size}")
    weights = hub.Checkpoint(name, prefix=f"{config['model_type']}.")
    module, params = ARCHITECTURES[config["model_type"]](config, weights, size, dtype)
    mean, deviation = tuple(processor["image_mean"]), tuple(processor["image_std"])
    shortest = int(size / kept)
    with weights.path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256")
    digest.update(repr((size, shortest, mean, deviation, jnp.dtype(dtype).name)).encode())
    network = ImageNetwork(module, mean, deviation)
    return Backbone(network, params, size, shortest, digest.hexdigest()[:32])


def load_head(name: str) -> tuple[dict[str, np.ndarray], list[str]]:
    """The linear classifier on a ResNet's features, and the name of each of its classes."""
    names = hub.read_config(name, ["resnet"]).get("id2label", {})
    head = hub.Checkpoint(name, prefix="resnet.").dense("classifier.1")
    return head, [names.get(str(index), str(index)) for index in range(len(head["bias"]))]
