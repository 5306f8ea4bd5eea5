"""The job of `tagkd predict`: from sources, through a model of either kind, to an output."""

import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from typing import IO, Any

from tagkd.core import model_files
from tagkd.core.console import log
from tagkd.core.errors import look_up, require
from tagkd.data import albums, reader, tfds_source
from tagkd.data.library import paths
from tagkd.data.library.metadata import inspection
from tagkd.data.options import TableOptions
from tagkd.data.reading import Reading
from tagkd.data.records import Photo
from tagkd.data.tables import cells
from tagkd.inference import inputs, outputs
from tagkd.inference.decisions import DECISIONS
from tagkd.inference.gallery import Gallery
from tagkd.inference.predictor import DEFAULT_RECALL, Predictor


@dataclasses.dataclass(frozen=True)
class Request:
    """What to score, and how."""

    paths: Sequence[str] = ()
    tags: Sequence[str] = ()  # Each is one photo's tags, joined by commas.
    model: str | None = None
    format: str = "table"
    recall: float = DEFAULT_RECALL
    explain: bool = True
    report: str | None = None
    options: TableOptions = TableOptions()


def is_image_classifier(model: str | None) -> bool:
    """Whether the model in a folder looks at pixels, and not at tags."""
    return model is not None and model_files.describe(model)["kind"] == model_files.IMAGE_CLASSIFIER


def _typed_photos(texts: Sequence[str]) -> Iterator[Photo]:
    for number, text in enumerate(texts, 1):
        yield Photo(str(number), tags=tuple(cells.split_anywhere(text)))


def score_tags(request: Request, output: IO[str]) -> dict[str, int]:
    """Writes a row for each photo. Returns the count of each decision, and of what was skipped."""
    write = look_up("format", request.format, outputs.FORMATS)
    inputs.check_paths(request.paths)
    gallery = None if request.report is None else Gallery(request.report)
    predictor = Predictor(request.model, request.recall, request.explain)
    reading = dataclasses.replace(Reading.lenient(request.options), finds_flickr_ids=bool(gallery))
    read = inputs.read_sources(request.paths, reading, reader.read_records)
    photos, to_score = itertools.tee(itertools.chain(_typed_photos(request.tags), read))
    counts = dict.fromkeys(DECISIONS, 0)

    def rows() -> Iterator[Sequence[Any]]:
        for found, photo in zip(
            predictor.stream((x.id, x.tags) for x in to_score), photos, strict=True
        ):
            counts[found.decision] += 1
            if gallery:
                gallery.add(found, photo)
            p_private = found.p_private and round(found.p_private, 6)
            yield found.id, p_private, found.decision, found.because
        require(any(counts.values()), "no photo could be read")

    write(("id", "p_private", "decision", "because"), rows(), output)
    output.flush()
    counts["skipped"] = reading.ledger.doubts
    if request.paths:
        log.info("%s", ", ".join(f"{count:,} {name}" for name, count in counts.items()))
    if gallery:
        gallery.write(counts, predictor.thresholds)
        log.info("the report is %s", request.report)
    return counts


def classify_images(request: Request, output: IO[str]) -> None:
    """Writes the likeliest class of each photo file. This needs JAX, and the image network."""
    write = look_up("format", request.format, outputs.FORMATS)
    require(request.paths, "an image classifier takes photos and folders of photos, not --tags")
    inputs.check_paths(request.paths)
    reading = Reading.lenient(request.options)
    photos = []
    for path in map(tfds_source.local_path, request.paths):
        is_photos = path.is_dir() or inspection.is_photo_file(path)
        require(is_photos, f"{path} is not a photo or a folder")
        photos += albums.photos_with_pixels(path, reading)
    require(photos, f"{request.paths[0]} has no photos")
    files = [photo.path for photo in photos if photo.path]

    from tagkd.active.classifier import ImageClassifier
    from tagkd.features.images import extract_features
    from tagkd.models.backbones import load_backbone
    from tagkd.training import parallel, runtime

    classifier = ImageClassifier.load(request.model or "")
    require(
        classifier.backbone,
        f"{request.model} learnt from features in a file, so it cannot read photos; "
        "pass such features to ImageClassifier.predict",
    )
    runtime.prepare()
    dtype = parallel.compute_dtype("auto")
    found = extract_features(
        files, load_backbone(classifier.backbone, classifier.image_size, dtype)
    )
    rows = [
        (paths.as_text(files[index]), classifier.classes[p.argmax()], round(float(p.max()), 6))
        for index, p in zip(found.kept, classifier.probabilities(found.features), strict=True)
    ]
    write(("id", "label", "probability"), rows, output)
    skipped = len(found.skipped) + len(reading.ledger.left_out)
    log.info("%s classified, %s skipped", f"{len(rows):,}", f"{skipped:,}")
