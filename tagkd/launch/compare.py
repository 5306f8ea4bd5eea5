"""Sets finished runs side by side, with the keys in which they differ and paired intervals.

usage: tagkd compare RUN ... [--format=table|csv|markdown|latex] [--against=MODEL]

A RUN is a folder of kd, semi, active or evaluate. That of a sweep means all its trials.
"""

import sys
from collections.abc import Sequence

from absl import flags

from tagkd.core.console import log
from tagkd.core.errors import require_choice
from tagkd.launch import common, parsing

_FORMATS = ("table", "csv", "markdown", "latex")


def main(arguments: Sequence[str]) -> None:
    """Parses the flags and prints the table."""
    values = flags.FlagValues()
    flags.DEFINE_string("format", "table", f"One of {', '.join(_FORMATS)}.", flag_values=values)
    flags.DEFINE_string(
        "against",
        "",
        "The model from which all differences are taken; by default, each one's in the first run.",
        flag_values=values,
    )
    flags.DEFINE_list(
        "scores",
        [],
        "Which to show, such as f1_macro,average_precision. Differences are in the first.",
        flag_values=values,
    )
    runs = parsing.parse(values, __doc__, arguments)
    require_choice("format", values.format, _FORMATS)

    from tagkd.studies.compare import compare

    comparison = compare(runs, values.against, values.scores)
    writers = {
        "table": comparison.text,
        "csv": comparison.csv,
        "markdown": comparison.markdown,
        "latex": comparison.latex,
    }
    sys.stdout.write(writers[values.format]())
    if values.format == "csv":
        for note in comparison.notes:
            log.info("%s", note)


if __name__ == "__main__":
    sys.exit(common.run_main(main, sys.argv[1:]))
