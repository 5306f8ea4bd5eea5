"""Measures the calibration and robustness of a finished kd run, and the emotions of its tags.

usage: tagkd analyze --run=KD_WORKDIR [--workdir=DIR] [--config.KEY=VALUE ...]

  --run      The folder of the kd run. Its models and results are only read.
  --workdir  Where the analyses go: KD_WORKDIR/analysis unless given. The same command resumes.
"""

import sys
from collections.abc import Sequence

from tagkd.core.errors import require
from tagkd.launch import common, experiments


def main(arguments: Sequence[str]) -> None:
    """Parses the flags and runs the analyses."""
    source, rest = common.take_flag("run", arguments)
    require(source or common.wants_help(rest), "name the kd run to analyse with --run=DIR")
    arguments = [f"--workdir={source}/analysis", *rest]
    experiments.launch("analyze", __doc__, arguments, source)


if __name__ == "__main__":
    sys.exit(common.run_main(main, sys.argv[1:]))
