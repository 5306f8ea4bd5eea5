"""Copies the photos that are public into a folder, without their metadata.

usage: tagkd share PHOTOS --workdir=DIR --output=DIR [FLAGS]

It scans what is not yet scanned, and your verdicts from `tagkd review` beat the model's. Originals
are only read. It exits with 1 if an earlier copy is of a photo that is no longer public.
"""

import sys
from collections.abc import Sequence

from absl import flags

from tagkd.core.errors import require
from tagkd.launch import common, parsing, shared_flags


def _define_flags() -> flags.FlagValues:
    values = flags.FlagValues()
    flags.DEFINE_string(
        "workdir", None, "That of `tagkd review`, or a new folder.", flag_values=values
    )
    flags.DEFINE_string(
        "output", None, "The folder for the copies, outside PHOTOS.", flag_values=values
    )
    flags.DEFINE_boolean(
        "keep_date", False, "Keep the date and time at which each was taken.", flag_values=values
    )
    shared_flags.define_scanner(values)
    shared_flags.define_table_options(values)
    return values


def main(arguments: Sequence[str]) -> int:
    """Parses the flags and shares the photos."""
    values = _define_flags()
    paths = parsing.parse(values, __doc__, arguments)
    require(len(paths) == 1 and paths[0], "give one folder of photos; see --help")
    require(values.workdir, "give --workdir, the folder that keeps your verdicts and the record")
    require(values.output, "give --output, the folder for the copies")

    from tagkd.data.options import TableOptions
    from tagkd.scan.scanner import ScannerOptions
    from tagkd.share import command
    from tagkd.training import runtime

    runtime.prepare()
    request = command.Request(
        photos=paths[0],
        workdir=values.workdir,
        output=values.output,
        keep_date=values.keep_date,
        scanner=ScannerOptions(**shared_flags.scanner_options(values)),
        options=TableOptions(**shared_flags.table_options(values)),
    )
    return 1 if command.scan_and_share(request, sys.stdout).no_longer_public else 0


if __name__ == "__main__":
    sys.exit(common.run_main(main, sys.argv[1:]))
