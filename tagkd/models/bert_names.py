"""The names that transformers gives BERT's parameters. Loading and export read the same table."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from tagkd.models import pretrained
from tagkd.models.bert import BertEncoder, BertShape
from tagkd.models.hub import Checkpoint
from tagkd.models.parameters import Params, blank_rows

PREFIX = "bert."  # Of all but the classifier, in a checkpoint that has one.
Tensors = dict[str, np.ndarray]


class _Form(NamedTuple):
    """How one kind of layer is converted from PyTorch's tensors, and back."""

    read: Callable[..., Any]  # (checkpoint, *names) -> our parameters
    write: Callable[..., Tensors]  # (our parameters, *names) -> tensors


def _write_dense(layer: Params, *names: str) -> Tensors:
    """Undoes `Checkpoint.dense`, which puts several layers side by side."""
    kernels = np.split(layer["kernel"], len(names), axis=-1)
    biases = np.split(layer["bias"], len(names))
    tensors: Tensors = {}
    for name, kernel, bias in zip(names, kernels, biases, strict=True):
        tensors |= {f"{name}.weight": kernel.T, f"{name}.bias": bias}
    return tensors


_DENSE = _Form(Checkpoint.dense, _write_dense)
_NORM = _Form(
    read=Checkpoint.norm,
    write=lambda layer, name: {f"{name}.weight": layer["scale"], f"{name}.bias": layer["bias"]},
)
_EMBEDDING = _Form(
    read=lambda weights, name: {"embedding": weights[f"{name}.weight"]},
    write=lambda layer, name: {f"{name}.weight": layer["embedding"]},
)
_FIRST_ROW = _Form(
    read=lambda weights, name: weights[f"{name}.weight"][0],
    write=lambda vector, name: {f"{name}.weight": vector[None]},
)


class _Theirs(pretrained.Source):
    """The layers of transformers that one of ours stands for."""

    def __init__(self, form: _Form, *names: str):
        super().__init__(form.read, *names)
        self._write = form.write
        self._names = names

    def tensors(self, layer: Any, *numbers: int) -> Tensors:
        return self._write(layer, *(name.format(*numbers) for name in self._names))


_EMBEDDINGS = {
    "words": _Theirs(_EMBEDDING, "embeddings.word_embeddings"),
    "positions": _Theirs(_EMBEDDING, "embeddings.position_embeddings"),
    "token_type": _Theirs(_FIRST_ROW, "embeddings.token_type_embeddings"),  # Tags are one text.
    "embedding_norm": _Theirs(_NORM, "embeddings.LayerNorm"),
}
_LAYER = {  # `{}` stands for the layer's number.
    "qkv": _Theirs(
        _DENSE,
        "encoder.layer.{}.attention.self.query",
        "encoder.layer.{}.attention.self.key",
        "encoder.layer.{}.attention.self.value",
    ),
    "attention_output": _Theirs(_DENSE, "encoder.layer.{}.attention.output.dense"),
    "attention_norm": _Theirs(_NORM, "encoder.layer.{}.attention.output.LayerNorm"),
    "intermediate": _Theirs(_DENSE, "encoder.layer.{}.intermediate.dense"),
    "output": _Theirs(_DENSE, "encoder.layer.{}.output.dense"),
    "output_norm": _Theirs(_NORM, "encoder.layer.{}.output.LayerNorm"),
}
_POOLER = "pooler.dense"


def read_encoder(weights: Checkpoint, shape: BertShape) -> Params:
    """The parameters of a `BertEncoder`, with their shapes checked against the module's."""
    names = _EMBEDDINGS | {f"layer_{{}}/{ours}": theirs for ours, theirs in _LAYER.items()}
    return pretrained.lay_over(BertEncoder(shape), blank_rows(), names, weights)


def read_pooler(weights: Checkpoint) -> Params | None:
    """The pooler's parameters. Some checkpoints have none."""
    return _DENSE.read(weights, _POOLER) if f"{_POOLER}.weight" in weights else None


def write_classifier(params: Mapping[str, Any], shape: BertShape) -> Tensors:
    """A `BertClassifier`'s parameters as the tensors of `BertForSequenceClassification`."""
    encoder = params["encoder"]
    body = _DENSE.write(params["pooler"], _POOLER)
    for ours, theirs in _EMBEDDINGS.items():
        body |= theirs.tensors(encoder[ours])
    for number in range(shape.num_hidden_layers):
        for ours, theirs in _LAYER.items():
            body |= theirs.tensors(encoder[f"layer_{number}"][ours], number)
    head = _DENSE.write(params["classifier"], "classifier")
    return {PREFIX + name: tensor for name, tensor in body.items()} | head
