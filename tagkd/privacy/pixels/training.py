"""Fits the scene model: its head to tags and votes at once, and its concepts' weight to votes."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from tagkd.privacy.pixels.model import SceneModel, Thresholds
from tagkd.privacy.pixels.settings import PixelSettings
from tagkd.privacy.pixels.sources import TrainingData
from tagkd.training import loop
from tagkd.training.journal import Journal
from tagkd.training.parallel import Tree


class PairedBatch(NamedTuple):
    """Each row pairs a photo that has only tags with an unrelated one that has only pixels."""

    tags: np.ndarray  # [rows, width]
    labels: np.ndarray
    photos: np.ndarray  # [rows, width], centred and scaled as the tags are.
    evidence: np.ndarray
    shares: np.ndarray  # Of the photo's votes, those for private.


class PixelLossWeights(NamedTuple):
    """The settings that shape the loss."""

    tag_share: np.float32
    tag_noise: np.float32
    penalty: np.float32


def objective(
    params: Tree,
    weights: PixelLossWeights,
    batch: PairedBatch,
    keys: jax.Array,
    progress: jax.Array,
) -> tuple[jax.Array, jax.Array]:
    """`share · CE(head on tags) + (1 - share) · CE(head on pixels) + CE(concepts) + penalty`.

    The head and the concepts each predict the votes alone, and are added only afterwards. Fitted as
    a sum, the head would weigh more, and it knows little of what the voted photos do not show.
    """
    del progress
    head = params["head"]
    width = batch.tags.shape[1]
    noise = jax.vmap(lambda key: jax.random.normal(key, (width,)))(keys) / width**0.5
    from_tags = (batch.tags + weights.tag_noise * noise) @ head + params["tag_bias"]
    from_pixels = batch.photos @ head + params["vote_bias"]
    from_concepts = params["concept_weight"] * batch.evidence + params["concept_bias"]
    cross_entropy = optax.sigmoid_binary_cross_entropy
    losses = (
        weights.tag_share * cross_entropy(from_tags, batch.labels)
        + (1 - weights.tag_share) * cross_entropy(from_pixels, batch.shares)
        + cross_entropy(from_concepts, batch.shares)
        + weights.penalty * optax.l2_loss(head).sum()
    )
    return losses, jnp.ones(len(losses), bool)


def train(
    sources: TrainingData, rows: np.ndarray, settings: PixelSettings, journal: Journal
) -> SceneModel:
    """A model that has seen all the tags and those `rows` of the voted photos.

    It is yet to be calibrated, and to be given its thresholds.
    """
    tagged = sources.tagged
    photos = sources.voted[rows]
    shares = sources.shares[rows]
    centre = photos.mean(axis=0)
    spread = np.sqrt(photos.var(axis=0).sum())
    centred = (photos - centre) / spread
    evidence = sources.prompts.resemblance(photos).evidence
    labels = tagged.labels.astype(np.float32)

    def batch(chosen: np.ndarray) -> PairedBatch:
        partners = chosen % len(photos)
        return PairedBatch(
            tags=tagged.vectors[chosen % len(labels)],
            labels=labels[chosen % len(labels)],
            photos=centred[partners],
            evidence=evidence[partners],
            shares=shares[partners],
        )

    params = {"head": np.zeros_like(centre)}
    for name in ("tag_bias", "vote_bias", "concept_weight", "concept_bias"):
        params[name] = np.zeros((), np.float32)
    weights = PixelLossWeights(
        tag_share=np.float32(settings.tag_share),
        tag_noise=np.float32(settings.tag_noise),
        penalty=np.float32(settings.penalty),
    )
    count = max(len(labels), len(photos))  # The shorter source is gone through several times.
    epoch = loop.shuffled_epochs(batch, count, settings.train.batch_size, settings.seed)
    task = loop.Task(objective, params, weights, epoch, count)
    params = loop.fit(task, settings.train, settings.seed, journal).params

    head = params["head"] / spread
    return SceneModel(
        backbone=sources.backbone,
        image_size=sources.image_size,
        head=head,
        concept_weight=float(params["concept_weight"]),
        bias=float(params["vote_bias"] + params["concept_bias"] - centre @ head),
        prompts=sources.prompts,
        thresholds=Thresholds(settings.private_from, settings.private_from),
        plain_margin=settings.plain_margin,
        chance_similarity=float(np.quantile(photos @ tagged.words.T, 1 - settings.chance_rate)),
    )
