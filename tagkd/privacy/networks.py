"""BERT and TagCNN as privacy classifiers: how each starts, scores photos and is stored."""

import dataclasses
import functools
import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import tokenizers
from flax import traverse_util

from tagkd.core.console import log
from tagkd.core.errors import require
from tagkd.core.model_files import ModelFiles
from tagkd.data import cleaning, packing
from tagkd.data.cleaning import Tags
from tagkd.models.bert import BertClassifier, BertShape
from tagkd.models.tagcnn import TagCNN
from tagkd.models.tokens import WholeTags, WordPieces
from tagkd.privacy.jobs import Job
from tagkd.privacy.settings import BertSettings, NetworkSettings
from tagkd.training import parallel
from tagkd.training.scoring import score_sequences


@dataclasses.dataclass(frozen=True)
class Network:
    """A Flax classifier with its parameters and its tokeniser."""

    module: BertClassifier | TagCNN
    params: dict[str, Any]
    tokens: WordPieces | WholeTags
    layout: packing.Layout  # Of a training batch.
    max_tokens: int
    sort_tags: bool = False

    def arranged(self, tag_lists: Sequence[Tags]) -> Sequence[Tags]:
        """The tags in the order in which it reads them."""
        return [tuple(sorted(tags)) for tags in tag_lists] if self.sort_tags else tag_lists

    def in_precision(self, precision: str) -> "Network":
        """The same network, with its matrix products in another precision."""
        module = self.module.clone(dtype=parallel.compute_dtype(precision))
        return dataclasses.replace(self, module=module)

    @functools.cached_property
    def _replicated(self) -> Any:
        return parallel.replicate(self.params)

    def log_odds(self, tag_lists: Sequence[Tags]) -> np.ndarray:
        """The log-odds that each photo is private, from up to `max_tokens` of its tokens."""
        if not tag_lists:
            return np.zeros(0, np.float32)
        sequences = self.tokens(self.arranged(tag_lists))
        if cut := sum(len(sequence) > self.max_tokens for sequence in sequences):
            log.warning("%d photos are scored on their first %d tokens", cut, self.max_tokens)
        sequences = [self.tokens.cut(sequence, self.max_tokens) for sequence in sequences]
        length, slots = self.layout.length, self.layout.slots
        logits = score_sequences(self.module, self._replicated, sequences, length, slots)
        return logits[:, 1] - logits[:, 0]

    def reads(self, tag: str) -> bool:
        """Whether `tag` is more to it than an unknown token."""
        return self.tokens.reads(tag)

    def to_files(self) -> ModelFiles:
        """What to store of it."""
        texts = {"vocabulary.json": json.dumps(self.tokens.vocabulary)}
        if isinstance(self.tokens, WordPieces):
            texts["tokenizer.json"] = self.tokens.tokenizer.to_str()
        module = self.module
        architecture: dict[str, Any]
        if isinstance(module, BertClassifier):
            kind = "bert"
            architecture = {"shape": dataclasses.asdict(module.shape), "pooling": module.pooling}
        else:
            kind, names = "tagcnn", ("vocabulary_size", "vector_size", "widths", "filters")
            architecture = {name: getattr(module, name) for name in names}
        settings = {
            "architecture": architecture,
            "layout": dataclasses.asdict(self.layout),
            "max_tokens": self.max_tokens,
            "sort_tags": self.sort_tags,
        }
        return ModelFiles(kind, settings, traverse_util.flatten_dict(self.params, sep="/"), texts)

    @classmethod
    def from_files(cls, files: ModelFiles) -> "Network":
        """Undoes `to_files`."""
        built = files.settings["architecture"]
        vocabulary = json.loads(files.texts["vocabulary.json"])
        module: BertClassifier | TagCNN
        tokens: WordPieces | WholeTags
        if files.kind == "bert":
            module = BertClassifier(BertShape(**built["shape"]), built["pooling"])
            tokenizer = tokenizers.Tokenizer.from_str(files.texts["tokenizer.json"])
            tokens = WordPieces(tokenizer, vocabulary)
        else:
            module = TagCNN(**built | {"widths": tuple(built["widths"])})
            tokens = WholeTags(vocabulary)
        params = traverse_util.unflatten_dict(dict(files.arrays), sep="/")
        layout = packing.Layout(**files.settings["layout"])
        return cls(
            module,
            params,
            tokens,
            layout,
            files.settings["max_tokens"],
            files.settings.get("sort_tags", False),
        )


@dataclasses.dataclass(frozen=True)
class Start:
    """A network before training."""

    network: Network
    settings: NetworkSettings
    frozen: tuple[str, ...]  # Paths of the parameters, or groups of them, that stay as they are.


