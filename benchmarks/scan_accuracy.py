"""How well a scan judges photos without tags: python -m benchmarks.scan_accuracy

It needs PicAlert, DIPA2 and flickr25 in $TAGKD_DATA_DIR. Each photo of DIPA2 is judged by a model
that has not seen its votes, and every other photo by the bundled model. As in a scan, a photo is
seen at full size only if a glance leaves it in doubt.
"""

import dataclasses
import functools
import math
import pathlib
import re
import tempfile
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.stats
from absl import app, flags
from sklearn.metrics import roc_auc_score

import tagkd
from benchmarks import drawn, harness
from tagkd.core.calibration import Reliability
from tagkd.core.errors import require
from tagkd.models.backbones import Backbone, load_backbone
from tagkd.privacy.pixels import concepts, experiment, sources
from tagkd.privacy.pixels.experiment import Fold, Models
from tagkd.privacy.pixels.model import GENERAL_REASON, Assessment, SceneModel
from tagkd.privacy.pixels.settings import PixelSettings
from tagkd.reports.tables import Table, mean_and_spread
from tagkd.training import parallel

_SEEDS = flags.DEFINE_integer("seeds", 5, "Draws of the folds, for the spread of the scores.")
_OUTPUT = flags.DEFINE_string("output", "", "A JSON file for the measurements.")

SETTINGS = PixelSettings()
# DIPA2's labels of objects, with what a user would type. None of these was used to choose how a
# user's concept is scored.
OWN_CONCEPTS = {
    "chair": ("chair", "Stuhl", "椅子"),
    "sunglasses": ("sunglasses", "gafas de sol", "太阳镜"),
    "sofa": ("sofa", "canapé", "диван"),
    "bookcase": ("bookcase", "Bücherregal", "本棚"),
    "musical instrument": ("musical instrument", "instrument de musique", "악기"),
    "necktie": ("necktie", "corbata", "галстук"),
    "toy": ("toy", "jouet", "おもちゃ"),
}
OBJECTS = (
    "human face", "boy", "girl", "laptop_computer", "cellular_telephone", "license_plate",
    "vehicle registration plate", "street_sign", "tag", "book", "cigarette", "ring",
)  # fmt: skip

Estimate = dict[str, float]  # A value with the ends of its 95% interval, and a count of photos.


def share(hits: Sequence[bool] | np.ndarray) -> Estimate:
    """The share of `hits` that are true, with Wilson's interval."""
    test = scipy.stats.binomtest(int(np.sum(hits)), len(hits))
    low, high = test.proportion_ci(method="wilson")
    return {"value": test.statistic, "low": low, "high": high, "count": len(hits)}


def resampled(score: Callable[..., float], labels: np.ndarray, p_private: np.ndarray) -> Estimate:
    """A score, with the interval of 1,000 bootstrap samples of the photos."""
    draws = np.random.default_rng(0).integers(len(labels), size=(1000, len(labels)))
    low, high = np.quantile(
        [score(labels[rows], p_private[rows]) for rows in draws], [0.025, 0.975]
    )
    return {"value": score(labels, p_private), "low": low, "high": high, "count": len(labels)}


def _flagged(verdicts: Sequence[Any]) -> np.ndarray:
    return np.array([verdict.decision in ("private", "review") for verdict in verdicts])


def _probabilities(verdicts: Sequence[Any]) -> np.ndarray:
    return np.array([verdict.p_private or 0 for verdict in verdicts])


class Vectors(NamedTuple):
    """The same photos at both sizes."""

    glanced: np.ndarray
    full: np.ndarray

    @classmethod
    def of(cls, paths: Sequence[pathlib.Path]) -> "Vectors":
        """Computes those that are not cached."""
        sizes = (SETTINGS.glance_size, SETTINGS.image_size)
        return cls(*(sources.photo_vectors(paths, _backbone(size)) for size in sizes))

    def seen_by(self, model: SceneModel) -> np.ndarray:
        """Those by which a scan judges."""
        if not model.glance_size:
            return self.full
        return np.where(model.in_doubt(self.glanced)[:, None], self.full, self.glanced)

    def assessed(self, model: SceneModel) -> list[Assessment]:
        """What a scan says."""
        return model.assess(self.seen_by(model))

    def held_out(self, folds: list[Fold]) -> list[Assessment]:
        """The same of the voted photos, each from the model that has not seen its votes."""
        seen = np.zeros_like(self.full)
        for model, rows in folds:
            seen[rows] = self.seen_by(model)[rows]
        return experiment.held_out_verdicts(folds, seen)


