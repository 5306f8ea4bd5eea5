"""Sets finished runs side by side, with the keys in which they differ and paired intervals."""

import dataclasses
import json
import os
from collections.abc import Sequence

from tagkd.active.settings import ActiveSettings
from tagkd.core import files
from tagkd.core.errors import require, require_choice
from tagkd.core.paired import Difference
from tagkd.core.settings import flatten
from tagkd.privacy.settings import KdSettings, SemiSettings
from tagkd.reports.comparison import Comparison, ComparisonRow
from tagkd.runs.folder import Row, Run, finished_run, identifying_keys
from tagkd.runs.upgrade import current_config
from tagkd.studies.entries import READERS, SCORES, ModelResult, doubts_of, entries_of

_SETTINGS = {"kd": KdSettings, "semi": SemiSettings, "active": ActiveSettings}
_SHOWN_BY_DEFAULT = (
    "f1_private", "f1_private_tuned", "average_precision", "private_called_public",
    "curve_accuracy", "accuracy", "balanced_accuracy",
)  # fmt: skip
_BESIDE_TRIALS = ("config.json", "results.json", "report.html", "shared", "test", "stages")


@dataclasses.dataclass(frozen=True)
class _ComparedRun:
    name: str
    run: Run
    keys: Row  # Its flat config, or for a sweep's trial alone, its changes.
    entries: list[ModelResult]


def compare(
    runs: Sequence[files.PathLike] | files.PathLike, against: str = "", scores: Sequence[str] = ()
) -> Comparison:
    """The models of finished runs in one table.

    Args:
        runs: Folders of `kd`, `semi`, `active` or `evaluate`. That of a sweep means all its trials.
        against: The model from which all differences are taken, in the first run that has it. By
            default, each model is set against itself in the first run, or else that run's first.
        scores: Which to show, by their names in `results.json`. Differences are in the first.
    """
    folders = [runs] if isinstance(runs, str | os.PathLike) else list(runs)
    folders = [folder for folder in folders if not _is_beside_trials(folder)]
    require(folders, "name the runs to compare")
    given = [finished_run(folder, *READERS, "sweep") for folder in folders]
    is_one_sweep = len(given) == 1 and _is_sweep(given[0])
    members = _trials(given[0]) if is_one_sweep else _members(given)
    entries = [entry for member in members for entry in member.entries]
    main_score = entries[0].main_score
    for member in members:
        require(
            member.entries[0].main_score == main_score,
            f"{member.name} and {members[0].name} measure different things, and cannot be compared",
        )
    available = [name for name in SCORES if any(name in entry.scores for entry in entries)]
    for name in scores:
        require_choice("score", name, available)
    shown = scores or [name for name in available if name in _SHOWN_BY_DEFAULT]

    keys = _differing_keys(members, is_one_sweep)
    score = scores[0] if scores else main_score
    lines, notes = _lines(members, keys, against, score)
    return Comparison(
        datasets=list(dict.fromkeys(member.run.results()["dataset"] for member in members)),
        keys=keys,
        scores={name: SCORES[name] for name in shown},
        lines=lines,
        compared=SCORES[score],
        notes=[*notes, *_doubts(members)],
        names_runs=not is_one_sweep,
    )


def _is_sweep(run: Run) -> bool:
    return run.description()["experiment"] == "sweep"


def _is_beside_trials(folder: files.PathLike) -> bool:
    """Whether it is one of a sweep's own files or folders, which `SWEEP/*` brings along."""
    path = files.absolute(folder)
    above = Run(path.parent)
    return path.name in _BESIDE_TRIALS and above.has("config.json") and _is_sweep(above)


def _trials(sweep: Run) -> list[_ComparedRun]:
    """Those that finished. Shared teachers come last, so that the first run is a trial."""
    sweep.check_results()
    changes = {row["trial"]: row["changes"] for row in sweep.results()["rows"]}
    members = []
    for name in sorted(changes, key=lambda name: name.startswith("shared/")):
        run = finished_run(sweep.path / name, *READERS)
        members.append(_ComparedRun(name, run, changes[name], entries_of(run)))
    return members


