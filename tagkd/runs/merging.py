"""Gathers the finished stages of jobs that ran different splits, or seeds, of one experiment."""

import json
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from etils import epath

from tagkd.core import files
from tagkd.core.errors import look_up, require
from tagkd.core.settings import changed_keys
from tagkd.runs import event_files, stages
from tagkd.runs.folder import (
    PREDICTIONS,
    Row,
    Run,
    describe_finished,
    identifying_keys,
    lock,
    require_unused,
)
from tagkd.runs.upgrade import current_config


class JobDivision(NamedTuple):
    """How an experiment may be divided among jobs."""

    settings: type  # The dataclass of its config.
    key: str  # The config key that lists a job's share, such as "splits".
    unit: str  # One of those, such as "split". The names of their folders start with it.


class _FinishedRun(NamedTuple):
    run: Run
    description: Row  # The content of its `config.json`.


def gather_runs(
    folders: Sequence[files.PathLike], workdir: files.PathLike, divisions: Mapping[str, JobDivision]
) -> Row:
    """Fills `workdir` as if one job had finished every stage, and returns its `config.json`.

    The experiment's `run` then has only the results and the report left to write. The `folders` are
    only read, and a call that was cut short can be repeated.
    """
    require(len(folders) > 1, "name two or more runs to merge")
    runs = [Run(files.absolute(folder)) for folder in folders]
    sources = [_FinishedRun(run, describe_finished(run, *divisions)) for run in runs]
    description = _joined(sources, divisions)
    division = divisions[description["experiment"]]
    sources.sort(key=lambda source: min(source.description["config"][division.key]))

    target = files.absolute(workdir)
    require_unused(target, unless="config.json")
    if (target / "config.json").exists():
        same = _identity(Run(target).description(), divisions) == _identity(description, divisions)
        require(same, f"{target} belongs to another run; choose another --workdir")
    target.mkdir(parents=True, exist_ok=True)
    with lock(target):
        files.write_json(target / "config.json", description)
        _copy_stages([source.run for source in sources], target, division.unit)
    return description


def _shared_digests(description: Row) -> dict[str, str]:
    """The digests on which jobs must agree. A teacher run's covers only the job's own splits."""
    return {name: x for name, x in description["digests"].items() if name != "teacher run"}


def _identity(description: Row, divisions: Mapping[str, JobDivision]) -> Row:
    """What tells one run from another, by the names that a message gives them."""
    division = look_up("kind of run to merge", description["experiment"], divisions)
    config = identifying_keys(division.settings, current_config(description))
    digests = {f"the {name}": digest for name, digest in _shared_digests(description).items()}
    return {"experiment": description["experiment"], **config, **digests}


def _joined(sources: Sequence[_FinishedRun], divisions: Mapping[str, JobDivision]) -> Row:
    """From each run's `config.json`, that of one job that did the work of them all."""
    first_run, first = sources[0]
    identity = _identity(first, divisions)
    division = divisions[first["experiment"]]
    owners: dict[int, Run] = {}
    for run, description in sources:
        require(
            description["experiment"] == first["experiment"],
            f"{run.path} is a run of {description['experiment']}, "
            f"and {first_run.path} of {first['experiment']}",
        )
        changed = changed_keys(identity, _identity(description, divisions))
        clashes = [key for key in changed if key != division.key]
        require(
            not clashes, f"{run.path} and {first_run.path} differ in {' and '.join(clashes[:6])}"
        )
        for number in description["config"][division.key]:
            owner = owners.setdefault(number, run)
            require(owner is run, f"{owner.path} and {run.path} both have {division.unit} {number}")
    config = first["config"] | {division.key: sorted(owners)}
    return first | {"config": config, "digests": _shared_digests(first)}


def _copy_stages(runs: Sequence[Run], target: epath.Path, unit: str) -> None:
    """Copies each run's files, markers and curves. What all share comes from the first."""
    copied: set[str] = set()
    for run in runs:
        names = [name for name in files.names_under(run.path) if name not in copied]
        outputs = [name for name in names if name.startswith(unit)]
        markers = [name for name in names if name.startswith(f"{stages.FOLDER}/")]
        for name in outputs + markers:  # A marker commits a stage's files, so it comes after them.
            is_private = name in markers or name.endswith(PREDICTIONS)
            files.write(target / name, files.read(run.path / name), is_private)
        copied.update(names)
    lines = [line for run in runs for line in run.curves()]
    files.write(target / "metrics.jsonl", "".join(json.dumps(line) + "\n" for line in lines))
    event_files.write(target, lines)
