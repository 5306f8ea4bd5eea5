"""The time of a round, and how `default` grows with the pool: python -m benchmarks.active_speed

The features are synthetic.
"""

import time
from collections.abc import Callable, Sequence

import numpy as np
from absl import app, flags

from benchmarks import harness
from benchmarks.synthetic import CLASSES, WIDTH, class_vectors, synthetic
from tagkd.reports.tables import Table

_PHOTOS = flags.DEFINE_integer("photos", 60_000, "The pool on which rounds are compared.")
_SIZES = flags.DEFINE_list("sizes", ["60000", "200000", "600000"], "Pools for `default` alone.")
_OUTPUT = flags.DEFINE_string("output", "", "A JSON file for the measurements.")

_LABELLED, _ROUNDS = 200, 7


def _median_seconds(one_round: Callable[[], None]) -> float:
    seconds = []
    for _ in range(1 + _ROUNDS):  # The first compiles.
        start = time.perf_counter()
        one_round()
        seconds.append(time.perf_counter() - start)
    return float(np.median(seconds[1:]))


def _ours(method: str, count: int, batch: int) -> dict:
    from tagkd.active.learner import Learner
    from tagkd.active.pool import Pool
    from tagkd.training import runtime

    runtime.prepare()
    features, labels = synthetic(count)
    start = time.perf_counter()
    tags = [[CLASSES[label]] for label in labels]
    pool = Pool.create(map(str, range(count)), features, tags, class_vectors)
    learner = Learner(pool, CLASSES, method, {"semantic": {"epochs": 1}})
    learner.tell({str(index): CLASSES[labels[index]] for index in range(_LABELLED)})
    learner.classifier()
    set_up = time.perf_counter() - start

    def one_round() -> None:
        learner.tell({name: CLASSES[labels[int(name)]] for name in learner.ask(batch)})
        learner.classifier()  # Waits for the update.

    seconds = _median_seconds(one_round)
    return {
        "round_seconds": seconds,
        "set_up_seconds": set_up,
        "peak_gigabytes": harness.peak_gigabytes(),
    }


def _peer(width: int, count: int, batch: int) -> dict:
    from skactiveml.classifier import SklearnClassifier
    from skactiveml.pool import UncertaintySampling
    from sklearn.linear_model import LogisticRegression

    features, labels = synthetic(count)
    features = np.ascontiguousarray(features[:, :width])
    known = np.where(np.arange(count) < _LABELLED, labels, -1)
    classifier = SklearnClassifier(
        LogisticRegression(), classes=range(len(CLASSES)), missing_label=-1
    )
    strategy = UncertaintySampling("entropy", missing_label=-1, random_state=0)

    def one_round() -> None:
        asked = strategy.query(features, known, classifier, batch_size=batch)  # It refits.
        known[asked] = labels[asked]

    return {"round_seconds": _median_seconds(one_round), "peak_gigabytes": harness.peak_gigabytes()}


def main(_: Sequence[str]) -> None:
    """Measures, prints and saves."""
    photos = _PHOTOS.value
    cases: list[tuple[str, Callable[..., dict], object, int, int]] = [
        ("scikit-activeml, entropy", _peer, WIDTH, photos, 1),
        ("the same on 60 features", _peer, 60, photos, 1),
        ("entropy", _ours, "entropy", photos, 1),
        ("default", _ours, "default", photos, 1),
        *(("default", _ours, "default", int(size), 25) for size in _SIZES.value),
    ]
    rows = []
    for name, function, option, count, batch in cases:
        with harness.process() as call:
            rows.append(
                {
                    "name": name,
                    "photos": count,
                    "batch": batch,
                    **call(function, option, count, batch),
                }
            )
    table = Table(
        f"A query and an update, from {_LABELLED} labels on: the median of {_ROUNDS} rounds",
        ["", "photos", "batch", "round ms", "set-up s", "peak GB"],
        [
            [
                *(str(row[key]) for key in ("name", "photos", "batch")),
                f"{1000 * row['round_seconds']:.1f}",
                f"{row['set_up_seconds']:.1f}" if "set_up_seconds" in row else "-",
                f"{row['peak_gigabytes']:.2f}",
            ]
            for row in rows
        ],
    )
    print(table.text())
    harness.save(_OUTPUT.value, rows=rows)


if __name__ == "__main__":
    app.run(main)
