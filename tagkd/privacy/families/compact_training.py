"""Trains the compact model, on the labelled photos and on lists that only a teacher labels."""

import functools
import itertools
from collections.abc import Callable, Sequence

import numpy as np

from tagkd.core.console import log
from tagkd.data import augmentation, cleaning, packing
from tagkd.data.cleaning import Tags
from tagkd.data.inputs import Inputs
from tagkd.data.labels import UNLABELLED
from tagkd.models import parameters
from tagkd.models.bag import HashedBag, WeightedPacked
from tagkd.models.hashing import hashed_features
from tagkd.privacy import distillation
from tagkd.privacy.families import compact_languages, compact_lessons
from tagkd.privacy.jobs import Classifier, Job, Trained
from tagkd.privacy.settings import CompactSettings
from tagkd.training import loop
from tagkd.training.parallel import Tree

Rounding = Callable[[Tree], Classifier]  # From a `HashedBag`'s parameters to the stored model.

_ROW_LENGTH = 1024  # A row holds about a hundred tags' features.
_SLOTS = 16
# What stands for the teacher's, on a public and a private lesson. Surer ones drown the photos.
_LESSON_LOG_ODDS = (-4.0, 0.3)


def _further_words(job: Job) -> list[str]:
    """The words beyond the photos' tags about which the teacher is asked."""
    settings = job.settings.compact
    pieces = job.pretrained.encoder.tokenizer.get_vocab() if settings.encoder_words else ()
    words = {x for x in pieces if len(x) > 2 and x.isascii() and x.isalpha()}
    for language in settings.teacher_languages:
        words.update(compact_languages.frequencies(language, settings.language_words))
    return sorted(words)


def lesson_tags(job: Job) -> list[str]:
    """The tags of a student's lessons, if it has any."""
    has_lessons = job.teacher and job.settings.compact.lessons
    return compact_lessons.read_topics().tags if has_lessons else []


def taught_words(job: Job) -> list[str]:
    """The cleaned words that a student is taught, though no photo may have them."""
    if not job.teacher:
        return []
    return [*map(cleaning.clean_tag, _further_words(job)), *" ".join(lesson_tags(job)).split()]


def transfer_lists(job: Job) -> list[Tags]:
    """Tag lists that no photo has. They show the student what the teacher makes of each tag."""
    settings = job.settings.compact
    real = job.train.tags
    words = cleaning.vocabulary(real, 1)[1:] + _further_words(job)
    lists: list[Tags] = [(cleaning.clean_tag(word),) for word in words]
    rng = np.random.default_rng([job.seed, 2])
    for _ in range(settings.copies):
        lists += augmentation.augment(real, False, 0.5, rng)
        lists += augmentation.mix(real, 0.7, rng)
    seen = set(real)
    return [tags for tags in dict.fromkeys(lists) if tags not in seen]


class _Bags:
    """Tag lists as hashed features, to be packed into batches."""

    def __init__(
        self, tag_lists: Sequence[Tags], targets: distillation.Targets, settings: CompactSettings
    ):
        distinct = list(dict.fromkeys(itertools.chain.from_iterable(tag_lists)))
        buckets, counts = hashed_features(distinct, settings.buckets)
        buckets_of = dict(zip(distinct, np.split(buckets, np.cumsum(counts)[:-1]), strict=True))
        self._targets = targets
        self._buckets = []
        self._squared_divisors = []  # Of each feature. As whole numbers, they pack like tokens.
        for tags in tag_lists:
            sizes = np.array([len(buckets_of[tag]) for tag in tags], np.int32)
            self._buckets.append(np.concatenate([buckets_of[tag] for tag in tags]))
            self._squared_divisors.append((sizes * len(tags)).repeat(sizes))
        self.lengths = [len(own) for own in self._buckets]
        in_row = min(_SLOTS, _ROW_LENGTH / np.minimum(self.lengths, _ROW_LENGTH).mean())
        rows = max(1, round(settings.batch_size / in_row))
        self.layout = packing.Layout(rows, _ROW_LENGTH, _SLOTS)

    def batch(self, plan: packing.Plan) -> distillation.Batch:
        packed = packing.pack(self._buckets, plan, self.layout)
        squares = packing.pack(self._squared_divisors, plan, self.layout).tokens
        weights = squares.clip(1).astype(np.float32) ** -0.5
        return self._targets.batch(WeightedPacked(packed, weights), packed.indices)


