"""The job of `tagkd tag`: the names of each photo's likeliest ImageNet classes, as tags."""

from collections.abc import Sequence
from typing import IO

import numpy as np

from tagkd.core.console import log
from tagkd.core.errors import look_up, require
from tagkd.data import albums
from tagkd.data.context import ReadContext
from tagkd.data.options import TableOptions
from tagkd.features.images import extract_features
from tagkd.media import paths
from tagkd.models.backbones import load_backbone, load_head
from tagkd.reports import row_formats
from tagkd.training import parallel


def deep_tags(logits: np.ndarray, names: Sequence[str], classes: int) -> list[str]:
    """Every synonym of one photo's likeliest `classes`, the likeliest first."""
    best = np.argsort(-logits, kind="stable")[:classes]
    return list(dict.fromkeys(x.strip() for index in best for x in names[index].split(",")))


def write_tags(
    inputs: Sequence[str], network: str, classes: int, format_name: str, output: IO[str]
) -> None:
    """Writes `id,tags` for each photo that can be read. Its id is its path, as in `scan`."""
    write = look_up("format", format_name, row_formats.FORMATS)
    require(classes >= 1, f"--classes must be at least 1, not {classes}")
    context = ReadContext.lenient(TableOptions())
    photos = albums.photos_among(inputs, context)
    head, names = load_head(network)
    found = extract_features(photos, load_backbone(network, dtype=parallel.compute_dtype("auto")))
    ids = [paths.as_text(photos[index].path or "") for index in found.kept]
    logits = found.features @ head["kernel"] + head["bias"]
    tags = (deep_tags(row, names, classes) for row in logits)
    write(("id", "tags"), zip(ids, tags, strict=True), output)
    skipped = len(found.skipped) + len(context.skipped.left_out)
    log.info("%s tagged, %s skipped", f"{len(ids):,}", f"{skipped:,}")
