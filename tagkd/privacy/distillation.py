"""Trains a network on labels, on a teacher's log-odds, or on both (Eq. 1 to 4)."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from flax import traverse_util

from tagkd.core import metrics
from tagkd.core.console import log
from tagkd.core.errors import DivergedError
from tagkd.data import packing
from tagkd.data.augmentation import augment
from tagkd.data.cleaning import Tags
from tagkd.privacy.jobs import Job, Trained
from tagkd.privacy.networks import Network, Start, start_bert, start_tagcnn, warmed
from tagkd.training import loop, losses
from tagkd.training.parallel import Tree


class Batch(NamedTuple):
    """Packed photos, with the targets of each slot."""

    inputs: Tree
    filled: Any  # [rows, slots]; whether the slot holds a photo.
    labels: Any  # [rows, slots]
    teacher_log_odds: Any  # [rows, slots]


class LossWeights(NamedTuple):
    """Arrays, not constants, so that a teacher and all its students share one compilation."""

    first: Any  # (alpha, beta) at the start of training.
    last: Any  # (alpha, beta) at its end.
    temperature: Any
    divisor: Any  # Of the network's own logits. It is 1, except for the literal teacher.
    smoothing: Any


def loss_weights(job: Job, smoothing: float) -> LossWeights:
    """The weights of a teacher's loss, or of a student's."""
    distill = job.settings.distill
    total, own = distill.alpha + distill.beta, (distill.alpha, distill.beta)
    schedules = {
        "constant": (own, own),
        "rising": ((0, total), (total, 0)),
        "falling": ((total, 0), (0, total)),
    }
    values: tuple[Any, ...]
    if job.teacher is None:
        values = ((0, 1), (0, 1), 1, job.temperature if distill.literal else 1)
    else:
        values = (*schedules[distill.schedule], 1 if distill.literal else job.temperature, 1)
    return LossWeights(*(np.array(value, np.float32) for value in (*values, smoothing)))


def _merge(*flat: dict[str, Any]) -> dict[str, Any]:
    return traverse_util.unflatten_dict({k: v for part in flat for k, v in part.items()}, sep="/")


def _flat(tree: Tree) -> dict[str, Any]:
    return traverse_util.flatten_dict(tree, sep="/")


@dataclasses.dataclass(frozen=True)
class DistillationObjective:
    """Eq. 4 for each packed photo. The constants are the frozen parameters and `LossWeights`."""

    module: nn.Module

    def __call__(
        self, params: Tree, constants: Tree, batch: Batch, keys: jax.Array, progress: jax.Array
    ) -> tuple[jax.Array, jax.Array]:
        frozen, weights = constants
        logits: Any = self.module.apply(
            {"params": _merge(frozen, _flat(params))}, batch.inputs, keys
        )
        alpha, beta = weights.first + progress * (weights.last - weights.first)
        teacher = jnp.stack([jnp.zeros_like(batch.teacher_log_odds), batch.teacher_log_odds], -1)
        loss = losses.distillation_loss(
            logits / weights.divisor,
            teacher,
            batch.labels,
            alpha,
            beta,
            weights.temperature,
            weights.smoothing,
        )
        return loss, batch.filled


def undivided(params: Tree, divisor: np.ndarray) -> Tree:
    """Parameters whose logits are those that the loss saw."""
    return params | {"classifier": jax.tree.map(lambda x: x / divisor, params["classifier"])}


def _with_params(network: Network, task_params: Tree, divisor: np.ndarray) -> Network:
    params = _merge(_flat(network.params), _flat(task_params))
    return dataclasses.replace(network, params=undivided(params, divisor))


def measure(job: Job, log_odds: np.ndarray) -> loop.Validation:
    """The score that selects an epoch, and the loss, from the validation photos' `log_odds`."""
    if not np.isfinite(log_odds).all():
        raise DivergedError(
            f"{job.journal.name}: its outputs are not finite; try a lower learning rate"
        )
    measures = {
        "score": metrics.average_precision(job.validation.labels, log_odds),
        "loss": metrics.negative_log_likelihood(job.validation.labels, log_odds),
    }
    return loop.Validation(measures, log_odds)


