"""Writes a trained BERT as a folder that transformers' AutoModelForSequenceClassification loads.

usage: tagkd export --model=DIR --output=DIR
"""

import sys
from collections.abc import Sequence

from absl import flags

from tagkd.core.console import log
from tagkd.core.errors import require
from tagkd.launch import common, parsing


def main(arguments: Sequence[str]) -> None:
    """Parses the flags and exports."""
    values = flags.FlagValues()
    flags.DEFINE_string(
        "model",
        None,
        "A BERT's folder from kd or semi, such as runs/kd/split1/bert_kd.",
        flag_values=values,
    )
    flags.DEFINE_string("output", None, "A new folder.", flag_values=values)
    others = parsing.parse(values, __doc__, arguments)
    require(values.model and values.output and not others, "give --model=DIR and --output=DIR")

    from tagkd.inference.export import export_bert

    export_bert(values.model, values.output)
    log.info("its README says how to join tags: %s", values.output)


if __name__ == "__main__":
    sys.exit(common.run_main(main, sys.argv[1:]))
