"""Gives each public photo one copy in the output folder, and no second one."""

import hashlib
import os
import pathlib
from collections.abc import Mapping, Sequence

from tagkd.core.console import report_count
from tagkd.media import image_files, paths
from tagkd.media.identity import Identity
from tagkd.media.images import Picture
from tagkd.share import copies
from tagkd.share.audit import OriginalIndex
from tagkd.share.folder import NotCopiedError, OutputFolder, is_unchanged
from tagkd.share.originals import Original
from tagkd.share.record import CopyRecord, RecordedCopy


def earlier_copies(
    public: Sequence[Original], recorded: Sequence[RecordedCopy]
) -> dict[str, RecordedCopy]:
    """The copy that each original has already, by its id, though it has been moved since."""
    index = OriginalIndex(public)
    pairs: dict[str, RecordedCopy] = {}
    taken = set()
    by_presence = sorted(recorded, key=lambda copy: not os.path.lexists(copy.path))
    for is_in_place in (True, False):
        for copy in by_presence:
            for original in index.with_picture_of(copy):
                is_free = original.id not in pairs and copy.path not in taken
                if is_free and (original.path == copy.original or not is_in_place):
                    pairs[original.id] = copy
                    taken.add(copy.path)
    return pairs


class Copier:
    """Writes copies, and notes each in the record.

    Args:
        folder: The output.
        record: The workdir's.
        unpaired: The identity of each picture in the output that is no known original's copy.
        names_from: The library, if copies are to have their originals' names within it.

    Attributes:
        found: The files among `unpaired` that have turned out to be copies of public photos.
    """

    def __init__(
        self,
        folder: OutputFolder,
        record: CopyRecord,
        unpaired: Mapping[pathlib.Path, Identity],
        names_from: pathlib.Path | None,
    ):
        self._folder = folder
        self._record = record
        self._names_from = names_from
        self._recorded = {copy.path: copy for copy in folder.copies()}
        self._by_picture: dict[str, list[pathlib.Path]] = {}
        for path, identity in unpaired.items():
            self._by_picture.setdefault(identity.picture, []).append(path)
        self._replaced: list[str] = []
        self._still_cropped: list[str] = []
        self.found: set[pathlib.Path] = set()

    def provide(
        self, original: Original, earlier: RecordedCopy | None
    ) -> tuple[pathlib.Path, bool]:
        """Makes sure that `original` has a copy. Returns its path, and whether it was written."""
        if earlier is None:
            return self._copy(original)
        if not os.path.lexists(earlier.path):
            raise NotCopiedError("its copy was removed from the output; a new output gets it again")
        if earlier.options.crop and not original.options.crop:  # A sidecar may be left behind.
            options = original.options._replace(crop=earlier.options.crop)
            original = original._replace(options=options)
            self._still_cropped.append(original.id)
        current = _recorded(original, earlier.path, earlier.digest, earlier.size)
        has_other_options = earlier.options != current.options
        # The same picture in a changed file may have another rotation, date or colour profile.
        may_differ = has_other_options or earlier.identity.file != current.identity.file
        if may_differ and is_unchanged(earlier):
            content = _clean_copy(original).content
            if hashlib.sha256(content).hexdigest() != earlier.digest:
                self._write(original, content, earlier.path, earlier)
                self._replaced.append(paths.as_text(earlier.path.relative_to(self._folder.root)))
                return earlier.path, True
        elif has_other_options:
            raise NotCopiedError(f"you have edited its copy, which stays as it is: {earlier.path}")
        if current != earlier:
            self._record.add(current)
        return earlier.path, False

    def report(self) -> None:
        """Names the copies that may not be what their owner expects."""
        report_count("earlier copies that were replaced", self._replaced)
        report_count(
            "photos whose crop is gone, and whose copies stay cropped", self._still_cropped
        )

    def _copy(self, original: Original) -> tuple[pathlib.Path, bool]:
        copy = _clean_copy(original)
        same = self._by_picture.get(Picture(copy.content).digest) if self._by_picture else None
        if not same:
            path = self._path_for(original, copy)
            self._write(original, copy.content, path)
            return path, True
        # The record was lost, or is another workdir's, or knew the original by an earlier file.
        path = same.pop(0)
        self.found.add(path)
        if earlier := self._recorded.get(path):
            return self.provide(original, earlier)
        ours = _recorded(
            original, path, hashlib.sha256(copy.content).hexdigest(), len(copy.content)
        )
        if is_unchanged(ours):
            self._record.add(ours)
        return path, False

    def _write(
        self,
        original: Original,
        content: bytes,
        path: pathlib.Path,
        earlier: RecordedCopy | None = None,
    ) -> None:
        copy = _recorded(original, path, hashlib.sha256(content).hexdigest(), len(content))
        self._folder.write(copy, content, earlier)

    def _path_for(self, original: Original, copy: copies.CleanCopy) -> pathlib.Path:
        suffixes = copies.SUFFIXES[copy.format]
        library, path = self._names_from, original.path
        if not (library and path):
            return self._folder.neutral_path(suffixes[0])
        # A table in the library may name a photo outside it.
        name = path.relative_to(library if path.is_relative_to(library) else path.parent)
        is_right = name.suffix.lower() in suffixes
        return self._folder.free_path(name if is_right else name.with_suffix(suffixes[0]))


def _recorded(original: Original, path: pathlib.Path, digest: str, size: int) -> RecordedCopy:
    assert original.path and original.identity
    identity = original.identity._replace(thumbnail=b"")
    return RecordedCopy(path, original.path, identity, original.options, digest, size)


def _clean_copy(original: Original) -> copies.CleanCopy:
    assert original.path and original.identity
    content = image_files.read_unchanged(original.path, original.identity.file)
    return copies.clean_copy(content, original.options)