def make_task(start: Start, job: Job) -> loop.Task:
    """The training of `start` on the job's photos, with selection by average precision."""
    network, layout, settings = start.network, start.network.layout, start.settings
    labels, weights = job.train.labels.astype(np.int32), loss_weights(job, settings.label_smoothing)
    augments = settings.shuffle_tags or settings.drop_tags > 0
    steps = settings.epochs * max(1, len(labels) / settings.batch_size)
    repeats = max(1, round(settings.min_steps / steps))

    @functools.lru_cache(maxsize=1)
    def examples(epoch: int) -> tuple[list[list[int]], np.ndarray]:
        """Tokens, and the teacher's log-odds for the very tags that the student gets to see."""
        tags: Sequence[Tags] = job.train.tags
        if augments:
            rng = np.random.default_rng([job.seed, epoch, 1])
            tags = augment(tags, settings.shuffle_tags, settings.drop_tags, rng)
        teacher = job.teacher(tags) if job.teacher else np.zeros(len(labels))
        tokens = network.tokens(tags if settings.shuffle_tags else network.arranged(tags))
        sequences = [network.tokens.cut(ids, layout.length) for ids in tokens]
        return sequences, teacher.astype(np.float32)

    def epoch(number: int) -> loop.Batches:
        sequences, teacher = examples(number if augments else 0)

        def batch(plan: packing.Plan) -> Batch:
            inputs = packing.pack(sequences, plan, layout)
            at = inputs.indices
            return Batch(inputs, at >= 0, labels[at], teacher[at])

        lengths, rng = [len(ids) for ids in sequences], np.random.default_rng([job.seed, number])
        plans = [
            plan for _ in range(repeats) for plan in packing.plan_batches(lengths, layout, rng)
        ]
        return [functools.partial(batch, plan) for plan in plans]

    def validate(params: Tree) -> loop.Validation:
        trained = _with_params(network, params, weights.divisor)
        return measure(job, trained.log_odds(job.validation.tags))

    flat, prefixes = _flat(network.params), tuple(f"{path}/" for path in start.frozen)
    frozen = {path: x for path, x in flat.items() if f"{path}/".startswith(prefixes)}
    trainable = _merge({path: x for path, x in flat.items() if path not in frozen})
    objective = DistillationObjective(network.module)
    return loop.Task(
        objective, trainable, (frozen, weights), epoch, repeats * len(labels), validate
    )


def train_network(start: Start, job: Job) -> Trained:
    """Trains `start`, and returns it as it was after its best epoch on validation."""
    network, length = start.network, start.network.layout.length
    cut = sum(len(sequence) > length for sequence in network.tokens(job.train.tags))
    log.info(
        "%s: %s training photos in rows of %d tokens, which cut %d of them",
        *(job.journal.name, f"{len(job.train):,}", length, cut),
    )
    params, history, log_odds = loop.fit(
        make_task(start, job), start.settings, job.seed, job.journal
    )
    details = {"best_epoch": history.best_epoch, "row_length": length, "photos_cut": cut}
    trained = _with_params(network, params, loss_weights(job, 0).divisor)
    # A stored network runs in float32, so only scores in that precision are the stored one's.
    known = log_odds if network.module.dtype == jnp.float32 else None
    return Trained(trained, history.examples_per_second, details, known)


def train_bert(job: Job) -> Trained:
    """Fine-tunes the configured encoder."""
    return train_network(warmed(start_bert(job), job), job)


def train_tagcnn(job: Job) -> Trained:
    """Trains a new TagCNN."""
    return train_network(warmed(start_tagcnn(job), job), job)
