"""The active-learning experiment: each method against a simulated oracle, for each seed."""

import dataclasses
import functools
from typing import Any

import numpy as np

from tagkd.active.classifier import ImageClassifier
from tagkd.active.engine import Engine
from tagkd.active.methods import catalog, semantic
from tagkd.active.rounds import NONE
from tagkd.active.settings import Settings
from tagkd.active.simulation import exhibits, references
from tagkd.active.simulation.problem import Problem, load_problem
from tagkd.core import files
from tagkd.core.console import log, progress
from tagkd.core.errors import require_choice
from tagkd.core.runs import Row, Run, check_run, open_run
from tagkd.core.settings import from_config
from tagkd.features.images import extract_features
from tagkd.models import hub
from tagkd.reports import active as report
from tagkd.training import distributed, loop, parallel

REFERENCES = ("trust_tags", "full")


def table_points(settings: Settings) -> list[int]:
    """The counts of labels that the table shows."""
    wanted = {0, 25, 50, 100, 200, *settings.report_at, settings.budget}
    return sorted(count for count in wanted if count <= settings.budget)


def curve_points(settings: Settings) -> list[int]:
    """Those, and about ten more at whole batches."""
    step = settings.batch_size * max(1, round(settings.budget / 10 / settings.batch_size))
    return sorted({*table_points(settings), *range(0, settings.budget, step)})


class Trial:
    """One seed's pool and oracle. What its methods share is made when the first needs it."""

    def __init__(self, problem: Problem, settings: Settings, seed: int, run: Run | None = None):
        self.problem, self.settings, self.seed, self._run = problem, settings, seed, run
        self.answers = problem.answers(settings.oracle.error_rate, seed)

    @functools.cached_property
    def frozen(self) -> tuple[catalog.Context, np.ndarray]:
        """The methods' context and the held-out features, from the pretrained image network."""
        problem, pool = self.problem, self.problem.pool(self.settings.data, self.seed)
        context = catalog.Context(pool, problem.classes, self.settings, self.seed)
        return context, problem.features[problem.test]

    @functools.cached_property
    def paper(self) -> tuple[catalog.Context, np.ndarray]:
        """The same for the paper's methods, after any fine-tuning of that network."""
        problem, settings, context = self.problem, self.settings.semantic, self.frozen[0]
        if not settings.fine_tune_epochs or problem.backbone is None:
            return self.frozen
        paths, pool = problem.paths(), context.pool
        folder = self._run.path / f"seed{self.seed}" / "checkpoints" if self._run else None
        vae, backbone = semantic.fine_tune(
            semantic.train_vae(pool, settings, self.seed),
            problem.backbone,
            pool,
            [paths[index] for index in problem.train],
            settings,
            self.seed,
            loop.Journal(f"seed {self.seed} fine-tuning", folder),
        )
        features = extract_features(paths, backbone).features
        pool = dataclasses.replace(pool, features=features[problem.train])
        context = dataclasses.replace(context, pool=pool, space=vae.embedding(pool.features))
        return context, features[problem.test]

    def _accuracy(self, predictions: np.ndarray) -> float:
        return float(np.mean(predictions == self.problem.labels[self.problem.test]))

    def curve(
        self, name: str, context: catalog.Context, held_out: np.ndarray
    ) -> tuple[list[Row], ImageClassifier]:
        """Runs a method to the budget. Returns its rows, and its last classifier."""
        settings, classes = self.settings, self.problem.classes
        method = catalog.METHODS[name](context)
        engine, embedded = (
            Engine(method, context.pool.features, self.seed),
            method.embedding(held_out),
        )
        most, rows = int((self.answers != NONE).sum()), []
        with progress(f"seed {self.seed} {name}", min(settings.budget, most), "labels") as bar:
            for count in sorted({min(point, most) for point in curve_points(settings)}):
                engine.simulate(self.answers, count, settings.batch_size)
                model = engine.state().model
                rows.append({
                    "labels": count,
                    "accuracy": self._accuracy((embedded @ model.weights).argmax(axis=1)),
                    "entropies": exhibits.entropy_histogram(engine.pool_logits()),
                    **({"trust": float(model.trust)} if name == "default" else {}),
                })  # fmt: skip
                bar.update(count - bar.n)
        return rows, ImageClassifier(classes, method.embedding, engine.weights())

    def measure(self, name: str) -> list[Row]:
        """The rows of a method or a reference. With a run, saves a method's classifier."""
        if name in REFERENCES:
            context, held_out = self.frozen
            labels = (
                self.answers
                if name == "full"
                else references.labels_from_tags(context.pool, context.classes)
            )
            predictions = references.logistic_predictions(context.pool.features, labels, held_out)
            count = int((labels != NONE).sum()) if name == "full" else 0
            return [{"labels": count, "accuracy": self._accuracy(predictions)}]
        inputs = self.paper if name in catalog.PAPER_METHODS else self.frozen
        rows, classifier = self.curve(name, *inputs)
        if self._run:
            place = f"seed{self.seed}/{name}"
            if inputs is self.frozen:
                self._run.save_model(place, self._with_backbone(classifier).to_files())
            else:
                log.info("%s is not written: a model cannot hold a fine-tuned network", place)
        return rows

    def _with_backbone(self, classifier: ImageClassifier) -> ImageClassifier:
        if self.problem.backbone is None:
            return classifier
        name = hub.portable_name(self.settings.backbone)
        return dataclasses.replace(classifier, backbone=name, image_size=self.problem.backbone.size)

    def compare_space(self, kind: str, value: float) -> Row:
        """A row of the paper's Table 1: ridge with a penalty, or the VAE with d dimensions."""
        (context, held_out), pool = self.frozen, self.frozen[0].pool
        if kind == "ridge":
            space = semantic.ridge_embedding(pool, value)
        else:
            settings = dataclasses.replace(self.settings.semantic, dimensions=int(value))
            space = semantic.train_vae(pool, settings, self.seed).embedding(pool.features)
        predictions = references.logistic_predictions(
            space(pool.features), self.answers, space(held_out)
        )
        rows, _ = self.curve("entropy", dataclasses.replace(context, space=space), held_out)
        return {
            "space": kind,
            "penalty" if kind == "ridge" else "dimensions": value,
            "seed": self.seed,
            "accuracy_all_labels": self._accuracy(predictions),
            "accuracy_no_labels": rows[0]["accuracy"],
            "accuracy_at_budget": rows[-1]["accuracy"],
        }

    def exhibits(self) -> Row:
        """The tags' frequencies and, if a method uses them, the concepts."""
        shown: Row = {"tags": exhibits.tag_counts(self.frozen[0].pool)}
        if set(self.settings.methods) & set(catalog.PAPER_METHODS):
            context = self.paper[0]
            paths = [self.problem.photos[index].path for index in self.problem.train]
            shown |= exhibits.describe_concepts(context.concepts, context.pool, paths)
        return shown


