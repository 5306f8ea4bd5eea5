"""One seed of the simulation: a pool, an oracle, and what each method makes of them."""

import dataclasses
import functools
from typing import NamedTuple

import numpy as np

from tagkd.active.classifier import ImageClassifier, smoothed
from tagkd.active.embedding import Embedding
from tagkd.active.engine import Engine
from tagkd.active.methods import catalog, semantic
from tagkd.active.pool import anonymous
from tagkd.active.rounds import NO_LABEL
from tagkd.active.settings import ActiveSettings
from tagkd.active.simulation import figures, references, scores
from tagkd.active.simulation.problem import Problem
from tagkd.core.console import log, progress
from tagkd.features.images import extract_features
from tagkd.models import hub
from tagkd.runs.folder import Row, Run
from tagkd.training.journal import Journal


def table_points(settings: ActiveSettings) -> list[int]:
    """The counts of labels that the table shows."""
    wanted = {0, 25, 50, 100, 200, *settings.report_at, settings.budget}
    return sorted(count for count in wanted if count <= settings.budget)


def curve_points(settings: ActiveSettings) -> list[int]:
    """Those, and about ten more at whole batches."""
    step = settings.batch_size * max(1, round(settings.budget / 10 / settings.batch_size))
    return sorted({*table_points(settings), *range(0, settings.budget, step)})


class Setup(NamedTuple):
    """The photos, as one image network sees them."""

    context: catalog.Context  # What a method is built from.
    held_out: np.ndarray  # The features of the photos on which it is measured.


class Curve(NamedTuple):
    """What running a method to the budget gives."""

    points: list[Row]  # One for each count of labels.
    logits: list[np.ndarray]  # Of the held-out photos, at each of them.
    classifier: ImageClassifier  # At the last of them.


