"""Says which photos look private, from their tags alone.

usage: tagkd predict [FLAGS] (--tags="a, b" | INPUT ...)

An INPUT is a photo or a folder of photos with keywords, a table, Flickr's or exiftool's output, or
- for standard input. With an image classifier as --model, photos get a class instead.
"""

import sys
from collections.abc import Sequence

from absl import flags

from tagkd.core.errors import require
from tagkd.data.options import Lenient
from tagkd.inference import outputs, predict, predictor
from tagkd.launch import common

_FOR_TAGS = ("tags", "recall", "explain", "report", "fail_on_private", "fail_on_doubt")


def _flags() -> flags.FlagValues:
    values = flags.FlagValues()
    text, switch = common.definers(values)
    flags.DEFINE_multi_string("tags", [], "One photo's tags, joined by commas.", flag_values=values)
    text("model", None, "A model folder from kd, semi, active or label; by default, the bundled.")
    text("format", "table", f"One of {', '.join(outputs.FORMATS)}.")
    about = "The share of private photos that are to be 'private' or 'review'."
    flags.DEFINE_float("recall", predictor.DEFAULT_RECALL, about, flag_values=values)
    switch("explain", True, "Name the tags behind each decision. It makes BERT much slower.")
    text("report", None, "Write an HTML page of thumbnails, the most private first.")
    switch("fail_on_private", False, "Exit with 1 if any photo is private.")
    switch("fail_on_doubt", False, "Exit with 1 unless every photo is read and is public.")
    common.define_table_options(values)
    return values


def main(arguments: Sequence[str]) -> int:
    """Parses the flags and scores the photos."""
    values = _flags()
    paths = common.parse_flags(values, __doc__, arguments)
    if paths is None:
        return 0
    require(values.tags or paths, 'give --tags="a, b", or files and folders, or -; see --help')
    require(not (values.tags and paths), "give --tags or inputs, not both; put quotes around tags")
    options = Lenient(**common.table_options(values))
    request = predict.Request(
        paths=paths,
        tags=values.tags,
        model=values.model,
        format=values.format,
        recall=values.recall,
        explain=values.explain,
        report=values.report,
        options=options,
    )
    if predict.is_image_classifier(values.model):
        given = [name for name in _FOR_TAGS if values[name].present]
        require(not given, f"--{''.join(given[:1])} is for privacy models, not image classifiers")
        predict.classify_images(request, sys.stdout)
        return 0
    counts = predict.score_tags(request, sys.stdout)
    doubts = sum(counts.values()) - counts["public"]
    return int(bool(values.fail_on_private * counts["private"] + values.fail_on_doubt * doubts))


if __name__ == "__main__":
    sys.exit(common.run_main(main, sys.argv[1:]))
