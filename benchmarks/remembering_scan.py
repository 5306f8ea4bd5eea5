"""A first scan that does the work on each picture once: python remembering_scan.py FOLDER

It fills the cache for a large library of few pictures in minutes, with the entries that a real
scan would write in hours. It runs whichever release of tagkd is on the path.
"""

import pathlib
import sys
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

import tagkd
from tagkd.__main__ import main
from tagkd.training import parallel


def _by_row(map_rows: Callable[..., Any]) -> Callable[..., Any]:
    known: dict[bytes, Any] = {}

    def remembering(function: Any, params: Any, batch: np.ndarray) -> Any:
        keys = [row.tobytes() for row in batch]
        if not all(map(known.__contains__, keys)):
            outputs = map_rows(function, params, batch)
            for row, key in enumerate(keys):
                known[key] = jax.tree.map(lambda x, row=row: x[row], outputs)
        return jax.tree.map(lambda *rows: np.stack(rows), *map(known.get, keys))

    return remembering


def _by_picture(prepare: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    known: dict[str, Any] = {}

    def remembering(extractor: Any, picture: Any) -> Any:
        if picture.digest not in known:
            known[picture.digest] = prepare(extractor, picture)
        return known[picture.digest]

    return remembering


if __name__ == "__main__":
    parallel.map_rows = _by_row(parallel.map_rows)
    if pathlib.Path(tagkd.__file__).with_name("scan").is_dir():  # `fdc39fe` reads no text.
        from tagkd.scan.detectors import codes, scene, text

        for extractor in (codes.CodeExtractor, scene.SceneExtractor, text.TextExtractor):
            extractor.prepare = _by_picture(extractor.prepare)  # type: ignore[assignment, method-assign]
    sys.exit(main(["scan", *sys.argv[1:]]))
