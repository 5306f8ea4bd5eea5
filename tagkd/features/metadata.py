"""Reads a file's metadata once, for as long as the file is untouched."""

import json
import pathlib

from tagkd.features.cache import FileCache, signature
from tagkd.media.metadata import inspection
from tagkd.media.metadata.fields import Metadata


class CachedMetadata:
    """Its `inspect` takes the place of `inspection.inspect` in a `ReadContext`."""

    def __init__(self) -> None:
        self._cache = FileCache("metadata", inspection.VERSION)
        self.flush = self._cache.flush

    def inspect(self, path: pathlib.Path) -> Metadata:
        """What a file says of its photo. The file is opened only if that is not known."""
        current = signature(path)
        if (stored := self._cache.get(path, current)) is not None:
            return Metadata._make(tuple(x) if type(x) is list else x for x in json.loads(stored))
        metadata = inspection.inspect(path)
        # A fault may pass, as that of a network's disk does. A video always has one.
        if metadata.faults in ((), (inspection.VIDEO,)):
            self._cache.put(path, current, json.dumps(metadata).encode())
        return metadata