@functools.cache
def _backbone(size: int) -> Backbone:
    return load_backbone(SETTINGS.backbone, size, parallel.compute_dtype("auto"))


class Photos(NamedTuple):
    """Everything that is measured on."""

    votes: list[sources.VotedPhoto]
    sources: sources.TrainingData
    voted: Vectors
    test: Vectors  # flickr25's test photos.
    drawn: list[drawn.Drawn]
    drawn_vectors: Vectors

    def with_objects(self, *names: str) -> np.ndarray:
        """Whether each voted photo is known to show any of those objects."""
        return np.array([bool({*names} & {*x.cells["objects"].split(";")}) for x in self.votes])

    def marked(self, column: str) -> np.ndarray:
        """Whether each voted photo has a 1 in that column."""
        return np.array([photo.cells[column] == "1" for photo in self.votes])


def load_photos() -> Photos:
    """Reads or draws the photos, and computes the vectors that are not cached."""
    with tempfile.TemporaryDirectory() as folder:
        papers = drawn.draw_all("reported", pathlib.Path(folder))
        drawn_vectors = Vectors.of([paper.path for paper in papers])
    votes = sources.read_votes(SETTINGS)
    return Photos(
        votes=votes,
        sources=sources.load_sources(SETTINGS),
        voted=Vectors.of([photo.path for photo in votes]),
        test=Vectors.of(sources.harmless_paths(SETTINGS, "test")),
        drawn=papers,
        drawn_vectors=drawn_vectors,
    )


def _against_votes(
    photos: Photos, p_private: np.ndarray, flagged: np.ndarray
) -> dict[str, Estimate]:
    shares = photos.sources.shares
    decided = shares != 0.5
    return {
        "AUC": resampled(roc_auc_score, shares[decided] > 0.5, p_private[decided]),
        "private flagged": share(flagged[shares > 0.5]),
        "public flagged": share(flagged[shares < 0.5]),
        "identity papers flagged": share(flagged[photos.with_objects("identity", "passport")]),
        "screens flagged": share(flagged[photos.marked("screen")]),
        "plates flagged": share(flagged[photos.marked("plate")]),
    }


def measure(models: Models, photos: Photos) -> dict[str, Estimate]:
    """The scores by which the methods are compared."""
    verdicts = photos.voted.held_out(models.folds)
    return _against_votes(photos, _probabilities(verdicts), _flagged(verdicts)) | {
        "flickr25 flagged": share(_flagged(photos.test.assessed(models.final))),
        "drawn flagged": share(_flagged(photos.drawn_vectors.assessed(models.final))),
    }


def measure_tags(photos: Photos) -> dict[str, Estimate]:
    """The bundled tag model, which is given each photo's true objects for tags.

    Its threshold flags the same share of flickr25's training photos, by their owners' tags.
    """
    predictor = tagkd.Predictor()
    tags = []
    for photo in photos.votes:
        names = re.sub(r"object \d+|_\(.*?\)", "", photo.cells["objects"])
        tags.append(names.replace("_", " ").split(";"))
    p_private = _probabilities(predictor.predict(tags))
    harmless = [photo.tags for photo in sources.harmless_photos(SETTINGS, "train")]
    threshold = np.quantile(_probabilities(predictor.predict(harmless)), 1 - SETTINGS.false_alarms)
    return _against_votes(photos, p_private, p_private > threshold)


def _head_alone(model: SceneModel) -> SceneModel:
    return dataclasses.replace(model, concept_weight=0.0, plain_margin=math.inf)


def _concepts_alone(model: SceneModel) -> SceneModel:
    return dataclasses.replace(model, head=np.zeros_like(model.head), bias=0.0)


def _at_full_size(models: Models) -> Models:
    folds = [Fold(dataclasses.replace(model, glance_size=0), rows) for model, rows in models.folds]
    return Models(dataclasses.replace(models.final, glance_size=0), folds)


