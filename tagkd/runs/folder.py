"""A run's folder: who owns it, which stages are finished, and its curves and results."""

import contextlib
import dataclasses
import functools
import hashlib
import importlib.metadata
import json
import os
import platform
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import filelock
from etils import epath

import tagkd
from tagkd.core import files, model_files
from tagkd.core.console import log
from tagkd.core.errors import DamagedError, UserError, require
from tagkd.core.model_files import ModelFiles
from tagkd.core.settings import changed_keys, flatten, from_config
from tagkd.runs import curves, hosts, stages
from tagkd.runs.stages import CONFIG_COPY, RESULTS_SEAL, Marker, StageLog, marker_file
from tagkd.runs.upgrade import current_config, upgraded_files, with_later_scores

FORMAT = 1
PREDICTIONS = "predictions.csv"
Row = dict[str, Any]

_LIBRARIES = ("jax", "flax", "optax", "orbax-checkpoint", "transformers", "numpy", "scikit-learn")
_ABOUT_THE_MACHINE = ("accumulate", "checkpoint_seconds")  # Keys that change no result.
_MOVABLE_FOLDERS = {"distill.teacher_run"}  # A digest tells what is in them.
_LOCK = ".lock"
_FIX = "choose another --workdir"


@dataclasses.dataclass(frozen=True)
class Run:
    """A run's folder. Reading needs no lock; to write, get one from `open_run`.

    Files are named by their paths within it. In a job of several processes the leader alone touches
    them, and tells the others what it read, so all must make the same calls in the same order.
    """

    path: epath.Path

    @functools.cached_property
    def _stages(self) -> StageLog:
        return StageLog(self.path, self._read_if_there)

    @functools.cached_property
    def _upgraded(self) -> dict[str, bytes]:
        return upgraded_files(self.path)

    def _read_if_there(self, name: str) -> bytes | None:
        return self._upgraded.get(name) or files.read_if_there(self.path / name)

    @hosts.by_leader
    def has(self, name: str) -> bool:
        """Whether a file or a folder is there."""
        return files.exists(self.path / name)

    @hosts.by_leader
    def read(self, name: str) -> bytes:
        """The content of a file."""
        return self._upgraded.get(name) or files.read(self.path / name)

    @hosts.by_leader
    def write(self, name: str, content: bytes | str) -> None:
        """Replaces a file, whole or not at all. Any stage in progress answers for it."""
        self._stages.write(self.path / name, content, is_private=name != "results.json")

    @hosts.by_leader
    def write_aside(self, name: str, content: bytes) -> None:
        """Replaces a file that belongs to no stage, whole or not at all."""
        files.write(self.path / name, content)

    @hosts.by_leader
    def remove_scratch(self, name: str) -> None:
        """Removes a finished stage's scratch folder, and its parent if that leaves it empty."""
        folder = self.path / name
        if folder.exists():
            folder.rmtree()
            if folder.parent.exists() and not any(folder.parent.iterdir()):
                folder.parent.rmdir()

    @hosts.by_leader
    def save_model(self, name: str, model: ModelFiles) -> None:
        """Writes a model's folder."""
        model_files.save(self.path / name, model, self._stages.write)

    def load_model(self, name: str) -> ModelFiles:
        """Reads a model's folder."""
        return model_files.load(self.path / name, hosts.by_leader(files.read_if_there))

    def _read_json(self, name: str, *keys: str) -> Row:
        content = files.parse_json(self.read(name), self.path / name, FORMAT)
        if absent := [key for key in keys if key not in content]:
            raise DamagedError(f"{self.path / name} is damaged: it has no {absent[0]!r}")
        return content

    @hosts.by_leader
    def description(self) -> Row:
        """The content of `config.json`, as it was written."""
        if copy := self._stages.marker(CONFIG_COPY):
            return copy.result
        return self._read_json("config.json", "experiment", "config", "digests")

    def stage(
        self,
        name: str,
        compute: Callable[[], Row],
        needs: Sequence[str] = (),
    ) -> Row:
        """The result of `compute`, which is skipped if it has finished before and still stands.

        Args:
            name: The stage's.
            compute: It may write files and curves. The marker, written last, records them, and the
                stage is made again if one of its files is later missing or damaged.
            needs: The stages that it is made from. It is made again if one of them has changed.
        """
        if self._begin_stage(name, needs):
            self._finish_stage(name, compute(), needs)
        return self.stage_result(name)

    def stages(self, work: Mapping[str, Callable[[], Row]]) -> list[Row]:
        """The results of stages whose list depends on what each host has installed."""
        hosts.require_same({"the stages that their resources allow": list(work)})
        for name, compute in work.items():
            if self._begin_stage(name, is_optional=True):
                self._finish_stage(name, compute())
        return [self.stage_result(name) for name in work]

    @hosts.by_leader
    def _begin_stage(
        self,
        name: str,
        needs: Sequence[str] = (),
        is_optional: bool = False,
    ) -> bool:
        is_due = not is_optional and self.has("results.json")
        return self._stages.begin(name, needs, is_due)

    @hosts.by_leader
    def _finish_stage(self, name: str, result: Row, needs: Sequence[str] = ()) -> None:
        self._stages.finish(name, result, needs)

    @hosts.by_leader
    def has_finished(self, name: str, needs: Sequence[str] = ()) -> bool:
        """Whether `stage` would skip it."""
        return not self._stages.fault(name, needs)

    @hosts.by_leader
    def digest_of(self, names: Sequence[str]) -> str:
        """Tells one outcome of the named stages from another. It is empty if none has a digest."""
        digests = "".join(self._stages.digest(name) or "" for name in names)
        return hashlib.sha256(digests.encode()).hexdigest()[:8] if digests else ""

    @hosts.by_leader
    def reopen_stage(self, name: str) -> None:
        """Removes a stage's marker, so that it is computed again."""
        self._stages.reopen(name)

    @hosts.by_leader
    def stage_result(self, name: str) -> Row:
        """The result of a finished stage."""
        return Marker.decode(self.read(marker_file(name)), self._stages.path(name)).result

    def curves(self) -> list[Row]:
        """The lines of `metrics.jsonl` that can be read."""
        stored = self.read(curves.NAME) if self.has(curves.NAME) else b""
        return curves.points(curves.parse(stored).values())

    @hosts.by_leader
    def write_curve(self, owner: Row, points: Sequence[Row]) -> None:
        """Sets the curve of `owner`, so that steps which are repeated after a crash stand once."""
        name = " ".join(f"{key}={value}" for key, value in owner.items())
        lines = [json.dumps({"curve": name} | owner | point) + "\n" for point in points]
        if lines:
            self._stages.write_curve(name, "".join(lines))

    def results(self) -> Row:
        """The content of `results.json`."""
        return with_later_scores(self._read_json("results.json", "dataset", "rows"))

    def write_results(
        self, dataset: str, rows: Sequence[Row], doubts: Sequence[str] = (), **more: Any
    ) -> Row:
        """Writes `results.json`, and returns its content. Warns of any `doubts` about them."""
        results = {"format": FORMAT, "dataset": dataset, "rows": list(rows), **more}
        if checksums := self._checksums_of_predictions():
            results["checksums"] = checksums
        if doubts:
            results["doubts"] = list(doubts)
        for doubt in doubts:
            log.warning("%s", doubt)
        self.store_results(results)
        return results

    @hosts.by_leader
    def store_results(self, results: Row) -> None:
        """Writes `results.json` as it is given, and a checksum that shows any later change."""
        text = files.json_text(results)
        self.write("results.json", text)
        seal = Marker({"checksum": stages.checksum(json.loads(text))})
        files.write(self._stages.path(RESULTS_SEAL), seal.encode())

    @hosts.by_leader
    def _checksums_of_predictions(self) -> dict[str, str]:
        written = self._stages.written.items()
        return {name: checksum for name, checksum in written if name.endswith(PREDICTIONS)}

    @hosts.by_leader
    def check_results(self) -> None:
        """Requires the results, and the tables of predictions, to be as the run wrote them."""
        results = self._read_json("results.json", "dataset", "rows")
        fault = self._stages.fault_among(results.get("checksums", {}))
        seal = self._stages.marker(RESULTS_SEAL)
        if seal and seal.result["checksum"] != stages.checksum(results):
            fault = "results.json has been altered"
        if fault:
            raise DamagedError(f"in {self.path}, {fault}; the run's own command mends it")

    @hosts.by_leader
    def write_report(self, render: Callable[["Run"], str]) -> None:
        """Writes as `report.html` the page that `render` makes of this folder."""
        self.write("report.html", render(self))


