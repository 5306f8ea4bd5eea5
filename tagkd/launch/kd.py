"""Trains a BERT teacher, its students and the baselines, and prints their scores.

usage: tagkd kd [--config=FILE[:VARIANT]] [--workdir=DIR] [--config.KEY=VALUE ...]

The variants of configs/kd.py are picalert, quick, ensemble, best, deep, compact, wording, paper and
paper_deep. Without --workdir, the run goes under runs/.
"""

import sys
from collections.abc import Sequence

from tagkd.launch import common, experiments


def main(arguments: Sequence[str]) -> None:
    """Parses the flags and runs the experiment."""
    job = experiments.parse_job("kd", __doc__, arguments)
    with job.running():
        from tagkd.privacy.experiments import kd
        from tagkd.reports.kd import summary

        results = kd.run(job.config, job.workdir)
    job.show(summary(results))


if __name__ == "__main__":
    sys.exit(common.run_main(main, sys.argv[1:]))
