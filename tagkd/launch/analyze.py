"""Measures the calibration and robustness of a finished kd run, and the emotions of its tags.

usage: tagkd analyze --run=KD_WORKDIR [--workdir=DIR] [--config.KEY=VALUE ...]

Without --workdir, the analyses go in KD_WORKDIR/analysis.
"""

import dataclasses
import sys
from collections.abc import Sequence

from absl import flags

from tagkd.core.errors import require
from tagkd.launch import common, experiments


def main(arguments: Sequence[str]) -> None:
    """Parses the flags and runs the analyses."""
    values = flags.FlagValues()
    flags.DEFINE_string(
        "run",
        None,
        "The kd run's folder. Its models and results are only read.",
        flag_values=values,
    )
    job = experiments.parse_job("analyze", __doc__, arguments, values)
    require(values.run, "name the kd run to analyse with --run=DIR")
    job = dataclasses.replace(job, workdir=values.workdir or f"{values.run}/analysis")
    with job.running():
        from tagkd.privacy.analyses import analyze
        from tagkd.reports.analyze import summary

        results = analyze.run(job.config, job.workdir, values.run)
    job.show(summary(results))


if __name__ == "__main__":
    sys.exit(common.run_main(main, sys.argv[1:]))
