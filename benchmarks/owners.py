"""How fast simulated owners correct the pixel model: python -m benchmarks.owners

It needs DIPA2 and flickr25 in $TAGKD_DATA_DIR. For each seed, half of an owner's library may be
asked about, and the other half is scored.
"""

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, Protocol

import numpy as np
import scipy.stats
from absl import app, flags

from benchmarks import harness, simulated_owners
from benchmarks.simulated_owners import Library
from tagkd.active.methods.updates import exact_step
from tagkd.core import odds
from tagkd.models.backbones import load_backbone
from tagkd.owner import personal_model
from tagkd.privacy.pixels import sources
from tagkd.privacy.pixels.model import SceneModel, unit
from tagkd.privacy.pixels.settings import PixelSettings
from tagkd.reports.tables import Table

_SEEDS = flags.DEFINE_integer("seeds", 10, "Splits of each library.", lower_bound=2)
_CHOOSING = flags.DEFINE_bool("choosing", False, "Use the owners on which settings are chosen.")
_OUTPUT = flags.DEFINE_string("output", "", "A JSON file for the measurements.")

BUDGETS = (20, 50)
ROUND = 2  # Questions between two fits.
EPSILON = 0.12  # Of the paper's step. A smaller one turns over 5% wrong for the choosing owners.

Scores = dict[str, float]


class Learned(Protocol):
    """What is asked of a personal model."""

    def margins(self, features: np.ndarray, margins: np.ndarray) -> np.ndarray: ...
    def most_useful(self, features: np.ndarray, margins: np.ndarray, count: int) -> np.ndarray: ...


@dataclasses.dataclass(frozen=True)
class PaperStep:
    """The second paper's learner with two classes, on top of the prior's margins."""

    centre: np.ndarray
    weights: np.ndarray

    @classmethod
    def fit(cls, answers: Library, centre: np.ndarray, epsilon: float = EPSILON) -> "PaperStep":
        """One exact passive-aggressive step for each answer, in the order of asking."""
        weights = np.zeros_like(centre)
        signs = np.where(answers.is_private, 1, -1)
        thetas = unit(answers.features - centre)
        for theta, margin, sign in zip(thetas, answers.margins, signs, strict=True):
            step = float(exact_step(sign * (margin + theta @ weights), epsilon))
            weights += sign * step * theta
        return cls(centre, weights)

    def margins(self, features: np.ndarray, margins: np.ndarray) -> np.ndarray:
        """The prior's, plus a linear term."""
        return margins + unit(features - self.centre) @ self.weights

    def most_useful(self, features: np.ndarray, margins: np.ndarray, count: int) -> np.ndarray:
        """By entropy. With two classes, the paper's margin criterion ranks photos alike."""
        return np.argsort(np.abs(self.margins(features, margins)), kind="stable")[:count]


class Method(NamedTuple):
    """A learner, and how its questions come about."""

    fit: Callable[[Library], Learned]
    asks_at_random: bool = False
    unasked: int = 0  # Of the prior's mistakes, so many are corrected before the first question.
    budgets: Sequence[int] = BUDGETS


def score(learned: Learned, held_out: Library) -> Scores:
    """Shares of the held-out photos. Each has its own whole, which the docs name."""
    is_private = held_out.is_private
    is_wrong = (learned.margins(held_out.features, held_out.margins) >= 0) != is_private
    differs = (held_out.margins >= 0) != is_private
    return {
        "put right": float(1 - is_wrong[differs].mean()),
        "turned wrong": float(is_wrong[~differs].mean()),
        "private cleared": float(is_wrong[~differs & is_private].mean()),
        "fine flagged": float(is_wrong[~differs & ~is_private].mean()),
    }


def teach(method: Method, pool: Library, held_out: Library) -> dict[int, Scores]:
    """The scores after each budget of answers. The pool is in a random order."""
    mistakes = np.flatnonzero((pool.margins >= 0) != pool.is_private)
    asked = mistakes[: method.unasked].tolist()
    scores = {}
    for budget in method.budgets:
        if method.asks_at_random:
            asked = list(range(min(budget, len(pool.margins))))
        while not method.asks_at_random and len(asked) < budget:
            rest = np.delete(np.arange(len(pool.margins)), asked)
            learned = method.fit(pool.take(asked))
            count = min(ROUND, budget - len(asked))
            asked.extend(rest[learned.most_useful(pool.features[rest], pool.margins[rest], count)])
        scores[budget] = score(method.fit(pool.take(asked)), held_out)
    return scores