def variant(
    photos: Photos, part: Callable[[SceneModel], SceneModel] = lambda model: model, **changes: Any
) -> Models:
    """A `part` of the models that are trained with other settings, with thresholds of its own."""
    settings = dataclasses.replace(SETTINGS, **changes)
    final, folds = experiment.train_models(photos.sources, settings)
    parts = Models(part(final), [Fold(part(model), held_out) for model, held_out in folds])
    return experiment.finish(parts, photos.sources, settings)


def _calibration_error(labels: np.ndarray, p_private: np.ndarray) -> float:
    return Reliability.of(labels, p_private).expected_calibration_error


def details(models: Models, photos: Photos) -> dict[str, Estimate]:
    """The bundled model's further scores."""
    shares = photos.sources.shares
    decided = shares != 0.5
    verdicts = photos.voted.held_out(models.folds)
    flagged = _flagged(verdicts)
    is_private = np.array([verdict.decision == "private" for verdict in verdicts])
    is_general = np.array([verdict.because == [GENERAL_REASON] for verdict in verdicts])
    harmless = photos.test.assessed(models.final)
    scores = {
        "calibration error": resampled(
            _calibration_error, shares[decided] > 0.5, _probabilities(verdicts)[decided]
        ),
        "unanimously private flagged": share(flagged[shares == 1]),
        "private called private": share(is_private[shares > 0.5]),
        "public called private": share(is_private[shares < 0.5]),
        "flickr25 called private": share([verdict.decision == "private" for verdict in harmless]),
        "flagged with no concept": share(is_general[flagged]),
    }
    for name in OBJECTS:
        scores[f"{name} flagged"] = share(flagged[photos.with_objects(name)])
    return scores


def reasons(model: SceneModel, photos: Photos) -> dict[str, dict[str, Estimate]]:
    """For each kind of drawn paper, how often it is flagged, and for the right reason."""
    pairs = list(zip(photos.drawn, photos.drawn_vectors.assessed(model), strict=True))

    def scores(chosen: list[tuple[drawn.Drawn, Assessment]]) -> dict[str, Estimate]:
        named, first = [], []
        for paper, verdict in chosen:
            named.append(drawn.KINDS[paper.kind].reason in verdict.because)
            first.append([drawn.KINDS[paper.kind].reason] == verdict.because[:1])
        return {
            "called private": share([verdict.decision == "private" for _, verdict in chosen]),
            "right reason given": share(named),
            "right reason first": share(first),
        }

    kinds = {kind: scores([pair for pair in pairs if pair[0].kind == kind]) for kind in drawn.KINDS}
    return kinds | {"all": scores(pairs)}


def small_cards(model: SceneModel, photos: Photos) -> dict[str, dict[str, Estimate]]:
    """How often a drawn identity card is noticed in a photo that is otherwise public."""
    paths = sources.harmless_paths(SETTINGS, "test")
    is_flagged = _flagged(model.assess(photos.test.full))
    scenes = [paths[row] for row in np.flatnonzero(~is_flagged)[::16]]
    scores = {}
    with tempfile.TemporaryDirectory() as folder:
        card = drawn.draw("card", "flat", "italian", pathlib.Path(folder))
        files = [pathlib.Path(folder, f"{number}.bmp") for number in range(len(scenes))]
        for parts in (2, 4, 8):
            for scene, file in zip(scenes, files, strict=True):
                drawn.laid_on(scene, card.path, 1 / parts).save(file)
            vectors = Vectors.of(files)
            scores[f"1/{parts} of the width"] = {
                "flagged": share(_flagged(vectors.assessed(model))),
                "at full size": share(_flagged(model.assess(vectors.full))),
            }
    return scores


def own_concepts(model: SceneModel, photos: Photos) -> dict[str, dict[str, Estimate]]:
    """How often a user's word is a reason, for voted photos with its object and for the others."""
    scores = {}
    for column, language in enumerate(["English", "Latin script", "other scripts"]):
        words = {name: spellings[column] for name, spellings in OWN_CONCEPTS.items()}
        vectors = concepts.concept_vectors(model, list(words.values()))
        verdicts = photos.voted.assessed(model.with_concepts(vectors))
        named = np.array([[word in x.because for x in verdicts] for word in words.values()])
        is_there = np.array([photos.with_objects(name) for name in words])
        scores[language] = {"found": share(named[is_there]), "others": share(named[~is_there])}
    return scores


