"""Says which photos look private, from their pixels and any tags, and what their files expose.

usage: tagkd scan [FLAGS] INPUT ...

An INPUT is a photo, a folder of photos, or a table that names photos beside it. The first scan
downloads an image network. Your photos are only read, and never leave this machine.
"""

import sys
from collections.abc import Sequence

from absl import flags

from tagkd.core.errors import require
from tagkd.launch import common, parsing, shared_flags


def _define_flags() -> flags.FlagValues:
    values = flags.FlagValues()
    shared_flags.define_scanner(values)
    flags.DEFINE_boolean(
        "full_size",
        False,
        "See every photo at full size, as --workdir does. Half as fast; finds more small things.",
        flag_values=values,
    )
    flags.DEFINE_string(
        "workdir", None, "That of `tagkd review`, to use its owner's verdicts.", flag_values=values
    )
    shared_flags.define_outputs(values)
    shared_flags.define_gates(values)
    shared_flags.define_table_options(values)
    return values


def main(arguments: Sequence[str]) -> int:
    """Parses the flags and scans the photos."""
    values = _define_flags()
    paths = parsing.parse(values, __doc__, arguments)
    require(paths, "give photos or folders of photos; see --help")

    from tagkd.data.options import TableOptions
    from tagkd.scan import command
    from tagkd.scan.scanner import ScannerOptions
    from tagkd.training import runtime

    runtime.prepare()
    request = command.Request(
        paths=paths,
        scanner=ScannerOptions(**shared_flags.scanner_options(values), full_size=values.full_size),
        workdir=values.workdir,
        format=values.format,
        report=values.report,
        options=TableOptions(**shared_flags.table_options(values)),
    )
    outcome = command.scan(request, sys.stdout)
    return shared_flags.gate_status(values, private=outcome.private, doubtful=outcome.doubtful)


if __name__ == "__main__":
    sys.exit(common.run_main(main, sys.argv[1:]))
