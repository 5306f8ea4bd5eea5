"""The paper's semantic space: a VAE from image features to tag vectors, and its ridge baseline."""

import dataclasses
import functools
import hashlib
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from tagkd.active.embedding import Affine, Embedding
from tagkd.active.pool import Pool
from tagkd.active.settings import SemanticSettings
from tagkd.core.console import log
from tagkd.data.records import Photo
from tagkd.features.images import load_pixels
from tagkd.models.backbones import Backbone, ImageNetwork
from tagkd.models.vae import SemanticVae
from tagkd.training import loop, losses
from tagkd.training.journal import Journal
from tagkd.training.parallel import Tree
from tagkd.training.read_ahead import reading_ahead


class VaeConstants(NamedTuple):
    """What the loss reads and does not train."""

    centre: Any  # [width]; that of `Embedding`.
    kl_weight: Any


@dataclasses.dataclass(frozen=True)
class VaeObjective:
    """The VAE's loss on (features, targets); with a `network`, on (pixels, targets)."""

    module: SemanticVae
    network: ImageNetwork | None = None

    def __call__(
        self,
        params: Tree,
        constants: VaeConstants,
        batch: Tree,
        keys: jax.Array,
        progress: jax.Array,
    ) -> tuple[jax.Array, jax.Array]:
        x, targets = batch
        if self.network:
            x = self.network(params["network"], x)
        # As in `Embedding`, then scaled so that each feature has a variance of about 1.
        x = _unit(_unit(x) - constants.centre) * x.shape[1] ** 0.5
        outputs: Any = self.module.apply({"params": params["vae"]}, x, keys)
        decoded, mean, log_variance = outputs
        loss = losses.vae_loss(decoded, targets, mean, log_variance, constants.kl_weight)
        return loss, jnp.ones(len(x), bool)


def _unit(x: jax.Array) -> jax.Array:
    return x * jax.lax.rsqrt(jnp.square(x).sum(-1, keepdims=True) + 1e-30)


@dataclasses.dataclass(frozen=True)
class Vae:
    """A trained VAE."""

    module: SemanticVae
    params: Tree
    centre: np.ndarray
    history: loop.History

    def embedding(self, features: np.ndarray) -> Embedding:
        """The map to θ, the posterior mean, standardised on `features`."""
        hidden = Affine(**self.params["hidden"])
        scale = np.float32(len(self.centre) ** 0.5)  # That of `VaeObjective`'s input.
        layers = (Affine(hidden.kernel * scale, hidden.bias), Affine(**self.params["mean"]))
        return _standardised(self.centre, layers, features)


def _standardised(
    centre: np.ndarray, layers: tuple[Affine, ...], features: np.ndarray
) -> Embedding:
    """Shifts and scales the last layer, so that θ has mean 0 and a mean squared length of 1."""
    sample = features[:: 1 + len(features) // 20_000]
    theta = Embedding(centre, layers)(sample)[:, :-1]
    scale = 1 / np.maximum(np.sqrt(theta.var(axis=0).sum()), np.float32(1e-6))
    kernel, bias = layers[-1]
    last = Affine(kernel * scale, (bias - theta.mean(axis=0)) * scale)
    return Embedding(centre, (*layers[:-1], last))


def _targets(pool: Pool) -> tuple[np.ndarray, np.ndarray]:
    """The photos to learn from, and what to decode them to, with a variance of about 1."""
    photos = np.flatnonzero(pool.tagged)
    if len(photos):
        targets = pool.mean_vectors()[photos]
    else:
        log.warning("no photo has a tag, so the semantic space decodes to the image features")
        photos = np.arange(len(pool))
        targets = pool.features
    targets = targets - targets.mean(axis=0)
    return photos, targets / np.maximum(targets.std(), np.float32(1e-6))


def _task(
    objective: VaeObjective,
    params: Tree,
    constants: VaeConstants,
    pool: Pool,
    inputs: Callable[[np.ndarray], np.ndarray],
    batch_size: int,
    seed: int,
) -> loop.Task:
    photos, targets = _targets(pool)
    epoch = loop.shuffled_epochs(
        lambda at: (inputs(photos[at]), targets[at]), len(photos), batch_size, seed
    )
    return loop.Task(objective, params, constants, epoch, len(photos))


def train_vae(pool: Pool, settings: SemanticSettings, seed: int) -> Vae:
    """Trains on the pool's frozen features."""
    outputs = (pool.tag_vectors if pool.tagged.any() else pool.features).shape[1]
    module = SemanticVae(settings.hidden, settings.dimensions, outputs, settings.dropout)
    params = {"vae": _initialiser(module)(jax.random.key(seed), pool.features[:1])}
    centre = Embedding.fit(pool.features).centre
    constants = VaeConstants(centre, np.float32(settings.kl_weight))

    def inputs(photos: np.ndarray) -> np.ndarray:
        return pool.features[photos]

    task = _task(VaeObjective(module), params, constants, pool, inputs, settings.batch_size, seed)
    fitted = loop.fit(task, settings, seed, Journal("semantic space"))
    return Vae(module, fitted.params["vae"], centre, fitted.history)


@functools.cache
def _initialiser(module: SemanticVae) -> Callable[[jax.Array, np.ndarray], Tree]:
    return jax.jit(lambda key, x: module.init(key, x, key[None])["params"])


def fine_tune(
    vae: Vae,
    backbone: Backbone,
    pool: Pool,
    records: Sequence[Photo],
    settings: SemanticSettings,
    seed: int,
    journal: Journal | None = None,
) -> tuple[Vae, Backbone]:
    """Trains `vae` further, together with the image network that made the pool's features."""
    settings = dataclasses.replace(
        settings,
        epochs=settings.fine_tune_epochs,
        learning_rate=settings.fine_tune_learning_rate,
        batch_size=settings.fine_tune_batch_size,
    )

    def pixels(photos: np.ndarray) -> np.ndarray:
        return np.stack([load_pixels(records[photo], backbone) for photo in photos])

    objective = VaeObjective(vae.module, backbone.network)
    params = {"vae": vae.params, "network": backbone.params}
    constants = VaeConstants(vae.centre, np.float32(settings.kl_weight))
    task = _task(objective, params, constants, pool, pixels, settings.batch_size, seed)
    with reading_ahead(task) as decoded_ahead:
        fitted = loop.fit(decoded_ahead, settings, seed, journal or Journal("fine-tuning"))
    network = fitted.params["network"]
    digest = hashlib.sha256(backbone.digest.encode())
    for leaf in jax.tree.leaves(network):
        digest.update(leaf.tobytes())
    tuned = dataclasses.replace(backbone, params=network, digest=digest.hexdigest()[:32])
    return Vae(vae.module, fitted.params["vae"], vae.centre, fitted.history), tuned


def ridge_embedding(pool: Pool, penalty: float) -> Embedding:
    """The paper's linear baseline: a photo's vector is the tag vector that ridge predicts."""
    photos, targets = _targets(pool)
    plain = Embedding.fit(pool.features)
    x = plain(pool.features[photos])[:, :-1].astype(np.float64)
    x -= x.mean(axis=0)
    kernel = np.linalg.lstsq(x.T @ x + penalty * np.eye(x.shape[1]), x.T @ targets)[0]
    layer = Affine(kernel.astype(np.float32), np.zeros(targets.shape[1], np.float32))
    return _standardised(plain.centre, (layer,), pool.features)
