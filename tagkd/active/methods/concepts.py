"""Concepts: clusters of the semantic space (Eq. 1), and the softmax that learns to tell them."""

import dataclasses
import warnings

import jax
import jax.numpy as jnp
import numpy as np
import sklearn.cluster
import sklearn.exceptions

from tagkd.active.embedding import Embedding
from tagkd.active.pool import Pool
from tagkd.training import loop, losses
from tagkd.training.journal import Journal
from tagkd.training.parallel import Tree
from tagkd.training.settings import TrainSettings

_PRIOR_STEPS = 300  # The problem is convex, and this many steps solve it at any size.


@dataclasses.dataclass(frozen=True)
class Clusters:
    """The clusters of one pool."""

    embedding: Embedding
    members: np.ndarray  # [photos]; each one's concept.
    count: int

    def top_tags(self, pool: Pool, count: int = 10) -> list[list[str]]:
        """Each concept's most telling tags: those that are frequent in it and rare outside it."""
        incidence = pool.incidence()
        lists = []
        for concept in range(self.count):
            inside = incidence[np.flatnonzero(self.members == concept)].sum(axis=0)
            totals = np.square(inside) / incidence.sum(axis=0).clip(1)
            frequent = (at for at in np.argsort(-totals, kind="stable") if totals[at])
            lists.append(list(dict.fromkeys(pool.tag_names[at] for at in frequent))[:count])
        return lists

    def typical_photos(self, pool: Pool, count: int) -> list[list[int]]:
        """For each concept, the indices of the members that lie nearest to its centre."""
        theta = self.embedding(pool.features)
        lists = []
        for concept in range(self.count):
            own = np.flatnonzero(self.members == concept)
            centre = theta[own].sum(axis=0) / max(len(own), 1)
            distances = np.square(theta[own] - centre).sum(axis=1)
            lists.append(own[np.argsort(distances)[:count]].tolist())
        return lists


@dataclasses.dataclass(frozen=True)
class Concepts(Clusters):
    """Clusters, and the softmax prior that has learnt them."""

    weights: np.ndarray  # [width, concepts]


def softmax_objective(
    params: Tree, penalty: jax.Array, batch: Tree, keys: jax.Array, progress: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """Cross-entropy on (θ, concept), with an L2 penalty."""
    theta, concepts = batch
    loss = losses.hard_loss(theta @ params["kernel"], concepts)
    return loss + 0.5 * penalty * jnp.square(params["kernel"]).sum(), jnp.ones(len(theta), bool)


def k_means(theta: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Eq. 1: each point's cluster, of the `count` that minimise the squared distances."""
    with warnings.catch_warnings():
        # With many duplicates some concepts stay empty, which does no harm.
        warnings.simplefilter("ignore", sklearn.exceptions.ConvergenceWarning)
        members = sklearn.cluster.KMeans(count, n_init=3, random_state=seed).fit_predict(theta)
    return members.astype(np.int32)


def find_clusters(pool: Pool, embedding: Embedding, count: int, seed: int) -> Clusters:
    """Clusters the pool by k-means."""
    count = min(count, len(pool))
    return Clusters(embedding, k_means(embedding(pool.features), count, seed), count)


def find_concepts(
    pool: Pool, embedding: Embedding, count: int, penalty: float, seed: int
) -> Concepts:
    """Clusters the pool into `count` concepts, and trains the prior on them."""
    theta = embedding(pool.features)
    count = min(count, len(pool))
    members = k_means(theta, count, seed)
    batch_size = min(len(pool), 256)
    draws = np.random.default_rng(seed).integers(len(pool), size=_PRIOR_STEPS * batch_size)
    epoch = loop.shuffled_epochs(
        lambda at: (theta[draws[at]], members[draws[at]]), len(draws), batch_size, seed
    )
    params = {"kernel": np.zeros((theta.shape[1], count), np.float32)}
    task = loop.Task(softmax_objective, params, np.float32(penalty), epoch, len(draws))
    settings = TrainSettings(learning_rate=1 / theta.shape[1] ** 0.5, epochs=1, weight_decay=0)
    params = loop.fit(task, settings, seed, Journal("prior")).params
    return Concepts(embedding, members, count, params["kernel"])
