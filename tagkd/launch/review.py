"""Serves a page on which you correct a scan, set your own rules, and share what is fine.

usage: tagkd review PHOTOS [FLAGS]

The same command resumes. The first scan downloads an image network. Your photos are only read.
"""

import sys
from collections.abc import Sequence

from absl import flags

from tagkd.core.errors import require
from tagkd.launch import common, page_flags, parsing, shared_flags


def _define_flags() -> flags.FlagValues:
    values = flags.FlagValues()
    shared_flags.define_scanner(values)
    shared_flags.define_start_afresh(values)
    page_flags.define_address(values)
    shared_flags.define_table_options(values)
    return values


def main(arguments: Sequence[str]) -> None:
    """Parses the flags and serves the page."""
    values = _define_flags()
    folders = parsing.parse(values, __doc__, arguments)
    require(len(folders) == 1 and folders[0], "give one folder of photos; see --help")

    from tagkd.data.options import TableOptions
    from tagkd.training import runtime
    from tagkd.web.review import server

    runtime.prepare(is_interactive=True)
    request = server.ReviewRequest(
        photos=folders[0],
        workdir=values.workdir,
        start_afresh=values.start_afresh,
        changes=shared_flags.preference_changes(values),
        options=TableOptions(**shared_flags.table_options(values)),
    )
    server.serve(request, page_flags.address(values))


if __name__ == "__main__":
    sys.exit(common.run_main(main, sys.argv[1:]))
