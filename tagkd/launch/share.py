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

_SWITCHES = {
    "keep_date": "Keep the date and time at which each was taken.",
    "keep_names": "Keep the names of files and subfolders, which may tell of people or places.",
    "remove_stale": "Delete tagkd's own earlier copies of photos that are no longer fine.",
}


def _define_flags() -> flags.FlagValues:
    values = flags.FlagValues()
    about = "The folder for the copies, outside PHOTOS."
    flags.DEFINE_string("output", None, about, flag_values=values)
    for name, about in _SWITCHES.items():
        flags.DEFINE_boolean(name, False, about, flag_values=values)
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
        output=values.output,
        workdir=values.workdir,
        start_afresh=values.start_afresh,
        changes=shared_flags.preference_changes(values),
        options=TableOptions(**shared_flags.table_options(values)),
        **{name: bool(values[name].value) for name in _SWITCHES},
    )
    return 1 if command.scan_and_share(request, sys.stdout).stale else 0


if __name__ == "__main__":
    sys.exit(common.run_main(main, sys.argv[1:]))
