"""Runs active learning against a simulated oracle, and prints each method's accuracy.

usage: tagkd active [--config=FILE[:VARIANT]] [--workdir=DIR] [--config.KEY=VALUE ...]

The variants of configs/active.py are digits, flickr25, cifar10, caltech101, breeds5, breeds9 and
those that its docstring lists. Add _printed to one for the paper's Eq. 4, as in digits_printed.
Without --workdir, the run goes under runs/.
"""

import sys
from collections.abc import Sequence

from tagkd.launch import common, experiments


def main(arguments: Sequence[str]) -> None:
    """Parses the flags and runs the experiment."""
    job = experiments.parse_job("active", __doc__, arguments)
    with job.running():
        from tagkd.active.simulation import experiment
        from tagkd.reports.active import summary

        results = experiment.run(job.config, job.workdir)
    job.show(summary(results))


if __name__ == "__main__":
    sys.exit(common.run_main(main, sys.argv[1:]))
