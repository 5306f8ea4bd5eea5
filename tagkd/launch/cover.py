"""Copies photos without their metadata, and with solid boxes over faces, plates and secrets.

usage: tagkd cover INPUT ... --output=DIR [FLAGS]

It can miss some, so look at the contact sheet that it writes to DIR-report. Photos that you have
marked private, hidden or deleted are left out. The first run downloads a network that finds boxes.
"""

import sys
from collections.abc import Sequence

from absl import flags

from tagkd.core.errors import require
from tagkd.launch import common, parsing, shared_flags


def _define_flags() -> flags.FlagValues:
    values = flags.FlagValues()
    shared_flags.define_copies(values)
    about = "Cover only these kinds, joined by commas, such as face,plate. By default, all."
    flags.DEFINE_multi_string("kinds", None, about, flag_values=values)
    about = "One more thing to cover, in English."
    flags.DEFINE_multi_string("also", [], about, flag_values=values)
    about = "The file that lists each copy and its boxes; by default, one in DIR-report."
    flags.DEFINE_string("manifest", None, about, flag_values=values)
    shared_flags.define_models(values)
    shared_flags.define_table_options(values)
    return values


def main(arguments: Sequence[str]) -> int:
    """Parses the flags and covers the photos."""
    values = _define_flags()
    paths = parsing.parse(values, __doc__, arguments)
    require(paths and all(paths), "give photos or folders of photos; see --help")
    require(values.output, "give --output, the folder for the copies")

    from tagkd.data.options import TableOptions
    from tagkd.owner.preferences import PreferenceChanges
    from tagkd.share import cover
    from tagkd.training import runtime

    runtime.prepare()
    request = cover.CoverRequest(
        paths=paths,
        kinds=values.kinds and shared_flags.joined_by_commas("kinds", values.kinds),
        manifest=values.manifest,
        workdir=values.workdir,
        changes=PreferenceChanges(values.model, values.tag_model, values.also),
        options=TableOptions(**shared_flags.table_options(values)),
        **shared_flags.copy_options(values),
    )
    return 1 if cover.cover(request, sys.stdout).stale else 0


if __name__ == "__main__":
    sys.exit(common.run_main(main, sys.argv[1:]))
