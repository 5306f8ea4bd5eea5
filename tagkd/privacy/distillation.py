"""What a network learns from: labels, a teacher's log-odds, or both (Eq. 1 to 4)."""

import dataclasses
from typing import Any, NamedTuple, Self

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from tagkd.core import metrics
from tagkd.core.errors import DivergedError
from tagkd.models import parameters
from tagkd.privacy.jobs import Job
from tagkd.privacy.own_losses import OwnLoss, Weights, own_loss
from tagkd.privacy.settings import DistillSettings
from tagkd.training import loop, losses
from tagkd.training.parallel import Tree


class Batch(NamedTuple):
    """Packed photos, with the targets of each slot."""

    inputs: Tree
    filled: Any  # [rows, slots]; whether the slot holds a photo.
    labels: Any  # [rows, slots]
    teacher_log_odds: Any  # [rows, slots]


class Targets(NamedTuple):
    """What is to be learnt of each training photo."""

    labels: np.ndarray  # int32
    teacher_log_odds: np.ndarray  # float32; zeros where there is no teacher.

    def batch(self, inputs: Tree, indices: np.ndarray) -> Batch:
        """The batch whose slots hold the photos at `indices`, where -1 is an empty slot."""
        return Batch(inputs, indices >= 0, self.labels[indices], self.teacher_log_odds[indices])


class Mix(NamedTuple):
    """The weights of Eq. 4's two terms."""

    alpha: float  # Of the soft loss.
    beta: float  # Of the hard loss.


class LossWeights(NamedTuple):
    """Arrays, not constants, so that a teacher and all its students share one compilation."""

    first: Any  # The `Mix` at the start of training.
    last: Any  # The `Mix` at its end.
    distillation_temperature: Any
    divisor: Any  # Of the network's own logits. It is 1, except for the literal teacher.
    smoothing: Any


class DistillationConstants(NamedTuple):
    """What the objective reads, and no step changes."""

    frozen: Tree  # The parameters that are not trained.
    weights: LossWeights


@dataclasses.dataclass(frozen=True)
class DistillationObjective:
    """Eq. 4 for each packed photo, or the user's loss in its place."""

    module: nn.Module
    own: OwnLoss | None

    @classmethod
    def of(cls, module: nn.Module, job: Job) -> Self:
        """The objective of a job. `distill.loss` is for those that have a teacher."""
        return cls(module, own_loss(job.settings.distill.loss) if job.teacher else None)

    def __call__(
        self,
        params: Tree,
        constants: DistillationConstants,
        batch: Batch,
        keys: jax.Array,
        progress: jax.Array,
    ) -> tuple[jax.Array, jax.Array]:
        variables = {"params": parameters.merge(constants.frozen, params)}
        logits: Any = self.module.apply(variables, batch.inputs, keys=keys)
        weights = constants.weights
        alpha, beta = weights.first + progress * (weights.last - weights.first)
        teacher = jnp.stack([-batch.teacher_log_odds, batch.teacher_log_odds], -1) / 2
        if self.own:
            targets = losses.label_targets(batch.labels, 2, weights.smoothing)
            now = Weights(alpha, beta, weights.distillation_temperature, progress)
            return self.own(logits, teacher, targets, now), batch.filled
        loss = losses.distillation_loss(
            logits / weights.divisor,
            teacher,
            batch.labels,
            alpha,
            beta,
            weights.distillation_temperature,
            weights.smoothing,
        )
        return loss, batch.filled


def _mix_at(distill: DistillSettings, at_end: bool) -> Mix:
    """A student's weights at the start of training, or at its end."""
    total = distill.alpha + distill.beta
    soft_only = Mix(alpha=total, beta=0)
    hard_only = Mix(alpha=0, beta=total)
    if distill.schedule == "rising":
        return soft_only if at_end else hard_only
    if distill.schedule == "falling":
        return hard_only if at_end else soft_only
    return Mix(distill.alpha, distill.beta)


def loss_weights(job: Job, smoothing: float = 0.0) -> LossWeights:
    """The weights of a teacher's loss, or of a student's."""
    distill = job.settings.distill
    if job.teacher is None:
        weights = LossWeights(
            first=Mix(alpha=0, beta=1),
            last=Mix(alpha=0, beta=1),
            distillation_temperature=1,
            divisor=job.distillation_temperature if distill.literal else 1,
            smoothing=smoothing,
        )
    else:
        weights = LossWeights(
            first=_mix_at(distill, at_end=False),
            last=_mix_at(distill, at_end=True),
            distillation_temperature=1 if distill.literal else job.distillation_temperature,
            divisor=1,
            smoothing=smoothing,
        )
    return LossWeights._make(np.array(value, np.float32) for value in weights)


def undivided(params: Tree, divisor: np.ndarray) -> Tree:
    """Parameters whose logits are those that the loss saw."""
    return params | {"classifier": jax.tree.map(lambda x: x / divisor, params["classifier"])}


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
