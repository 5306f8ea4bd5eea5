"""From whatever a `Scanner` is given to each photo's record and its pixels."""

import dataclasses
import io
import os
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from PIL import Image

from tagkd.core import files
from tagkd.core.errors import require
from tagkd.data import reader
from tagkd.data.context import ReadContext
from tagkd.data.library.photo_files import PhotoFiles, photo_of
from tagkd.data.records import Photo
from tagkd.features.extraction import PictureSource
from tagkd.media import paths
from tagkd.media.metadata import inspection
from tagkd.media.metadata.fields import Metadata

Scannable = str | os.PathLike | bytes | bytearray | Image.Image | Photo


class ScanInput(NamedTuple):
    """A photo's record, and where its pixels are."""

    photo: Photo
    picture: PictureSource | None
    related: tuple[PictureSource, ...] = ()  # Those of its original, its edits or its twin.


def inputs_of(items: Iterable[Scannable] | Scannable, context: ReadContext) -> Iterator[ScanInput]:
    """One for each item, and for a folder, one for each of its photos and videos."""
    photo_files = PhotoFiles(context)
    for number, item in enumerate([items] if isinstance(items, Scannable) else items, 1):
        if isinstance(item, Photo):
            yield _of_record(item)
        elif isinstance(item, Image.Image):
            yield _of_content(str(number), inspection.inspect_image(item), item)
        elif isinstance(item, bytes | bytearray):
            metadata = inspection.inspect_content(io.BytesIO(item))
            yield _of_content(str(number), metadata, bytes(item))
        else:
            is_path = isinstance(item, str | os.PathLike)
            require(
                is_path, f"a photo is a path, bytes or a Pillow image, not {type(item).__name__}"
            )
            yield from map(_of_record, _read_path(item, context, photo_files))


def _read_path(
    given: files.PathLike, context: ReadContext, photo_files: PhotoFiles
) -> Iterator[Photo]:
    path = files.local(given)
    if reader.kind_of(os.fspath(given)) in ("photo", "table"):  # The last takes any other file.
        yield photo_files.read(path, paths.as_text(path))
        return
    for photo in reader.read_photos(os.fspath(given), context):
        yield dataclasses.replace(photo, id=paths.as_text(photo.path or path / photo.id))


def _of_record(photo: Photo) -> ScanInput:
    related = tuple(map(PictureSource, photo.related))
    if photo.path and photo.kind in ("image", "raw"):
        return ScanInput(photo, PictureSource(photo.path, photo.orientation), related)
    return ScanInput(photo, None, related)


def _of_content(name: str, metadata: Metadata, content: bytes | Image.Image) -> ScanInput:
    picture = None if metadata.kind == "video" else PictureSource(content)
    return ScanInput(photo_of(name, None, metadata), picture)
