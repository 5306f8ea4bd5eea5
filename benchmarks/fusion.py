"""Tags, pixels and both, on PicAlert's test photos: python -m benchmarks.fusion --run=KD_WORKDIR

The pixels' scores exist for test photos only, so the fusion cannot be fitted on validation as `kd`
fits it. It is cross-fitted: each fifth of a split's test photos is judged by weights and a
threshold that were fitted to the other four. Tags alone and pixels alone get their thresholds in
the same way. The form is that of the family `fusion`, and nothing is tuned.
"""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from absl import app, flags
from sklearn.model_selection import StratifiedKFold

from benchmarks import harness
from tagkd.core import metrics, paired
from tagkd.core.errors import UserError, require, require_choice, some
from tagkd.data.context import ReadContext
from tagkd.data.datasets import picalert
from tagkd.data.resources import score_files
from tagkd.privacy.families import fusion
from tagkd.reports.tables import Table, group_by, mean_and_spread
from tagkd.runs import predictions
from tagkd.runs.folder import Row, Run, finished_run

_RUN = flags.DEFINE_string("run", "", "A finished kd run. Only its predictions are read.")
_MODELS = flags.DEFINE_list("models", [], "Its tag models, by default each; a+b fuses two at once.")
_SCORES = flags.DEFINE_string(
    "scores", "", "A table of split,id,p_private; by default, PicAlert's resnet_test_scores.csv."
)
_OUTPUT = flags.DEFINE_string("output", "", "A JSON file for the measurements.")

FOLDS = 5
REPEATS = 5  # With other folds. The figures are means over them.
PIXELS = "pixels"
_METHOD = f"Weights and thresholds are cross-fitted on test photos: {FOLDS} folds, {REPEATS} times."
_MEASURES = ("f1_private_tuned", "average_precision")


class Tested(NamedTuple):
    """The test photos of a split."""

    ids: np.ndarray
    labels: np.ndarray
    log_odds: dict[str, np.ndarray]  # By tag model, and under `PIXELS`.


class Judged(NamedTuple):
    """What is said of photos by lines and thresholds that did not see them: [repeats, photos]."""

    log_odds: np.ndarray
    is_private: np.ndarray


def cross_fit(columns: np.ndarray, labels: np.ndarray) -> Judged:
    """From the log-odds [photos, sources]."""
    log_odds = np.zeros((REPEATS, len(labels)))
    is_private = np.zeros(log_odds.shape, bool)
    for repeat in range(REPEATS):
        folds = StratifiedKFold(FOLDS, shuffle=True, random_state=repeat)
        for seen, unseen in folds.split(columns, labels):
            weights, bias = fusion.fit_line(columns[seen], labels[seen])
            fused = columns @ weights + bias
            threshold = metrics.best_threshold(labels[seen], fused[seen])
            log_odds[repeat, unseen] = fused[unseen]
            is_private[repeat, unseen] = fused[unseen] >= threshold
    return Judged(log_odds, is_private)


def read_tested(run: Run, scores_path: str) -> dict[int, Tested]:
    """By split. Each test photo must have a score of that split."""
    context = ReadContext.of(None).needing("id", "split")
    rows = list(score_files.scored_rows(scores_path, "", context))
    tested = {}
    for number in run.description()["config"]["splits"]:
        scores = score_files.by_id((row for row in rows if row.split == str(number)), context)
        table = predictions.read(run, f"split{number}")
        ids = [name for name, part in zip(table.ids, table.parts, strict=True) if part == "test"]
        absent = [name for name in ids if name not in scores]
        require(not absent, f"{scores_path} has no score in split {number} for {some(absent)}")
        labels, probabilities = table.of_part("test")
        probabilities[PIXELS] = np.array([scores[name] for name in ids])
        log_odds = {name: fusion.score_log_odds(own) for name, own in probabilities.items()}
        tested[number] = Tested(np.array(ids), labels, log_odds)
    return tested


def _judge(name: str, tested: Tested) -> Judged:
    sources = name.split("+")
    for source in sources:
        require_choice("model", source, tested.log_odds)
    return cross_fit(np.stack([tested.log_odds[x] for x in sources], axis=1), tested.labels)


def _scores(labels: np.ndarray, judged: Judged) -> Row:
    f1s = [metrics.f1_scores(labels, repeat)["f1_private"] for repeat in judged.is_private]
    precisions = [metrics.average_precision(labels, repeat) for repeat in judged.log_odds]
    return {"f1_private_tuned": np.mean(f1s), "average_precision": np.mean(precisions)}


def _gain(tested: Sequence[Tested], ours: Sequence[Judged], theirs: Sequence[Judged]) -> Row:
    """In tuned F1, with a 95% interval over photos."""

    def repeats(side: Sequence[Judged]) -> list[paired.Tested]:
        return [
            paired.Tested(number, split.ids, paired.privacy_scorer(split.labels, *repeat), seed)
            for number, (split, judged) in enumerate(zip(tested, side, strict=True))
            for seed, repeat in enumerate(zip(judged.log_odds, judged.is_private, strict=True))
        ]

    interval = paired.difference("f1_private_tuned", repeats(ours), repeats(theirs)).over_photos
    assert interval
    return dataclasses.asdict(interval)


def measure(tested: Mapping[int, Tested], models: Sequence[str]) -> Row:
    """Rows for the pixels, each model and each with the pixels; and what the tags add to pixels."""
    fused = [f"{model}+{PIXELS}" for model in models]
    judged = {}
    rows = []
    for name in [*models, PIXELS, *fused]:
        judged[name] = [_judge(name, split) for split in tested.values()]
        for (number, split), own in zip(tested.items(), judged[name], strict=True):
            rows.append({"model": name, "split": number, **_scores(split.labels, own)})
    differences = []
    for name in fused:
        gain = _gain(list(tested.values()), judged[name], judged[PIXELS])
        differences.append({"model": name, "minus": PIXELS, **gain})
    return {"method": _METHOD, "rows": rows, "differences": differences}


def summary(results: Row) -> str:
    """Means ± deviations over the splits."""
    gains = {
        row["model"]: f"{row['mean']:+.3f} ({row['low']:+.3f} to {row['high']:+.3f})"
        for row in results["differences"]
    }
    cells = []
    for name, rows in group_by(results["rows"], "model").items():
        means = [mean_and_spread([row[key] for row in rows]) for key in _MEASURES]
        cells.append([name, *means, gains.get(name, "")])
    header = ["model", *_MEASURES, "F1 over pixels"]
    return Table("Tags, pixels and both", header, cells, results["method"]).text()


def main(_: Sequence[str]) -> None:
    """Measures, prints and saves."""
    try:
        require(_RUN.value, "name a finished kd run with --run=DIR")
        run = finished_run(_RUN.value, "kd")
        scores = _SCORES.value or str(picalert.locate() / "resnet_test_scores.csv")
        models = _MODELS.value or run.description()["config"]["models"]
        results = measure(read_tested(run, scores), models)
    except UserError as error:
        raise SystemExit(f"error: {error}") from error
    harness.save(_OUTPUT.value, dataset=run.results()["dataset"], **results)
    print(summary(results))


if __name__ == "__main__":
    app.run(main)
