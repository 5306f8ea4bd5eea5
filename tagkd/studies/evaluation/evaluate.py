"""The job of `tagkd evaluate`: from a model and a labelled source, to results and a run folder."""

import dataclasses
import hashlib
from collections.abc import Sequence

from tagkd.core import files, model_files, spreadsheets
from tagkd.core.errors import require
from tagkd.core.settings import from_config
from tagkd.data.options import TableOptions
from tagkd.data.streams import display_name
from tagkd.inference.predictor import BUNDLED, DEFAULT_RECALL
from tagkd.privacy.pixels.model import BUNDLED as BUNDLED_SCENE
from tagkd.reports import evaluate as report
from tagkd.runs.folder import FORMAT, Row, check_run, open_run
from tagkd.studies.evaluation import labelled, privacy
from tagkd.studies.evaluation.request import EvaluateRequest, Evaluation


def evaluate(
    source: files.PathLike,
    model: files.PathLike | None = None,
    workdir: files.PathLike | None = None,
    *,
    labels_path: files.PathLike = "",
    part: str = "",
    split: int = 1,
    recall: float = DEFAULT_RECALL,
    more_tags: Sequence[files.PathLike] = (),
    features: files.PathLike = "",
    scores: files.PathLike = "",
    scores_column: str = "",
    options: TableOptions | None = None,
    scan: bool = False,
    allow: Sequence[str] = (),
) -> Row:
    """Measures a saved model on labelled photos, and returns the content of `results.json`.

    Args:
        source: A table, a folder, `tfds:NAME`, or the name of a data set such as `picalert`.
        model: The folder of a model of tags, of pixels, or of classes. By default, the bundled.
        workdir: A run's folder, for the results, each photo's prediction and a report.
        labels_path: A table of ids and labels, if `source` has none.
        part: Keeps only the photos of "train", "validation" or "test".
        split: Which of a named data set's published splits gives those parts.
        recall: As for `Predictor`.
        more_tags: Tables of further tags by id, for a model that had such.
        features: A .npy or .npz file: in the place of the pixels, or for a model that had such.
        scores: A table of ids and `p_private` from another model, for a model that had such.
        scores_column: The column of those scores. Without `scores`, it is one of `source`.
        options: Settles what is ambiguous in a table.
        scan: Measures `scan`, which sees the photos, and not the bundled model of tags. A `model`
            from `tagkd pixels` implies it, and so does a folder of photos without any tags.
        allow: Kinds that flag nothing in that scan.
    """
    arguments = {
        "source": source,
        "model": model or "",
        "labels_path": labels_path,
        "part": part,
        "split": split,
        "recall": recall,
        "more_tags": more_tags,
        "features": features,
        "scores": scores,
        "scores_column": scores_column,
        "options": dataclasses.asdict(options or TableOptions()),
        "scan": scan,
        "allow": allow,
    }
    request = from_config(EvaluateRequest, arguments)
    is_named = labelled.is_named(request.source)
    require(is_named or split == 1, "--split is for a named data set; did you mean --part?")
    paths = ["model", "labels_path", "more_tags", "features", "scores"]
    stored = files.with_absolute_paths(request, *(paths if is_named else ["source", *paths]))
    if workdir is not None:
        check_run(workdir, "evaluate", stored)

    is_a_scan = scan or (not request.model and labelled.has_only_pixels(request))
    description = model_files.describe(request.model or (BUNDLED_SCENE if is_a_scan else BUNDLED))
    evaluation = _measure(description["kind"], request)
    name = files.absolute(request.model).name if request.model else "bundled"
    results = {
        "format": FORMAT,
        "dataset": display_name(request.source),
        "rows": [{"model": name, "split": split, **evaluation.scores}],
        **evaluation.details,
        "notes": evaluation.notes,
    }
    if workdir is not None:
        _save(workdir, stored, description, evaluation, results)
    return results


def _measure(kind: str, request: EvaluateRequest) -> Evaluation:
    if kind == model_files.PIXELS:
        from tagkd.studies.evaluation import scans  # It loads every detector.

        return scans.measure(request)
    require(not (request.scan or request.allow), "--scan and --allow are for a scan's model")
    if kind != model_files.IMAGE_CLASSIFIER:
        return privacy.measure(request)
    require(not (request.scores or request.scores_column), "an image classifier reads no scores")
    from tagkd.studies.evaluation import images  # It needs JAX.

    return images.measure(request)


def _save(
    workdir: files.PathLike,
    request: EvaluateRequest,
    model: Row,
    evaluation: Evaluation,
    results: Row,
) -> None:
    photos = evaluation.photos
    extra = [(x.score, None if x.features is None else x.features.tobytes()) for x in photos]
    contents = {
        "model": model,
        "data": [(x.id, x.label, x.tags) for x in photos],
        "table of scores or features": extra,
    }
    digests = {
        name: hashlib.sha256(ascii(content).encode()).hexdigest()
        for name, content in contents.items()
    }
    with open_run(workdir, "evaluate", request, digests, devices=()) as run:
        run.write("predictions.csv", spreadsheets.csv_text(evaluation.predictions))
        run.store_results(results)
        run.write_report(report.render)
