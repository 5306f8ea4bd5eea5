"""Joins finished runs of kd, semi or active that differ only in their splits or their seeds.

usage: tagkd merge --workdir=DIR RUN RUN ...

Nothing is trained. The data must be where the runs found it, and the runs are only read.
"""

import sys
from collections.abc import Sequence

from absl import flags

from tagkd.core.errors import require
from tagkd.launch import common, experiments, parsing, shared_flags


def main(arguments: Sequence[str]) -> None:
    """Parses the flags, merges, and prints the summary of the whole."""
    values = flags.FlagValues()
    flags.DEFINE_string("workdir", None, "The folder of the merged run.", flag_values=values)
    shared_flags.define_code(values)
    sources = parsing.parse(values, __doc__, arguments)
    require(values.workdir, "name the merged run's folder with --workdir=DIR")

    from tagkd.active.settings import ActiveSettings
    from tagkd.privacy.settings import KdSettings, SemiSettings
    from tagkd.runs.merging import JobDivision, gather_runs

    divisions = {
        "kd": JobDivision(KdSettings, key="splits", unit="split"),
        "semi": JobDivision(SemiSettings, key="splits", unit="split"),
        "active": JobDivision(ActiveSettings, key="seeds", unit="seed"),
    }
    merged = gather_runs(sources, values.workdir, divisions)
    job = experiments.Launch(merged["config"], values.workdir)
    job.show(_finish(merged["experiment"], job))


def _finish(name: str, job: experiments.Launch) -> str:
    """Resumes the merged run, which has only its results left to write. Returns their summary."""
    from tagkd.active.simulation import experiment as active
    from tagkd.privacy.experiments import kd, semi
    from tagkd.reports import active as active_report
    from tagkd.reports import kd as kd_report
    from tagkd.reports import semi as semi_report

    if name == "kd":
        return kd_report.summary(kd.run(job.config, job.workdir))
    if name == "semi":
        return semi_report.summary(semi.run(job.config, job.workdir))
    return active_report.summary(active.run(job.config, job.workdir))


if __name__ == "__main__":
    sys.exit(common.run_main(main, sys.argv[1:]))
