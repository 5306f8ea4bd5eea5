"""Measures a saved model, or a scan, on labelled photos: its scores and its decisions.

usage: tagkd evaluate SOURCE [--model=DIR] [--workdir=DIR] [FLAGS]

SOURCE is a table with labels, a folder of photos with a table or a subfolder for each class,
tfds:NAME, or the name of a data set such as picalert. Without --workdir, nothing is written.
"""

import os
import sys
from collections.abc import Sequence

from absl import flags

from tagkd.core.console import log
from tagkd.core.errors import require
from tagkd.launch import common, parsing, shared_flags

_TEXTS = {
    "model": "A model folder from kd, semi, pixels, active or label; by default, the bundled.",
    "workdir": "A folder for the results, each photo's prediction and a report.",
    "labels_path": "A table of ids and labels, if SOURCE has none.",
    "part": "Keep only the photos of train, validation or test.",
    "features": "A .npy or .npz file, for an image classifier or a model that had features.",
}
_LABEL_OPTIONS = {
    "label_column": "The column that holds labels.",
    "split_column": "The column that says train, validation or test.",
    "private_value": "The labels that mean private, such as yes or 2,3.",
    "public_value": "Those that mean public, if several are left.",
}


def _define_flags() -> flags.FlagValues:
    values = flags.FlagValues()
    for name, about in _TEXTS.items():
        flags.DEFINE_string(name, "", about, flag_values=values)
    flags.DEFINE_integer(
        "split", 1, "Which split of a named data set gives --part.", flag_values=values
    )
    about = "Measure `tagkd scan`, which sees the photos. A folder without any tags implies it."
    flags.DEFINE_boolean("scan", False, about, flag_values=values)
    about = "Kinds that flag nothing in that scan, joined by commas."
    flags.DEFINE_multi_string("allow", None, about, flag_values=values)
    shared_flags.define_predictor(values)
    for name, about in _LABEL_OPTIONS.items():
        flags.DEFINE_string(name, "", about, flag_values=values)
    shared_flags.define_table_options(values)
    return values


def main(arguments: Sequence[str]) -> None:
    """Parses the flags, evaluates, and prints the tables."""
    values = _define_flags()
    sources = parsing.parse(values, __doc__, arguments)
    require(len(sources) == 1, "name one labelled table, folder or data set; see --help")

    from tagkd.data.options import TableOptions
    from tagkd.reports.evaluate import summary
    from tagkd.studies.evaluation.evaluate import evaluate
    from tagkd.training import runtime

    runtime.prepare()
    options = shared_flags.table_options(values)
    options |= {name: values[name].value for name in _LABEL_OPTIONS}
    results = evaluate(
        sources[0],
        values.model or None,
        values.workdir or None,
        labels_path=values.labels_path,
        part=values.part,
        split=values.split,
        recall=values.recall,
        more_tags=values.more_tags,
        features=values.features,
        scores=values.scores,
        scores_column=values.scores_column,
        options=TableOptions(**options),
        scan=values.scan,
        allow=shared_flags.joined_by_commas("allow", values.allow) if values.allow else (),
    )
    print(summary(results))
    if values.workdir:
        log.info("the report is %s", os.path.join(values.workdir, "report.html"))


if __name__ == "__main__":
    sys.exit(common.run_main(main, sys.argv[1:]))
