"""What the report shows beside accuracy, stored so that it needs only the run's folder."""

import base64
import collections
import io
import pathlib
from collections.abc import Sequence

import numpy as np
import scipy.special
import sklearn.manifold
from PIL import Image, ImageOps

from tagkd.active.methods.concepts import Concepts
from tagkd.active.pool import Pool
from tagkd.media import image_files, images
from tagkd.runs.folder import Row

_MAP_POINTS = 600
_PHOTOS = 6  # Of each concept.
_SIDE = 96  # Of a thumbnail, in pixels.


def tag_counts(pool: Pool) -> list[tuple[str, int]]:
    """The pool's most frequent tags."""
    return collections.Counter(pool.tag_names[tag] for tag in pool.columns).most_common(30)


def entropy_histogram(logits: np.ndarray) -> list[int]:
    """How many photos fall in each twentieth of the range that a prediction's entropy has."""
    entropies = scipy.special.entr(scipy.special.softmax(logits, axis=1)).sum(axis=1)
    return np.histogram((entropies / np.log(logits.shape[1])).clip(0, 1), 20, (0, 1))[0].tolist()


def _strip(paths: Sequence[pathlib.Path]) -> str:
    """Square thumbnails side by side, as a JPEG in base 64."""
    strip = Image.new("RGB", (len(paths) * _SIDE, _SIDE), "white")
    for index, path in enumerate(paths):
        try:
            photo = images.decode(image_files.read_bytes(path))
        except (
            image_files.BadImageError
        ):  # Only where the features came from a file; it stays white.
            continue
        strip.paste(ImageOps.fit(photo, (_SIDE, _SIDE)), (index * _SIDE, 0))
    content = io.BytesIO()
    strip.save(content, "JPEG", quality=80)
    return base64.b64encode(content.getvalue()).decode()


def describe_concepts(concepts: Concepts, pool: Pool, paths: Sequence[pathlib.Path | None]) -> Row:
    """Each concept's size, tags and typical photos, and a t-SNE map of a sample of the pool."""
    described = []
    typical = concepts.typical_photos(pool, _PHOTOS)
    for number, tags in enumerate(concepts.top_tags(pool)):
        shown = [path for index in typical[number] if (path := paths[index])]
        size = int((concepts.members == number).sum())
        described.append({"size": size, "tags": tags, "photos": _strip(shown) if shown else ""})
    sample = np.random.default_rng(0).permutation(len(pool))[:_MAP_POINTS]
    t_sne = sklearn.manifold.TSNE(
        perplexity=min(30, len(sample) / 4), max_iter=400, init="random", random_state=0
    )
    points = t_sne.fit_transform(concepts.embedding(pool.features[sample]))
    return {
        "concepts": described,
        "map": {
            "points": points.astype(float).round(2).tolist(),
            "concepts": concepts.members[sample].tolist(),
        },
    }
