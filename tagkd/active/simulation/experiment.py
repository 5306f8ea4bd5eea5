"""The active-learning experiment: each method against a simulated oracle, for each seed."""

import dataclasses
import functools
from typing import Any

from tagkd.active.methods import catalog, default
from tagkd.active.settings import ActiveSettings, DefaultSettings
from tagkd.active.simulation.problem import load_problem
from tagkd.active.simulation.trial import SeedRun, table_points
from tagkd.core import files
from tagkd.core.console import log
from tagkd.core.errors import some
from tagkd.core.settings import from_config
from tagkd.reports import active as report
from tagkd.runs import doubts
from tagkd.runs.code_digests import users_digest
from tagkd.runs.folder import Row, Run, check_run, described, open_run
from tagkd.training import distributed, parallel


@distributed.together()
def run(config: Any, workdir: files.PathLike) -> Row:
    """Runs or resumes the experiment in `workdir`, and returns the content of `results.json`.

    Args:
        config: A `ActiveSettings`, or a `ConfigDict` or mapping with any of its keys.
        workdir: The run's folder. Every input is checked before anything is written there.
    """
    settings = _keeping_defaults(from_config(ActiveSettings, config), workdir)
    check_methods(settings)
    code = _code_digests(settings)
    stored = dataclasses.replace(
        settings, data=files.with_absolute_paths(settings.data, "path", "features", "yfcc_metadata")
    )
    check_run(workdir, "active", stored)  # Before the features, which can take long.
    problem = load_problem(settings)
    for name in settings.methods:
        catalog.check_pool_size(name, len(problem.train))

    devices = parallel.describe_devices()
    with open_run(workdir, "active", stored, problem.digests() | code, devices) as folder:
        sizes = problem.sizes()
        log.info(
            "%s: %d photos in the pool, %d held out, %d classes", problem.name, *sizes.values()
        )
        _forget_outdated(folder, settings)
        rows = []
        spaces = []
        for seed in settings.seeds:
            trial = SeedRun(problem, settings, seed, folder)
            rows += _method_rows(trial, folder)
            if settings.sweep_dimensions:
                spaces += _space_rows(trial, folder)
            if seed == settings.seeds[0]:
                folder.stage("exhibits", trial.figures)
            folder.remove_scratch(f"seed{seed}/{catalog.SCRATCH}")
        results = folder.write_results(
            problem.name,
            rows,
            doubts.of_methods(rows, problem.classes, problem.labels[problem.test]),
            spaces=spaces,
            sizes=sizes,
            table_points=table_points(settings),
            notes=report.notes(dataclasses.asdict(settings)),
        )
        folder.write_report(report.render)
    return results


def _keeping_defaults(settings: ActiveSettings, workdir: files.PathLike) -> ActiveSettings:
    """A run from before `default.smoothing` keeps the defaults of its time, which were others."""
    stored = (described(workdir) or {"config": {}})["config"].get("default")
    if not stored or "smoothing" in stored or settings.default != DefaultSettings():
        return settings
    return dataclasses.replace(settings, default=from_config(DefaultSettings, stored))


def check_methods(settings: ActiveSettings) -> None:
    """Refuses a method that there is not."""
    for name in settings.methods:
        catalog.check_name(name, catalog.REFERENCES)


def _code_digests(settings: ActiveSettings) -> dict[str, str]:
    """Of the user's own strategies among the methods. They are part of the run's identity."""
    digests = {}
    for name, query in catalog.OWN_STRATEGIES.items():
        if name in settings.methods:
            digest = users_digest(f"the strategy {name!r}", query, [query])
            digests[f"code of the strategy {name}"] = digest
    return digests


def _forget_outdated(folder: Run, settings: ActiveSettings) -> None:
    """Has an earlier version's stages of the default methods measured again, if any is to come.

    One table must not hold two methods under one name. Where all are finished, they all stand.
    """
    names = [name for name in settings.methods if catalog.learns_as_default(name)]
    stages = [f"seed{seed}/{name}" for seed in settings.seeds for name in names]
    finished = [stage for stage in stages if folder.has_finished(stage)]
    outdated = [x for x in finished if folder.stage_result(x).get("version", 1) != default.VERSION]
    if outdated and len(outdated) < len(stages):
        log.warning("measuring again what another version of the method began: %s", some(outdated))
        for stage in outdated:
            folder.reopen_stage(stage)


def _method_rows(trial: SeedRun, folder: Run) -> list[Row]:
    """The results rows of one seed. The entropy histograms go to `metrics.jsonl`."""
    rows = []
    for name in trial.settings.methods:
        # Without errors in the oracle, `full` is the same for every seed.
        shared = name == "full" and not trial.settings.oracle.error_rate
        stage = name if shared else f"seed{trial.seed}/{name}"
        points = folder.stage(stage, functools.partial(_measure, trial, name, folder))["points"]
        rows += [{"method": name, "seed": trial.seed, **point} for point in points]
    log.info("seed %d is done", trial.seed)
    return rows


def _space_rows(trial: SeedRun, folder: Run) -> list[Row]:
    """One seed's rows of the paper's Table 1: ridge at each penalty, and the VAE at each d."""
    rows = []
    for penalty in trial.settings.ridge_penalties:
        measure = functools.partial(trial.ridge_space, penalty)
        rows.append(folder.stage(f"seed{trial.seed}/ridge-{penalty!r}", measure))
    for dimensions in trial.settings.sweep_dimensions:
        measure = functools.partial(trial.vae_space, dimensions)
        rows.append(folder.stage(f"seed{trial.seed}/vae-{dimensions}", measure))
    return rows


def _measure(trial: SeedRun, name: str, folder: Run) -> Row:
    points = trial.measure(name)
    if name not in catalog.REFERENCES:
        folder.write_curve({"method": name, "seed": trial.seed}, points)
    result: Row = {"points": [{k: v for k, v in x.items() if k != "entropies"} for x in points]}
    if catalog.learns_as_default(name):
        result["version"] = default.VERSION
    return result
