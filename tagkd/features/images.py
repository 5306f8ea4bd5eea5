"""From photo files to feature vectors: decoded in threads, computed on every device, cached."""

import concurrent.futures
import dataclasses
import hashlib
import os
import pathlib
from collections.abc import Iterable, Iterator, Sequence

import jax
import numpy as np

from tagkd.core import files
from tagkd.core.console import log, progress
from tagkd.core.errors import require
from tagkd.data.library import images
from tagkd.features.cache import FeatureCache
from tagkd.models.backbones import Backbone
from tagkd.training import parallel, shares


@dataclasses.dataclass(frozen=True)
class Extracted:
    """The features of the photos that could be read."""

    features: np.ndarray  # [len(kept), width]
    kept: np.ndarray  # Their places in the list of paths.
    skipped: dict[pathlib.Path, str]  # Why each other file was left out.
    digests: list[str]  # Of the content of each photo that was kept.


def load_pixels(path: pathlib.Path, backbone: Backbone) -> np.ndarray:
    """The uint8 pixels that `backbone` sees of the photo at `path`."""
    return backbone.preprocess(images.decode(images.read_bytes(path)))


def batch_size() -> int:
    """Photos computed at once. On a CPU, a few keep the activations in the processor's cache."""
    return len(parallel.devices()) * (4 if jax.default_backend() == "cpu" else 64)


def _digest(path: pathlib.Path) -> str:
    return hashlib.sha256(images.read_bytes(path)).hexdigest()


def _decoded_batches(
    paths: dict[str, pathlib.Path], backbone: Backbone, size: int, failed: dict[str, str]
) -> Iterator[dict[str, np.ndarray]]:
    """Yields pixels by digest, decoding one batch ahead of the caller."""
    items = list(paths.items())
    with concurrent.futures.ThreadPoolExecutor(min(32, os.cpu_count() or 1)) as threads:

        def submit(start: int) -> dict[str, concurrent.futures.Future[np.ndarray]]:
            chunk = items[start : start + size]
            return {digest: threads.submit(load_pixels, path, backbone) for digest, path in chunk}

        ahead = submit(0)
        for start in range(0, len(items), size):
            current, ahead = ahead, submit(start + size)
            batch = {}
            for digest, future in current.items():
                try:
                    batch[digest] = future.result()
                except images.BadImageError as error:
                    failed[digest] = str(error)
            if batch:
                yield batch


def _extract(
    paths: Sequence[pathlib.Path], backbone: Backbone
) -> tuple[list[tuple[str, str]], dict[str, np.ndarray]]:
    """Each photo's digest, or else why it cannot be read; and the vectors, by digest."""
    digests, skipped = {}, {}
    with progress("reading photos", len(paths), "photos") as bar:
        for path in paths:
            try:
                digests[path] = _digest(path)
            except images.BadImageError as error:
                skipped[path] = str(error)
            bar.update()

    cache = FeatureCache(backbone.digest)
    vectors = cache.get(list(digests.values()))
    missing = {digest: path for path, digest in digests.items() if digest not in vectors}
    failed: dict[str, str] = {}
    if missing:
        size = batch_size()
        params = parallel.replicate(backbone.params)
        with progress("image features", len(missing), "photos") as bar:
            for batch in _decoded_batches(missing, backbone, size, failed):
                pixels = np.zeros((size, backbone.size, backbone.size, 3), np.uint8)
                pixels[: len(batch)] = list(batch.values())
                computed = parallel.map_rows(backbone.network, params, pixels)
                fresh = dict(zip(batch, computed, strict=False))
                cache.put(fresh)
                vectors |= fresh
                bar.update(len(batch))

    skipped |= {path: failed[digest] for path, digest in digests.items() if digest in failed}
    return [(digests.get(path, ""), skipped.get(path, "")) for path in paths], vectors


def extract_features(paths: Iterable[files.PathLike], backbone: Backbone) -> Extracted:
    """The features of each readable photo. Each unreadable one is named in a warning.

    Processes that work together each read a share of the photos, and cache that share.
    """
    photos = [files.local(path) for path in paths]
    names = hashlib.sha256(b"/".join(os.fsencode(path.name) for path in photos)).hexdigest()
    outcomes, vectors = shares.divide_work(
        lambda share: _extract(share, backbone),
        photos,
        must_agree={"their lists of photos": names, "their image networks": backbone.digest},
    )

    skipped = {path: reason for path, (_, reason) in zip(photos, outcomes, strict=True) if reason}
    for path, reason in skipped.items():
        log.warning("skipped %s: %s", path, reason)
    kept = [index for index, path in enumerate(photos) if path not in skipped]
    require(kept, f"none of the {len(photos)} photos could be read")
    digests = [outcomes[index][0] for index in kept]
    return Extracted(np.stack([vectors[x] for x in digests]), np.array(kept), skipped, digests)
