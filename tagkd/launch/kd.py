"""Trains a BERT teacher, its students and the baselines, and prints their scores.

usage: tagkd kd [--config=FILE[:VARIANT]] [--workdir=DIR] [--config.KEY=VALUE ...]

  --config   configs/kd.py unless given. Its variants are picalert, best, deep, compact and paper.
  --workdir  The run's folder, by default under runs/. The same command resumes it.
"""

import sys
from collections.abc import Sequence

from tagkd.launch import common, experiments


def main(arguments: Sequence[str]) -> None:
    """Parses the flags and runs the experiment."""
    experiments.launch("kd", __doc__, arguments)


if __name__ == "__main__":
    sys.exit(common.run_main(main, sys.argv[1:]))
