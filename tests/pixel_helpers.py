"""A pixel model on the tiny SigLIP, which judges photos of three colours as it is told to."""

import contextlib
import functools

import jax
import numpy as np
from PIL import Image

import tagkd
from tagkd.core import files, model_files
from tagkd.models.backbones import load_backbone
from tagkd.owner import workdirs
from tagkd.privacy.pixels.model import Prompts, SceneModel, Thresholds, unit
from tests.helpers import FIXTURES, photo_with
from tests.magenta_faces import MAGENTA

TINY_SIGLIP = str(FIXTURES / "siglip")
# By the decision on a photo of that one colour. Its probability is 0.95, 0.40 or 0.05.
COLOURS = {"private": (220, 30, 30), "review": (30, 220, 30), "public": (30, 30, 220)}
VIDEO = b"\0\0\0\x18ftypisom" + bytes(40)
REASONS = {"private": "children", "review": "a screen"}


def plain_photo(decision, size=(48, 36)):
    """An image on which the tiny model's decision is `decision`."""
    return Image.new("RGB", size, COLOURS[decision])


def textured_photo(decision, number=0, size=(48, 36)):
    """The same, with a faint pattern that makes each `number` another picture."""
    pattern = np.random.default_rng(number).uniform(-16, 16, (12, 16, 1))
    pixels = (np.array(COLOURS[decision]) + pattern).astype(np.uint8)
    return Image.fromarray(pixels).resize(size, Image.Resampling.NEAREST)


def draw(path, decision, number=0, words=()):
    """Writes such a photo as a JPEG with those keywords."""
    return photo_with(path, words, textured_photo(decision, number))


def with_faces(number=0, faces=((16, 12, 40, 36),)):
    """A private photo with a magenta face at each of those edges."""
    photo = textured_photo("private", number, (192, 128))
    for edges in faces:
        photo.paste(MAGENTA, edges)
    return photo


def mark(model, workdir, paths, is_private):
    """Stores a verdict on photo files, as the review page does. Returns the action."""
    scanner = tagkd.Scanner(model)
    photos = [scanner.seen_photo(x) for group in scanner.judged(paths) for x, _ in group]
    with contextlib.closing(workdirs.open_store(files.real(workdir))) as store:
        return store.mark(photos, is_private, "a verdict")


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
    model = SceneModel(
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