class SeedRun:
    """One seed's pool and oracle. What its methods share is made when the first needs it."""

    def __init__(
        self, problem: Problem, settings: ActiveSettings, seed: int, run: Run | None = None
    ):
        self.problem = problem
        self.settings = settings
        self.seed = seed
        self.answers = problem.answers(settings.oracle.error_rate, seed)
        self.truth = problem.labels[problem.test]
        self._run = run

    @functools.cached_property
    def frozen(self) -> Setup:
        """With the pretrained image network."""
        problem = self.problem
        pool = problem.pool(self.settings.data, self.seed)
        context = catalog.Context(pool, problem.classes, self.settings, self.seed)
        return Setup(context, held_out=problem.features[problem.test])

    @functools.cached_property
    def paper(self) -> Setup:
        """For the paper's methods: after any fine-tuning of that network."""
        problem = self.problem
        settings = self.settings.semantic
        if not settings.fine_tune_epochs or problem.backbone is None:
            return self.frozen
        context = self.frozen.context
        folder = self._run.path / f"seed{self.seed}" / catalog.SCRATCH if self._run else None
        vae, backbone = semantic.fine_tune(
            semantic.train_vae(context.pool, settings, self.seed),
            problem.backbone,
            context.pool,
            [problem.photos[index] for index in problem.train],
            settings,
            self.seed,
            Journal(f"seed {self.seed} fine-tuning", folder),
        )
        features = extract_features(problem.photos, backbone).features
        pool = dataclasses.replace(context.pool, features=features[problem.train])
        context = dataclasses.replace(context, pool=pool, space=vae.embedding(pool.features))
        return Setup(context, held_out=features[problem.test])

    def measure(self, name: str) -> list[Row]:
        """The rows of a method or a reference. With a run, saves a method's classifier."""
        if name in catalog.REFERENCES:
            return [self._reference(name)]
        setup = self.paper if name in catalog.PAPER_METHODS else self.frozen
        curve = self.curve(name, setup)
        if self._run:
            path = f"seed{self.seed}/{name}"
            if setup is self.frozen:
                self._run.save_model(path, self._with_backbone(curve.classifier).to_files())
            else:
                log.info("%s is not written: a model cannot hold a fine-tuned network", path)
        return curve.points

    def curve(self, name: str, setup: Setup) -> Curve:
        """Runs a method to the budget, or until the oracle has no more to say."""
        settings = self.settings
        context = setup.context
        answers = self.answers
        if name in catalog.OWN_STRATEGIES:
            # In class folders, a photo's id and its place in the pool both give its label away.
            order = np.random.default_rng([self.seed, 2]).permutation(len(answers))
            context = dataclasses.replace(context, pool=anonymous(context.pool, order))
            answers = answers[order]
        method = catalog.builder(name)(context)
        engine = Engine(method, context.pool.features, self.seed)
        held_out = method.embedding(setup.held_out)
        most = self._answer_count()
        points = []
        logits = []
        with progress(f"seed {self.seed} {name}", min(settings.budget, most), "labels") as bar:
            for count in sorted({min(point, most) for point in curve_points(settings)}):
                engine.simulate(answers, count, settings.batch_size)
                model = engine.state().model
                logits.append(held_out @ model.weights)
                point = {
                    "labels": count,
                    **scores.of_probabilities(smoothed(logits[-1], engine.smoothing()), self.truth),
                    "entropies": figures.entropy_histogram(engine.pool_logits()),
                }
                if name == "default":
                    point["trust"] = float(model.trust)
                points.append(point)
                bar.update(count - bar.n)
        return Curve(points, logits, engine.classifier(self.problem.classes))

    def ridge_space(self, penalty: float) -> Row:
        """A row of the paper's Table 1, for its linear baseline."""
        space = semantic.ridge_embedding(self.frozen.context.pool, penalty)
        return {"space": "ridge", "penalty": penalty, **self._measure_space(space)}

    def vae_space(self, dimensions: int) -> Row:
        """A row of the paper's Table 1, for the VAE."""
        pool = self.frozen.context.pool
        settings = dataclasses.replace(self.settings.semantic, dimensions=dimensions)
        space = semantic.train_vae(pool, settings, self.seed).embedding(pool.features)
        return {"space": "vae", "dimensions": dimensions, **self._measure_space(space)}

    def figures(self) -> Row:
        """The tags' frequencies and, if a method uses them, the concepts."""
        shown: Row = {"tags": figures.tag_counts(self.frozen.context.pool)}
        if set(self.settings.methods) & set(catalog.PAPER_METHODS):
            context = self.paper.context
            paths = [self.problem.photos[index].path for index in self.problem.train]
            shown |= figures.describe_concepts(context.concepts, context.pool, paths)
        return shown

    def _reference(self, name: str) -> Row:
        context, held_out = self.frozen
        if name == "zero_shot":
            predictions = references.zero_shot_predictions(context.pool, context.classes, held_out)
            return {"labels": 0, **scores.of_predictions(predictions, self.truth)}
        if name == "full":
            labels = self.answers
            asked = self._answer_count()
        else:
            labels = references.labels_from_tags(context.pool, context.classes)
            asked = 0
        predictions = references.logistic_predictions(context.pool.features, labels, held_out)
        return {"labels": asked, **scores.of_predictions(predictions, self.truth)}

    def _measure_space(self, space: Embedding) -> Row:
        context, held_out = self.frozen
        predictions = references.logistic_predictions(
            space(context.pool.features), self.answers, space(held_out)
        )
        in_space = Setup(dataclasses.replace(context, space=space), held_out)
        points = self.curve("entropy", in_space).points
        return {
            "seed": self.seed,
            "accuracy_all_labels": scores.of_predictions(predictions, self.truth)["accuracy"],
            "accuracy_no_labels": points[0]["accuracy"],
            "accuracy_at_budget": points[-1]["accuracy"],
        }

    def _answer_count(self) -> int:
        return int((self.answers != NO_LABEL).sum())

    def _with_backbone(self, classifier: ImageClassifier) -> ImageClassifier:
        if self.problem.backbone is None:
            return classifier
        name = hub.portable_name(self.settings.backbone)
        return dataclasses.replace(classifier, backbone=name, image_size=self.problem.backbone.size)
