"""Calibration, attacks and emotion, on the models of a finished `kd` run. Nothing is retrained."""

import dataclasses
import functools
import hashlib
import json
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tagkd.core import files
from tagkd.core.calibration import Reliability, calibration_scores
from tagkd.core.console import log
from tagkd.core.errors import require
from tagkd.core.odds import probabilities
from tagkd.core.runs import Row, Run, finished_run, open_run
from tagkd.core.settings import from_config
from tagkd.data import catalogue, cleaning
from tagkd.data.datasets.examples import Examples
from tagkd.data.labels import LABEL_NAMES
from tagkd.data.resources import nrc, wordnet
from tagkd.privacy.analyses import attacks, emotions
from tagkd.privacy.experiments.stages import SplitRun
from tagkd.privacy.jobs import Pretrained
from tagkd.privacy.settings import AnalysisSettings, Settings
from tagkd.reports import analyze as report
from tagkd.training import distributed, parallel


def _reopen(source: Run) -> list[SplitRun]:
    """The splits of a finished run, if its data is still what it was."""
    description = source.description()
    settings = from_config(Settings, description["config"])
    dataset = catalogue.load_dataset(settings.data)
    unchanged = dataset.photos.digest() == description["digests"]["data"]
    require(unchanged, f"{dataset.name} has changed since the run in {source.path}")
    photos, pretrained = dataset.photos, Pretrained(settings, dataset.photos)
    return [
        SplitRun(
            source,
            k,
            photos,
            catalogue.make_split(dataset, k, settings.data, settings.seed),
            settings,
            pretrained,
        )
        for k in settings.splits
    ]


def _calibration(part: SplitRun, model: str) -> Row:
    labels, log_odds = (
        part.photos.labels[part.split.test],
        part.log_odds(model, "test").astype(float),
    )
    row: Row = {"analysis": "calibration", "model": model, "split": part.number}
    row["temperature"], bins = part.load(model).calibration.temperature, []
    for suffix, scores in (("", log_odds), ("_scaled", log_odds / row["temperature"])):
        row |= {name + suffix: value for name, value in calibration_scores(labels, scores).items()}
        sums = dataclasses.asdict(Reliability.of(labels, probabilities(scores)))
        bins.append(
            {"model": model, "scaled": bool(suffix), **{k: v.tolist() for k, v in sums.items()}}
        )
    return {"rows": [row], "reliability": bins}


def _attack(
    part: SplitRun,
    model: str,
    settings: AnalysisSettings,
    synonyms: Callable[[str], Sequence[str]] | None,
) -> Row:
    """Every model gets the same photos and the same random replacements."""
    test, attack = part.split.test, settings.attack
    right = [
        (part.log_odds(name, "test") >= 0) == part.photos.labels[test] for name in settings.models
    ]
    rng = np.random.default_rng([settings.seed, part.number])
    chosen = rng.permutation(test[np.all(right, axis=0)])
    if not len(chosen):
        log.warning("split %d: no test photo is judged rightly by every model", part.number)
        return {}
    vocabulary = cleaning.vocabulary(part.photos.take(part.split.train).tags, attack.min_count)[1:]
    decide, rows, flips = attacks.Decisions(part.load(model).classifier.log_odds), [], []
    samples = {
        "paper": (attack.photos, attack.draws),
        "large": (attack.large_photos, attack.large_draws),
    }
    for sample, (count, draws) in samples.items():
        photos = part.photos.take(chosen[:count])
        tried = {
            "random": [
                t for _ in range(draws) for t in attacks.random_attack(photos.tags, vocabulary, rng)
            ]
        }
        if synonyms:
            tried["synonym"] = attacks.synonym_attack(photos.tags, synonyms, decide)
        for name, lists in tried.items():
            decisions = decide(lists).reshape(-1, len(photos))
            owner = {"model": model, "split": part.number, "attack": name}
            sizes = {"sample": sample, "photos": len(photos), "draws": len(decisions)}
            rows.append(
                {
                    "analysis": "attack",
                    **owner,
                    **sizes,
                    **attacks.attack_scores(photos.labels, decisions),
                }
            )
            if sample == "large":
                flips += [owner | flip for flip in _examples(photos, lists, decisions[0])]
    return {"rows": rows, "flips": flips}


