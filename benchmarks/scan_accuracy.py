"""How well a scan judges photos without tags: python -m benchmarks.scan_accuracy

It needs PicAlert, DIPA2 and flickr25 in $TAGKD_DATA_DIR. Each photo of DIPA2 is judged by a model
that has not seen its votes, and every other photo by the bundled model.
"""

import dataclasses
import math
import pathlib
import re
import tempfile
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from absl import app, flags
from sklearn.metrics import roc_auc_score

import tagkd
from benchmarks import drawn, harness
from benchmarks.estimates import Estimate, resampled, share, table
from tagkd.core import model_files
from tagkd.core.calibration import Reliability
from tagkd.core.errors import require
from tagkd.data import catalogue
from tagkd.privacy.pixels import concepts, experiment, sources
from tagkd.privacy.pixels.experiment import Fold, Models
from tagkd.privacy.pixels.model import Assessment, SceneModel, unit
from tagkd.privacy.pixels.settings import PixelSettings
from tagkd.reports.tables import mean_and_spread
from tagkd.scan.findings import Finding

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


def _flagged(assessments: Sequence[Assessment]) -> np.ndarray:
    return np.array([bool(assessment.reasons) for assessment in assessments])


def _probabilities(found: Sequence[Any]) -> np.ndarray:
    return np.array([one.p_private or 0 for one in found])


def scanned_vectors(paths: Sequence[pathlib.Path]) -> np.ndarray:
    """The unit vectors that a scan computes, and caches."""
    judged = (one for group in tagkd.Scanner().judged(paths) for one in group)
    return unit(np.array([analysis.features for analysis, _ in judged]))


class Photos(NamedTuple):
    """Everything that is measured on."""

    votes: list[sources.VotedPhoto]
    sources: sources.TrainingData
    test: np.ndarray  # The vectors of flickr25's test photos.
    drawn: list[drawn.Drawn]
    drawn_vectors: np.ndarray

    def with_objects(self, *names: str) -> np.ndarray:
        """Whether each voted photo is known to show any of those objects."""
        return np.array([bool({*names} & {*x.cells["objects"].split(";")}) for x in self.votes])

    def marked(self, column: str) -> np.ndarray:
        """Whether each voted photo has a 1 in that column."""
        return np.array([photo.cells[column] == "1" for photo in self.votes])


def load_photos(bundled: SceneModel) -> Photos:
    """Reads or draws the photos, and computes the vectors that are not cached."""
    with tempfile.TemporaryDirectory() as folder:
        papers = drawn.draw_all("reported", pathlib.Path(folder))
        drawn_vectors = scanned_vectors([paper.path for paper in papers])
    votes = sources.read_votes(SETTINGS)
    tagged = catalogue.load_dataset(SETTINGS.data).photos
    training_data = sources.TrainingData(
        backbone=bundled.backbone,
        image_size=bundled.image_size,
        prompts=bundled.prompts,
        tagged=sources.embed_tagged(tagged, SETTINGS.backbone, SETTINGS.vocabulary),
        voted=scanned_vectors([photo.path for photo in votes]),
        shares=np.array([photo.share for photo in votes], np.float32),
        harmless=scanned_vectors(sources.harmless_paths(SETTINGS, "train")),
        digests={},
    )
    test = scanned_vectors(sources.harmless_paths(SETTINGS, "test"))
    return Photos(votes, training_data, test, papers, drawn_vectors)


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
    """The scores by which scene models are compared."""
    found = experiment.held_out_assessments(models.folds, photos.sources.voted)
    return _against_votes(photos, _probabilities(found), _flagged(found)) | {
        "flickr25 flagged": share(_flagged(models.final.assess(photos.test))),
        "drawn flagged": share(_flagged(models.final.assess(photos.drawn_vectors))),
    }


def scan_held_out(folds: Sequence[Fold], photos: Photos) -> list[Finding]:
    """What a whole scan says of each voted photo, with the model that has not seen its votes."""
    found: dict[int, Finding] = {}
    for model, rows in folds:
        with tempfile.TemporaryDirectory() as folder:
            model_files.save(folder, model.to_files())
            findings = tagkd.Scanner(folder).scan([photos.votes[row].path for row in rows])
        found.update(zip(rows.tolist(), findings, strict=True))
    return [found[row] for row in range(len(photos.votes))]


