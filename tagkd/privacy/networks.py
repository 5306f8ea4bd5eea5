"""What the networks over tokens share: how they score photos, are stored and are trained."""

import dataclasses
import functools
import json
from collections.abc import Mapping, Sequence
from typing import Any, Self

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from flax import traverse_util

from tagkd.core.console import log
from tagkd.core.model_files import ModelFiles
from tagkd.data import packing
from tagkd.data.augmentation import augment, swap
from tagkd.data.cleaning import Tags
from tagkd.data.inputs import Inputs
from tagkd.models import parameters
from tagkd.models.tokens import Tokenizer
from tagkd.privacy import distillation, synonyms, warm_start
from tagkd.privacy.jobs import Classifier, Job, Trained
from tagkd.privacy.settings import NetworkSettings
from tagkd.training import loop, parallel
from tagkd.training.parallel import Tree
from tagkd.training.scoring import score_sequences


@dataclasses.dataclass(frozen=True)
class Network(Classifier):
    """A Flax classifier with its parameters and its tokeniser. A family adds its stored form."""

    module: nn.Module  # From packed rows to logits [rows, slots, 2]. It has a field `dtype`.
    params: dict[str, Any]
    tokens: Tokenizer
    layout: packing.Layout  # Of a training batch.
    max_tokens: int
    sort_tags: bool

    def arranged(self, tag_lists: Sequence[Tags]) -> Sequence[Tags]:
        """The tags in the order in which it reads them."""
        return [tuple(sorted(tags)) for tags in tag_lists] if self.sort_tags else tag_lists

    def in_precision(self, precision: str) -> Self:
        """The same network, with its matrix products in another precision."""
        module = self.module.clone(dtype=parallel.compute_dtype(precision))
        return dataclasses.replace(self, module=module)

    @functools.cached_property
    def _replicated(self) -> Tree:
        return parallel.lend(parameters.for_inference(self.params, self.module.dtype))

    def log_odds(self, inputs: Inputs) -> np.ndarray:
        """The log-odds that each photo is private, from up to `max_tokens` of its tokens."""
        if not inputs:
            return np.zeros(0, np.float32)
        sequences = self.tokens(self.arranged(inputs.tags))
        if cut := sum(len(sequence) > self.max_tokens for sequence in sequences):
            log.warning("%d photos are scored on their first %d tokens", cut, self.max_tokens)
        sequences = [self.tokens.cut(sequence, self.max_tokens) for sequence in sequences]
        logits = score_sequences(
            self.module, self._replicated, sequences, self.layout.length, self.layout.slots
        )
        return logits[:, 1] - logits[:, 0]

    def reads(self, tag: str) -> bool:
        """Whether `tag` is more to it than an unknown token."""
        return self.tokens.reads(tag)

    def _to_files(
        self, kind: str, architecture: Mapping[str, Any], more_texts: Mapping[str, str]
    ) -> ModelFiles:
        """What every network stores, around what its family needs to build module and tokeniser."""
        settings = {
            "architecture": architecture,
            "layout": dataclasses.asdict(self.layout),
            "max_tokens": self.max_tokens,
            "sort_tags": self.sort_tags,
        }
        texts = {"vocabulary.json": json.dumps(self.tokens.vocabulary), **more_texts}
        return ModelFiles(kind, settings, traverse_util.flatten_dict(self.params, sep="/"), texts)

    @classmethod
    def _from_files(cls, files: ModelFiles, module: nn.Module, tokens: Tokenizer) -> Self:
        """Undoes `_to_files`."""
        return cls(
            module=module,
            params=traverse_util.unflatten_dict(dict(files.arrays), sep="/"),
            tokens=tokens,
            layout=packing.Layout(**files.settings["layout"]),
            max_tokens=files.settings["max_tokens"],
            sort_tags=files.settings.get("sort_tags", False),
        )


@dataclasses.dataclass(frozen=True)
class Start:
    """A network before training."""

    network: Network
    settings: NetworkSettings
    frozen: tuple[str, ...]  # Paths of the parameters, or groups of them, that stay as they are.


def choose_layout(
    job: Job, tokens: Tokenizer, settings: NetworkSettings, max_tokens: int
) -> packing.Layout:
    """The shape of a batch that suits the job's training photos."""
    lengths = [len(sequence) for sequence in tokens(job.train.tags)]
    return packing.choose_layout(lengths, settings.batch_size, max_tokens, settings.coverage)


