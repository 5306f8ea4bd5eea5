"""The one loop over a user's photos, which `scan`, `review`, `share` and `cover` all run."""

import dataclasses
import os
import pathlib
from collections.abc import Callable, Iterator, Sequence

from tagkd.core import files
from tagkd.core.console import progress
from tagkd.core.errors import require, some
from tagkd.data import reader, sources
from tagkd.data.options import TableOptions
from tagkd.media import paths
from tagkd.media.metadata.fields import Metadata
from tagkd.scan.scanner import Judged, Scanner


class LibraryScan:
    """Reads the list of photos when it is made, and judges them when it is iterated.

    Args:
        scanner: Judges the photos.
        inputs: Photos, folders and tables, as on a command line.
        options: Settles what is ambiguous in a table.
        on_file: Is called before each file's metadata is read.

    Attributes:
        photos: Each photo and video.
        skipped: The account of all else that was found, and was not read.
    """

    def __init__(
        self,
        scanner: Scanner,
        inputs: Sequence[str],
        options: TableOptions | None = None,
        on_file: Callable[[], None] = lambda: None,
    ):
        sources.check_paths(inputs)
        self._scanner = scanner
        self._inputs = inputs
        cached = scanner.read_context(options)

        def inspect(path: pathlib.Path) -> Metadata:
            on_file()
            assert cached.inspect
            return cached.inspect(path)

        context = dataclasses.replace(cached, ids_are_files=True, inspect=inspect)
        self.photos = list(sources.read_sources(inputs, context, reader.read_photos))
        self.skipped = context.skipped
        require(self.photos, "no photo could be read")

    def __iter__(self) -> Iterator[list[Judged]]:
        """The photos in order, as many at a time as are ready."""
        unseen = []
        with progress("scanning", len(self.photos), "photos") as bar:
            for group in self._scanner.judged(self.photos):
                unseen += [x.photo.path for x, _ in group if x.photo.path and not x.identity]
                bar.update(len(group))
                yield group
        given = [files.local(x) for x in self._inputs if x != "-" and not files.is_tfds(x)]
        require_present([*given, *unseen])

    def judge_all(self) -> list[Judged]:
        """All the photos, decided by the verdicts as they stand when the last has been seen."""
        analyses = [analysis for group in self for analysis, _ in group]
        self._scanner.reload()  # The review page may have been open all the while.
        return list(map(Judged, analyses, self._scanner.judge.decisions(analyses)))

    def left_out(self) -> dict[str, str]:
        """The files that are no photos, with the causes."""
        causes = self.skipped.left_out.items()
        return {paths.as_text(path): paths.as_text(cause) for path, cause in causes}


def require_present(listed: Sequence[pathlib.Path]) -> None:
    """Stops a command whose photos have vanished since it listed them."""
    gone = [paths.as_text(path) for path in listed if not os.path.lexists(path)]
    require(not gone, f"{some(gone)} vanished during the run, so it is incomplete; run it again")
