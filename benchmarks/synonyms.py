"""How often one unseen synonym hides a private photo: python -m benchmarks.synonyms MODEL...

The models are folders from PicAlert's split 1. The photos are the private ones that all of them
put at 0.5 or more, and the attack has only the half of WordNet that training never sees.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from absl import app, flags

from benchmarks import harness, picalert
from tagkd.core import metrics
from tagkd.data.datasets.examples import Examples
from tagkd.data.inputs import Inputs
from tagkd.data.resources import wordnet
from tagkd.inference.predictor import DEFAULT_RECALL
from tagkd.privacy.analyses.attacks import CachedDecisions, synonym_attack
from tagkd.privacy.model import PrivacyModel
from tagkd.privacy.synonyms import Synonyms, half_of

_PART = flags.DEFINE_enum("part", "test", picalert.PARTS, "Which photos to attack.")
_PHOTOS = flags.DEFINE_integer("photos", 300, "The most photos to attack.")
_OUTPUT = flags.DEFINE_string("output", "", "A JSON file for the measurements.")


def _pushed_below(
    threshold: float, model: PrivacyModel, inputs: Inputs, synonyms: Synonyms
) -> np.ndarray:
    """Whether some synonym takes each photo's log-odds below `threshold`."""
    decide = CachedDecisions(lambda tried: model.log_odds(tried) - threshold)
    return ~decide(synonym_attack(inputs, synonyms, decide))


def _row(
    model: PrivacyModel,
    photos: Examples,
    log_odds: np.ndarray,
    attacked: Inputs,
    synonyms: Synonyms,
) -> dict[str, float]:
    tuned = model.calibration.f1_threshold
    review = min(tuned, model.calibration.recall_thresholds[round(100 * DEFAULT_RECALL)])
    flipped = _pushed_below(0, model, attacked, synonyms)
    # A photo that stays above 0.5 is above the lower threshold too.
    cleared = _pushed_below(review, model, attacked.take(np.flatnonzero(flipped)), synonyms)
    return {
        "f1_private_tuned": metrics.f1_scores(photos.labels, log_odds >= tuned)["f1_private"],
        "average_precision": metrics.average_precision(photos.labels, log_odds),
        "below_one_half": float(flipped.mean()),
        "called_public": float(cleared.sum() / len(attacked)),
    }


def main(arguments: Sequence[str]) -> None:
    """Attacks, prints and saves."""
    photos = picalert.photos_of(_PART.value)
    models = {folder: PrivacyModel.load(folder) for folder in arguments[1:]}
    log_odds = {folder: model.log_odds(photos.inputs) for folder, model in models.items()}
    found = np.flatnonzero((photos.labels == 1) & (np.min(list(log_odds.values()), axis=0) >= 0))
    attacked = photos.inputs.take(np.random.default_rng(0).permutation(found)[: _PHOTOS.value])
    synonyms = half_of(wordnet.WordNet(wordnet.find_wordnet()), held_out=True)
    rows: list[dict[str, Any]] = [
        {"model": folder, **_row(model, photos, log_odds[folder], attacked, synonyms)}
        for folder, model in models.items()
    ]
    print(harness.table(f"{len(attacked)} private {_PART.value} photos", rows))
    harness.save(_OUTPUT.value, part=_PART.value, attacked=len(attacked), rows=rows)


if __name__ == "__main__":
    app.run(main)
