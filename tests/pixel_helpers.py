"""A pixel model on the tiny SigLIP, which judges photos of three colours as it is told to."""

import functools

import jax
import numpy as np
from PIL import Image

from tagkd.core import model_files
from tagkd.models.backbones import load_backbone
from tagkd.privacy.pixels.model import PixelModel, Prompts, Thresholds, unit
from tests.helpers import FIXTURES

TINY_SIGLIP = str(FIXTURES / "siglip")
# By the decision on a photo of that one colour. Its probability is 0.95, 0.40 or 0.05.
COLOURS = {"private": (220, 30, 30), "review": (30, 220, 30), "public": (30, 30, 220)}
REASONS = {"private": "children", "review": "a screen"}


def plain_photo(decision, size=(48, 36)):
    """An image on which the tiny model's decision is `decision`."""
    return Image.new("RGB", size, COLOURS[decision])


@functools.cache
def colour_features():
    """The tiny SigLIP's features of each colour, by decision."""
    backbone = load_backbone(TINY_SIGLIP)
    pixels = np.stack([backbone.preprocess(plain_photo(decision)) for decision in COLOURS])
    features = np.asarray(jax.jit(backbone.network)(backbone.params, pixels))
    return dict(zip(COLOURS, features, strict=True))


def tiny_pixel_model(folder):
    """Saves the model in `folder`, and returns the folder."""
    vectors = {decision: unit(row[None]) for decision, row in colour_features().items()}
    probabilities = np.array([0.95, 0.4, 0.05])
    log_odds = np.log(probabilities / (1 - probabilities))
    head = np.linalg.pinv(np.concatenate(list(vectors.values()))) @ log_odds
    concepts = {name: vectors[decision] for decision, name in REASONS.items()}
    model = PixelModel(
        backbone=TINY_SIGLIP,
        image_size=32,
        head=head,
        concept_weight=0.0,
        bias=0.0,
        prompts=Prompts(concepts, vectors["public"], sharpness=50.0),
        thresholds=Thresholds(review=0.3, private=0.5),
        plain_margin=2.0,  # Never reached, so the head alone decides.
        chance_similarity=0.9,  # No text comes so near by chance. A colour's features do.
    )
    model_files.save(folder, model.to_files())
    return folder
