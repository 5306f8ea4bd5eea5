"""What transformers calls the parts of BERT and its kin. Loading and export read one table."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from tagkd.core.errors import require
from tagkd.models import hub, pretrained
from tagkd.models.bert import BertEncoder, BertShape
from tagkd.models.hub import Checkpoint
from tagkd.models.parameters import Params, blank_rows

Tensors = dict[str, np.ndarray]
_ROBERTA_PADDING = 1  # Its padding token's id. It numbers positions from the next one on.
_ROBERTA_OFFSET = _ROBERTA_PADDING + 1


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
_OFFSET_EMBEDDING = _Form(
    read=lambda weights, name: {"embedding": weights[f"{name}.weight"][_ROBERTA_OFFSET:]},
    write=lambda layer, name: {
        f"{name}.weight": np.pad(layer["embedding"], [(_ROBERTA_OFFSET, 0), (0, 0)])
    },
)
_FIRST_ROW = _Form(
    read=lambda weights, name: weights[f"{name}.weight"][0],
    write=lambda vector, name: {f"{name}.weight": vector[None]},
)


class _Theirs(pretrained.WeightSource):
    """The layers of transformers that one of ours stands for."""

    def __init__(self, form: _Form, *names: str):
        super().__init__(form.read, *names)
        self._write = form.write
        self._names = names

    def tensors(self, layer: Any, *numbers: int) -> Tensors:
        return self._write(layer, *(name.format(*numbers) for name in self._names))


@dataclasses.dataclass(frozen=True)
class _Architecture:
    """One `model_type` of transformers."""

    classifier_class: str
    prefix: str  # Of the encoder's tensors, in a checkpoint that has a head.
    embeddings: Mapping[str, _Theirs]
    layer: Mapping[str, _Theirs]  # `{}` stands for the layer's number.
    pooler: str
    classifier: str
    fixed: Mapping[str, Any]  # The only values of these keys of `config.json` that we compute.
    renamed: Mapping[str, str]  # Its keys for the fields of `BertShape`, where they differ.
    skipped_positions: int = 0


_EMBEDDINGS = {
    "words": _Theirs(_EMBEDDING, "embeddings.word_embeddings"),
    "positions": _Theirs(_EMBEDDING, "embeddings.position_embeddings"),
    "embedding_norm": _Theirs(_NORM, "embeddings.LayerNorm"),
}
_TOKEN_TYPE = _Theirs(_FIRST_ROW, "embeddings.token_type_embeddings")  # Tags are one text.
_BERT = _Architecture(
    classifier_class="BertForSequenceClassification",
    prefix="bert.",
    embeddings=_EMBEDDINGS | {"token_type": _TOKEN_TYPE},
    layer={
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
    },
    pooler="bert.pooler.dense",
    classifier="classifier",
    fixed={"hidden_act": "gelu", "position_embedding_type": "absolute", "is_decoder": False},
    renamed={},
)
_DISTILBERT = _Architecture(
    classifier_class="DistilBertForSequenceClassification",
    prefix="distilbert.",
    embeddings=_EMBEDDINGS,
    layer={
        "qkv": _Theirs(
            _DENSE,
            "transformer.layer.{}.attention.q_lin",
            "transformer.layer.{}.attention.k_lin",
            "transformer.layer.{}.attention.v_lin",
        ),
        "attention_output": _Theirs(_DENSE, "transformer.layer.{}.attention.out_lin"),
        "attention_norm": _Theirs(_NORM, "transformer.layer.{}.sa_layer_norm"),
        "intermediate": _Theirs(_DENSE, "transformer.layer.{}.ffn.lin1"),
        "output": _Theirs(_DENSE, "transformer.layer.{}.ffn.lin2"),
        "output_norm": _Theirs(_NORM, "transformer.layer.{}.output_layer_norm"),
    },
    pooler="pre_classifier",
    classifier="classifier",
    fixed={"activation": "gelu"},
    renamed={
        "hidden_size": "dim",
        "num_hidden_layers": "n_layers",
        "num_attention_heads": "n_heads",
        "intermediate_size": "hidden_dim",
    },
)
_ROBERTA = dataclasses.replace(
    _BERT,
    classifier_class="RobertaForSequenceClassification",
    prefix="roberta.",
    embeddings={
        **_BERT.embeddings,
        "positions": _Theirs(_OFFSET_EMBEDDING, "embeddings.position_embeddings"),
    },
    pooler="classifier.dense",
    classifier="classifier.out_proj",
    fixed={**_BERT.fixed, "pad_token_id": _ROBERTA_PADDING},
    skipped_positions=_ROBERTA_OFFSET,
)
ARCHITECTURES = {
    "bert": _BERT,
    "distilbert": _DISTILBERT,
    "roberta": _ROBERTA,
    "xlm-roberta": dataclasses.replace(
        _ROBERTA, classifier_class="XLMRobertaForSequenceClassification"
    ),
}


def read_shape(name: str) -> BertShape:
    """The sizes of the model `name`, if it is one that we can compute. Fetches no weights."""
    config = hub.read_config(name, ARCHITECTURES)
    architecture = ARCHITECTURES[config["model_type"]]
    for key, value in architecture.fixed.items():
        require(
            config.get(key, value) == value,
            f"model {name!r} has {key}={config.get(key)!r}; only {value!r} is supported",
        )
    sizes = {}
    for field in dataclasses.fields(BertShape):
        key = architecture.renamed.get(field.name, field.name)
        sizes[field.name] = config.get(key, field.default)
        is_valid = isinstance(sizes[field.name], field.type)  # type: ignore[arg-type]
        require(is_valid, f"config.json of model {name!r} has no valid {key}")
    sizes["max_position_embeddings"] -= architecture.skipped_positions
    return BertShape(**sizes)


def write_shape(shape: BertShape) -> dict[str, Any]:
    """Undoes `read_shape`, for the `config.json` of a classifier."""
    architecture = ARCHITECTURES[shape.model_type]
    sizes = dataclasses.asdict(shape)
    sizes["max_position_embeddings"] += architecture.skipped_positions
    config = {architecture.renamed.get(field, field): size for field, size in sizes.items()}
    if "token_type" in architecture.embeddings:
        config["type_vocab_size"] = 1
    return {"architectures": [architecture.classifier_class], **config, **architecture.fixed}


def open_weights(name: str, shape: BertShape) -> Checkpoint:
    """The checkpoint of the model `name`, whether or not it was saved with a head."""
    return Checkpoint(name, ARCHITECTURES[shape.model_type].prefix)


def read_encoder(weights: Checkpoint, shape: BertShape) -> Params:
    """The parameters of a `BertEncoder`, with their shapes checked against the module's."""
    architecture = ARCHITECTURES[shape.model_type]
    layers = {f"layer_{{}}/{ours}": theirs for ours, theirs in architecture.layer.items()}
    names = {**architecture.embeddings, **layers}
    return pretrained.lay_over(BertEncoder(shape), blank_rows(), names, weights)


def read_pooler(weights: Checkpoint, shape: BertShape) -> Params | None:
    """The parameters of the head's first layer, if the checkpoint has it."""
    architecture = ARCHITECTURES[shape.model_type]
    name = architecture.pooler.removeprefix(architecture.prefix)
    return _DENSE.read(weights, name) if f"{name}.weight" in weights else None


def write_classifier(params: Mapping[str, Any], shape: BertShape) -> Tensors:
    """A `BertClassifier`'s parameters as the tensors of transformers' sequence classifier."""
    architecture = ARCHITECTURES[shape.model_type]
    encoder = params["encoder"]
    body: Tensors = {}
    for ours, theirs in architecture.embeddings.items():
        body |= theirs.tensors(encoder[ours])
    for number in range(shape.num_hidden_layers):
        for ours, theirs in architecture.layer.items():
            body |= theirs.tensors(encoder[f"layer_{number}"][ours], number)
    return {
        **{architecture.prefix + name: tensor for name, tensor in body.items()},
        **_DENSE.write(params["pooler"], architecture.pooler),
        **_DENSE.write(params["classifier"], architecture.classifier),
    }
