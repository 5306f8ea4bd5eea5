"""The job of `tagkd predict`: from sources, through a privacy model, to an output."""

import dataclasses
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import IO, Any

from tagkd.core import model_files
from tagkd.core.console import log
from tagkd.core.errors import look_up, require, some
from tagkd.data import reader, sources
from tagkd.data.context import ReadContext
from tagkd.data.matching import ByPhoto
from tagkd.data.options import TableOptions
from tagkd.data.records import Photo
from tagkd.data.tables import cells
from tagkd.inference.decisions import DECISIONS, GateCounts
from tagkd.inference.extra_inputs import ExtraInputs
from tagkd.inference.predictor import DEFAULT_RECALL, Prediction, Predictor
from tagkd.reports import row_formats
from tagkd.reports.gallery import Gallery, GalleryEntry

_NAMED_WORDS = 8


@dataclasses.dataclass(frozen=True)
class PredictRequest:
    """What to score, and how."""

    paths: Sequence[str] = ()
    tags: Sequence[str] = ()  # Each is one photo's tags, joined by commas.
    more_tags: Sequence[str] = ()  # Tables of further tags, joined by id.
    model: str | None = None
    format: str = "table"
    recall: float = DEFAULT_RECALL
    explain: bool = True
    report: str | None = None
    options: TableOptions = TableOptions()
    extra: ExtraInputs = ExtraInputs()


def is_image_classifier(model: str | None) -> bool:
    """Whether the model in a folder looks at pixels, and not at tags."""
    return model is not None and model_files.describe(model)["kind"] == model_files.IMAGE_CLASSIFIER


def _typed_photos(texts: Sequence[str], as_text: bool) -> Iterator[Photo]:
    for number, text in enumerate(texts, 1):
        yield Photo(str(number), tags=(text,) if as_text else tuple(cells.split_anywhere(text)))


def with_more_tags(photos: Iterable[Photo], path: str, context: ReadContext) -> Iterator[Photo]:
    """Adds the tags that a table gives for the same ids, as training does."""
    own = dataclasses.replace(context, options=TableOptions(encoding=context.options.encoding))
    more: dict[str, tuple[str, ...]] = {}
    for row in reader.read_records(path, own, required=("id", "tags")):
        more[row.id] = more.get(row.id, ()) + row.tags
    table = ByPhoto(more)
    for photo in photos:
        extra = table.get(photo)
        if extra is None:
            context.skipped.doubt(f"{path} has no further tags for {photo.id}")
            yield dataclasses.replace(photo, faults=(*photo.faults, "its further tags are missing"))
        else:
            yield dataclasses.replace(photo, tags=photo.tags + extra)


@dataclasses.dataclass
class _Notices:
    """What is said once, after the rows."""

    exposing: int = 0
    untagged_files: int = 0
    unfamiliar: dict[str, None] = dataclasses.field(default_factory=dict)  # A sample of the words.
    with_unfamiliar: int = 0
    public_with_unfamiliar: int = 0

    def add(self, found: Prediction, photo: Photo) -> None:
        if photo.exposes:
            self.exposing += 1
        if found.decision == "unknown" and photo.path:
            self.untagged_files += 1
        if found.unfamiliar:
            self.with_unfamiliar += 1
            if found.decision == "public":
                self.public_with_unfamiliar += 1
            if len(self.unfamiliar) <= _NAMED_WORDS:
                self.unfamiliar |= dict.fromkeys(found.unfamiliar)

    def say(self) -> None:
        if self.unfamiliar:
            log.warning(
                "photos with unfamiliar words, which the model cannot judge: %s (%s)",
                *(f"{self.with_unfamiliar:,}", some(self.unfamiliar, _NAMED_WORDS)),
            )
        if self.exposing:
            log.warning(
                "photos that expose a location, people, a caption or their owner: %s; "
                "`tagkd scan` lists them",
                f"{self.exposing:,}",
            )
        if self.untagged_files:
            log.info(
                "photos without usable tags: %s; `tagkd scan` judges them by their pixels",
                f"{self.untagged_files:,}",
            )


def _gallery_entry(found: Prediction, photo: Photo) -> GalleryEntry:
    path = None if photo.kind in ("video", "sidecar") else photo.path
    said = (found.id, found.p_private, found.decision, found.because)
    return GalleryEntry(*said, photo.exposes, path, photo.orientation)


def score_tags(request: PredictRequest, output: IO[str]) -> GateCounts:
    """Writes a row for each photo."""
    write = look_up("format", request.format, row_formats.FORMATS)
    sources.check_paths([*request.paths, *request.more_tags])
    gallery = None if request.report is None else Gallery(request.report)
    predictor = Predictor(request.model, request.recall, request.explain, bool(request.more_tags))
    as_text = predictor.model.as_text
    context = ReadContext.lenient(request.options).with_options(as_text=as_text)
    context = dataclasses.replace(context, finds_flickr_ids=bool(gallery))
    read = sources.read_sources(request.paths, context, reader.read_records)
    photos: Iterator[Photo] = itertools.chain(_typed_photos(request.tags, as_text), read)
    for path in request.more_tags:
        photos = with_more_tags(photos, path, context)
    photos = request.extra.added_to(photos, predictor, request.paths, context)
    photos, to_score = itertools.tee(photos)
    counts = dict.fromkeys(DECISIONS, 0)
    notices = _Notices()

    def rows() -> Iterator[Sequence[Any]]:
        for found, photo in zip(predictor.stream(to_score), photos, strict=True):
            counts[found.decision] += 1
            notices.add(found, photo)
            if gallery:
                gallery.add(_gallery_entry(found, photo))
            p_private = found.p_private and round(found.p_private, 6)
            yield found.id, p_private, found.decision, found.because
        require(any(counts.values()), "no photo could be read")

    write(("id", "p_private", "decision", "because"), rows(), output)
    output.flush()
    notices.say()
    totals = counts | {"skipped": context.skipped.doubts}
    if request.paths:
        log.info("%s", ", ".join(f"{count:,} {name}" for name, count in totals.items()))
    if gallery:
        gallery.write(predictor.thresholds, context.skipped)
        log.info("the report is %s", request.report)
    clear = counts["public"] - notices.public_with_unfamiliar
    return GateCounts(counts["private"], doubtful=sum(totals.values()) - clear)
