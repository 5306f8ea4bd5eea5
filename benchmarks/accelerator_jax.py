"""Our networks and training steps with random weights, for `benchmarks.accelerator`."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import numpy as np
import optax

from benchmarks import harness
from benchmarks.accelerator import CHECKED_ROWS, TOKENS
from tagkd.data import packing
from tagkd.models import owlvit, parameters, resnet, siglip, vit
from tagkd.models.bert import BertClassifier, BertShape
from tagkd.models.tagcnn import TagCNN
from tagkd.models.transformer import Shape
from tagkd.models.vae import SemanticVae
from tagkd.privacy import distillation
from tagkd.training import parallel, runtime, scoring
from tagkd.training.parallel import Tree
from tagkd.training.steps import Control, Sums, TrainStep

_WORDS = 30_522
_STEPS = 3


def _images(rows: int, size: int = 224) -> np.ndarray:
    return np.random.default_rng(0).standard_normal((rows, size, size, 3), np.float32)


def _features(rows: int) -> np.ndarray:
    return np.random.default_rng(0).standard_normal((rows, 384), np.float32)


def _tags(rows: int) -> packing.Packed:
    sequences = np.random.default_rng(0).integers(_WORDS, size=(4 * rows, TOKENS // 4))
    plan = np.arange(4 * rows).reshape(rows, 4).tolist()
    return packing.pack(list(sequences), plan, packing.Layout(rows, TOKENS, slots=4))


class Network(NamedTuple):
    """A module for each type of matrix products, and its input for any number of rows."""

    module: Callable[..., nn.Module]
    batch: Callable[[int], Tree]


_BASE = Shape(768, 12, 12, 3072, 1e-6, "gelu_pytorch_tanh")
_SMALL = Shape(384, 12, 6, 1536, 1e-6, "gelu", scaled_branches=True)
_CLIP = dataclasses.replace(_BASE, activation="quick_gelu")
_STAGES = ((256, 512, 1024, 2048), (3, 4, 6, 3))
NETWORKS = {
    "SigLIP 2": Network(functools.partial(siglip.ImageTower, _BASE, 16, 14), _images),
    "DINOv2-small": Network(functools.partial(vit.VisionTransformer, _SMALL, 14), _images),
    "ResNet-50": Network(functools.partial(resnet.ResNet, 64, *_STAGES, True), _images),
    "OWL-ViT": Network(
        functools.partial(owlvit.ObjectTower, _CLIP, 32, 24, 512),
        functools.partial(_images, size=768),
    ),
    "VAE": Network(lambda dtype: SemanticVae(512, 60, 384), _features),
    "TagCNN": Network(functools.partial(TagCNN, _WORDS, 384), _tags),
    "MiniLM": Network(
        functools.partial(BertClassifier, BertShape(_WORDS, 384, 6, 12, 1536, 512)), _tags
    ),
    "BERT-base": Network(
        functools.partial(BertClassifier, BertShape(_WORDS, 768, 12, 12, 3072, 512)), _tags
    ),
}


# The arrays that are compared, and the rows a second in each round. Those of training are the last
# loss, Adam's mean of the gradients, and how far the parameters have moved.
Measured = tuple[list[np.ndarray], list[float]]


def _random_params(module: nn.Module, example: Tree) -> Tree:
    """Drawn by NumPy, so that every machine gets the same. No layer's output vanishes or grows."""
    rng = np.random.default_rng(0)

    def draw(path: Any, like: jax.ShapeDtypeStruct) -> np.ndarray:
        noise = rng.random(like.shape, np.float32) - 0.5
        if path[-1].key == "kernel":
            return noise * np.float32(2 / np.prod(like.shape[:-1]) ** 0.5)
        return 1 + noise if path[-1].key in ("scale", "scales") else 0.2 * noise

    shapes = jax.eval_shape(module.init, jax.random.key(0), example)["params"]
    return jax.tree.map_with_path(draw, shapes)


def predict(name: str, precision: str, rows: int, rounds: int) -> Measured:
    """From a batch on the host to its outputs on the host, as a scan or a scoring goes."""
    dtype = parallel.compute_dtype(precision)
    module, batch = NETWORKS[name].module(dtype=dtype), NETWORKS[name].batch(rows)
    params = _random_params(module, NETWORKS[name].batch(1))
    lent = parallel.lend(parameters.for_inference(params, dtype))
    work = functools.partial(parallel.map_rows, scoring.Apply(module), lent, batch)
    outputs = [np.asarray(x[:CHECKED_ROWS], np.float32) for x in jax.tree.leaves(work())]
    return outputs, harness.rates(work, rows, rounds)


def train(name: str, precision: str, rows: int, rounds: int) -> Measured:
    """The training step, with dropout and Eq. 4. In the steps that are compared, few rows count."""
    module = NETWORKS[name].module(dtype=parallel.compute_dtype(precision))
    inputs = NETWORKS[name].batch(rows)
    photos = np.arange(inputs.indices.size, dtype=np.int32)
    targets = distillation.Targets(photos % 2, np.cos(photos, dtype=np.float32))
    batch = parallel.shard_in_team(targets.batch(inputs, inputs.indices), microbatches=1)
    mix = np.array(distillation.Mix(0.7, 0.3), np.float32)
    weights = distillation.LossWeights(mix, mix, *np.array([2, 1, 0], np.float32))
    constants = parallel.lend(distillation.DistillationConstants({}, weights))
    step = TrainStep(distillation.DistillationObjective(module, None), 0.01, 1.0)
    first = _random_params(module, NETWORKS[name].batch(1))
    state = parallel.replicate(step.init(first))

    progress, rate = np.float32(0), np.float32(1e-4)

    def steps(counted_rows: int) -> Sums:
        nonlocal state
        for number in np.arange(_STEPS, dtype=np.int32):
            control = Control(np.int32(0), number, np.int32(counted_rows), progress, rate)
            arguments = (state, constants, batch, parallel.replicate(control))
            state, sums = parallel.pmap(step, donate=(0,))(*arguments)
        return parallel.unreplicate(sums)

    loss = steps(CHECKED_ROWS).loss
    params, optimizer = parallel.unreplicate(state)
    gradient = _sample(optax.tree_utils.tree_get(optimizer, "mu"))
    distance = np.asarray(np.linalg.norm(_sample(params) - _sample(first)))
    return [loss, gradient, distance], harness.rates(lambda: steps(rows), _STEPS * rows, rounds)


def _sample(tree: Tree) -> np.ndarray:
    return np.concatenate([leaf.ravel()[::97] for leaf in jax.tree.leaves(tree)])


def start() -> dict[str, Any]:
    """Sets this process up as a command does, and describes its devices."""
    runtime.reuse_freed_memory()
    return {
        "backend": jax.default_backend(),
        "devices": parallel.describe_devices(),
        "precision": np.dtype(parallel.compute_dtype("auto")).name,
    }