def _estimate(values: Sequence[float]) -> dict[str, object]:
    """The mean over seeds, with Student's 95% interval."""
    mean = float(np.mean(values))
    half = float(scipy.stats.sem(values) * scipy.stats.t.ppf(0.975, len(values) - 1))
    return {
        "value": mean,
        "low": max(0, mean - half),
        "high": min(1, mean + half),
        "least": min(values),
        "most": max(values),
    }


def measure(method: Method, library: Library, seeds: int) -> dict[int, dict[str, dict]]:
    """By budget, an estimate of each score."""
    runs = []
    for seed in range(seeds):
        order = np.random.default_rng(seed).permutation(len(library.margins))
        pool, held_out = np.array_split(order, 2)
        runs.append(teach(method, library.take(pool), library.take(held_out)))
    return {
        budget: {name: _estimate([run[budget][name] for run in runs]) for name in scores}
        for budget, scores in runs[0].items()
    }


def load_libraries(
    model: SceneModel, owners: Mapping[str, simulated_owners.Owner]
) -> dict[str, Library]:
    """Each owner's photos. It computes the features that are not cached."""
    settings = PixelSettings(not_harmless=())
    dipa2 = sources.read_votes(settings)
    flickr25 = sources.harmless_photos(settings, "train")
    flickr25 += sources.harmless_photos(settings, "test")
    paths = [photo.path for photo in dipa2] + [photo.path for photo in flickr25 if photo.path]
    features = sources.photo_vectors(paths, load_backbone(model.backbone, model.image_size))
    p_private = np.array([verdict.p_private for verdict in model.assess(features)])
    log_odds = np.array([odds.log_odds(p) for p in p_private])
    margins = log_odds - odds.log_odds(model.thresholds.review)
    labels = [simulated_owners.dipa2_labels(photo.cells) for photo in dipa2]
    labels += [simulated_owners.flickr25_labels(photo.label) for photo in flickr25]
    return {
        name: simulated_owners.library_of(owner, features, margins, labels)
        for name, owner in owners.items()
    }


def methods_for(model: SceneModel, library: Library) -> dict[str, Method]:
    """The rows of an owner's table."""

    def ours(answers: Library) -> Learned:
        return personal_model.fit(
            *answers, model.prompts.vectors, concepts=model.prompts.concept_numbers
        )

    paper = functools.partial(PaperStep.fit, centre=library.features.mean(axis=0))
    return {
        "ours": Method(ours),
        "ours, random questions": Method(ours, asks_at_random=True, budgets=(1, 5, *BUDGETS)),
        "paper's step": Method(paper),
        "paper's step, random questions": Method(paper, asks_at_random=True),
        "ours, without prompts": Method(lambda answers: personal_model.fit(*answers)),
        "ours, from one correction": Method(ours, unasked=1),
        "ours, 500 random answers": Method(ours, asks_at_random=True, budgets=[500]),
    }


def _table(title: str, methods: dict[str, dict[int, dict[str, dict]]]) -> str:
    cell = "{value:.1%} ({low:.1%}-{high:.1%})"
    rows = []
    for name, budgets in methods.items():
        for budget, scores in budgets.items():
            rows.append([name, str(budget), *(cell.format(**x) for x in scores.values())])
    return Table(title, ["", "answers", *scores], rows).text() + "\n"


def main(_: Sequence[str]) -> None:
    """Measures, prints and saves."""
    model = SceneModel.load()
    chosen = simulated_owners.FOR_CHOOSING if _CHOOSING.value else simulated_owners.REPORTED
    owners = {}
    for owner, library in load_libraries(model, chosen).items():
        is_flagged = library.margins >= 0
        counts = {
            "photos": len(is_flagged),
            "to flag": int(np.sum(library.is_private & ~is_flagged)),
            "to clear": int(np.sum(~library.is_private & is_flagged)),
            "to keep flagged": int(np.sum(library.is_private & is_flagged)),
        }
        methods = {
            name: measure(method, library, _SEEDS.value)
            for name, method in methods_for(model, library).items()
        }
        print(_table(f"{owner}: {counts}", methods), flush=True)
        owners[owner] = {"counts": counts, "methods": methods}
    settings = dataclasses.asdict(personal_model.DEFAULTS)
    harness.save(_OUTPUT.value, seeds=_SEEDS.value, settings=settings, owners=owners)


if __name__ == "__main__":
    app.run(main)
