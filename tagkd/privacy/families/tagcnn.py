"""TagCNN: convolutions over pretrained vectors of whole tags."""

import dataclasses
import hashlib
import json
import math
from typing import Self

import numpy as np

from tagkd.core.model_files import ModelFiles
from tagkd.data import cleaning
from tagkd.features.tags import EncoderVectors, FileVectors, TagVectors
from tagkd.models import parameters
from tagkd.models.tagcnn import TagCNN
from tagkd.models.tokens import WholeTags
from tagkd.privacy import networks, synonyms
from tagkd.privacy.jobs import Family, Job, PretrainedModels, Trained
from tagkd.training import parallel

_ROW_BLOCK = 4096  # The table has a multiple of these rows, so splits mostly share a compilation.


@dataclasses.dataclass(frozen=True)
class TagCNNNetwork(networks.Network):
    """A TagCNN, stored with its vocabulary."""

    module: TagCNN

    def to_files(self) -> ModelFiles:
        """What to store of it."""
        architecture = {
            "vocabulary_size": self.module.vocabulary_size,
            "vector_size": self.module.vector_size,
            "widths": self.module.widths,
            "filters": self.module.filters,
        }
        return self._to_files("tagcnn", architecture, {})

    @classmethod
    def from_files(cls, files: ModelFiles) -> Self:
        """Undoes `to_files`."""
        architecture = dict(files.settings["architecture"])
        architecture["widths"] = tuple(architecture["widths"])  # A module must be hashable.
        tokens = WholeTags(json.loads(files.texts["vocabulary.json"]))
        return cls._from_files(files, TagCNN(**architecture), tokens)


def _all_tags(pretrained: PretrainedModels) -> list[str]:
    return sorted(set().union(*pretrained.photos.tags))


def _tag_vectors(pretrained: PretrainedModels) -> TagVectors:
    if path := pretrained.settings.tagcnn.vectors:
        return FileVectors(path, _all_tags(pretrained))
    return EncoderVectors(pretrained.encoder)


def prepare(pretrained: PretrainedModels, is_student: bool) -> dict[str, str]:
    """Loads the source of its vectors: a file, or else the encoder."""
    settings = pretrained.settings.for_students() if is_student else pretrained.settings
    digests = synonyms.digests(pretrained, settings.tagcnn)
    if not settings.tagcnn.vectors:
        return digests | {"encoder": pretrained.encoder.digest}
    vectors = pretrained.once(_tag_vectors)(_all_tags(pretrained))
    return digests | {"file of word vectors": hashlib.sha256(vectors.tobytes()).hexdigest()}


def _embedding_table(vectors: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Standardised `vectors`, random ones where they are missing, and zeros for the unknown tag."""
    count, width = vectors.shape
    blocks = math.ceil(count / _ROW_BLOCK)
    padded = np.zeros((blocks * _ROW_BLOCK, width), np.float32)
    table = padded[:count]
    for rows in np.array_split(table, blocks):  # Drawn in float64, so a block at a time.
        rows[:] = rng.normal(size=rows.shape)
    found = vectors.any(axis=1)
    if found.sum() > 1:
        centred = vectors[found]
        centred -= centred.mean(axis=0)
        centred /= max(centred.std(), 1e-6)
        table[found] = centred
    table[0] = 0
    table *= 0.25
    return padded


def start(job: Job) -> networks.Start:
    """New filters over pretrained tag vectors."""
    settings = job.settings.tagcnn
    rng = np.random.default_rng(job.seed)
    tokens = WholeTags(cleaning.vocabulary(job.train.tags, settings.min_count))
    table = _embedding_table(job.pretrained.once(_tag_vectors)(tokens.vocabulary), rng)
    size, width = table.shape
    dtype = parallel.compute_dtype(job.settings.precision)
    module = TagCNN(size, width, settings.widths, settings.filters, settings.dropout, dtype)
    params = parameters.initial(
        module,
        parameters.blank_rows(),
        given={"words": {"embedding": table}},
        drawn=[*module.filter_names, "classifier"],
        rng=rng,
    )
    network = TagCNNNetwork(
        module=module,
        params=params,
        tokens=tokens,
        layout=networks.choose_layout(job, tokens, settings, settings.max_tokens),
        max_tokens=settings.max_tokens,
        sort_tags=settings.sort_tags,
    )
    return networks.Start(network, settings, frozen=() if settings.train_embeddings else ("words",))


def train(job: Job) -> Trained:
    """Trains a new TagCNN."""
    return networks.train(start(job), job)


FAMILY = Family(train, TagCNNNetwork.from_files, prepare=prepare, distils=True, warm_starts=True)
