"""Runs active learning against a simulated oracle, and prints each method's accuracy.

usage: tagkd active [--config=FILE[:VARIANT]] [--workdir=DIR] [--config.KEY=VALUE ...]

  --config   configs/active.py unless given. Its variants are flickr25, flickr25_sweep,
             cifar10, caltech101, dogs, dogs5 and tank.
  --workdir  The run's folder, by default under runs/. The same command resumes it.
"""

import sys
from collections.abc import Sequence

from tagkd.launch import common, experiments


def main(arguments: Sequence[str]) -> None:
    """Parses the flags and runs the experiment."""
    experiments.launch("active", __doc__, arguments)


if __name__ == "__main__":
    sys.exit(common.run_main(main, sys.argv[1:]))
