"""Calibration, attacks and emotion, on the models of a finished `kd` run. Nothing is retrained."""

import dataclasses
import functools
import hashlib
import json
from collections.abc import Callable, Sequence
from typing import Any

from tagkd.core import files
from tagkd.core.errors import require
from tagkd.core.settings import from_config
from tagkd.data import catalogue
from tagkd.data.datasets.dataset import make_split
from tagkd.data.resources import nrc, wordnet
from tagkd.privacy.analyses import attacks, calibration, emotions
from tagkd.privacy.experiments.split_run import SplitRun
from tagkd.privacy.jobs import PretrainedModels
from tagkd.privacy.settings import AnalysisSettings, KdSettings
from tagkd.privacy.synonyms import Synonyms, half_of
from tagkd.reports import analyze as report
from tagkd.runs import doubts, trainings
from tagkd.runs.folder import Row, Run, finished_run, open_run
from tagkd.runs.upgrade import current_config
from tagkd.training import distributed, parallel


@dataclasses.dataclass
class _Work:
    """The stages to run, by name, and a note on each analysis that lacks its resource."""

    stages: dict[str, Callable[[], Row]] = dataclasses.field(default_factory=dict)
    notes: list[str] = dataclasses.field(default_factory=list)


@distributed.together()
def run(config: Any, workdir: files.PathLike, source: files.PathLike) -> Row:
    """Analyses the `kd` run in `source`, and returns the content of `workdir`'s `results.json`.

    An analysis whose resource is missing is skipped, and runs once a later call has it.
    """
    settings = from_config(AnalysisSettings, config)
    studied = finished_run(source, "kd")
    studied_settings = from_config(KdSettings, current_config(studied.description()))
    split_runs = _reopen(studied, studied_settings)
    trained = studied_settings.models
    absent = [model for model in settings.models if model not in trained]
    require(not absent, f"the run has no model {absent[:1]}; it has {', '.join(trained)}")
    settings = dataclasses.replace(settings, models=settings.models or trained)
    for stage in (f"split{x.number}/{model}" for x in split_runs for model in settings.models):
        is_whole = studied.has_finished(stage)
        require(is_whole, f"{studied.path / stage} is damaged; its run's command mends it")

    work = _Work()
    if "calibration" in settings.analyses:
        _add_calibration(work, settings, split_runs)
    if "attack" in settings.analyses:
        _add_attacks(work, settings, split_runs)
    if "emotion" in settings.analyses:
        _add_emotion(work, settings, split_runs)

    # Which analyses run, and with what resources, is no part of the identity: stages name those.
    identity = dataclasses.replace(
        settings, analyses=AnalysisSettings().analyses, nrc_path="", wordnet_path=""
    )
    studied.check_results()
    analysed = studied.results()
    overlap = analysed.get("overlap", {})
    doubted = doubts.of_splits(studied, [x.training for x in split_runs], overlap)
    digests = {"analysed run": _digest_of_results(analysed)}
    with open_run(workdir, "analyze", identity, digests, parallel.describe_devices()) as folder:
        found: dict[str, list[Row]] = {"rows": [], "reliability": [], "flips": []}
        for result in folder.stages(work.stages):
            for key, entries in result.items():
                found[key] += entries
        results = folder.write_results(
            analysed["dataset"], doubts=doubted, notes=work.notes, **found
        )
        folder.write_report(report.render)
    return results


def _reopen(source: Run, settings: KdSettings) -> list[SplitRun]:
    """The splits of a finished run, each with its first seed, if its data is still what it was."""
    dataset = catalogue.load_dataset(settings.data)
    unchanged = dataset.photos.digest() == source.description()["digests"]["data"]
    require(unchanged, f"{dataset.name} has changed since the run in {source.path}")
    pretrained = PretrainedModels(settings, dataset.photos)
    split_runs = []
    for training in trainings.planned(settings.splits, settings.seeds[:1]):
        split = make_split(dataset, training.split, settings.data, settings.seed)
        split_runs.append(SplitRun(source, training, dataset.photos, split, pretrained))
    return split_runs


def _add_calibration(
    work: _Work, settings: AnalysisSettings, split_runs: Sequence[SplitRun]
) -> None:
    for split_run in split_runs:
        for model in settings.models:
            measure = functools.partial(calibration.measure, split_run, model)
            work.stages[f"calibration/{split_run.number}-{model}"] = measure


def _add_attacks(work: _Work, settings: AnalysisSettings, split_runs: Sequence[SplitRun]) -> None:
    path = settings.wordnet_path or wordnet.find_wordnet()
    if not path:
        work.notes.append(f"The synonym attack is skipped: {wordnet.ADVICE}.")
    synonyms: Synonyms | None = functools.cache(wordnet.WordNet(path)) if path else None
    if synonyms and settings.attack.held_out:
        synonyms = half_of(synonyms, held_out=True)
    folder = "attacks" if path else "random-attack"
    for split_run in split_runs[: settings.attack.splits]:
        for model in settings.models:
            measure = functools.partial(attacks.measure, split_run, model, settings, synonyms)
            work.stages[f"{folder}/{split_run.number}-{model}"] = measure


def _add_emotion(work: _Work, settings: AnalysisSettings, split_runs: Sequence[SplitRun]) -> None:
    if not settings.nrc_path:
        work.notes.append(f"Emotion is skipped: {nrc.ADVICE}.")
        return
    lexicon = nrc.read_lexicon(settings.nrc_path)
    digest = _digest({word: sorted(categories) for word, categories in lexicon.items()})
    measure = functools.partial(emotions.measure, split_runs[0].photos, lexicon, settings)
    work.stages[f"emotion/{digest[:16]}"] = measure


def _digest_of_results(results: Row) -> str:
    """Without what a run may gain later, with the same models."""
    lasting = {k: v for k, v in results.items() if k not in ("doubts", "checksums", "overlap")}
    lasting["rows"] = [{k: v for k, v in row.items() if k != "f1_macro"} for row in results["rows"]]
    return _digest(lasting)


def _digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