@distributed.together()
def run(config: Any, workdir: files.PathLike) -> Row:
    """Runs or resumes the experiment in `workdir`, and returns the content of `results.json`.

    Args:
        config: A `Settings`, or a `ConfigDict` or mapping with any of its keys.
        workdir: The run's folder. Every input is checked before anything is written there.
    """
    settings = from_config(Settings, config)
    for name in settings.methods:
        require_choice("method", name, [*catalog.METHODS, *REFERENCES])
    stored = dataclasses.replace(
        settings, data=files.with_absolute_paths(settings.data, "path", "features", "yfcc_metadata")
    )
    check_run(workdir, "active", stored)  # Before the features, which can take long.
    problem = load_problem(settings)
    for name in settings.methods:
        catalog.check_pool_size(name, len(problem.train))

    with open_run(
        workdir, "active", stored, problem.digests(), parallel.describe_devices()
    ) as folder:
        sizes = problem.sizes()
        log.info(
            "%s: %d photos in the pool, %d held out, %d classes", problem.name, *sizes.values()
        )
        rows, spaces = [], []
        for seed in settings.seeds:
            trial = Trial(problem, settings, seed, folder)
            rows += _method_rows(trial, folder)
            sweep = [("vae", d) for d in settings.sweep_dimensions]
            for kind, value in [("ridge", p) for p in settings.ridge_penalties if sweep] + sweep:
                compare = functools.partial(trial.compare_space, kind, value)
                spaces.append(folder.stage(f"seed{seed}/{kind}-{value!r}", compare))
            if seed == settings.seeds[0]:
                folder.stage("exhibits", trial.exhibits)
            folder.remove_scratch(f"seed{seed}/checkpoints")
        results = folder.write_results(
            problem.name,
            rows,
            spaces=spaces,
            sizes=sizes,
            table_points=table_points(settings),
            notes=report.notes(dataclasses.asdict(settings)),
        )
        folder.write_report(report.render)
    return results


def _method_rows(trial: Trial, folder: Run) -> list[Row]:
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


def _measure(trial: Trial, name: str, folder: Run) -> Row:
    points = trial.measure(name)
    if name not in REFERENCES:
        folder.write_curve({"method": name, "seed": trial.seed}, points)
    return {"points": [{k: v for k, v in point.items() if k != "entropies"} for point in points]}
