"""Lays a checkpoint's tensors over the parameters that a module asks for."""

import re
from collections.abc import Callable, Mapping
from typing import Any

import flax.linen as nn
import jax

from tagkd.core.errors import UserError, require
from tagkd.models.hub import Checkpoint

_NUMBER = re.compile(r"\d+")


class WeightSource:
    """Where a parameter, or a layer's parameters, come from: `read(weights, *keys, **options)`."""

    def __init__(self, read: Callable[..., Any], *keys: str, **options: Any):
        self._read = read
        self._keys = keys
        self._options = options

    def __call__(self, weights: Checkpoint, numbers: list[str]) -> Any:
        keys = [key.format(*numbers) for key in self._keys]
        return self._read(weights, *keys, **self._options)


# By the path in our module. `{}` stands for a number, which fills the `{}` of the source's keys:
# {"layer_{}/output": dense("encoder.layer.{}.mlp.fc2")}.
Names = Mapping[str, WeightSource]


def tensor(key: str) -> WeightSource:
    """A tensor as it is stored."""
    return WeightSource(Checkpoint.__getitem__, key)


def dense(*keys: str) -> WeightSource:
    """A linear layer, or several side by side."""
    return WeightSource(Checkpoint.dense, *keys)


def norm(key: str) -> WeightSource:
    """A normalisation layer."""
    return WeightSource(Checkpoint.norm, key)


def lay_over(module: nn.Module, example: Any, names: Names, weights: Checkpoint) -> dict[str, Any]:
    """The pretrained parameters of `module`, for inputs of the shape of `example`.

    Only the tensors that `names` leads to are read, and no random parameters are made.
    """
    wanted = jax.eval_shape(lambda inputs: module.init(jax.random.key(0), inputs), example)

    def fill(path: str, like: Any) -> Any:
        pattern = _NUMBER.sub("{}", path)
        if pattern not in names and isinstance(like, dict):
            return {name: fill(f"{path}/{name}", part) for name, part in like.items()}
        mismatch = f"the weights and config.json of model {weights.name!r} do not belong together"
        try:
            found = names[pattern](weights, _NUMBER.findall(path))
        except ValueError as error:  # From NumPy, where a tensor cannot even be rearranged.
            raise UserError(f"{mismatch}: {path} has the wrong shape") from error
        require(
            _shapes(found) == _shapes(like),
            f"{mismatch}: {path} has the shape {_shapes(found)}, not {_shapes(like)}",
        )
        return found

    return {name: fill(name, like) for name, like in wanted["params"].items()}


def _shapes(tree: Any) -> Any:
    return jax.tree.map(lambda array: list(array.shape), tree)
