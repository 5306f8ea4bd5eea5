"""Reads photos with privacy labels. Unlike training, it keeps those that have no usable tag."""

import dataclasses
import re
from collections.abc import Iterator, Sequence

from tagkd.core import files
from tagkd.core.console import printable
from tagkd.core.errors import require, some
from tagkd.data import catalogue, reader
from tagkd.data.context import ReadContext
from tagkd.data.datasets import joining
from tagkd.data.datasets.dataset import DataSettings
from tagkd.data.labels import LABEL_NAMES, UNLABELLED
from tagkd.data.library.photo_files import joined
from tagkd.data.records import Photo
from tagkd.inference import predict
from tagkd.runs import predictions
from tagkd.runs.folder import PREDICTIONS, Run, described
from tagkd.studies.evaluation.request import EvaluateRequest

_TRAINING = re.compile(r"(split|seed)\d+")
_ENOUGH_TO_RECOGNISE = 30  # So many ids hardly have the same labels in two sources by chance.


@dataclasses.dataclass(frozen=True)
class Labelled:
    """Photos whose label is one of `LABEL_NAMES`."""

    photos: list[Photo]
    notes: list[str]  # Of those that were left out, and of those that should have been.


def is_named(source: str) -> bool:
    """Whether `source` is the name of a data set. A file of that name comes first."""
    return source in catalogue.DATASETS and not files.local(source).exists()


def has_only_pixels(request: EvaluateRequest) -> bool:
    """Whether the source is a folder of photos without tags, which only a scan can judge."""
    if request.more_tags or reader.kind_of(request.source) != "folder":
        return False
    return not any(photo.tags for photo in _read(request.source, request.context()))


def read(request: EvaluateRequest) -> Labelled:
    """The labelled photos of the source, or of the part that is asked for."""
    photos = _of_dataset(request) if is_named(request.source) else _of_source(request)
    for path in request.more_tags:
        photos = list(predict.with_more_tags(photos, path, request.context()))
    notes = []
    if unlabelled := [photo.id for photo in photos if not photo.label]:
        notes.append(
            f"Photos left out for want of a label: {len(unlabelled):,} ({some(unlabelled)})."
        )
    photos = [photo for photo in photos if photo.label]

    held_out = _held_out_by(request.model, request.source, photos)
    if request.part:
        photos = _of_part(photos, request, held_out)
    if held_out:
        seen = sum(held_out.get(printable(photo.id)) != "test" for photo in photos)
        doubt = "This is the data of the model's own run, and these photos were not its test photos"
    else:
        seen = sum(photo.part in ("train", "validation") for photo in photos)
        doubt = "The source marks these photos for training or validation"
    if seen:
        notes.append(
            f"{doubt}: {seen:,} of {len(photos):,}. Scores are too high on photos that a model "
            "learnt from; --part=test takes the test photos of a split."
        )
    return Labelled(photos, notes)


def _of_dataset(request: EvaluateRequest) -> list[Photo]:
    """Those of a named data set, with the parts of one of its published splits."""
    require(not request.labels_path, f"{request.source} has its own labels; drop --labels_path")
    dataset = catalogue.load_dataset(DataSettings(name=request.source))
    splits = dataset.given_splits
    require(
        request.split in splits or not splits,
        f"{dataset.name} has the splits {list(splits)}, not {request.split}",
    )
    examples = dataset.photos
    photos = []
    for name, tags, label in zip(examples.ids, examples.tags, examples.labels, strict=True):
        photos.append(
            Photo(name, tags=tags, label="" if label == UNLABELLED else LABEL_NAMES[label])
        )
    for part, members in splits.get(request.split, {}).items():
        for index in members:
            photos[index].split = part
    return photos


def _of_source(request: EvaluateRequest) -> list[Photo]:
    """One for each id that has a row of tags or a label."""
    context = request.context()
    sources = joining.DataFiles(request.source, labels_path=request.labels_path)
    tables = joining.main_tables(sources, _read, context)
    label_of, split_of, _ = joining.annotations(tables, context)
    require(
        label_of,
        f"{request.labels_path or request.source} has no labels; name their column with "
        "--label_column, or their file with --labels_path",
    )
    by_id: dict[str, Photo] = {}
    for row in tables[0]:
        by_id[row.id] = joined(by_id[row.id], row) if row.id in by_id else row
    joining.require_overlap(request.source, by_id, request.labels_path, label_of)
    by_id |= {name: Photo(name) for name in label_of if name not in by_id}
    return [
        dataclasses.replace(photo, label=label_of.get(name, ""), split=split_of.get(name, ""))
        for name, photo in by_id.items()
    ]


def _read(path: str, context: ReadContext) -> Iterator[Photo]:
    """In a folder, tags may be in the photos, and labels in the names of its subfolders."""
    is_folder = reader.kind_of(path) == "folder"
    for photo in reader.read_photos(path, context.needing("id") if is_folder else context):
        reader.report_faults(photo, context)
        if is_folder and not photo.listed_in:
            above = photo.id.casefold().split("/")[:-1]
            photo.label = next((name for name in above if name in LABEL_NAMES), "")
        yield photo


def _held_out_by(model: str, source: str, photos: Sequence[Photo]) -> dict[str, str]:
    """The part of each photo that the model's run held out, if these photos are of that data."""
    if not model:
        return {}
    folder = files.absolute(model).parent
    if not (_TRAINING.fullmatch(folder.name) and (folder / PREDICTIONS).exists()):
        return {}
    table = predictions.read(Run(folder.parent), folder.name)
    ours = {printable(photo.id): photo.label for photo in photos}
    agree = [
        ours[x] == label for x, label in zip(table.ids, table.labels, strict=True) if x in ours
    ]
    description = described(folder.parents[1 if folder.name.startswith("seed") else 0])
    is_its_table = description and description["config"]["data"]["path"] == str(
        files.absolute(source)
    )
    is_recognised = is_its_table or len(agree) >= min(_ENOUGH_TO_RECOGNISE, len(table.ids))
    if not is_recognised or not all(agree):
        return {}
    return dict(zip(table.ids, table.parts, strict=True))


def _of_part(
    photos: Sequence[Photo], request: EvaluateRequest, held_out: dict[str, str]
) -> list[Photo]:
    """Those that the source puts in the part. If it has no such part, the model's run says."""
    chosen = [photo for photo in photos if photo.part == request.part]
    if held_out and not chosen:
        chosen = [x for x in photos if held_out.get(printable(x.id), "train") == request.part]
    require(chosen, f"{request.source} has no labelled photo in a {request.part} part")
    return chosen
