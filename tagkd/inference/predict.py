"""The job of `tagkd predict`: from sources, through a model of either kind, to an output."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import IO, Any

from tagkd.core import model_files
from tagkd.core.console import log
from tagkd.core.errors import look_up, require
from tagkd.data import tfds_source
from tagkd.data.library import folders, images
from tagkd.data.options import Lenient
from tagkd.data.tables import cells
from tagkd.inference import inputs, outputs
from tagkd.inference.gallery import Gallery
from tagkd.inference.predictor import DECISIONS, DEFAULT_RECALL, Predictor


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
    options: Lenient = dataclasses.field(default_factory=Lenient)


def is_image_classifier(model: str | None) -> bool:
    """Whether the model in a folder looks at pixels, and not at tags."""
    return model is not None and model_files.describe(model)["kind"] == model_files.IMAGE_CLASSIFIER


def score_tags(request: Request, output: IO[str]) -> dict[str, int]:
    """Writes a row for each photo. Returns the count of each decision, and of skips."""
    write = look_up("format", request.format, outputs.FORMATS)
    inputs.check_paths(request.paths)
    gallery = None if request.report is None else Gallery(request.report)
    predictor = Predictor(request.model, request.recall, request.explain)
    given = [(str(n), cells.split_anywhere(text)) for n, text in enumerate(request.tags, 1)]
    sources: list[tuple[Any, inputs.Finder | None]] = [(given, None)]
    read = inputs.read_one_of_many if len(request.paths) > 1 else inputs.read_source
    sources += [(read(x, request.options), inputs.finder(x)) for x in request.paths]
    counts = dict.fromkeys(DECISIONS, 0)

    def rows() -> Iterator[Sequence[Any]]:
        for photos, find in sources:
            for photo in predictor.stream(photos):
                counts[photo.decision] += 1
                if gallery:
                    gallery.add(photo, find)
                p = photo.p_private
                yield photo.id, p and round(p, 6), photo.decision, photo.because
        require(any(counts.values()), "no photo could be read")

    write(("id", "p_private", "decision", "because"), rows(), output)
    output.flush()
    counts["skipped"] = len(request.options.skipped)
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
    paths = []
    for path in map(tfds_source.local_path, request.paths):
        require(path.is_dir() or images.is_photo(path), f"{path} is not a photo or a folder")
        paths += list(folders.photo_files(path)) if path.is_dir() else [path]
    require(paths, f"{request.paths[0]} has no photos")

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
        paths, load_backbone(classifier.backbone, classifier.image_size, dtype)
    )
    rows = [
        (folders.as_text(paths[index]), classifier.classes[p.argmax()], round(float(p.max()), 6))
        for index, p in zip(found.kept, classifier.probabilities(found.features), strict=True)
    ]
    write(("id", "label", "probability"), rows, output)
    log.info("%s classified, %s skipped", f"{len(rows):,}", f"{len(found.skipped):,}")
