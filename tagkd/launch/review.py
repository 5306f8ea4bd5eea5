"""Serves a page on which you correct a scan, teach it your own taste, and share what is fine.

usage: tagkd review PHOTOS --workdir=DIR [FLAGS]

The same command resumes. The first scan downloads an image network. Your photos are only read.
"""

import sys
from collections.abc import Sequence

from absl import flags

from tagkd.core.errors import require
from tagkd.launch import common, page_flags, parsing, shared_flags


def _define_flags() -> flags.FlagValues:
    values = flags.FlagValues()
    flags.DEFINE_string("workdir", "", "Where your verdicts are kept.", flag_values=values)
    shared_flags.define_scanner(values)
    page_flags.define_address(values)
    shared_flags.define_table_options(values)
    return values


def main(arguments: Sequence[str]) -> None:
    """Parses the flags and serves the page."""
    values = _define_flags()
    folders = parsing.parse(values, __doc__, arguments)
    is_whole = len(folders) == 1 and folders[0] and values.workdir
    require(is_whole, "give one folder of photos, and --workdir=DIR; see --help")

    from tagkd.data.options import TableOptions
    from tagkd.scan.scanner import ScannerOptions
    from tagkd.training import runtime
    from tagkd.web.review import server

    runtime.prepare()
    request = server.Request(
        photos=folders[0],
        workdir=values.workdir,
        scanner=ScannerOptions(**shared_flags.scanner_options(values)),
        options=TableOptions(**shared_flags.table_options(values)),
    )
    server.serve(request, page_flags.address(values))


if __name__ == "__main__":
    sys.exit(common.run_main(main, sys.argv[1:]))