def _members(given: Sequence[Run]) -> list[_ComparedRun]:
    """Each run once, under the shortest ends of their paths that tell them apart."""
    runs = []
    for run in given:
        runs += [trial.run for trial in _trials(run)] if _is_sweep(run) else [run]
    runs = list(dict.fromkeys(runs))
    depth = 1
    while len({run.path.parts[-depth:] for run in runs}) < len(runs):
        depth += 1
    return [
        _ComparedRun("/".join(x.path.parts[-depth:]), x, _config(x), entries_of(x)) for x in runs
    ]


def _config(run: Run) -> Row:
    """With the default of each key that is newer than the run."""
    description = run.description()
    config = current_config(description)
    if settings := _SETTINGS.get(description["experiment"]):
        return identifying_keys(settings, config)
    # An evaluation's model has its own column.
    return {key: value for key, value in flatten(config).items() if key != "model"}


def _differing_keys(members: Sequence[_ComparedRun], are_changes: bool) -> list[str]:
    values: dict[str, set[str]] = {}
    for member in members:
        for key, value in member.keys.items():
            values.setdefault(key, set()).add(json.dumps(value))
    return [key for key, own in values.items() if are_changes or len(own) > 1]


def _lines(
    members: Sequence[_ComparedRun], keys: Sequence[str], against: str, score: str
) -> tuple[list[ComparisonRow], list[str]]:
    """A line for each model of each run, and the notes that explain their differences."""
    first_with = {entry.model: member for member in reversed(members) for entry in member.entries}
    if len(members) == 1:
        against = against or members[0].entries[0].model
    if against:
        require_choice("model", against, sorted(first_with))
    base = first_with[against] if against else members[0]
    rivals = {entry.model: entry for entry in base.entries}
    lines = []
    notes = []
    for member in members:
        settings = {key: member.keys[key] for key in keys if key in member.keys}
        for entry in member.entries:
            line = ComparisonRow(member.name, entry.model, settings, entry.validation, entry.scores)
            rival = rivals.get(against or entry.model, base.entries[0])
            if entry.tested != rival.tested:
                notes.append(_why_unpaired(member, base))
            elif entry is not rival and score in entry.scores and score in rival.scores:
                difference = entry.minus(rival, score)
                line = dataclasses.replace(line, minus=rival.model, difference=difference)
            lines.append(line)
    if methods := [_method(line.difference) for line in lines if line.difference]:
        meaning = f"A difference is in {SCORES[score]}, from a model of the run {base.name}."
        notes = [meaning, *methods, *notes]
    return lines, list(dict.fromkeys(notes))


def _method(difference: Difference) -> str:
    """What the first of its intervals includes."""
    if difference.over_splits:
        return "The interval is Student's over the splits, so it has the noise of training."
    if difference.over_seeds and difference.over_photos:
        return "The interval has the noise of the seeds and that of the test photos."
    if difference.over_seeds:
        return "The interval is Student's over the seeds, and leaves out the noise of the photos."
    if difference.over_photos:
        return (
            "An interval over photos is a paired bootstrap, and leaves out the noise of training; "
            "several splits or seeds would measure it."
        )
    return "This score has a paired interval only from two or more seeds."


def _why_unpaired(member: _ComparedRun, base: _ComparedRun) -> str:
    is_over_seeds = member.entries[0].main_score == "curve_accuracy"
    cause = "other held-out photos or seeds" if is_over_seeds else "other test photos or labels"
    return (
        f"{member.name} has {cause} than {base.name}, so it has no paired interval, and their "
        "scores differ partly for that reason."
    )


def _doubts(members: Sequence[_ComparedRun]) -> list[str]:
    """What runs say against their own figures, and inputs that differ where no key shows it."""
    owners: dict[str, list[str]] = {}
    for member in members:
        for doubt in doubts_of(member.run):
            owners.setdefault(doubt, []).append(member.name)
    doubts = []
    for doubt, names in owners.items():
        doubts.append(doubt if len(names) == len(members) else f"{', '.join(names)}: {doubt}")
    first, *others = members
    theirs = first.run.description()["digests"]
    for member in others:
        ours = member.run.description()["digests"]
        changed = [name for name in ours if theirs.get(name, ours[name]) != ours[name]]
        if changed and member.keys == first.keys and "model" not in ours:
            doubts.append(f"{member.name} differs from {first.name} in the {', '.join(changed)}.")
    return doubts
