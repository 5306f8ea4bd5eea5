"""From whatever a `Scanner` is given to photos' records and their pictures."""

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
from tagkd.data.library.photo_files import PhotoFiles
from tagkd.data.records import Photo
from tagkd.features.viewer import Picture
from tagkd.media import paths
from tagkd.media.metadata import inspection
from tagkd.media.metadata.fields import Metadata

Scannable = str | os.PathLike | bytes | bytearray | Image.Image | Photo


class Subject(NamedTuple):
    """A photo's record, and where its pixels are."""

    photo: Photo
    picture: Picture | None


def subjects_of(items: Iterable[Scannable] | Scannable, context: ReadContext) -> Iterator[Subject]:
    """One for each item, and for a folder, one for each of its photos and videos."""
    photo_files = PhotoFiles(context)
    for number, item in enumerate([items] if isinstance(items, Scannable) else items, 1):
        kind = type(item).__name__
        require(
            isinstance(item, Scannable), f"a photo is a path, bytes or a Pillow image, not {kind}"
        )
        if isinstance(item, Photo):
            yield _of_record(item)
        elif isinstance(item, Image.Image):
            yield _of_content(str(number), inspection.inspect_image(item), item)
        elif isinstance(item, bytes | bytearray):
            facts = inspection.inspect_content(io.BytesIO(item))
            yield _of_content(str(number), facts, bytes(item))
        else:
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


def _of_record(photo: Photo) -> Subject:
    if photo.path and photo.kind in ("image", "raw"):
        return Subject(photo, Picture(photo.path, photo.orientation))
    return Subject(photo, None)


def _of_content(name: str, facts: Metadata, content: bytes | Image.Image) -> Subject:
    photo = Photo(
        name, tags=facts.keywords, kind=facts.kind, exposes=facts.exposes, faults=facts.faults
    )
    return Subject(photo, None if facts.kind == "video" else Picture(content))
