"""Self-trains privacy classifiers from few labels, and prints their scores by label budget.

usage: tagkd semi [--config=FILE[:VARIANT]] [--workdir=DIR] [--config.KEY=VALUE ...]

  --config   configs/semi.py unless given. Its variants are picalert and paper.
  --workdir  The run's folder, by default under runs/. The same command resumes it.
"""

import sys
from collections.abc import Sequence

from tagkd.launch import common, experiments


def main(arguments: Sequence[str]) -> None:
    """Parses the flags and runs the experiment."""
    experiments.launch("semi", __doc__, arguments)


if __name__ == "__main__":
    sys.exit(common.run_main(main, sys.argv[1:]))
