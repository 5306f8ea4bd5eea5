"""From the values to try, to the runs of a sweep: their settings and their folders' names."""

import dataclasses
import hashlib
import itertools
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from etils import epath

from tagkd.core.errors import UserError, require, suggestion
from tagkd.core.settings import flatten, from_config
from tagkd.privacy.names import parse_models
from tagkd.privacy.settings import PAPER_LOSS, KdSettings
from tagkd.reports.tables import setting_text
from tagkd.runs.folder import Row
from tagkd.studies.experiments import Experiment

# Each key with its values, of which every combination is tried; or else a list of the trials.
Over = Mapping[str, Iterable[Any]] | Sequence[Mapping[str, Any]]

_LONGEST_NAME = 100
_STUDENT_KEYS = re.compile(r"student\..*|distill\.(loss|alpha|beta|schedule|temperatures)")


@dataclasses.dataclass(frozen=True)
class Trial:
    """One run of a sweep."""

    name: str  # Its folder, within the sweep's.
    changes: Row  # To the sweep's config, by dotted keys.
    settings: Any

    def covers(self, changes: Row) -> bool:
        """Whether it has those changes, as they were stored, and perhaps more seeds."""
        has_seeds = {*changes.get("seeds", ())} <= {*self.changes.get("seeds", ())}
        ours, theirs = (_folder_name(x | {"seeds": ()}) for x in (self.changes, changes))
        return has_seeds and ours == theirs


def plan(experiment: Experiment, config: Any, over: Over) -> list[Trial]:
    """The trials. Any key or value that one of them would refuse is refused here."""
    base: Any = from_config(experiment.settings, config)
    keys = flatten(dataclasses.asdict(base))
    trials: dict[str, Trial] = {}
    for changes in _with_seeds_as_repeats(_combinations(over)):
        for key in changes:
            require(
                key in keys, f"cannot sweep the unknown config key {key!r}{suggestion(key, keys)}"
            )
        try:
            settings = changed(base, changes)
            experiment.check(settings)
        except UserError as error:
            raise UserError(f"in the trial {_described(changes)}: {error}") from None
        values = flatten(dataclasses.asdict(settings))
        typed = {key: values[key] for key in changes}  # So that 1 and 1.0 are one trial.
        name = _folder_name(typed)
        require(name not in trials, f"the sweep has the trial {_described(typed)} twice")
        trials[name] = Trial(name, typed, settings)
    return list(trials.values())


def changed(settings: Any, changes: Mapping[str, Any]) -> Any:
    """`settings` with other values for some dotted keys."""
    config = dataclasses.asdict(settings)
    for key, value in changes.items():
        *groups, name = key.split(".")
        group = config
        for inner in groups:
            group = group[inner]
        group[name] = value.tolist() if isinstance(value, np.generic | np.ndarray) else value
    return from_config(type(settings), config)


def sharing_teachers(trials: Sequence[Trial], config: Any, folder: epath.Path) -> list[Trial]:
    """Trials of `kd`, in which those that differ only in their students borrow the same teachers.

    A run under `shared/` comes before them, and has every model that is no student.
    """
    base = from_config(KdSettings, config)
    planned: dict[str, Trial] = {}
    for trial in trials:
        settings = trial.settings
        models = parse_models(settings)
        students = [str(model) for model in models if model.is_student]
        changes = {k: v for k, v in trial.changes.items() if not _STUDENT_KEYS.fullmatch(k)}
        has_own_teachers = settings.distill.literal or settings.distill.teacher_run
        if not students or changes == trial.changes or has_own_teachers:
            planned[trial.name] = trial
            continue
        others = [str(model) for model in models if not model.is_student]
        others += [name for name in settings.distill.teachers if name not in others]
        name = f"shared/{_folder_name(changes)}"
        untaught = changes | {"models": others, "distill.loss": PAPER_LOSS}
        planned.setdefault(name, Trial(name, changes, changed(base, untaught)))
        borrowing = {"models": students, "distill.teacher_run": str(folder / name)}
        planned[trial.name] = dataclasses.replace(trial, settings=changed(settings, borrowing))
    return list(planned.values())


def _combinations(over: Over) -> list[Mapping[str, Any]]:
    advice = "give each key with a list of values, such as {'distill.alpha': [0.3, 0.7]}"
    require(over and isinstance(over, Mapping | Sequence), f"there is nothing to sweep; {advice}")
    if not isinstance(over, Mapping):
        require(
            all(isinstance(x, Mapping) for x in over), f"each trial must be a dict, or {advice}"
        )
        return [flatten(changes) for changes in over]
    grid = {}
    for key, values in flatten(over).items():
        is_list = isinstance(values, Iterable) and not isinstance(values, str)
        grid[key] = list(values) if is_list else []
        require(grid[key], f"{key!r} has no list of values; {advice}")
    return [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]


def _with_seeds_as_repeats(trials: Sequence[Mapping[str, Any]]) -> list[Mapping[str, Any]]:
    """Trials that differ only in their seeds become one that has them all: luck is no setting."""
    joined: list[dict[str, Any]] = []
    by_settings: dict[str, dict[str, Any]] = {}
    for trial in trials:
        changes = {key: value for key, value in trial.items() if key not in ("seed", "seeds")}
        seeds = [x for key in ("seed", "seeds") for x in np.ravel(trial.get(key, ())).tolist()]
        if not seeds:
            joined.append(dict(trial))
            continue
        first = by_settings.setdefault(_described(changes), changes | {"seeds": []})
        if not first["seeds"]:
            joined.append(first)
        first["seeds"] += seeds
    return list(joined)


def _described(changes: Mapping[str, Any]) -> str:
    return ", ".join(f"{key}={setting_text(value)}" for key, value in changes.items())


def _folder_name(changes: Row) -> str:
    """It depends on no other trial, so a sweep that gains values keeps its finished runs."""
    pairs = [
        f"{key}={setting_text(value).replace(', ', '+')}" for key, value in sorted(changes.items())
    ]
    name = ",".join(pairs) or "base"
    safe = re.sub(r"[^\w.,=+-]", "_", name, flags=re.ASCII)[:_LONGEST_NAME]
    return (
        name if safe == name else f"{safe}-{hashlib.sha256(ascii(name).encode()).hexdigest()[:8]}"
    )