def train(start: Start, job: Job) -> Trained:
    """Trains `start`, and returns it as it was after its best epoch on validation."""
    network = start.network
    if job.warm_start is not None:
        params = warm_start.parameters_for(network, job.warm_start)
        network = dataclasses.replace(network, params=params)
        start = dataclasses.replace(start, network=network)
    length = network.layout.length
    cut = sum(len(sequence) > length for sequence in network.tokens(job.train.tags))
    log.info(
        "%s: %s training photos in rows of %d tokens, which cut %d of them",
        job.journal.name,
        f"{len(job.train):,}",
        length,
        cut,
    )

    task = make_task(start, job)
    fitted = loop.fit(task, start.settings, job.seed, job.journal)

    # A stored network runs in float32, so only scores in that precision are the stored one's.
    scored_as_stored = parallel.compute_dtype(job.settings.precision) == jnp.float32
    return Trained(
        classifier=_with_params(network, fitted.params, task.constants),
        examples_per_second=fitted.history.examples_per_second,
        details={"best_epoch": fitted.history.best_epoch, "row_length": length, "photos_cut": cut},
        validation_log_odds=fitted.outputs if scored_as_stored else None,
    )


def make_task(start: Start, job: Job) -> loop.Task:
    """The training of `start` on the job's photos, with selection by average precision."""
    frozen, trainable = parameters.partition(start.network.params, start.frozen)
    weights = distillation.loss_weights(job, start.settings.label_smoothing)
    constants = distillation.DistillationConstants(frozen, weights)
    epochs = _Epochs(start, job)

    def validate(params: Tree) -> loop.Validation:
        network = _with_params(start.network, params, constants)
        return distillation.measure(job, network.log_odds(job.validation.inputs))

    return loop.Task(
        objective=distillation.DistillationObjective.of(start.network.module, job),
        params=trainable,
        constants=constants,
        epoch=epochs,
        examples=epochs.repeats * len(job.train),
        validate=validate,
    )


def _with_params(
    network: Network, trained: Tree, constants: distillation.DistillationConstants
) -> Network:
    params = parameters.merge(constants.frozen, trained)
    return dataclasses.replace(
        network, params=distillation.undivided(params, constants.weights.divisor)
    )


@dataclasses.dataclass(frozen=True)
class _EpochData:
    """The training photos as one epoch shows them."""

    sequences: list[list[int]]
    targets: distillation.Targets

    def batch(self, plan: packing.Plan, layout: packing.Layout) -> distillation.Batch:
        packed = packing.pack(self.sequences, plan, layout)
        return self.targets.batch(packed, packed.indices)


class _Epochs:
    """Gives the batches of each epoch, which depend on the job's seed and the epoch's number."""

    def __init__(self, start: Start, job: Job):
        self._network = start.network
        self._settings = start.settings
        self._job = job
        steps = start.settings.epochs * max(1, len(job.train) / start.settings.batch_size)
        self.repeats = max(1, round(start.settings.min_steps / steps))  # Of a photo in an epoch.

    def __call__(self, number: int) -> loop.Batches:
        epoch_data = self._epoch_data(number)
        lengths = [len(sequence) for sequence in epoch_data.sequences]
        layout = self._network.layout
        rng = np.random.default_rng([self._job.seed, number])
        plans = []
        for _ in range(self.repeats):
            plans += packing.plan_batches(lengths, layout, rng)
        return [functools.partial(epoch_data.batch, plan, layout) for plan in plans]

    def _epoch_data(self, epoch: int) -> _EpochData:
        """The teacher scores the tags that the student gets to see, before any is swapped."""
        job = self._job
        network = self._network
        settings = self._settings
        rng = np.random.default_rng([job.seed, epoch, 1])
        inputs = job.train.inputs
        if settings.shuffle_tags or settings.drop_tags:
            thinned = augment(inputs.tags, settings.shuffle_tags, settings.drop_tags, rng)
            inputs = inputs.with_tags(thinned)
        log_odds = job.teacher(inputs) if job.teacher else np.zeros(len(inputs))
        tags = inputs.tags
        if settings.swap_tags:
            tags = swap(tags, job.pretrained.once(synonyms.for_training), settings.swap_tags, rng)
        if not settings.shuffle_tags:
            tags = network.arranged(tags)
        return _EpochData(
            [network.tokens.cut(ids, network.layout.length) for ids in network.tokens(tags)],
            distillation.Targets(job.train.labels.astype(np.int32), log_odds.astype(np.float32)),
        )
