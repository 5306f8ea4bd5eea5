"""What a finished run says of each of its models, in one form for every kind of run."""

import csv
import dataclasses
import io
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tagkd.core import metrics, odds, paired, spreadsheets
from tagkd.reports import evaluate, kd
from tagkd.reports.tables import group_by
from tagkd.runs import predictions, trainings
from tagkd.runs.folder import PREDICTIONS, Row, Run

SCORES = {
    **kd.SCORES,
    "private_called_public": "private called public",
    "curve_accuracy": "accuracy along the curve",
    **evaluate.IMAGE_SCORES,
}


@dataclasses.dataclass(frozen=True)
class ModelResult:
    """One model, or one method, of one run."""

    model: str
    main_score: str  # The key of `SCORES` in which differences are taken by default.
    scores: dict[str, list[float]]  # One for each split or seed, by the keys of `SCORES`.
    tested: Sequence[Any]  # Entries can be paired if these are equal.
    trainings: Sequence[paired.Tested] = ()  # An active run keeps no photo's answer.
    validation: float | None = None  # The mean over splits or seeds.
    validated: Sequence[Any] = ()  # Equal where that is of the same photos.

    def minus(self, other: "ModelResult", score: str) -> paired.Difference:
        """The paired difference from an entry of the same `tested`. Both must have `score`."""
        first = self.trainings[:1]
        if any(score in tested.score(np.ones(len(tested.ids))) for tested in first):
            return paired.difference(score, self.trainings, other.trainings)
        gains = np.subtract(self.scores[score], other.scores[score]).tolist()
        over_seeds = metrics.t_interval(gains) if len(gains) > 1 else None
        return paired.Difference(float(np.mean(gains)), over_seeds=over_seeds)


def _scores(rows: Sequence[Row]) -> dict[str, list[float]]:
    known = [name for name in SCORES if all(row.get(name) is not None for row in rows)]
    return {name: [row[name] for row in rows] for name in known}


def _photos(table: predictions.Predictions, part: str) -> list[tuple[str, str]]:
    """The id and the label of each."""
    rows = zip(table.ids, table.labels, table.parts, strict=True)
    return [(name, label) for name, label, own in rows if own == part]


def _tested(
    table: predictions.Predictions, model: str, place: int, seed: int | None
) -> paired.Tested:
    """`place` is the split's among the run's, so that an evaluation pairs with any one split."""
    validation, test = table.of_part("validation"), table.of_part("test")
    seen, log_odds = (odds.all_log_odds(part.probabilities[model]) for part in (validation, test))
    tuned = log_odds >= metrics.best_threshold(validation.private, seen)
    ids = [name for name, _ in _photos(table, "test")]
    return paired.Tested(place, ids, paired.privacy_scorer(test.private, log_odds, tuned), seed)


def _of_training(run: Run, rows: Sequence[Row]) -> list[ModelResult]:
    splits = sorted({row["split"] for row in rows})
    tables = {x: predictions.read(run, x.folder) for x in sorted(trainings.of_rows(rows))}
    firsts = [table for training, table in tables.items() if training.is_first]
    # The same photos pair up in whatever order their files had them.
    tested = [sorted(_photos(table, "test")) for table in firsts]
    validated = [sorted(_photos(table, "validation")) for table in firsts]
    entries = []
    for model, own in group_by(rows, "model").items():
        trained = [_tested(t, model, splits.index(x.split), x.seed) for x, t in tables.items()]
        validation = float(np.mean([row["validation_average_precision"] for row in own]))
        entries.append(
            ModelResult(
                model, "f1_private_tuned", _scores(own), tested, trained, validation, validated
            )
        )
    return entries


def _of_kd(run: Run) -> list[ModelResult]:
    return _of_training(run, run.results()["rows"])


def _of_semi(run: Run) -> list[ModelResult]:
    """The model that the run keeps is that of the last row: the last round of the last budget."""
    rows = [row for row in run.results()["rows"] if row["supervision"] == "semi"]
    kept = {(row["model"], row["split"], row.get("seed")): row for row in rows}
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
        scores = _scores(ends)
        tested = [(seed, held_out) for seed, _ in curves]
        is_validation = config["evaluate_on"] == "validation"
        validation = float(np.mean(scores["curve_accuracy"])) if is_validation else None
        entries.append(
            ModelResult(method, "curve_accuracy", scores, tested, (), validation, held_out)
        )
    return entries


def _end_of_curve(curve: Sequence[Row], counts: Sequence[int]) -> Row:
    """Its last point, with the mean accuracy at the table's counts, which no batch size moves."""
    points = [point for point in curve[:-1] if point["labels"] in counts] + [curve[-1]]
    return curve[-1] | {"curve_accuracy": float(np.mean([point["accuracy"] for point in points]))}


def _of_evaluation(run: Run) -> list[ModelResult]:
    results = run.results()
    (row,) = results["rows"]
    lines = list(csv.DictReader(io.StringIO(run.read(PREDICTIONS).decode(), newline="")))
    columns = {name: np.array([line[name] for line in lines]) for name in lines[0]}
    labels = columns["label"]
    if "classes" in results:
        main_score = "accuracy"
        scorer = paired.accuracy_scorer(labels, columns["predicted"] == labels)
    else:
        row["private_called_public"] = results["shares"]["private_called_public"]["share"]
        main_score = "f1_private_tuned" if "f1_private_tuned" in row else "private_called_public"
        scorer = _decisions_scorer(columns)
    ids = [spreadsheets.plain_cell(cell) for cell in columns["id"].tolist()]
    tested = [sorted(zip(ids, labels.tolist(), strict=True))]
    trained = [paired.Tested(0, ids, scorer)]
    return [ModelResult(row["model"], main_score, _scores([row]), tested, trained)]


def _decisions_scorer(columns: dict[str, np.ndarray]) -> paired.Scorer:
    """Decisions count every photo. A model of tags has scores too, of the photos that it read."""
    private = columns["label"] == "private"
    is_missed = private & (columns["decision"] == "public")

    def of_decisions(counts: np.ndarray) -> dict[str, np.ndarray]:
        return {"private_called_public": counts @ is_missed / np.maximum(counts @ private, 1)}

    if "private_when_tuned" not in columns:
        return of_decisions
    is_scored = columns["p_private"] != ""
    log_odds = odds.all_log_odds(columns["p_private"][is_scored].astype(float))
    tuned = columns["private_when_tuned"][is_scored] == "1"
    of_scores = paired.privacy_scorer(private[is_scored], log_odds, tuned)
    return lambda counts: {**of_scores(counts[..., is_scored]), **of_decisions(counts)}


READERS: dict[str, Callable[[Run], list[ModelResult]]] = {
    "kd": _of_kd,
    "semi": _of_semi,
    "active": _of_active,
    "evaluate": _of_evaluation,
}


def entries_of(run: Run) -> list[ModelResult]:
    """One for each model of a finished run of a kind in `READERS`."""
    run.check_results()
    return READERS[run.description()["experiment"]](run)


def doubts_of(run: Run) -> list[str]:
    """What the run itself says against its figures."""
    results = run.results()
    doubts = [f"Warning: {doubt}." for doubt in results.get("doubts", ())]
    doubts += results.get("notes", ())
    if results["dataset"] == "sample":
        doubts.append("The sample is generated and model-labelled, so its scores are not results.")
    return doubts
