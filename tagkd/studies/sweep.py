"""Runs an experiment with each of several settings, and chooses among them on validation."""

import contextlib
import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from tagkd.core import files
from tagkd.core.console import log
from tagkd.core.errors import DamagedError, DivergedError, look_up, require, some
from tagkd.reports import sweep as report
from tagkd.reports.tables import group_by
from tagkd.runs.folder import Row, Run, open_run
from tagkd.studies import trials
from tagkd.studies.entries import ModelResult, doubts_of, entries_of
from tagkd.studies.experiments import EXPERIMENTS, Experiment
from tagkd.studies.trials import Trial
from tagkd.training import distributed, parallel


@dataclasses.dataclass(frozen=True)
class _Identity:
    """The config of the sweep's folder. Each trial's folder guards its own."""

    experiment: str = ""


@distributed.together()
def run(experiment: str, config: Any, workdir: files.PathLike, over: trials.Over) -> Row:
    """Runs or resumes a sweep in `workdir`, and returns the content of `results.json`.

    Args:
        experiment: "kd", "semi" or "active".
        config: As that experiment takes it.
        workdir: The sweep's folder, with a run's folder in it for each trial.
        over: Dotted config keys, each with a list of values, of which every combination is tried.
            Or else a list with a dict of keys and values for each trial.
    """
    kind = look_up("experiment", experiment, EXPERIMENTS)
    planned = trials.plan(kind, config, over)
    if experiment == "kd":
        planned = trials.sharing_teachers(planned, config, files.absolute(workdir))
    require(
        not any("evaluate_on" in trial.changes for trial in planned),
        "cannot sweep evaluate_on: every trial is measured on validation",
    )
    with open_run(
        workdir, "sweep", _Identity(experiment), {}, parallel.describe_devices()
    ) as sweep:
        _require_earlier_trials(planned, sweep)
        finished, failures = _run_trials(kind, planned, sweep)
        rows = []
        for trial in planned:
            for entry in finished.get(trial.name, ()):
                names = {"trial": trial.name, "changes": trial.changes, "model": entry.model}
                rows.append(names | {"validation": entry.validation})
        by_name = {trial.name: trial for trial in planned}
        best = {}
        for model, own in group_by(rows, "model").items():
            winner = max(own, key=lambda row: row["validation"])
            best[model] = winner | _tested(kind, by_name[winner["trial"]], model, sweep)
        chosen = [Run(files.absolute(winner["run"])) for winner in best.values()]
        doubts = dict.fromkeys(doubt for run in chosen for doubt in doubts_of(run))
        notes = [*failures, *_notes_on_choice(finished), *_notes_on_ties(rows), *doubts]
        dataset = chosen[0].results()["dataset"]
        sweep.write_results(dataset, rows, best=best, measure=kind.measure, notes=notes)
        sweep.write_report(report.render)
        return sweep.results()


def _require_earlier_trials(planned: Sequence[Trial], sweep: Run) -> None:
    """A sweep may gain trials or seeds. One that lost any would replace the results of another."""
    earlier = {}
    with contextlib.suppress(DamagedError):  # Such results are made again.
        if sweep.has("results.json"):
            earlier = {row["trial"]: row["changes"] for row in sweep.results()["rows"]}
    lost = [
        name for name, changes in earlier.items() if not any(x.covers(changes) for x in planned)
    ]
    require(
        not lost,
        f"{sweep.path} belongs to a sweep that also has {some(lost)}; choose another --workdir",
    )


def _run_trials(
    kind: Experiment, planned: Sequence[Trial], sweep: Run
) -> tuple[dict[str, list[ModelResult]], list[str]]:
    """The entries of each trial that finishes, by its name; and a note on each that diverges."""
    finished = {}
    diverged: dict[str, str] = {}  # The errors, by the trials' folders.
    for number, trial in enumerate(planned, 1):
        folder = sweep.path / trial.name
        settings = trial.settings
        if hasattr(settings, "evaluate_on"):
            settings = dataclasses.replace(settings, evaluate_on="validation")
        elif settings.distill.teacher_run in diverged:
            diverged[str(folder)] = "its teachers did"
            continue
        log.info("run %d of %d: %s", number, len(planned), trial.name)
        try:
            kind.run(settings, folder)
        except DivergedError as error:  # In a sweep of learning rates, some are expected to.
            log.warning("%s", error)
            diverged[str(folder)] = str(error)
        else:
            finished[trial.name] = entries_of(Run(folder))
    require(finished, "every trial diverged; try lower learning rates")
    return finished, [f"{folder} diverged, and is left out: {x}" for folder, x in diverged.items()]


def _tested(kind: Experiment, winner: Trial, model: str, sweep: Run) -> Row:
    """A winner's run, and its scores on test. A run of `active` measures on one part only."""
    folder = sweep.path / winner.name
    if hasattr(winner.settings, "evaluate_on"):
        if winner.settings.evaluate_on == "validation":
            return {"run": str(folder), "test": {}}
        folder = sweep.path / "test" / winner.name
        kind.run(winner.settings, folder)
    (entry,) = (entry for entry in entries_of(Run(folder)) if entry.model == model)
    return {"run": str(folder), "test": entry.scores}


def _notes_on_choice(finished: Mapping[str, Sequence[ModelResult]]) -> list[str]:
    first, *others = (entries[0].validated for entries in finished.values())
    if all(validated == first for validated in others):
        return []
    return [
        "The trials have different validation photos, so the choice is partly luck of the draw."
    ]


def _notes_on_ties(rows: Sequence[Row]) -> list[str]:
    return [
        f"Every trial gives {model} the same score, so the swept keys may not affect it."
        for model, own in group_by(rows, "model").items()
        if len(own) > 1 and len({row["validation"] for row in own}) == 1
    ]