def measure_scan(folds: Sequence[Fold], photos: Photos) -> dict[str, Estimate]:
    """The scores of a whole scan, with its text, its codes and its small faces."""
    findings = scan_held_out(folds, photos)
    harmless = tagkd.Scanner().scan(sources.harmless_paths(SETTINGS, "test"))
    shares, p_private = photos.sources.shares, _probabilities(findings)
    decided = shares != 0.5
    flagged = np.array([finding.decision != "public" for finding in findings])
    is_private = np.array([finding.decision == "private" for finding in findings])
    is_odd = np.arange(len(shares)) % 2 == 1  # No rule or probe has seen these.
    return _against_votes(photos, p_private, flagged) | {
        "flickr25 flagged": share([finding.decision != "public" for finding in harmless]),
        "private flagged, odd rows": share(flagged[(shares > 0.5) & is_odd]),
        "private called private": share(is_private[shares > 0.5]),
        "public called private": share(is_private[shares < 0.5]),
        "flickr25 called private": share([finding.decision == "private" for finding in harmless]),
        "calibration error": resampled(
            _calibration_error, shares[decided] > 0.5, p_private[decided]
        ),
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


def reasons(model: SceneModel, photos: Photos) -> dict[str, Estimate]:
    """How often a drawn paper is flagged for the right reason."""
    pairs = zip(photos.drawn, model.assess(photos.drawn_vectors), strict=True)
    named = [(drawn.KINDS[paper.kind].reason, list(found.reasons)) for paper, found in pairs]
    return {
        "right reason given": share([right in given for right, given in named]),
        "right reason first": share([[right] == given[:1] for right, given in named]),
    }


def own_concepts(model: SceneModel, photos: Photos) -> dict[str, dict[str, Estimate]]:
    """How often a user's word is a reason, for voted photos with its object and for the others."""
    scores = {}
    for column, language in enumerate(["English", "Latin script", "other scripts"]):
        words = {name: spellings[column] for name, spellings in OWN_CONCEPTS.items()}
        vectors = concepts.concept_vectors(model, list(words.values()))
        found = model.with_concepts(vectors).assess(photos.sources.voted)
        named = np.array([[word in x.reasons for x in found] for word in words.values()])
        is_there = np.array([photos.with_objects(name) for name in words])
        scores[language] = {"found": share(named[is_there]), "others": share(named[~is_there])}
    return scores


def agreement(photos: Photos) -> float:
    """Fleiss's kappa of the raters."""
    raters = np.array([int(photo.cells["raters"]) for photo in photos.votes])
    private = photos.sources.shares * raters
    disagreement = np.mean(private * (raters - private) / (raters * (raters - 1)))
    overall = private.sum() / raters.sum()
    return float(1 - disagreement / (overall * (1 - overall)))


def main(_: Sequence[str]) -> None:
    """Measures, prints and saves."""
    tagkd.prepare()
    bundled = SceneModel.load()
    photos = load_photos(bundled)
    trained = variant(photos)
    ours, theirs = (_probabilities(x.assess(photos.test)) for x in (trained.final, bundled))
    require(np.allclose(ours, theirs, atol=0.01), "the bundled model is out of date: make pixels")
    models = Models(bundled, trained.folds)
    methods = {
        "scene model": measure(models, photos),
        "head alone": measure(variant(photos, _head_alone), photos),
        "concepts alone": measure(variant(photos, _concepts_alone), photos),
        "head alone, without votes": measure(variant(photos, _head_alone, tag_share=1.0), photos),
        "scene model, without PicAlert": measure(variant(photos, tag_share=0.0), photos),
        "tags alone": measure_tags(photos),
    }
    tables = {
        "a whole scan": {k: {"": x} for k, x in measure_scan(models.folds, photos).items()},
        "methods": methods,
        "drawn papers": {"all": reasons(bundled, photos)},
        "own concepts": own_concepts(bundled, photos),
    }
    for title, rows in tables.items():
        print(table(title, rows), flush=True)

    redrawn = [measure(variant(photos, seed=seed), photos) for seed in range(1, _SEEDS.value)]
    runs = [methods["scene model"], *redrawn]
    seeds = {name: [run[name]["value"] for run in runs] for name in runs[0]}
    for name, values in seeds.items():
        print(f"{name}, over {len(values)} seeds: {mean_and_spread(values)}")
    kappa = agreement(photos)
    print(f"the raters' kappa: {kappa:.2f}")
    harness.save(_OUTPUT.value, **tables, seeds=seeds, kappa=kappa)


if __name__ == "__main__":
    app.run(main)
