"""Writes a trained BERT as a folder that transformers' AutoModelForSequenceClassification loads.

usage: tagkd export --model=DIR --output=DIR
"""

import sys
from collections.abc import Sequence

from absl import flags

from tagkd.core.console import log
from tagkd.core.errors import require
from tagkd.inference.export import export_bert
from tagkd.launch import common


def main(arguments: Sequence[str]) -> None:
    """Parses the flags and exports."""
    values = flags.FlagValues()
    text, _ = common.definers(values)
    text("model", None, "A BERT's folder from kd or semi, such as runs/kd/split1/bert_kd.")
    text("output", None, "A new folder.")
    extra = common.parse_flags(values, __doc__, arguments)
    if extra is not None:
        require(values.model and values.output and not extra, "give --model=DIR and --output=DIR")
        export_bert(values.model, values.output)
        log.info("its README says how to join tags: %s", values.output)


if __name__ == "__main__":
    sys.exit(common.run_main(main, sys.argv[1:]))
