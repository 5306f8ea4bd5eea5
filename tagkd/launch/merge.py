"""Joins finished runs of kd, semi or active that differ only in their splits or their seeds.

usage: tagkd merge --workdir=DIR RUN RUN ...

Nothing is trained. The data must be where the runs found it, and the runs are only read.
"""

import importlib
import sys
from collections.abc import Sequence

from absl import flags

from tagkd.active.settings import Settings as ActiveSettings
from tagkd.core.errors import require
from tagkd.core.merging import gather_runs
from tagkd.launch import common, experiments
from tagkd.privacy.settings import SemiSettings, Settings

_KINDS = {
    "kd": (Settings, "splits"),
    "semi": (SemiSettings, "splits"),
    "active": (ActiveSettings, "seeds"),
}


def main(arguments: Sequence[str]) -> None:
    """Parses the flags, merges, and prints the summary of the whole."""
    values = flags.FlagValues()
    text, _ = common.definers(values)
    text("workdir", None, "The folder of the merged run.")
    sources = common.parse_flags(values, __doc__, arguments)
    if sources is not None:
        require(values.workdir, "name the merged run's folder with --workdir=DIR")
        merged = gather_runs(sources, values.workdir, _KINDS)
        name = merged["experiment"]
        run = importlib.import_module(experiments.EXPERIMENTS[name]).run
        experiments.show(name, run(merged["config"], values.workdir), values.workdir)


if __name__ == "__main__":
    sys.exit(common.run_main(main, sys.argv[1:]))
