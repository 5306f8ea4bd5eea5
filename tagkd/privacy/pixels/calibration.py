"""Turns a trained scene model's scores into probabilities and decisions."""

import dataclasses

import numpy as np
from sklearn.linear_model import LogisticRegression

from tagkd.core import odds
from tagkd.core.errors import require
from tagkd.core.logistic import fit_logistic
from tagkd.privacy.pixels.model import SceneModel, Thresholds
from tagkd.privacy.pixels.settings import PixelSettings


def calibrated(model: SceneModel, held_out: np.ndarray, shares: np.ndarray) -> SceneModel:
    """Platt's scaling: the log-odds become those that most of a photo's raters say private.

    `held_out` are photos' log-odds from models that did not see them, and `shares` their votes.
    """
    decided = shares != 0.5
    line = fit_logistic(LogisticRegression(), 100, held_out[decided, None], shares[decided] > 0.5)
    slope = line.coef_.item()
    intercept = line.intercept_.item()
    require(slope > 0, "the scene model predicts held-out votes no better than chance")
    return dataclasses.replace(
        model,
        head=slope * model.head,
        concept_weight=slope * model.concept_weight,
        bias=slope * model.bias + intercept,
    )


def with_thresholds(model: SceneModel, harmless: np.ndarray, settings: PixelSettings) -> SceneModel:
    """The model that flags the share `settings.false_alarms` of the `harmless` photos."""
    allowed = int(settings.false_alarms * len(harmless))
    is_plain = model.in_plain_sight(harmless)
    require(
        is_plain.sum() <= allowed,
        f"{is_plain.mean():.0%} of the harmless photos plainly show a concept; raise "
        "--config.false_alarms or --config.plain_margin, or choose other photos",
    )
    others = np.sort(odds.probabilities(model.log_odds(harmless[~is_plain])))[::-1]
    first_cleared = others[allowed - is_plain.sum()]
    # Just above it, by more than rounding can move a probability.
    review = min(float(first_cleared) + 1e-5, 1.0)
    thresholds = Thresholds(review, max(review, settings.private_from))
    return dataclasses.replace(model, thresholds=thresholds)
