"""Decodes each photo once, on threads, for every extractor, and caches what they compute."""

import collections
import concurrent.futures
import dataclasses
import hashlib
import itertools
import json
import os
import pathlib
import threading
import weakref
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from PIL import Image

from tagkd.core.model_files import decode_arrays, encode_arrays
from tagkd.features.cache import Cache, FileCache, signature
from tagkd.features.network import batch_size
from tagkd.media import hidden, identity, image_files, images
from tagkd.media.identity import Identity
from tagkd.media.image_files import BadImageError
from tagkd.media.issues import ReadIssue, Severity

Arrays = Mapping[str, np.ndarray]

_FACTS_VERSION = 2  # Raise it when the same file gets another identity, or other read issues.
_LOOKED_UP_AT_ONCE = 256
_MOST_THREADS = 32
_AHEAD = 4  # Photos for each thread that are prepared before their turn.


class Extractor(Protocol):
    """Computes arrays from a photo's pixels. It must be safe under threads."""

    least_side: int  # The shorter side at which it first looks at a photo; 0 is the full size.

    def fingerprint(self) -> object:
        """All that changes its arrays for a given picture, such as weights and precision."""

    def prepare(self, picture: images.Picture) -> Any:
        """The work on one photo, which runs on a decoding thread. Its result should be small."""

    def compute(self, prepared: Sequence[Any]) -> Sequence[Arrays]:
        """The arrays of each photo of a batch."""


class PictureSource(NamedTuple):
    """Where a photo's pixels are. Only the results for a file are cached."""

    data: pathlib.Path | bytes | Image.Image
    orientation: int = 0  # A sidecar's, which takes the place of the file's own.


class PictureFacts(NamedTuple):
    """What decoding tells of any photo."""

    identity: Identity
    size: tuple[int, int]  # Of the upright picture.
    orientation: int  # The one that applies.
    issues: tuple[ReadIssue, ...]

    def encode(self) -> bytes:
        """As the cache stores it."""
        file, picture, thumbnail = self.identity
        return json.dumps([file, picture, *self[1:]]).encode() + b"\n" + thumbnail

    @classmethod
    def decode(cls, stored: bytes) -> "PictureFacts":
        """The facts in the bytes that `encode` gave."""
        text, _, thumbnail = stored.partition(b"\n")
        file, picture, size, orientation, issues = json.loads(text)
        typed = tuple(ReadIssue(Severity(severity), message) for severity, message in issues)
        return cls(Identity(file, picture, thumbnail), tuple(size), orientation, typed)


@dataclasses.dataclass(eq=False)
class Extraction:
    """What became of one source. Files with the same content may share it."""

    facts: PictureFacts | None = None  # None if it could not be decoded.
    outputs: dict[str, Arrays] = dataclasses.field(default_factory=dict)  # By extractor.
    error: str = ""  # Why it could not be decoded.
    key: bytes = b""  # In the caches, if it is cached.
    prepared: dict[str, Any] | None = None  # By extractor, until it is computed and stored.
    lock: Any = None  # Held by the thread that decodes it.


def _key(file_digest: bytes, orientation: int) -> bytes:
    return b"%s %d" % (file_digest, orientation)


