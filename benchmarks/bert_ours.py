"""The product's own trainer and scorer, for `benchmarks.bert`."""

import dataclasses
import tempfile

import jax.numpy as jnp
import numpy as np
from etils import epath

from benchmarks import bert_work, profiles
from tagkd.data import catalogue, packing
from tagkd.privacy import jobs, networks
from tagkd.privacy.families import bert
from tagkd.privacy.settings import KdSettings
from tagkd.training import loop, parallel, scoring


class Contender:
    """It chooses the photos for everyone.

    Those of its last, unfilled batch are left out for all, as a whole epoch has only one such.
    """

    def __init__(self, settings: KdSettings, batches: int):
        everything = catalogue.load_dataset(settings.data).photos
        job = jobs.Job(
            everything, everything, settings, jobs.PretrainedModels(settings, everything), 0
        )
        start = bert.start(job)
        network = self._network = start.network
        lengths = np.array([len(ids) for ids in network.tokens(everything.tags)])
        rng = np.random.default_rng(0)

        layout = scoring.layout_for(network.layout.length, network.layout.slots)
        size = round(layout.rows * layout.length / lengths.mean())
        scoring_runs = bert_work.typical_runs(lengths, batches + 1, size)
        chosen = rng.permutation(np.concatenate(scoring_runs))
        plans = packing.plan_batches(lengths[chosen].tolist(), layout)[:-1]
        scored = chosen[sorted(index for plan in plans for row in plan for index in row)]
        self._scored = everything.take(scored)

        training_runs = bert_work.typical_runs(lengths, batches, settings.bert.batch_size)
        chosen = np.concatenate(training_runs)
        job = dataclasses.replace(
            job, train=everything.take(chosen), validation=self._scored.take(range(size // 2))
        )
        task = networks.make_task(start, job)
        self._batches = task.epoch(0)[:-1]
        indices = np.concatenate([batch().inputs.indices for batch in self._batches])
        self._trained = chosen[indices[indices >= 0]]
        self._folder = tempfile.TemporaryDirectory()
        journal = loop.Journal(checkpoints=epath.Path(self._folder.name))
        self._trainer = loop.Trainer(task, settings.bert, 0, journal)

        texts = [" ".join(tags) for tags in everything.tags]
        photos = list(map(bert_work.Photo, texts, everything.labels.tolist(), lengths.tolist()))
        shape = job.pretrained.encoder.shape
        self._work = bert_work.Work(
            training=bert_work.among(training_runs, set(self._trained.tolist()), photos),
            scoring=bert_work.among(scoring_runs, set(scored.tolist()), photos),
            width=shape.hidden_size,
            hidden=shape.intermediate_size,
            depth=shape.num_hidden_layers,
        )
        self._dtype = parallel.compute_dtype(settings.precision)

    def work(self) -> bert_work.Work:
        """The same photos, for the peers."""
        return self._work

    def train(self) -> int:
        """One pass. Returns the number of photos."""
        for batch in self._batches:
            self._trainer.step(batch(), done=0.5)
        self._trainer.collect()
        return len(self._trained)

    def end_epoch(self) -> None:
        """Validates, keeps the best and saves a checkpoint, then trains on, as a real run does."""
        for epoch in (1, 2):
            self._trainer.record(epoch, validate=True)
            self._trainer.save()
            self._trainer.step(self._batches[0](), done=0.5)
        self._trainer.collect()

    def predict(self) -> int:
        """From tags to logits on the host."""
        return len(self._network.log_odds(self._scored.inputs))

    def product_limit(self) -> float:
        """The machine's GFLOP/s, in the type of our products."""
        return profiles.product_limit(jnp.dtype(self._dtype))

    def profile(self, method: str) -> dict[str, float]:
        """The shares of the time of `train` or `predict`."""
        return profiles.profile(getattr(self, method))
