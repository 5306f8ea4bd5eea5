"""The time of a round, beside scikit-activeml's: python -m benchmarks.active_speed

A round refits, chooses one photo and takes its label. The features are synthetic. The contenders
take turns, each in a process of its own. A turn of ours ends with a call for the classifier, which
makes any fit that was put off, and which counts in the mean round.
"""

import contextlib
import functools
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from absl import app, flags

from benchmarks import harness
from benchmarks.synthetic import CLASSES, WIDTH, class_vectors, synthetic
from tagkd.reports.tables import Table
from tagkd.runs.folder import Row

Rounds = Callable[[int], None]  # Takes that many.

_LABELLED = 200
_REST_SECONDS = 0.3  # Between turns, in which the last contender's threads stop spinning.

_rounds: list[Rounds] = []  # In a contender's process, its own.


class Contender(NamedTuple):
    """A row of the table."""

    set_up: Callable[[int], Rounds]  # From the size of the pool.
    rounds: int  # In a turn.


class Turn(NamedTuple):
    """The mean of some rounds."""

    seconds: float
    cpu_seconds: float  # Of all threads. Other jobs on the machine disturb it less.


def _ours(method: str, settings: dict, photos: int) -> Rounds:
    from tagkd.active.learner import Learner
    from tagkd.active.pool import Pool
    from tagkd.training import runtime

    runtime.prepare()
    features, labels = synthetic(photos)
    tags = [[CLASSES[label]] for label in labels]
    pool = Pool.create(map(str, range(photos)), features, tags, class_vectors)
    learner = Learner(pool, CLASSES, method, settings)
    learner.tell({str(index): CLASSES[labels[index]] for index in range(_LABELLED)})

    def rounds(count: int) -> None:
        for _ in range(count):
            learner.tell({name: CLASSES[labels[int(name)]] for name in learner.ask(1)})
        learner.classifier()

    return rounds


def _peer(width: int, photos: int) -> Rounds:
    from skactiveml.classifier import SklearnClassifier
    from skactiveml.pool import UncertaintySampling
    from sklearn.linear_model import LogisticRegression

    features, labels = synthetic(photos)
    features = np.ascontiguousarray(features[:, :width])
    known = np.where(np.arange(photos) < _LABELLED, labels, -1)
    classifier = SklearnClassifier(
        LogisticRegression(), classes=range(len(CLASSES)), missing_label=-1
    )
    strategy = UncertaintySampling("entropy", missing_label=-1, random_state=0)

    def rounds(count: int) -> None:
        for _ in range(count):
            asked = strategy.query(features, known, classifier)  # It refits.
            known[asked] = labels[asked]

    return rounds


_PEER = "scikit-activeml"
_CONTENDERS = {
    _PEER: Contender(functools.partial(_peer, WIDTH), rounds=10),
    "scikit-activeml on 60 features": Contender(functools.partial(_peer, 60), rounds=10),
    "entropy": Contender(functools.partial(_ours, "entropy", {"semantic": {"epochs": 1}}), 100),
    "default": Contender(functools.partial(_ours, "default", {}), rounds=100),
    "default with a classifier each round": Contender(functools.partial(_ours, "default", {}), 1),
}

_PHOTOS = flags.DEFINE_integer("photos", 60_000, "The size of the pool.")
_NAMES = flags.DEFINE_list("contenders", list(_CONTENDERS)[1:], f"Those to set beside {_PEER}.")
_TURNS = flags.DEFINE_integer("turns", 5, "Of each contender.")
_OUTPUT = flags.DEFINE_string("output", "", "A JSON file for the measurements.")


def _set_up(name: str, photos: int) -> float:
    """The seconds to the end of the first round, with the imports and any compiling."""
    start = time.perf_counter()
    _rounds.append(_CONTENDERS[name].set_up(photos))
    _rounds[0](1)
    return time.perf_counter() - start


def _take_turn(rounds: int) -> Turn:
    time.sleep(_REST_SECONDS)
    start = time.perf_counter()
    cpu_start = time.process_time()
    _rounds[0](rounds)
    return Turn((time.perf_counter() - start) / rounds, (time.process_time() - cpu_start) / rounds)


def _measure(names: Sequence[str]) -> list[Row]:
    with contextlib.ExitStack() as stack:
        calls = {name: stack.enter_context(harness.process()) for name in names}
        set_up = {name: call(_set_up, name, _PHOTOS.value) for name, call in calls.items()}
        turns: dict[str, list[Turn]] = {name: [] for name in names}
        for _ in range(_TURNS.value):
            for name, call in calls.items():
                turns[name].append(call(_take_turn, _CONTENDERS[name].rounds))
        peaks = {name: call(harness.peak_gigabytes) for name, call in calls.items()}
    rows = []
    for name, own in turns.items():
        pairs = zip(turns[_PEER], own, strict=True)
        row = {
            "name": name,
            "rounds_in_a_turn": _CONTENDERS[name].rounds,
            "round_seconds": [turn.seconds for turn in own],
            "round_cpu_seconds": [turn.cpu_seconds for turn in own],
            "ratios": [peer.seconds / turn.seconds for peer, turn in pairs],
            "set_up_seconds": set_up[name],
            "peak_gigabytes": peaks[name],
        }
        rows.append(row)
    return rows


def _cells(row: Row) -> list[str]:
    ratios = row["ratios"]
    return [
        row["name"],
        f"{1000 * np.mean(row['round_seconds']):.1f}",
        f"{1000 * np.mean(row['round_cpu_seconds']):.1f}",
        f"{np.median(ratios):.2f}",
        f"{min(ratios):.2f} to {max(ratios):.2f}",
        f"{row['set_up_seconds']:.1f}",
        f"{row['peak_gigabytes']:.2f}",
    ]


def main(_: Sequence[str]) -> None:
    """Measures, prints and saves."""
    rows = _measure([_PEER, *_NAMES.value])
    table = Table(
        f"A round on {_PHOTOS.value:,} photos, from {_LABELLED} labels on",
        ["", "round ms", "CPU ms", "ratio", "range", "set-up s", "peak GB"],
        [_cells(row) for row in rows],
        f"The ratio is {_PEER}'s time over the row's: the median of {_TURNS.value} turns.",
    )
    print(table.text())
    harness.save(_OUTPUT.value, photos=_PHOTOS.value, rows=rows)


if __name__ == "__main__":
    app.run(main)
