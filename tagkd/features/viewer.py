"""Shows pictures to an image network: decoded in threads beside it, and each only once.

The network, and JAX with it, is loaded only when a picture is not in the cache.
"""

import concurrent.futures
import dataclasses
import functools
import hashlib
import itertools
import os
import pathlib
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from PIL import Image

from tagkd.data.library import image_files, images, unseen
from tagkd.data.library.image_files import BadImageError
from tagkd.data.library.unseen import Unseen
from tagkd.features import memory
from tagkd.features.cache import FeatureCache

if TYPE_CHECKING:
    from tagkd.models.backbones import Backbone

_MOST_DECODERS = 16
_PICTURES_AT_ONCE = 64  # Or one batch, if that is more.


class Picture(NamedTuple):
    """Something to look at. Only what is seen in a file is cached."""

    source: pathlib.Path | bytes | Image.Image
    orientation: int = 0  # EXIF's number for a rotation that takes the place of its own.


@dataclasses.dataclass
class Sight:
    """What was seen of a picture."""

    digest: str = ""  # Of its file's content.
    unseen: Unseen = Unseen()
    features: np.ndarray | None = None
    fault: str = ""  # Why there are no features.


class _Decoded(NamedTuple):
    sight: Sight
    pixels: np.ndarray | None = None  # Unless the features are known, or cannot be had.


def batch_size() -> int:
    """Photos computed at once. On a CPU, a few keep the activations in the processor's cache."""
    import jax

    from tagkd.training import parallel

    return len(parallel.devices()) * (4 if jax.default_backend() == "cpu" else 64)


def cache_key(digest: str, orientation: int) -> str:
    """Under which name the features of a file's content are kept."""
    return f"{digest}-{orientation}" if orientation else digest


class Viewer:
    """One image network with its cache. It is safe under threads.

    Args:
        load: Gives the network.
        digest: Changes with anything that changes the features.
        least_side: If given, photos are decoded no larger than this shorter side needs.
    """

    def __init__(self, load: Callable[[], "Backbone"], digest: str, least_side: int = 0):
        self._load = functools.cache(load)
        self._least_side = least_side
        self._cache = FeatureCache(digest)
        self._memory = memory.FileMemory("pictures")
        self._loading = threading.Lock()
        self._computing = threading.Lock()
        self._decoding_an_image = threading.Lock()  # Pillow's images load themselves when used.
        self._at_once = _PICTURES_AT_ONCE
        self._params: dict[Any, Any] = {}  # By the devices that hold them.

    def _backbone(self) -> "Backbone":
        with self._loading:
            return self._load()

    def look(self, pictures: Iterable[Picture]) -> Iterator[Sight]:
        """What is seen of each picture, in order and in bounded memory."""
        decoders = concurrent.futures.ThreadPoolExecutor(min(_MOST_DECODERS, os.cpu_count() or 1))
        remaining = iter(pictures)
        try:
            while part := list(itertools.islice(remaining, self._at_once)):
                yield from self._look_at_part(part, decoders)
        finally:
            decoders.shutdown(cancel_futures=True)
            self._memory.flush()

    def _look_at_part(
        self, pictures: Sequence[Picture], decoders: concurrent.futures.Executor
    ) -> Iterator[Sight]:
        remembered = self._remembered(pictures)
        futures = {
            index: decoders.submit(self._decode, picture)
            for index, picture in enumerate(pictures)
            if index not in remembered
        }
        waiting: list[Sight] = []  # For the batch, which is not yet full.
        batch: list[tuple[Picture, _Decoded]] = []
        for index, picture in enumerate(pictures):
            decoded = futures[index].result() if index in futures else _Decoded(remembered[index])
            waiting.append(decoded.sight)
            if decoded.pixels is not None:
                batch.append((picture, decoded))
            if batch and (len(batch) == batch_size() or index == len(pictures) - 1):
                self._compute(batch, is_alone=len(pictures) == 1)
                batch = []
            if not batch:
                yield from waiting
                waiting = []

    def _remembered(self, pictures: Sequence[Picture]) -> dict[int, Sight]:
        """By their places, the sights of those files that need not be read."""
        sights = {}
        for index, picture in enumerate(pictures):
            if isinstance(picture.source, pathlib.Path):
                noted = self._memory.get(picture.source, memory.signature(picture.source))
                if noted:
                    digest, shown, stored = noted
                    sights[index] = Sight(digest, Unseen(tuple(shown), tuple(stored)))
        keys = {
            index: cache_key(x.digest, pictures[index].orientation) for index, x in sights.items()
        }
        vectors = self._cache.get(list(keys.values())) if keys else {}
        return {
            index: dataclasses.replace(sights[index], features=vectors[key])
            for index, key in keys.items()
            if key in vectors
        }

    def _decode(self, picture: Picture) -> _Decoded:
        try:
            sight, image = self._open(picture)
        except BadImageError as error:
            return _Decoded(Sight(fault=str(error)))
        return _Decoded(sight, None if image is None else self._backbone().preprocess(image))

    def _open(self, picture: Picture) -> tuple[Sight, Image.Image | None]:
        """The sight so far, and the image unless its features are known."""
        source, orientation = picture
        if isinstance(source, Image.Image):
            with self._decoding_an_image, image_files.decoder_errors():
                image = images.shown(source, orientation)
                return Sight(unseen=unseen.in_image(source)), image
        if isinstance(source, bytes):
            image_files.check_bytes(len(source))
            return self._open_content(source, orientation)
        before = memory.signature(source)
        sight, image = self._open_content(image_files.read_bytes(source), orientation)
        self._memory.put(source, before, [sight.digest, *sight.unseen])
        key = cache_key(sight.digest, orientation)
        sight.features = self._cache.get([key]).get(key)  # A copy, or a file that has moved.
        return sight, image if sight.features is None else None

    def _open_content(self, content: bytes, orientation: int) -> tuple[Sight, Image.Image]:
        image = images.decode(content, self._least_side, orientation)
        return Sight(hashlib.sha256(content).hexdigest(), unseen.in_file(content, image)), image

    def _compute(self, batch: Sequence[tuple[Picture, _Decoded]], is_alone: bool) -> None:
        """Fills in the features of a batch, and stores them."""
        from tagkd.training import parallel

        backbone = self._backbone()
        self._at_once = max(self._at_once, 2 * batch_size())
        # Two shapes are compiled: a caller with one photo does not wait for a whole batch.
        pixels = np.zeros(
            (1 if is_alone else batch_size(), backbone.size, backbone.size, 3), np.uint8
        )
        for row, (_, decoded) in enumerate(batch):
            assert decoded.pixels is not None
            pixels[row] = decoded.pixels
        with self._computing:
            devices = parallel.devices()
            if devices not in self._params:
                self._params[devices] = parallel.replicate(backbone.params)
            vectors = parallel.map_rows(backbone.network, self._params[devices], pixels)
        fresh = {}
        for (picture, decoded), vector in zip(batch, vectors, strict=False):
            decoded.sight.features = vector
            if isinstance(picture.source, pathlib.Path):
                fresh[cache_key(decoded.sight.digest, picture.orientation)] = vector
        if fresh:
            self._cache.put(fresh)
