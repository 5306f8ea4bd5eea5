"""Shows pictures to an image network: decoded in threads beside it, and each content only once."""

import concurrent.futures
import dataclasses
import hashlib
import itertools
import os
import pathlib
import threading
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

from tagkd.features import memory
from tagkd.features.cache import FeatureCache
from tagkd.features.network import LazyNetwork, batch_size
from tagkd.media import hidden, image_files, images
from tagkd.media.hidden import Unseen
from tagkd.media.image_files import BadImageError

_MOST_DECODERS = 16
_PICTURES_AT_ONCE = 64  # Or two batches, if that is more.


class Picture(NamedTuple):
    """Something to look at. Only what is seen in a file is cached."""

    source: pathlib.Path | bytes | Image.Image
    orientation: int = 0  # EXIF's number for a rotation that takes the place of its own.


@dataclasses.dataclass(eq=False)
class Sight:
    """What was seen of a picture. Copies of a file may share one."""

    digest: str = ""  # Of its file's content.
    unseen: Unseen = Unseen()
    features: np.ndarray | None = None
    fault: str = ""  # Why there are no features.


class _Decoded(NamedTuple):
    sight: Sight
    pixels: np.ndarray | None = None  # Unless the features are known, or cannot be had.
    key: str = ""  # Under which the features are to be cached, if at all.


@dataclasses.dataclass
class _Content:
    """Of the files that have one content, the first decodes it while the others wait."""

    turn: threading.Lock = dataclasses.field(default_factory=threading.Lock)
    decoded: _Decoded | None = None


def cache_key(digest: str, orientation: int) -> str:
    """Under which name the features of a file's content are kept."""
    return f"{digest}-{orientation}" if orientation else digest


def _noted_sight(digest: str, shown: list[str], stored: list[str]) -> Sight:
    return Sight(digest, Unseen(tuple(shown), tuple(stored)))


class Viewer:
    """One image network at one size, with its cache. It is safe under threads.

    Args:
        network: Several viewers may share it.
        digest: Changes with anything that changes the features.
        least_side: If given, photos are decoded no larger than this shorter side needs.
        size: As for `Backbone.preprocess`.
    """

    def __init__(self, network: LazyNetwork, digest: str, least_side: int = 0, size: int = 0):
        self._network = network
        self._least_side = least_side
        self._size = size
        self._cache = FeatureCache(digest)
        self._by_path = memory.FileMemory("pictures")
        self._by_content = memory.ContentMemory("unseen")
        self._decoding_an_image = threading.Lock()  # Pillow's images load themselves when used.
        self._at_once = _PICTURES_AT_ONCE

    def look(self, pictures: Iterable[Picture]) -> Iterator[list[Sight]]:
        """What is seen of each picture, in order, in bounded memory, and in groups.

        A group ends where the next would have to wait for the network.
        """
        decoders = concurrent.futures.ThreadPoolExecutor(min(_MOST_DECODERS, os.cpu_count() or 1))
        remaining = iter(pictures)
        try:
            while part := list(itertools.islice(remaining, self._at_once)):
                yield from self._look_at_part(part, decoders)
                self._by_content.flush()
        finally:
            decoders.shutdown(cancel_futures=True)
            self._by_content.flush()
            self._by_path.flush()

    def _look_at_part(
        self, pictures: Sequence[Picture], decoders: concurrent.futures.Executor
    ) -> Iterator[list[Sight]]:
        remembered = self._remembered(pictures)
        contents: dict[str, _Content] = {}
        futures = {
            index: decoders.submit(self._decode, picture, contents)
            for index, picture in enumerate(pictures)
            if index not in remembered
        }
        group: list[Sight] = []
        batch: dict[Sight, _Decoded] = {}
        for index in range(len(pictures)):
            decoded = futures[index].result() if index in futures else _Decoded(remembered[index])
            group.append(decoded.sight)
            if decoded.pixels is not None and decoded.sight.features is None:
                batch[decoded.sight] = decoded
            if batch and len(batch) == batch_size():
                self._compute(list(batch.values()), batch_size())
                yield group
                group = []
                batch = {}
        if batch:
            # Two shapes are compiled: a caller with one photo does not wait for a whole batch.
            self._compute(list(batch.values()), 1 if len(pictures) == 1 else batch_size())
        if group:
            yield group

    def _remembered(self, pictures: Sequence[Picture]) -> dict[int, Sight]:
        """By their places, the sights of those files that need not be read."""
        sights = {}
        for index, picture in enumerate(pictures):
            if isinstance(picture.source, pathlib.Path):
                noted = self._by_path.get(picture.source, memory.signature(picture.source))
                if noted:
                    sights[index] = _noted_sight(*noted)
        keys = {
            index: cache_key(x.digest, pictures[index].orientation) for index, x in sights.items()
        }
        vectors = self._cache.get(list(keys.values())) if keys else {}
        return {
            index: dataclasses.replace(sights[index], features=vectors[key])
            for index, key in keys.items()
            if key in vectors
        }

    def _decode(self, picture: Picture, contents: dict[str, _Content]) -> _Decoded:
        source, orientation = picture
        try:
            if isinstance(source, pathlib.Path):
                return self._decode_file(source, orientation, contents)
            if isinstance(source, bytes):
                image_files.check_bytes(len(source))
                image = images.decode(source, self._least_side, orientation)
                sight = Sight(hashlib.sha256(source).hexdigest(), hidden.in_file(source, image))
            else:
                with self._decoding_an_image, image_files.decoder_errors():
                    image = images.shown(source, orientation)
                    sight = Sight(unseen=hidden.in_image(source))
        except BadImageError as error:
            return _Decoded(Sight(fault=str(error)))
        return _Decoded(sight, self._pixels(image))

    def _decode_file(
        self, path: pathlib.Path, orientation: int, contents: dict[str, _Content]
    ) -> _Decoded:
        before = memory.signature(path)
        content = image_files.read_bytes(path)
        digest = hashlib.sha256(content).hexdigest()
        shared = contents.setdefault(cache_key(digest, orientation), _Content())
        with shared.turn:
            shared.decoded = shared.decoded or self._decode_content(content, digest, orientation)
        self._by_path.put(path, before, [digest, *shared.decoded.sight.unseen])
        return shared.decoded

    def _decode_content(self, content: bytes, digest: str, orientation: int) -> _Decoded:
        """A copy, or a file that has moved, is known without decoding it."""
        key = cache_key(digest, orientation)
        features = self._cache.get([key]).get(key)
        if features is not None and (noted := self._by_content.get(digest)):
            return _Decoded(dataclasses.replace(_noted_sight(digest, *noted), features=features))
        image = images.decode(content, self._least_side, orientation)
        sight = Sight(digest, hidden.in_file(content, image), features)
        self._by_content.put(digest, sight.unseen)
        return _Decoded(sight, self._pixels(image) if features is None else None, key)

    def _pixels(self, image: Image.Image) -> np.ndarray:
        return self._network.backbone().preprocess(image, self._size)

    def _compute(self, batch: Sequence[_Decoded], rows: int) -> None:
        """Fills in the features of a batch, and stores them."""
        self._at_once = max(self._at_once, 2 * batch_size())
        vectors = self._network.features([np.asarray(x.pixels) for x in batch], rows)
        fresh = {}
        for decoded, vector in zip(batch, vectors, strict=True):
            decoded.sight.features = vector
            if decoded.key:
                fresh[decoded.key] = vector
        if fresh:
            self._cache.put(fresh)