def finished_run(folder: files.PathLike, *experiments: str) -> Run:
    """The run in `folder`, to be read. It must be one of `experiments`, and have its results."""
    run = Run(files.absolute(folder))
    describe_finished(run, *experiments)
    return run


def describe_finished(run: Run, *experiments: str) -> Row:
    """The content of `config.json`, of a run that is one of `experiments` and has its results."""
    require(run.has("."), f"no such run folder: {run.path}")
    description = run.description() if _is_described(run) else {}
    require(
        description.get("experiment") in experiments,
        f"{run.path} is not the folder of a {' or '.join(experiments)} run",
    )
    require(
        run.has("results.json"), f"{run.path} is not a finished run; its own command resumes it"
    )
    return description


@hosts.by_leader
def described(workdir: files.PathLike) -> Row | None:
    """The content of `config.json`, if the folder holds a run."""
    run = Run(files.absolute(workdir))
    return run.description() if _is_described(run) else None


def identifying_keys(kind: type, config: Any) -> Row:
    """The flat config that tells one run from another. Keys that `config` lacks have defaults."""
    keys = flatten(dataclasses.asdict(from_config(kind, config)))
    for key in keys.keys() & _MOVABLE_FOLDERS:
        keys[key] = os.path.basename(keys[key])
    return {k: v for k, v in keys.items() if k.rpartition(".")[2] not in _ABOUT_THE_MACHINE}


