"""BERT's rates beside PyTorch's and ONNX Runtime's: python -m benchmarks.bert

Every contender gets the same encoder, PicAlert photos, batch size, dropout, gradient clipping and
trainable parameters. They take turns, so that a drift in the machine's speed affects all alike.
"""

import contextlib
import importlib
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from absl import app, flags

from benchmarks import harness
from benchmarks.bert_work import Work
from tagkd.data import catalogue
from tagkd.privacy.settings import KdSettings
from tagkd.reports.tables import Table

_ENCODER = flags.DEFINE_string("encoder", KdSettings().encoder, "A hub name or a folder.")
_DATA = flags.DEFINE_string("data", "picalert", "A named data set.")
_BATCHES = flags.DEFINE_integer("batches", 10, "About how many batches a pass has.", lower_bound=2)
_ROUNDS = flags.DEFINE_integer("rounds", 4, "Timed passes.", lower_bound=1)
_MODEL = flags.DEFINE_string("model", "", "A BERT of split 1, on which to measure what int8 costs.")
_OUTPUT = flags.DEFINE_string("output", "", "A JSON file for the measurements.")

_OURS = "tagkd"
_STOCK = "PyTorch, stock"
_TUNED = "PyTorch, tuned"
_BFLOAT16 = "PyTorch, tuned, bfloat16"
_ONNX = "ONNX Runtime"
_INT8 = "ONNX Runtime, int8"
_PEERS = (_TUNED, _BFLOAT16, _ONNX)  # Ratios are to the fastest of these.

Workers = Mapping[str, Callable[..., Any]]
_contender: Any = None  # Each worker process has one.


def _build(module: str, *arguments: Any, tuned: bool = True) -> None:
    """Each contender's libraries are imported in its own process alone."""
    global _contender
    if tuned:  # The peers get the same allocator setting as we do.
        from tagkd.training import runtime

        runtime.reuse_freed_memory()
    _contender = importlib.import_module(f"benchmarks.{module}").Contender(*arguments)


def _hide_pytorch() -> None:
    """transformers looks for it once, and would import it. A plain install of tagkd has none."""
    sys.modules["torch"] = None  # type: ignore[assignment]
    importlib.import_module("transformers")
    del sys.modules["torch"]


def _ask(method: str, *arguments: Any) -> Any:
    return getattr(_contender, method)(*arguments)


def _rate(method: str) -> tuple[float, float]:
    """The photos and the seconds of one pass."""
    start = time.perf_counter()
    photos = _ask(method)
    return photos, time.perf_counter() - start


def _start(stack: contextlib.ExitStack, settings: KdSettings, batches: int) -> tuple[Workers, Work]:
    from benchmarks import bert_onnx

    workers = {}

    def start(name: str, *arguments: Any, **options: Any) -> None:
        workers[name] = stack.enter_context(harness.process())
        if name == _OURS:
            workers[name](_hide_pytorch)
        workers[name](_build, *arguments, **options)

    start(_OURS, "bert_ours", settings, batches)
    work = workers[_OURS](_ask, "work")
    start(_STOCK, "bert_torch", settings, work.unsorted(), tuned=False)
    start(_TUNED, "bert_torch", settings, work)
    if workers[_TUNED](_ask, "has_bfloat16"):
        start(_BFLOAT16, "bert_torch", settings, work, True)
    folder = stack.enter_context(tempfile.TemporaryDirectory())
    with harness.process() as call:
        call(bert_onnx.write_graphs, settings.encoder, folder)
    start(_ONNX, "bert_onnx", folder, work, "float32")
    start(_INT8, "bert_onnx", folder, work, "int8")
    return workers, work


def _race(workers: Workers, method: str, rounds: int, operations: float) -> dict[str, Any]:
    """Rates in each round, for work that needs `operations` for a photo."""
    first_seconds = {name: call(_rate, method)[1] for name, call in workers.items()}
    rates: dict[str, list[float]] = {name: [] for name in workers}
    compile_seconds = {}
    limits = []
    for _ in range(rounds):
        for name, call in workers.items():
            photos, seconds = call(_rate, method)
            rates[name].append(photos / seconds)
            compile_seconds[name] = max(0.0, first_seconds[name] - seconds)
        limits.append(workers[_OURS](_ask, "product_limit"))
    peer = max(set(_PEERS) & set(rates), key=lambda name: statistics.median(rates[name]))
    rows = {
        name: {
            "photos_per_second": rates[name],
            "ratios": np.divide(rates[name], rates[peer]).tolist(),
            "share_of_limit": statistics.median(rates[name]) * operations / 1e9 / max(limits),
            "compile_seconds": compile_seconds[name],
        }
        for name in workers
    }
    return {"peer": peer, "limits_gflops": limits, "photo_gflop": operations / 1e9, "rows": rows}


def measure(settings: KdSettings, batches: int, rounds: int) -> dict[str, Any]:
    """Both races, with our profile in each, and the peaks of memory."""
    with contextlib.ExitStack() as stack:
        workers, work = _start(stack, settings, batches)
        trainers = {name: call for name, call in workers.items() if name not in (_ONNX, _INT8)}
        # The gradients of a product's two inputs each cost as much as the product.
        train = _race(trainers, "train", rounds, 3 * work.operations(work.training))
        for name, call in trainers.items():
            call(_ask, "end_epoch")
            train["rows"][name]["peak_gigabytes"] = call(harness.peak_gigabytes)
        predict = _race(workers, "predict", rounds, work.operations(work.scoring))
        train["profile"] = workers[_OURS](_ask, "profile", "train")
        predict["profile"] = workers[_OURS](_ask, "profile", "predict")
    return {"train": train, "predict": predict}


def _table(title: str, race: Mapping[str, Any]) -> Table:
    rows = []
    for name, row in race["rows"].items():
        peak = row.get("peak_gigabytes")
        rows.append(
            [
                name,
                f"{statistics.median(row['photos_per_second']):.1f}",
                harness.spread(row["ratios"]),
                f"{row['share_of_limit']:.0%}",
                f"{row['compile_seconds']:.1f}",
                f"{peak:.2f}" if peak else "",
            ]
        )
    profile = ", ".join(f"{kind} {share:.0%}" for kind, share in race["profile"].items())
    return Table(
        f"{title}: medians, with the range of the rounds",
        ["", "photos/s", "ratio", "of limit", "compile s", "peak GB"],
        rows,
        f"Ratios are to {race['peer']}. The limit is {max(race['limits_gflops']):.0f} GFLOP/s.\n"
        f"Our time: {profile}.\n",
    )


def main(_: Sequence[str]) -> None:
    """Measures, prints and saves."""
    settings = KdSettings(encoder=_ENCODER.value, data=catalogue.DataSettings(name=_DATA.value))
    results = measure(settings, _BATCHES.value, _ROUNDS.value)
    if _MODEL.value:
        from benchmarks import bert_onnx

        results["int8"] = bert_onnx.int8_accuracy(_MODEL.value, settings)
    harness.save(_OUTPUT.value, encoder=settings.encoder, batches=_BATCHES.value, **results)
    print(_table(f"{settings.encoder}, training", results["train"]).text())
    print(_table(f"{settings.encoder}, prediction", results["predict"]).text())
    for measure_name, value in results.get("int8", {}).items():
        print(f"{measure_name}: {value:.4g}")


if __name__ == "__main__":
    app.run(main)
