"""BERT on a photo's tags: the paper's teacher, and its best student."""

import dataclasses
import json
from typing import ClassVar, Self

import numpy as np
import tokenizers

from tagkd.core.console import log
from tagkd.core.errors import require
from tagkd.core.model_files import ModelFiles
from tagkd.data import cleaning
from tagkd.models import parameters
from tagkd.models.bert import BertClassifier, BertShape
from tagkd.models.encoders import Encoder
from tagkd.models.tokens import WordPieces
from tagkd.privacy import networks, synonyms
from tagkd.privacy.jobs import Family, Job, PretrainedModels, Trained
from tagkd.privacy.settings import BertSettings
from tagkd.training import parallel


@dataclasses.dataclass(frozen=True)
class BertNetwork(networks.Network):
    """A BERT, stored with its tokeniser."""

    KIND: ClassVar[str] = "bert"

    module: BertClassifier
    tokens: WordPieces

    def to_files(self) -> ModelFiles:
        """What to store of it."""
        shape = dataclasses.asdict(self.module.shape)
        architecture = {"shape": shape, "pooling": self.module.pooling}
        texts = {"tokenizer.json": self.tokens.tokenizer.to_str()}
        return self._to_files(self.KIND, architecture, texts)

    @classmethod
    def from_files(cls, files: ModelFiles) -> Self:
        """Undoes `to_files`."""
        architecture = files.settings["architecture"]
        module = BertClassifier(BertShape(**architecture["shape"]), architecture["pooling"])
        tokenizer = tokenizers.Tokenizer.from_str(files.texts["tokenizer.json"])
        tokens = WordPieces(tokenizer, json.loads(files.texts["vocabulary.json"]))
        return cls._from_files(files, module, tokens)


def prepare(pretrained: PretrainedModels, is_student: bool) -> dict[str, str]:
    """Loads the encoder, which must have the layers that are to be frozen."""
    frozen = pretrained.settings.bert.frozen_layers
    depth = pretrained.encoder.shape.num_hidden_layers
    require(frozen <= depth, f"bert.frozen_layers is {frozen}, and the encoder has {depth} layers")
    settings = pretrained.settings.for_students() if is_student else pretrained.settings
    return {"encoder": pretrained.encoder.digest} | synonyms.digests(pretrained, settings.bert)


def _initial_params(module: BertClassifier, encoder: Encoder, seed: int) -> parameters.Params:
    given = {"encoder": encoder.params}
    drawn = ["classifier"]
    if module.pooling == "cls":
        if encoder.pooler is None:
            log.info("the encoder's checkpoint has no pooler, so a new one is trained")
            drawn.append("pooler")
        else:
            given["pooler"] = encoder.pooler
    rng = np.random.default_rng(seed)
    return parameters.initial(module, parameters.blank_rows(), given, drawn, rng)


def _frozen_paths(settings: BertSettings) -> tuple[str, ...]:
    names = [f"layer_{depth}" for depth in range(settings.frozen_layers)]
    if settings.frozen_layers:
        names += ["positions", "token_type", "embedding_norm"]
    if not settings.train_embeddings:
        names.append("words")
    return tuple(f"encoder/{name}" for name in names)


def start(job: Job) -> networks.Start:
    """The pretrained encoder under a new head."""
    settings = job.settings.bert
    encoder = job.pretrained.encoder
    dtype = parallel.compute_dtype(job.settings.precision)
    module = BertClassifier(encoder.shape, settings.pooling, settings.dropout, dtype)
    known = None
    if settings.min_count > 1:
        known = cleaning.vocabulary(job.train.tags, settings.min_count)
    tokens = WordPieces(encoder.tokenizer, known)
    max_tokens = min(settings.max_tokens, encoder.shape.max_position_embeddings)
    network = BertNetwork(
        module=module,
        params=_initial_params(module, encoder, job.seed),
        tokens=tokens,
        layout=networks.choose_layout(job, tokens, settings, max_tokens),
        max_tokens=max_tokens,
        sort_tags=settings.sort_tags,
    )
    return networks.Start(network, settings, _frozen_paths(settings))


def train(job: Job) -> Trained:
    """Fine-tunes the configured encoder."""
    return networks.train(start(job), job)


FAMILY = Family(train, BertNetwork.from_files, prepare=prepare, distils=True, warm_starts=True)