def library_versions() -> dict[str, str]:
    """The versions of Python, tagkd and the libraries that affect results."""
    versions = {name: importlib.metadata.version(name) for name in _LIBRARIES}
    return {"python": platform.python_version(), "tagkd": tagkd.__version__, **versions}


@contextlib.contextmanager
def open_run(
    workdir: files.PathLike,
    experiment: str,
    settings: Any,
    digests: Mapping[str, str],
    devices: Sequence[str],
    followed: str = "",
) -> Iterator[Run]:
    """Creates or resumes a run, and keeps other jobs out of its folder until the block ends.

    A run's identity is its `settings` (a dataclass) and the `digests` of its inputs. A folder that
    holds anything else is refused, and is left untouched. Only the digest named `followed` may
    change: the stages that are made from others, such as students, are then made again.
    """
    run = Run(files.absolute(workdir))
    config = dataclasses.asdict(settings)
    hosts.require_same({"experiment": experiment, **flatten(config), **digests})

    description = {
        "format": FORMAT,
        "experiment": experiment,
        "config": config,
        "digests": dict(digests),
        "versions": library_versions(),
        "devices": list(devices),
    }

    fixed = {name: digest for name, digest in digests.items() if name != followed}

    @hosts.by_leader
    def take(held: contextlib.ExitStack) -> None:
        _check_owner(run, experiment, settings, fixed)
        run.path.mkdir(parents=True, exist_ok=True)
        held.enter_context(lock(run.path))
        if _is_described(run):
            _check_owner(run, experiment, settings, fixed)  # Another job may have got in first.
        else:
            files.write_json(run.path / "config.json", description)
        _store_upgrade(run)
        _keep_description(run)
        if followed in digests:
            _follow(run, followed, digests[followed])
        held.callback(run._stages.curve_file.flush)

    with contextlib.ExitStack() as held:
        take(held)
        yield run


