"""Gathers the finished stages of jobs that ran different splits, or seeds, of one experiment."""

import json
from collections.abc import Iterator, Sequence

from etils import epath

from tagkd.core import files
from tagkd.core.errors import look_up, require
from tagkd.core.runs import Row, Run, lock, require_unused
from tagkd.core.settings import flatten

# The config key over which each experiment may be divided.
DIVIDED_BY = {"kd": "splits", "semi": "splits", "active": "seeds"}


def _identity(description: Row, key: str) -> Row:
    config = {name: value for name, value in description["config"].items() if name != key}
    digests = {f"the {name}": digest for name, digest in description["digests"].items()}
    digests.pop("the teacher run", None)  # It covers only the job's own splits.
    return {"experiment": description["experiment"], **flatten(config), **digests}


def _joined(runs: Sequence[Run]) -> Row:
    """The `config.json` of one job that did the work of them all."""
    for run in runs:
        require((run.path / "results.json").exists(), f"{run.path} is not a finished run")
    first = runs[0].description()
    key = look_up("kind of run to merge", first["experiment"], DIVIDED_BY)
    ours, owners = _identity(first, key), dict[int, Run]()
    for run in runs:
        theirs = _identity(run.description(), key)
        changes = [name for name in {**ours, **theirs} if ours.get(name) != theirs.get(name)]
        require(not changes, f"{run.path} and {runs[0].path} differ in {', '.join(changes[:6])}")
        for number in run.description()["config"][key]:
            other = owners.setdefault(number, run)
            require(other is run, f"{other.path} and {run.path} both have {key[:-1]} {number}")
    digests = {name: digest for name, digest in first["digests"].items() if f"the {name}" in ours}
    return first | {"config": first["config"] | {key: sorted(owners)}, "digests": digests}


def _files_under(folder: epath.Path, above: str = "") -> Iterator[str]:
    for path in sorted(folder.iterdir(), key=str):
        if path.is_dir():
            yield from _files_under(path, f"{above}{path.name}/")
        elif not path.name.startswith("."):
            yield above + path.name


def gather_runs(sources: Sequence[files.PathLike], workdir: files.PathLike) -> Row:
    """Fills `workdir` as if one job had finished every stage, and returns its `config.json`.

    The experiment's `run` then has only the results and the report left to write. The sources are
    only read, and a call that was cut short can be repeated.
    """
    require(len(sources) > 1, "name two or more runs to merge")
    runs, target = [Run(files.absolute(source)) for source in sources], files.absolute(workdir)
    description = _joined(runs)
    key = DIVIDED_BY[description["experiment"]]
    runs.sort(key=lambda run: min(run.description()["config"][key]))
    require_unused(target, unless="config.json")
    if (target / "config.json").exists():
        same = Run(target).description()["config"] == description["config"]
        require(same, f"{target} belongs to another run; choose another --workdir")
    target.mkdir(parents=True, exist_ok=True)
    with lock(target):
        files.write_json(target / "config.json", description)
        copied: set[str] = set()  # What all jobs share, such as a reference, comes from the first.
        for run in runs:
            names = [x for x in _files_under(run.path) if x.startswith((key[:-1], "stages/"))]
            # A marker commits a stage's files, so it comes after them.
            for name in sorted(set(names) - copied, key=lambda x: (x.startswith("stages/"), x)):
                files.write(target / name, files.read(run.path / name))
            copied |= set(names)
        curves = (json.dumps(line) + "\n" for run in runs for line in run.curves())
        files.write(target / "metrics.jsonl", "".join(curves))
    return description