def _training_bags(job: Job) -> _Bags:
    """The job's photos and, if it has a teacher, the transfer lists and any lessons."""
    tag_lists = list(job.train.tags)
    labels = job.train.labels
    log_odds = np.zeros(len(tag_lists))
    if job.teacher:
        extra = transfer_lists(job)
        log.info("%s: the teacher scores %s more lists", job.journal.name, f"{len(extra):,}")
        tag_lists += extra
        labels = np.append(labels, np.full(len(extra), UNLABELLED))
        log_odds = np.concatenate([job.teacher(job.train.inputs), job.teacher(Inputs(extra))])
    if lesson_tags(job):
        rng = np.random.default_rng([job.seed, 3])
        count = job.settings.compact.lessons
        lessons = compact_lessons.draw(compact_lessons.read_topics(), count, rng)
        tag_lists += lessons.tag_lists
        labels = np.append(labels, np.full(count, UNLABELLED))
        log_odds = np.append(log_odds, np.take(_LESSON_LOG_ODDS, lessons.labels))
    targets = distillation.Targets(labels.astype(np.int32), log_odds.astype(np.float32))
    return _Bags(tag_lists, targets, job.settings.compact)


def _initial_params(module: HashedBag, seed: int) -> parameters.Params:
    rows = parameters.blank_rows()
    # A bucket that no tag reaches stays at zero, and so says nothing of a tag that is new.
    table = np.zeros((module.buckets, module.width), np.float32)
    return parameters.initial(
        module,
        WeightedPacked(rows, rows.tokens.astype(np.float32)),
        given={"features": {"embedding": table}},
        drawn=["hidden", "classifier"],
        rng=np.random.default_rng(seed),
        deviation=lambda fan_in: fan_in**-0.5,
    )


def make_task(job: Job, rounded: Rounding) -> loop.Task:
    """The training of a `HashedBag`, which is validated as it will be stored."""
    settings = job.settings.compact
    module = HashedBag(settings.buckets, settings.width, settings.hidden, settings.dropout)
    bags = _training_bags(job)
    weights = distillation.loss_weights(job)

    def epoch(number: int) -> loop.Batches:
        rng = np.random.default_rng([job.seed, number])
        plans = packing.plan_batches(bags.lengths, bags.layout, rng)
        return [functools.partial(bags.batch, plan) for plan in plans]

    def validate(params: Tree) -> loop.Validation:
        log_odds = rounded(params).log_odds(job.validation.inputs)
        return distillation.measure(job, log_odds / weights.divisor)

    return loop.Task(
        objective=distillation.DistillationObjective.of(module, job),
        params=_initial_params(module, job.seed),
        constants=distillation.DistillationConstants(frozen={}, weights=weights),
        epoch=epoch,
        examples=len(bags.lengths),
        validate=validate,
    )


def train(job: Job, rounded: Rounding) -> Trained:
    """Trains it, and returns it as it was after its best epoch on validation."""
    task = make_task(job, rounded)
    fitted = loop.fit(task, job.settings.compact, job.seed, job.journal)
    params = distillation.undivided(fitted.params, task.constants.weights.divisor)
    rate = fitted.history.examples_per_second
    if rate is not None:  # Only real photos count, so that it compares with other models' rates.
        rate = rate * len(job.train) / task.examples
    details = {"best_epoch": fitted.history.best_epoch, "lists_per_epoch": task.examples}
    return Trained(rounded(params), rate, details)