@hosts.by_leader
def _is_described(run: Run) -> bool:
    return run.has("config.json") or files.exists(run._stages.path(CONFIG_COPY))


def _store_upgrade(run: Run) -> None:
    """Writes the files that were in an earlier format. Markers come last, as they commit others."""
    upgraded = upgraded_files(run.path)
    for name in sorted(upgraded, key=lambda name: name.startswith(stages.FOLDER)):
        files.write(run.path / name, upgraded[name], is_private=name != "config.json")
    run._upgraded.clear()


def _keep_description(run: Run) -> None:
    """Makes `config.json` and its copy from each other. Without one, no run could be resumed."""
    copy = run._stages.marker(CONFIG_COPY)
    path = run.path / "config.json"
    if copy is None:
        files.write(run._stages.path(CONFIG_COPY), Marker(run.description()).encode())
    elif files.read_if_there(path) != files.json_text(copy.result).encode():
        log.warning("making config.json again: it is missing or has changed")
        files.write_json(path, copy.result)


def _follow(run: Run, name: str, digest: str) -> None:
    """The new digest is stored last, so that a crash leaves nothing of the old one standing."""
    description = run.description()
    if description["digests"].get(name) == digest:
        return
    log.warning("the %s has changed, so what %s learnt from it is made again", name, run.path)
    (run.path / "results.json").unlink(missing_ok=True)
    run._stages.reopen_dependants()
    for pattern in ("split*/checkpoints", "split*/seed*/checkpoints"):
        for checkpoints in list(run.path.glob(pattern)):
            checkpoints.rmtree()
    description["digests"][name] = digest
    files.write(run._stages.path(CONFIG_COPY), Marker(description).encode())
    files.write_json(run.path / "config.json", description)


@hosts.by_leader
def check_run(workdir: files.PathLike, experiment: str, settings: Any) -> None:
    """Refuses a folder as `open_run` would, before the work that it takes to know the digests."""
    _check_owner(Run(files.absolute(workdir)), experiment, settings, {})


def require_unused(folder: epath.Path, unless: str) -> None:
    """Requires a folder to be absent or empty, unless it has the file that marks it as ours."""
    if files.exists(folder):
        require(folder.is_dir(), f"{folder} is a file, not a folder; {_FIX}")
        strangers = [path.name for path in files.children(folder) if not path.name.startswith(".")]
        ours = unless in strangers or not strangers
        require(ours, f"{folder} is not empty and is not a run's folder of this kind; {_FIX}")


def _check_owner(run: Run, experiment: str, settings: Any, digests: Mapping[str, str]) -> None:
    if not _is_described(run):
        require_unused(run.path, unless="config.json")
        return
    stored = run.description()
    require(
        stored.get("experiment") == experiment,
        f"{run.path} belongs to a {stored.get('experiment')!r} run; {_FIX}",
    )
    ours = identifying_keys(type(settings), settings)
    theirs = identifying_keys(type(settings), current_config(stored))
    changes = [f"{k} is {theirs[k]!r} there, {ours[k]!r} here" for k in changed_keys(ours, theirs)]
    changes = changes or [
        f"the {name} has changed"
        for name, digest in digests.items()
        if stored["digests"].get(name, digest) != digest
    ]
    require(not changes, f"{run.path} belongs to another config: {'; '.join(changes)}; {_FIX}")


@contextlib.contextmanager
def lock(folder: epath.Path) -> Iterator[None]:
    """Keeps other jobs out of `folder` until the block or the process ends."""
    if not files.is_local(folder):  # Object stores have no lock that ends with its process.
        yield
        return
    held = filelock.FileLock(str(folder / _LOCK))
    try:
        held.acquire(timeout=0)
    except filelock.Timeout as error:
        raise UserError(f"another job is running in {folder}") from error
    try:
        yield
    finally:
        held.release()