def cost_of_glances(models: Models, photos: Photos) -> dict[str, dict[str, Estimate]]:
    """What a scan loses to one at full size. Its rule was chosen on DIPA2's even rows."""
    shares = photos.sources.shares
    glanced = photos.voted.held_out(models.folds)
    full = photos.voted.held_out(_at_full_size(models).folds)
    p_private = np.stack([_probabilities(full), _probabilities(glanced)], axis=1)
    in_doubt = models.final.in_doubt(photos.voted.glanced)

    def auc_lost(labels: np.ndarray, both: np.ndarray) -> float:
        return roc_auc_score(labels, both[:, 0]) - roc_auc_score(labels, both[:, 1])

    def scores(rows: np.ndarray) -> dict[str, Estimate]:
        decided = rows[shares[rows] != 0.5]
        private = rows[shares[rows] > 0.5]
        return {
            "AUC lost": resampled(auc_lost, shares[decided] > 0.5, p_private[decided]),
            "private lost": share((_flagged(full) & ~_flagged(glanced))[private]),
            "private gained": share((~_flagged(full) & _flagged(glanced))[private]),
            "second looks": share(in_doubt[rows]),
        }

    rows = np.arange(len(shares))
    return {
        "DIPA2, odd rows": scores(rows[1::2]),
        "DIPA2, even rows": scores(rows[::2]),
        "DIPA2": scores(rows),
        "flickr25": {"second looks": share(models.final.in_doubt(photos.test.glanced))},
    }


def agreement(photos: Photos) -> float:
    """Fleiss's kappa of the raters."""
    raters = np.array([int(photo.cells["raters"]) for photo in photos.votes])
    private = photos.sources.shares * raters
    disagreement = np.mean(private * (raters - private) / (raters * (raters - 1)))
    overall = private.sum() / raters.sum()
    return float(1 - disagreement / (overall * (1 - overall)))


def _table(title: str, rows: dict[str, dict[str, Estimate]]) -> str:
    header = list(dict.fromkeys(name for row in rows.values() for name in row))
    cell = "{value:.3f} ({low:.3f}-{high:.3f})"
    lines = []
    for name, row in rows.items():
        lines.append([name, *(cell.format(**row[key]) if key in row else "" for key in header)])
    return Table(title, ["", *header], lines).text() + "\n"


def main(_: Sequence[str]) -> None:
    """Measures, prints and saves."""
    photos, bundled = load_photos(), SceneModel.load()
    trained = variant(photos)
    ours, theirs = (_probabilities(x.assess(photos.test.full)) for x in (trained.final, bundled))
    require(np.allclose(ours, theirs, atol=0.01), "the bundled model is out of date: make pixels")
    models = Models(bundled, trained.folds)
    full_size = _at_full_size(models)
    full_size_details = details(full_size, photos)
    methods = {
        "pixel model": measure(models, photos),
        "pixel model, at full size": measure(full_size, photos),
        "head alone": measure(variant(photos, _head_alone), photos),
        "concepts alone": measure(variant(photos, _concepts_alone), photos),
        "head alone, without votes": measure(variant(photos, _head_alone, tag_share=1.0), photos),
        "pixel model, without PicAlert": measure(variant(photos, tag_share=0.0), photos),
        "tags alone": measure_tags(photos),
    }
    tables = {
        "methods": methods,
        "details": {
            name: {"pixel model": x, "at full size": full_size_details[name]}
            for name, x in details(models, photos).items()
        },
        "cost of glances": cost_of_glances(models, photos),
        "drawn papers": reasons(bundled, photos),
        "small cards": small_cards(bundled, photos),
        "own concepts": own_concepts(bundled, photos),
        "own concepts, at full size": own_concepts(full_size.final, photos),
    }
    for title, rows in tables.items():
        print(_table(f"{title}, with 95% intervals", rows))

    redrawn = [measure(variant(photos, seed=seed), photos) for seed in range(1, _SEEDS.value)]
    runs = [methods["pixel model"], *redrawn]
    seeds = {name: [run[name]["value"] for run in runs] for name in runs[0]}
    for name, values in seeds.items():
        print(f"{name}, over {len(values)} seeds: {mean_and_spread(values)}")
    kappa = agreement(photos)
    print(f"the raters' kappa: {kappa:.2f}")
    harness.save(_OUTPUT.value, **tables, seeds=seeds, kappa=kappa)


if __name__ == "__main__":
    app.run(main)
