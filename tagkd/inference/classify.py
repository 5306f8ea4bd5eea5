"""The job of `tagkd predict` with an image classifier: the likeliest class of each photo."""

from typing import IO

from tagkd.core.console import log
from tagkd.core.errors import look_up, require
from tagkd.data import albums, reader, tfds_source
from tagkd.data.library import paths
from tagkd.data.reading import Reading
from tagkd.inference import inputs, outputs
from tagkd.inference.predict import Request


def classify_images(request: Request, output: IO[str]) -> None:
    """Writes the likeliest class of each photo file. This needs JAX, and the image network."""
    write = look_up("format", request.format, outputs.FORMATS)
    require(request.paths, "an image classifier takes photos and folders of photos, not --tags")
    inputs.check_paths(request.paths)
    reading = Reading.lenient(request.options)
    photos = []
    for path in map(tfds_source.local_path, request.paths):
        require(reader.kind_of(str(path)) != "table", f"{path} is not a photo or a folder")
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
        photos, load_backbone(classifier.backbone, classifier.image_size, dtype)
    )
    rows = [
        (paths.as_text(files[index]), classifier.classes[p.argmax()], round(float(p.max()), 6))
        for index, p in zip(found.kept, classifier.probabilities(found.features), strict=True)
    ]
    write(("id", "label", "probability"), rows, output)
    skipped = len(found.skipped) + len(reading.ledger.left_out)
    log.info("%s classified, %s skipped", f"{len(rows):,}", f"{skipped:,}")
