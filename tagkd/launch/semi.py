"""Self-trains privacy classifiers from few labels, and prints their scores by label budget.

usage: tagkd semi [--config=FILE[:VARIANT]] [--workdir=DIR] [--config.KEY=VALUE ...]

The variants of configs/semi.py are picalert and paper.
Without --workdir, the run goes under runs/.
"""

import sys
from collections.abc import Sequence

from tagkd.launch import common, experiments


def main(arguments: Sequence[str]) -> None:
    """Parses the flags and runs the experiment."""
    job = experiments.parse_job("semi", __doc__, arguments)
    with job.running():
        from tagkd.privacy.experiments import semi
        from tagkd.reports.semi import summary

        results = semi.run(job.config, job.workdir)
    job.show(summary(results))


if __name__ == "__main__":
    sys.exit(common.run_main(main, sys.argv[1:]))