def _examples(
    photos: Examples, attacked: Sequence[cleaning.Tags], decisions: np.ndarray
) -> list[Row]:
    examples = []
    for photo in np.flatnonzero(decisions != photos.labels)[:3].tolist():
        changes = [
            pair
            for pair in zip(photos.tags[photo], attacked[photo], strict=True)
            if len(set(pair)) > 1
        ]
        label, tags = LABEL_NAMES[photos.labels[photo]], ", ".join(photos.tags[photo])
        examples += [{"label": label, "old": old, "new": new, "tags": tags} for old, new in changes]
    return examples


def _emotion(
    photos: Examples, lexicon: dict[str, frozenset[str]], settings: AnalysisSettings
) -> Row:
    rows, rng = [], np.random.default_rng(settings.seed)
    members = [np.flatnonzero(photos.labels == label) for label in range(2)]
    count = min(settings.emotion_photos, *map(len, members))
    for label, own in zip(LABEL_NAMES, members, strict=True):
        tags = photos.take(rng.permutation(own)[:count]).tags
        for counting in emotions.COUNTINGS:
            owner = {"analysis": "emotion", "counting": counting, "label": label, "photos": count}
            for categories in (nrc.EMOTIONS, nrc.SENTIMENTS):
                rows += [
                    owner | row for row in emotions.shares(tags, lexicon, categories, counting, rng)
                ]
    if not rows:
        log.warning("no tag is in the lexicon, so there are no emotion shares")
    return {"rows": rows}


@distributed.together()
def run(config: Any, workdir: files.PathLike, source: files.PathLike) -> Row:
    """Analyses the `kd` run in `source`, and returns the content of `workdir`'s `results.json`.

    An analysis whose resource is missing is skipped, and runs once a later call has it.
    """
    settings, studied = from_config(AnalysisSettings, config), finished_run(source, "kd")
    parts = _reopen(studied)
    trained = parts[0].settings.models
    absent = [model for model in settings.models if model not in trained]
    require(not absent, f"the run has no model {absent[:1]}; it has {', '.join(trained)}")
    settings = dataclasses.replace(settings, models=settings.models or trained)

    stages: dict[str, Callable[[], Row]] = {}
    skipped = []
    if "calibration" in settings.analyses:
        for part in parts:
            for model in settings.models:
                stages[f"calibration/{part.number}-{model}"] = functools.partial(
                    _calibration, part, model
                )
    if "attack" in settings.analyses:
        path = settings.wordnet_path or wordnet.find_wordnet()
        synonyms = functools.cache(wordnet.WordNet(path)) if path else None
        skipped += [f"The synonym attack is skipped: {wordnet.ADVICE}."] * (not path)
        for part in parts[: settings.attack.splits]:
            for model in settings.models:
                name = f"{'attacks' if path else 'random-attack'}/{part.number}-{model}"
                stages[name] = functools.partial(_attack, part, model, settings, synonyms)
    if "emotion" in settings.analyses and settings.nrc_path:
        lexicon = nrc.read_lexicon(settings.nrc_path)
        name = f"emotion/{_digest({word: sorted(own) for word, own in lexicon.items()})[:16]}"
        stages[name] = functools.partial(_emotion, parts[0].photos, lexicon, settings)
    elif "emotion" in settings.analyses:
        skipped.append(f"Emotion is skipped: {nrc.ADVICE}.")

    # Which analyses run, and with what resources, is no part of the identity: stages name those.
    identity = dataclasses.replace(
        settings, analyses=AnalysisSettings().analyses, nrc_path="", wordnet_path=""
    )
    digests = {"analysed run": _digest(studied.results())}
    with open_run(workdir, "analyze", identity, digests, parallel.describe_devices()) as folder:
        done = folder.stages(stages)
        found = {
            key: [x for stage in done for x in stage.get(key, [])]
            for key in ("rows", "reliability", "flips")
        }
        results = folder.write_results(studied.results()["dataset"], notes=skipped, **found)
        folder.write_report(report.render)
    return results


def _digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
