"""BERT's training and prediction rates beside PyTorch's: python -m benchmarks.bert

Every contender gets the same encoder, PicAlert photos, batch size, dropout, gradient clipping and
trainable parameters. They take turns, so that a drift in the machine's speed affects all alike.
"""

import contextlib
import dataclasses
import statistics
import tempfile
import time
from collections.abc import Sequence
from typing import Any

import numpy as np
from absl import app, flags
from etils import epath

from benchmarks import harness
from tagkd.data import catalogue
from tagkd.data.datasets.examples import Examples
from tagkd.privacy.settings import Settings
from tagkd.reports.tables import Table

_ENCODER = flags.DEFINE_string("encoder", Settings().encoder, "A hub name or a folder.")
_DATA = flags.DEFINE_string("data", "picalert", "A named data set.")
_PHOTOS = flags.DEFINE_integer("photos", 1024, "How many photos.")
_ROUNDS = flags.DEFINE_integer("rounds", 3, "Timed passes over them.")
_OUTPUT = flags.DEFINE_string("output", "", "A JSON file for the measurements.")

_contender: Any = None  # Each worker process has one.


class Ours:
    """The product's own trainer and scorer."""

    def __init__(self, settings: Settings, photos: Examples, layout_from: Examples):
        import jax

        from tagkd.privacy import jobs, networks
        from tagkd.privacy.families import bert
        from tagkd.training import loop, scoring

        job = jobs.Job(layout_from, photos, settings, jobs.Pretrained(settings, photos), seed=0)
        start = bert.start(job)
        self._task = networks.make_task(start, dataclasses.replace(job, train=photos))
        self._folder = tempfile.TemporaryDirectory()
        self._trainer = loop.Trainer(
            self._task, settings.bert, 0, loop.Journal(checkpoints=epath.Path(self._folder.name))
        )
        self._network = start.network
        self._photos = photos
        self.parameters = sum(x.size for x in jax.tree.leaves(self._task.params))
        self.length = start.network.layout.length
        self.tokens = scoring.tokens_per_device()

    def train(self) -> None:
        """One epoch."""
        for batch in self._task.epoch(0):
            self._trainer.step(batch(), done=0.5)
        self._trainer.collect()

    def end_epoch(self) -> None:
        """Validates, keeps the best and saves a checkpoint, twice, as a real run does."""
        for epoch in (1, 2):
            self._trainer.step(self._task.epoch(0)[0](), done=0.5)
            self._trainer.record(epoch, validate=True)
            self._trainer.save()

    def predict(self) -> None:
        """From tags to logits on the host."""
        self._network.log_odds(self._photos.inputs)


def _build(name: str, *arguments: Any) -> dict[str, int]:
    global _contender
    if name != "stock":  # Tuned PyTorch gets the same allocator setting as we do.
        from tagkd.training import runtime

        runtime.reuse_freed_memory()
    if name == "tagkd":
        _contender = Ours(*arguments)
    else:
        from benchmarks.bert_torch import TorchContender

        _contender = TorchContender(*arguments)
    return {key: getattr(_contender, key, 0) for key in ("parameters", "length", "tokens")}


def _seconds(method: str) -> float:
    start = time.perf_counter()
    getattr(_contender, method)()
    return time.perf_counter() - start


def _bfloat16_speedup() -> float:
    from benchmarks.bert_torch import bfloat16_speedup

    return bfloat16_speedup()


def _choose(photos: Examples, settings: Settings, count: int) -> np.ndarray:
    """Evenly spaced runs of the photos in order of length.

    Sorted batches then pad as little as they would in a whole epoch. A small random sample would
    spread each batch over many lengths, and so would slow tuned PyTorch down.
    """
    from tagkd.models.encoders import load_encoder
    from tagkd.models.tokens import WordPieces

    tokens = WordPieces(load_encoder(settings.encoder).tokenizer)
    size = 2 * settings.bert.batch_size
    order = np.argsort([len(ids) for ids in tokens(photos.tags)], kind="stable")
    stretches = np.array_split(order, max(1, count // size))
    return np.concatenate([stretch[(len(stretch) - size) // 2 :][:size] for stretch in stretches])


def measure(settings: Settings, count: int, rounds: int) -> dict[str, Any]:
    """Each contender's rates in every round, first-pass overhead and peak memory."""
    everything = catalogue.load_dataset(settings.data).photos
    chosen = _choose(everything, settings, count)
    rng = np.random.default_rng(0)
    photos = everything.take(rng.permutation(chosen))
    few = everything.take(rng.permutation(chosen[::4]))  # Enough for stock, which is slow.
    with contextlib.ExitStack() as stack:
        calls = {
            name: stack.enter_context(harness.process()) for name in ("tagkd", "stock", "tuned")
        }
        built = {"tagkd": calls["tagkd"](_build, "tagkd", settings, photos, everything)}
        speedup = calls["tuned"](_bfloat16_speedup)
        if speedup > 0.5:  # Without hardware for it, bfloat16 is too slow even to measure.
            calls["tuned, bfloat16"] = stack.enter_context(harness.process())
        for name in list(calls)[1:]:
            shapes = (built["tagkd"]["length"], built["tagkd"]["tokens"])
            options = (name != "stock", name.endswith("bfloat16"))
            built[name] = calls[name](
                _build, name, settings, few if name == "stock" else photos, *shapes, *options
            )
        rows: dict[str, Any] = {
            name: {"name": name, "trainable": built[name]["parameters"]} for name in calls
        }
        for method in ("train", "predict"):
            times = np.array(
                [[call(_seconds, method) for call in calls.values()] for _ in range(1 + rounds)]
            )
            for (name, row), (first, *later) in zip(rows.items(), times.T, strict=True):
                row[method] = [
                    len(few if name == "stock" else photos) / seconds for seconds in later
                ]
                row[f"{method}_warm_up_seconds"] = max(0.0, first - np.median(later))
                if method == "train":
                    calls[name](_seconds, "end_epoch")
                    row["train_peak_gigabytes"] = calls[name](harness.peak_gigabytes)
    return {"photos": len(photos), "bfloat16_speedup": speedup, "rows": list(rows.values())}


def _table(results: dict[str, Any]) -> Table:
    def cells(row: dict[str, Any], method: str) -> list[str]:
        tuned = [other[method] for other in results["rows"] if other["name"].startswith("tuned")]
        ratios = np.divide(row[method], max(tuned, key=statistics.median))
        return [
            f"{np.median(row[method]):.1f}",
            f"{np.median(ratios):.2f} ({ratios.min():.2f}-{ratios.max():.2f})",
            f"{row[f'{method}_warm_up_seconds']:.1f}",
        ]

    return Table(
        f"{results['encoder']}, {results['photos']} photos: medians, with the range of the rounds",
        ["", "train/s", "x tuned", "compile s", "predict/s", "x tuned", "compile s", "peak GB"],
        [
            [
                row["name"],
                *cells(row, "train"),
                *cells(row, "predict"),
                f"{row['train_peak_gigabytes']:.2f}",
            ]
            for row in results["rows"]
        ],
        "Ratios are to the faster of the tuned precisions. A bfloat16 product has "
        f"{results['bfloat16_speedup']:.2f} times float32's speed here.",
    )


def main(_: Sequence[str]) -> None:
    """Measures, prints and saves."""
    settings = Settings(encoder=_ENCODER.value, data=catalogue.DataSettings(name=_DATA.value))
    results = {"encoder": settings.encoder, **measure(settings, _PHOTOS.value, _ROUNDS.value)}
    print(_table(results).text())
    harness.save(_OUTPUT.value, **results)


if __name__ == "__main__":
    app.run(main)
