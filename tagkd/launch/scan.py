"""Says which photos look private, from their pixels, text and tags, and what their files expose.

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
    about = "List the kinds of things that make a photo private, and scan nothing."
    flags.DEFINE_boolean("list_kinds", False, about, flag_values=values)
    shared_flags.define_outputs(values)
    shared_flags.define_gates(values)
    shared_flags.define_table_options(values)
    return values


def main(arguments: Sequence[str]) -> int:
    """Parses the flags and scans the photos."""
    values = _define_flags()
    paths = parsing.parse(values, __doc__, arguments)
    require(paths or values.list_kinds, "give photos or folders of photos; see --help")
    common.collect_garbage_seldom()

    from tagkd.data.options import TableOptions
    from tagkd.scan import command
    from tagkd.training import runtime

    changes = shared_flags.preference_changes(values)
    if values.list_kinds:
        command.list_kinds(changes, values.format, sys.stdout)
        return 0
    runtime.prepare()
    request = command.ScanRequest(
        paths=paths,
        changes=changes,
        workdir=values.workdir,
        format=values.format,
        report=values.report,
        options=TableOptions(**shared_flags.table_options(values)),
    )
    outcome = command.scan(request, sys.stdout)
    return shared_flags.gate_status(values, private=outcome.private, doubtful=outcome.doubtful)


if __name__ == "__main__":
    sys.exit(common.run_main(main, sys.argv[1:]))
