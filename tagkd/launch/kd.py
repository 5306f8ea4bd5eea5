"""Trains a BERT teacher, its students and the baselines, and prints their scores.

usage: tagkd kd [--config=FILE[:VARIANT]] [--workdir=DIR] [--config.KEY=VALUE ...]

  --config   configs/kd.py unless given. Its variants are picalert and paper.
  --workdir  The run's folder, by default under runs/. The same command resumes it.
"""

import sys
from collections.abc import Sequence

from tagkd.core.console import log
from tagkd.launch import common


def main(arguments: Sequence[str]) -> None:
    """Parses the flags and runs the experiment."""
    if parsed := common.parse_experiment("kd", __doc__, arguments):
        from tagkd.privacy import kd  # JAX is imported only once the flags are known to be good.
        from tagkd.reports import kd as report
        from tagkd.training import parallel

        config, workdir = parsed
        parallel.cache_compilations()
        print(report.summary(kd.run(config, workdir)))
        log.info("the report is %s/report.html", workdir)


if __name__ == "__main__":
    sys.exit(common.run_main(main, sys.argv[1:]))