def fresh_dense(
    inputs: int, outputs: int, rng: np.random.Generator, deviation: float = 0.02
) -> dict[str, np.ndarray]:
    """The parameters of a new linear layer."""
    kernel = rng.normal(0, deviation, (inputs, outputs)).astype(np.float32)
    return {"kernel": kernel, "bias": np.zeros(outputs, np.float32)}


def _layout(
    job: Job, tokens: WordPieces | WholeTags, settings: NetworkSettings, max_tokens: int
) -> packing.Layout:
    lengths = [len(sequence) for sequence in tokens(job.train.tags)]
    return packing.choose_layout(lengths, settings.batch_size, max_tokens, settings.coverage)


def check_depth(settings: BertSettings, shape: BertShape) -> None:
    """Requires the encoder to have the layers that `settings` freeze."""
    require(
        settings.frozen_layers <= shape.num_hidden_layers,
        f"bert.frozen_layers is {settings.frozen_layers}, "
        f"and the encoder has {shape.num_hidden_layers} layers",
    )


def start_bert(job: Job) -> Start:
    """The pretrained encoder under a new head."""
    settings, encoder = job.settings.bert, job.pretrained.encoder
    shape, rng = encoder.shape, np.random.default_rng(job.seed)
    check_depth(settings, shape)
    params = {"encoder": encoder.params, "classifier": fresh_dense(shape.hidden_size, 2, rng)}
    if settings.pooling == "cls":
        if encoder.pooler is None:
            log.warning("the encoder's checkpoint has no pooler, so a new one is trained")
        params["pooler"] = encoder.pooler or fresh_dense(shape.hidden_size, shape.hidden_size, rng)

    frozen = [f"layer_{depth}" for depth in range(settings.frozen_layers)]
    frozen += ["positions", "token_type", "embedding_norm"] * bool(frozen)
    frozen += ["words"] * (not settings.train_embeddings)
    known = cleaning.vocabulary(job.train.tags, settings.min_count)
    tokens = WordPieces(encoder.tokenizer, known if settings.min_count > 1 else None)
    dtype = parallel.compute_dtype(job.settings.precision)
    module = BertClassifier(shape, settings.pooling, settings.dropout, dtype)
    max_tokens = min(settings.max_tokens, shape.max_position_embeddings)
    network = Network(
        module,
        params,
        tokens,
        _layout(job, tokens, settings, max_tokens),
        max_tokens,
        settings.sort_tags,
    )
    return Start(network, settings, tuple(f"encoder/{name}" for name in frozen))


def _embedding_table(vectors: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Standardised `vectors`, random ones where they are missing, and zeros for the unknown tag."""
    # Rows are added up to a round number, so that splits mostly share one compilation.
    padded = np.zeros((len(vectors) + -len(vectors) % 4096, vectors.shape[1]), np.float32)
    table, found = padded[: len(vectors)], vectors.any(axis=1)
    for rows in np.array_split(table, len(padded) // 4096):  # Drawn in float64, so in parts.
        rows[:] = rng.normal(size=rows.shape)
    if found.sum() > 1:
        centred = vectors[found]
        centred -= centred.mean(axis=0)
        centred /= max(centred.std(), 1e-6)
        table[found] = centred
    table[0] = 0
    table *= 0.25
    return padded


def start_tagcnn(job: Job) -> Start:
    """New filters over pretrained tag vectors."""
    settings, rng = job.settings.tagcnn, np.random.default_rng(job.seed)
    tokens = WholeTags(cleaning.vocabulary(job.train.tags, settings.min_count))
    table = _embedding_table(job.pretrained.tag_vectors(tokens.vocabulary), rng)
    params = {
        "words": {"embedding": table},
        **{
            f"width_{w}": fresh_dense(w * table.shape[1], settings.filters, rng)
            for w in settings.widths
        },
        "classifier": fresh_dense(len(settings.widths) * settings.filters, 2, rng),
    }
    dtype = parallel.compute_dtype(job.settings.precision)
    size, width = table.shape
    module = TagCNN(size, width, settings.widths, settings.filters, settings.dropout, dtype)
    layout = _layout(job, tokens, settings, settings.max_tokens)
    network = Network(module, params, tokens, layout, settings.max_tokens, settings.sort_tags)
    return Start(network, settings, () if settings.train_embeddings else ("words",))


def warmed(start: Start, job: Job) -> Start:
    """`start` with the parameters of the teacher that the job starts from, if there is one."""
    if not job.members:
        return start
    ((kind, (teacher, _)),) = job.members.items()
    ours, theirs = start.network.to_files(), teacher.to_files()
    require(
        (ours.settings["architecture"], ours.texts)
        == (theirs.settings["architecture"], theirs.texts),
        f"student.warm_start needs a {kind} teacher with the student's shape and vocabulary",
    )
    params = traverse_util.unflatten_dict(dict(theirs.arrays), sep="/")
    return dataclasses.replace(start, network=dataclasses.replace(start.network, params=params))
