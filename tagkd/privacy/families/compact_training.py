"""Trains the compact model, on the labelled photos and on lists that only a teacher labels."""

import functools
import itertools
from collections.abc import Sequence

import numpy as np

from tagkd.core.console import log
from tagkd.data import augmentation, cleaning, packing
from tagkd.data.cleaning import Tags
from tagkd.data.labels import UNLABELLED
from tagkd.models.bag import HashedBag, WeightedPacked
from tagkd.models.hashing import hashed_features
from tagkd.privacy import distillation
from tagkd.privacy.families import compact
from tagkd.privacy.jobs import Job, Trained
from tagkd.privacy.networks import fresh_dense
from tagkd.training import loop
from tagkd.training.parallel import Tree

_ROW_LENGTH, _SLOTS = 1024, 16  # A row holds about a hundred tags' features.


def transfer_lists(job: Job) -> list[Tags]:
    """Tag lists that no photo has. They show the student what the teacher makes of each tag."""
    settings, real = job.settings.compact, job.train.tags
    rng = np.random.default_rng([job.seed, 2])
    words = cleaning.vocabulary(real, 1)[1:]
    if settings.encoder_words:
        pieces = job.pretrained.encoder.tokenizer.get_vocab()
        words += sorted(w for w in pieces if len(w) > 2 and w.isascii() and w.isalpha())
    lists: list[Tags] = [(word,) for word in map(cleaning.clean_tag, words)]
    for _ in range(settings.copies):
        lists += augmentation.augment(real, False, 0.5, rng) + augmentation.mix(real, 0.7, rng)
    seen = set(real)
    return [tags for tags in dict.fromkeys(lists) if tags not in seen]


def _features(tag_lists: Sequence[Tags], buckets: int) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Each photo's buckets, and for each of those the square of the number that divides it."""
    distinct = list(dict.fromkeys(itertools.chain.from_iterable(tag_lists)))
    hashed, counts = hashed_features(distinct, buckets)
    of_tag = dict(zip(distinct, np.split(hashed, np.cumsum(counts)[:-1]), strict=True))
    features, divisors = [], []
    for tags in tag_lists:
        own = [of_tag[tag] for tag in tags]
        sizes = np.array([len(part) for part in own], np.int32)
        features.append(np.concatenate(own))
        divisors.append((sizes * len(tags)).repeat(sizes))
    return features, divisors


def make_task(job: Job, alphabet: str) -> loop.Task:
    """The training of a `HashedBag`, which is validated as it will be stored."""
    settings, tags, labels = job.settings.compact, list(job.train.tags), job.train.labels
    teacher = np.zeros(len(tags))
    if job.teacher:
        extra = transfer_lists(job)
        log.info("%s: the teacher scores %s more lists", job.journal.name, f"{len(extra):,}")
        teacher = np.concatenate([job.teacher(tags), job.teacher(extra)])
        tags, labels = tags + extra, np.append(labels, np.full(len(extra), UNLABELLED))
    features, divisors = _features(tags, settings.buckets)
    labels, teacher = labels.astype(np.int32), teacher.astype(np.float32)
    lengths = [len(own) for own in features]
    in_row = min(_SLOTS, _ROW_LENGTH / np.minimum(lengths, _ROW_LENGTH).mean())
    layout = packing.Layout(max(1, round(settings.batch_size / in_row)), _ROW_LENGTH, _SLOTS)

    def batch(plan: packing.Plan) -> distillation.Batch:
        packed = packing.pack(features, plan, layout)
        squares = packing.pack(divisors, plan, layout).tokens
        inputs = WeightedPacked(packed, squares.clip(1).astype(np.float32) ** -0.5)
        at = packed.indices
        return distillation.Batch(inputs, at >= 0, labels[at], teacher[at])

    def epoch(number: int) -> loop.Batches:
        plans = packing.plan_batches(lengths, layout, np.random.default_rng([job.seed, number]))
        return [functools.partial(batch, plan) for plan in plans]

    weights = distillation.loss_weights(job, 0)

    def validate(params: Tree) -> loop.Validation:
        model = compact.Compact.from_params(params, alphabet)
        return distillation.measure(job, model.log_odds(job.validation.tags) / weights.divisor)

    # A bucket that no tag reaches stays at zero, and so says nothing of a tag that is new.
    rng = np.random.default_rng(job.seed)
    params = {
        "features": {"embedding": np.zeros((settings.buckets, settings.width), np.float32)},
        "hidden": fresh_dense(settings.width, settings.hidden, rng, settings.width**-0.5),
        "classifier": fresh_dense(settings.hidden, 2, rng, settings.hidden**-0.5),
    }
    module = HashedBag(settings.buckets, settings.width, settings.hidden, settings.dropout)
    objective = distillation.DistillationObjective(module)
    return loop.Task(objective, params, ({}, weights), epoch, len(lengths), validate)


def train_compact(job: Job) -> Trained:
    """Trains it, and returns it as it was after its best epoch on validation."""
    # A character of fewer than one photo in a thousand is not part of a script that it knows.
    alphabet = compact.alphabet_of(job.train.tags, 1 + len(job.train) // 1000)
    task = make_task(job, alphabet)
    params, history, _ = loop.fit(task, job.settings.compact, job.seed, job.journal)
    params = distillation.undivided(params, task.constants[1].divisor)
    rate = history.examples_per_second
    real_rate = rate and rate * len(job.train) / task.examples
    details = {"best_epoch": history.best_epoch, "lists_per_epoch": task.examples}
    return Trained(compact.Compact.from_params(params, alphabet), real_rate, details)
