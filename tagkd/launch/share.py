"""Copies the photos that are public into a folder, without their metadata.

usage: tagkd share PHOTOS --output=DIR [FLAGS]

It scans what is not yet scanned, and your verdicts from `tagkd review` beat the models. Originals
are only read. It exits with 1 if a shared folder holds a file that is not fine to share.
"""

import sys
from collections.abc import Sequence

from absl import flags

from tagkd.core.errors import require
from tagkd.launch import common, parsing, shared_flags


def _define_flags() -> flags.FlagValues:
    values = flags.FlagValues()
    shared_flags.define_copies(values)
    shared_flags.define_scanner(values)
    shared_flags.define_start_afresh(values)
    shared_flags.define_table_options(values)
    return values


def main(arguments: Sequence[str]) -> int:
    """Parses the flags and shares the photos."""
    values = _define_flags()
    paths = parsing.parse(values, __doc__, arguments)
    require(len(paths) == 1 and paths[0], "give one folder of photos; see --help")
    require(values.output, "give --output, the folder for the copies")

    from tagkd.data.options import TableOptions
    from tagkd.share import command
    from tagkd.training import runtime

    runtime.prepare()
    request = command.ShareRequest(
        photos=paths[0],
        workdir=values.workdir,
        start_afresh=values.start_afresh,
        changes=shared_flags.preference_changes(values),
        options=TableOptions(**shared_flags.table_options(values)),
        **shared_flags.copy_options(values),
    )
    return 1 if command.scan_and_share(request, sys.stdout).stale else 0


if __name__ == "__main__":
    sys.exit(common.run_main(main, sys.argv[1:]))
