"""Gathers the finished stages of jobs that ran different splits, or seeds, of one experiment."""

import json
from collections.abc import Iterator, Mapping, Sequence

from etils import epath

from tagkd.core import files
from tagkd.core.errors import look_up, require
from tagkd.core.runs import Row, Run, finished_run, identifying_keys, lock, require_unused
from tagkd.core.settings import changed_keys

# For each experiment, its class of settings, and the key of theirs over which it may be divided.
Kinds = Mapping[str, tuple[type, str]]


def _identity(description: Row, kinds: Kinds) -> Row:
    kind, _ = look_up("kind of run to merge", description["experiment"], kinds)
    config = identifying_keys(kind, description["config"])
    digests = {f"the {name}": digest for name, digest in description["digests"].items()}
    digests.pop("the teacher run", None)  # It covers only the job's own splits.
    return {"experiment": description["experiment"], **config, **digests}


def _joined(stored: Sequence[tuple[Run, Row]], kinds: Kinds) -> Row:
    """From each run's `config.json`, that of one job that did the work of them all."""
    first_run, first = stored[0]
    ours, owners = _identity(first, kinds), dict[int, Run]()
    _, key = kinds[first["experiment"]]
    for run, description in stored:
        require(
            description["experiment"] == first["experiment"],
            f"{run.path} is a run of {description['experiment']}, "
            f"and {first_run.path} of {first['experiment']}",
        )
        changes = [x for x in changed_keys(ours, _identity(description, kinds)) if x != key]
        require(
            not changes, f"{run.path} and {first_run.path} differ in {' and '.join(changes[:6])}"
        )
        for number in description["config"][key]:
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


def gather_runs(sources: Sequence[files.PathLike], workdir: files.PathLike, kinds: Kinds) -> Row:
    """Fills `workdir` as if one job had finished every stage, and returns its `config.json`.

    The experiment's `run` then has only the results and the report left to write. The sources are
    only read, and a call that was cut short can be repeated.
    """
    require(len(sources) > 1, "name two or more runs to merge")
    runs, target = [finished_run(source, *kinds) for source in sources], files.absolute(workdir)
    stored = [(run, run.description()) for run in runs]
    description = _joined(stored, kinds)
    _, key = kinds[description["experiment"]]
    runs = [run for run, _ in sorted(stored, key=lambda pair: min(pair[1]["config"][key]))]
    require_unused(target, unless="config.json")
    if (target / "config.json").exists():
        same = _identity(Run(target).description(), kinds) == _identity(description, kinds)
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
