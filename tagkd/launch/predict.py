"""Says which photos look private, from their tags alone.

usage: tagkd predict [FLAGS] (--tags="a, b" | INPUT ... | --features=FILE)

An INPUT is a photo or a folder of photos with keywords, a table, Flickr's or exiftool's output, or
- for standard input. With an image classifier as --model, photos get a class instead.
"""

import sys
from collections.abc import Sequence

from absl import flags

from tagkd.core.errors import require
from tagkd.launch import common, parsing, shared_flags

_FOR_PRIVACY_MODELS = (
    "tags",
    "more_tags",
    "scores",
    "scores_column",
    "recall",
    "explain",
    "report",
    "fail_on_private",
    "fail_on_doubt",
)


def _define_flags() -> flags.FlagValues:
    values = flags.FlagValues()
    flags.DEFINE_multi_string("tags", [], "One photo's tags, joined by commas.", flag_values=values)
    flags.DEFINE_string(
        "model",
        None,
        "A model folder from kd, semi, active or label; by default, the bundled.",
        flag_values=values,
    )
    shared_flags.define_predictor(values)
    flags.DEFINE_string(
        "features",
        "",
        "A .npz or .npy file: an image classifier's input, or for a model that had features.",
        flag_values=values,
    )
    flags.DEFINE_boolean(
        "explain",
        True,
        "Name the tags behind each decision. It makes BERT much slower.",
        flag_values=values,
    )
    shared_flags.define_outputs(values)
    shared_flags.define_gates(values)
    shared_flags.define_table_options(values)
    return values


def main(arguments: Sequence[str]) -> int:
    """Parses the flags and scores the photos."""
    values = _define_flags()
    paths = parsing.parse(values, __doc__, arguments)
    has_input = values.tags or paths or values.features
    require(has_input, 'give --tags="a, b", or files and folders, or -; see --help')
    require(not (values.tags and paths), "give --tags or inputs, not both; put quotes around tags")
    common.collect_garbage_seldom()

    from tagkd.data.options import TableOptions
    from tagkd.inference import predict
    from tagkd.inference.extra_inputs import ExtraInputs

    request = predict.PredictRequest(
        paths=paths,
        tags=values.tags,
        more_tags=values.more_tags,
        model=values.model,
        format=values.format,
        recall=values.recall,
        explain=values.explain,
        report=values.report,
        options=TableOptions(**shared_flags.table_options(values)),
        extra=ExtraInputs(values.scores, values.scores_column, values.features),
    )
    if predict.is_image_classifier(values.model):
        from tagkd.inference import classify  # It needs SciPy, which is slow to import.

        for name in _FOR_PRIVACY_MODELS:
            require(
                not values[name].present, f"--{name} is for privacy models, not image classifiers"
            )
        if values.features:
            classify.classify_features(request, values.features, sys.stdout)
        else:
            classify.classify_images(request, sys.stdout)
        return 0
    require(values.tags or paths, "--features is for an image classifier, unless tags come with it")
    outcome = predict.score_tags(request, sys.stdout)
    return shared_flags.gate_status(values, private=outcome.private, doubtful=outcome.doubtful)


if __name__ == "__main__":
    sys.exit(common.run_main(main, sys.argv[1:]))