class Extractors:
    """Runs extractors over photos. It is safe under threads."""

    def __init__(self, extractors: Mapping[str, Extractor]):
        # The smallest first: its network can then load while the others work.
        self._extractors = dict(sorted(extractors.items(), key=lambda x: x[1].least_side))
        sides = [x.least_side for x in extractors.values()] or [256]
        self._least_side = min(sides)
        self._largest_side = max(sides) if all(sides) else 0
        self._decoding = (images.VERSION, self._largest_side)
        self._digests = FileCache("digests")
        self._facts = Cache("facts", _FACTS_VERSION, self._decoding, self._least_side)
        self._using_an_image = threading.Lock()  # Pillow's images load themselves when used.
        self._opening = threading.Lock()
        self._opened: dict[str, Cache] = {}

    @property
    def _caches(self) -> dict[str, Cache]:
        """A fingerprint may need a download, so none is taken until a photo needs it."""
        with self._opening:
            for name in self._extractors.keys() - self._opened.keys():
                x = self._extractors[name]
                self._opened[name] = Cache(name, x.fingerprint(), x.least_side, self._decoding)
        return self._opened

    def run(self, sources: Iterable[PictureSource | None]) -> Iterator[list[Extraction]]:
        """An extraction for each source, in order and in bounded memory, as many as are ready.

        None stands for a photo without pixels, and gets an empty extraction.
        """
        count = min(_MOST_THREADS, os.cpu_count() or 1)
        threads = concurrent.futures.ThreadPoolExecutor(count)
        try:
            group: list[Extraction] = []
            waiting: dict[Extraction, None] = {}
            for extraction in _in_turn(self._started(sources, threads), _AHEAD * count):
                group.append(extraction)
                if extraction.prepared is not None:
                    waiting[extraction] = None
                if len(group) == _LOOKED_UP_AT_ONCE or (waiting and len(waiting) == batch_size()):
                    self._finish(list(waiting))
                    yield group
                    group, waiting = [], {}
            self._finish(list(waiting))
            yield group
        finally:
            threads.shutdown(cancel_futures=True)
            self._digests.flush()

    def _started(
        self, sources: Iterable[PictureSource | None], threads: concurrent.futures.Executor
    ) -> Iterator[Extraction | concurrent.futures.Future[Extraction]]:
        in_progress = weakref.WeakValueDictionary[bytes, Extraction]()
        remaining = iter(sources)
        while part := list(itertools.islice(remaining, _LOOKED_UP_AT_ONCE)):
            keys = list(map(self._known_key, part))
            cached = self._cached(list(filter(None, keys))) if any(part) else {}
            for source, key in zip(part, keys, strict=True):
                found = cached.get(key)
                if source is None:
                    yield Extraction()
                elif found and len(found.outputs) == len(self._extractors):
                    yield found
                else:
                    yield threads.submit(self._prepare, source, in_progress)

    def _known_key(self, source: PictureSource | None) -> bytes:
        """The key of a file that is as it was when it was last read, or else nothing."""
        if source is None or not isinstance(source.data, pathlib.Path):
            return b""
        digest = self._digests.get(source.data, signature(source.data))
        return _key(digest, source.orientation) if digest else b""

    def _cached(self, keys: Sequence[bytes]) -> dict[bytes, Extraction]:
        facts = self._facts.get(keys)
        found = {key: Extraction(PictureFacts.decode(x), key=key) for key, x in facts.items()}
        for name, cache in self._caches.items():
            for key, stored in cache.get(list(found)).items():
                found[key].outputs[name] = decode_arrays(stored)
        return found

    def _prepare(self, source: PictureSource, in_progress: Any) -> Extraction:
        data = source.data
        try:
            if isinstance(data, pathlib.Path):
                return self._prepare_file(data, source.orientation, in_progress)
            extraction = Extraction()
            if isinstance(data, bytes):
                image_files.check_bytes(len(data))
                self._decode(extraction, data, source.orientation, hashlib.sha256(data).hexdigest())
            else:
                with self._using_an_image:
                    self._decode(extraction, data, source.orientation, "")
            return extraction
        except BadImageError as error:
            return Extraction(error=str(error))

    def _prepare_file(self, path: pathlib.Path, orientation: int, in_progress: Any) -> Extraction:
        """A copy of a file, or a file that has moved, is known by its digest without decoding."""
        before = signature(path)
        content = image_files.read_bytes(path)
        digest = hashlib.sha256(content).hexdigest()
        self._digests.put(path, before, digest.encode())
        key = _key(digest.encode(), orientation)
        extraction = in_progress.setdefault(key, Extraction(key=key, lock=threading.Lock()))
        with extraction.lock:
            if extraction.facts is None:
                if known := self._cached([key]).get(key):
                    extraction.outputs = known.outputs
                if known and len(known.outputs) == len(self._extractors):
                    extraction.facts = known.facts
                else:
                    self._decode(extraction, content, orientation, digest)
        return extraction

    def _decode(
        self, extraction: Extraction, data: bytes | Image.Image, orientation: int, digest: str
    ) -> None:
        picture = images.Picture(data, orientation, self._largest_side)
        with picture.room_to_decode():
            shown = picture.rgb(self._least_side)
            with image_files.decoder_errors():
                issues = hidden.issues_of(picture, data if isinstance(data, bytes) else b"", shown)
            known_as = Identity(digest, picture.digest, identity.tiny_thumbnail(shown))
            missing = {k: x for k, x in self._extractors.items() if k not in extraction.outputs}
            extraction.prepared = {name: x.prepare(picture) for name, x in missing.items()}
        extraction.facts = PictureFacts(known_as, picture.size, picture.orientation, tuple(issues))

    def _finish(self, batch: Sequence[Extraction]) -> None:
        """Computes what is prepared, and stores it."""
        for name, extractor in self._extractors.items():
            if due := {x: x.prepared[name] for x in batch if x.prepared and name in x.prepared}:
                outputs = extractor.compute(list(due.values()))
                for extraction, arrays in zip(due, outputs, strict=True):
                    extraction.outputs[name] = arrays
                self._caches[name].put(
                    {x.key: encode_arrays(x.outputs[name]) for x in due if x.key}
                )
        self._facts.put({x.key: x.facts.encode() for x in batch if x.key and x.facts})
        for extraction in batch:
            extraction.prepared = None


def _in_turn(
    started: Iterable[Extraction | concurrent.futures.Future[Extraction]], ahead: int
) -> Iterator[Extraction]:
    """Each result in order, while up to `ahead` later ones are being worked on."""
    queue = collections.deque[Any]()
    for item in itertools.chain(started, [None] * ahead):
        queue.append(item)
        if len(queue) > ahead and (first := queue.popleft()) is not None:
            yield first if isinstance(first, Extraction) else first.result()
