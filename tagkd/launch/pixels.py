"""Trains the model that judges photos by their pixels, and prints its cross-validated scores.

usage: tagkd pixels [--config=FILE] [--workdir=DIR] [--config.KEY=VALUE ...]

It needs labelled tags, photos with people's votes, and harmless photos: see docs/results/scan.md.
The model goes to WORKDIR/model. Without --workdir, the run goes under runs/.
"""

import sys
from collections.abc import Sequence

from tagkd.launch import common, experiments


def main(arguments: Sequence[str]) -> None:
    """Parses the flags and runs the experiment."""
    job = experiments.parse_job("pixels", __doc__, arguments)
    with job.running():
        from tagkd.privacy.pixels import experiment
        from tagkd.reports.pixels import summary

        results = experiment.run(job.config, job.workdir)
    job.show(summary(results))


if __name__ == "__main__":
    sys.exit(common.run_main(main, sys.argv[1:]))
