"""What a finished run says of each of its models, in one form for every kind of run."""

import csv
import dataclasses
import io
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tagkd.core import metrics, odds, spreadsheets
from tagkd.reports import evaluate, kd
from tagkd.reports.tables import group_by
from tagkd.runs import predictions
from tagkd.runs.folder import PREDICTIONS, Row, Run

SCORES = {
    **kd.SCORES,
    "private_called_public": "private called public",
    "curve_accuracy": "accuracy along the curve",
    **evaluate.IMAGE_SCORES,
}


class Tested(NamedTuple):
    """One photo in one split. These sort by split, then by id."""

    split: int  # Its place among the run's splits.
    id: str
    label: str


@dataclasses.dataclass(frozen=True)
class ModelResult:
    """One model, or one method, of one run."""

    model: str
    paired_score: str  # The key of `SCORES` that `outcomes` give.
    scores: dict[str, list[float]]  # One for each split or seed, by the keys of `SCORES`.
    tested: Sequence[Any]  # Entries can be paired if these are equal.
    outcomes: np.ndarray  # For each of those: said private, was right, or a seed's score.
    validation: float | None = None  # The mean over splits or seeds.
    validated: Sequence[Any] = ()  # Equal where that is of the same photos.

    def minus(self, other: "ModelResult") -> metrics.Interval | None:
        """The paired difference from an entry of the same `tested`. None from a single seed."""
        if self.paired_score == "f1_private_tuned":
            splits, ids, labels = map(np.array, zip(*self.tested, strict=True))
            private = (labels == "private").astype(int)
            return metrics.paired_f1_interval(ids, splits, private, self.outcomes, other.outcomes)
        gains = self.outcomes.astype(float) - other.outcomes
        return metrics.t_interval(gains.tolist()) if len(gains) > 1 else None


def _scores(rows: Sequence[Row]) -> dict[str, list[float]]:
    known = [name for name in SCORES if all(row.get(name) is not None for row in rows)]
    return {name: [row[name] for row in rows] for name in known}


def _in_order(outcomes: Iterable[tuple[Tested, bool]]) -> tuple[list[Tested], np.ndarray]:
    """The same photos pair up in whatever order their files had them."""
    by_photo = dict(sorted(outcomes))
    return list(by_photo), np.array(list(by_photo.values()))


def _photos(table: predictions.Predictions, index: int, part: str) -> list[Tested]:
    rows = zip(table.ids, table.labels, table.parts, strict=True)
    return [Tested(index, name, label) for name, label, own in rows if own == part]


def _tuned_decisions(table: predictions.Predictions, model: str) -> np.ndarray:
    """On test, at the threshold that is best on validation."""
    validation = table.of_part("validation")
    log_odds = odds.all_log_odds(validation.probabilities[model])
    threshold = metrics.best_threshold(validation.private, log_odds)
    return odds.all_log_odds(table.of_part("test").probabilities[model]) >= threshold


def _of_training(run: Run, rows: Sequence[Row]) -> list[ModelResult]:
    splits = sorted({row["split"] for row in rows})
    tables = [predictions.read(run, split) for split in splits]
    tested = []
    validated = []
    for index, table in enumerate(tables):
        tested += _photos(table, index, "test")
        validated += sorted(_photos(table, index, "validation"))
    entries = []
    for model, own in group_by(rows, "model").items():
        decisions = np.concatenate([_tuned_decisions(table, model) for table in tables])
        photos, outcomes = _in_order(zip(tested, decisions.tolist(), strict=True))
        validation = float(np.mean([row["validation_average_precision"] for row in own]))
        entries.append(
            ModelResult(
                model, "f1_private_tuned", _scores(own), photos, outcomes, validation, validated
            )
        )
    return entries


def _of_kd(run: Run) -> list[ModelResult]:
    return _of_training(run, run.results()["rows"])


def _of_semi(run: Run) -> list[ModelResult]:
    """The model that the run keeps is that of the last row: the last round of the last budget."""
    rows = [row for row in run.results()["rows"] if row["supervision"] == "semi"]
    kept = {(row["model"], row["split"]): row for row in rows}
    return _of_training(run, list(kept.values()))


def _of_active(run: Run) -> list[ModelResult]:
    results = run.results()
    description = run.description()
    config = description["config"]
    held_out = (
        description["digests"]["data"],
        results["sizes"]["held_out"],
        config["evaluate_on"],
        config["oracle"]["kind"],
    )
    entries = []
    for method, own in group_by(results["rows"], "method").items():
        curves = sorted(group_by(own, "seed").items())
        ends = [_end_of_curve(curve, results["table_points"]) for _, curve in curves]
        outcomes = np.array([end["curve_accuracy"] for end in ends])
        tested = [(seed, held_out) for seed, _ in curves]
        validation = float(outcomes.mean()) if config["evaluate_on"] == "validation" else None
        entries.append(
            ModelResult(
                method, "curve_accuracy", _scores(ends), tested, outcomes, validation, held_out
            )
        )
    return entries


def _end_of_curve(curve: Sequence[Row], counts: Sequence[int]) -> Row:
    """Its last point, with the mean accuracy at the table's counts, which no batch size moves."""
    points = [point for point in curve[:-1] if point["labels"] in counts] + [curve[-1]]
    return curve[-1] | {"curve_accuracy": float(np.mean([point["accuracy"] for point in points]))}


def _of_evaluation(run: Run) -> list[ModelResult]:
    results = run.results()
    (row,) = results["rows"]
    is_of_images = "classes" in results
    outcomes = []
    for line in csv.DictReader(io.StringIO(run.read(PREDICTIONS).decode(), newline="")):
        photo = Tested(0, spreadsheets.plain_cell(line["id"]), line["label"])
        if is_of_images:
            outcomes.append((photo, line["predicted"] == line["label"]))
        elif line["p_private"]:
            outcomes.append((photo, line["private_when_tuned"] == "1"))
    if is_of_images:
        return [ModelResult(row["model"], "accuracy", _scores([row]), *_in_order(outcomes))]
    row["private_called_public"] = results["shares"]["private_called_public"]["share"]
    return [ModelResult(row["model"], "f1_private_tuned", _scores([row]), *_in_order(outcomes))]


READERS: dict[str, Callable[[Run], list[ModelResult]]] = {
    "kd": _of_kd,
    "semi": _of_semi,
    "active": _of_active,
    "evaluate": _of_evaluation,
}


def entries_of(run: Run) -> list[ModelResult]:
    """One for each model of a finished run of a kind in `READERS`."""
    run.check_predictions()
    return READERS[run.description()["experiment"]](run)


def doubts_of(run: Run) -> list[str]:
    """What the run itself says against its figures."""
    results = run.results()
    doubts = [f"Warning: {doubt}." for doubt in results.get("doubts", ())]
    doubts += results.get("notes", ())
    if results["dataset"] == "sample":
        doubts.append("The sample is generated and model-labelled, so its scores are not results.")
    return doubts
