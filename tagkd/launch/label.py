"""Serves a page on which you label a few photos, and get a classifier for all of them.

usage: tagkd label --data=DIR --workdir=DIR [--classes=a,b,c] [FLAGS]

The same command resumes. Your photos are only read.
"""

import functools
import sys
from collections.abc import Sequence

from absl import flags

from tagkd.active.project.settings import NEW_BACKBONE, LabelSettings
from tagkd.core.errors import require
from tagkd.launch import common, page_flags, parsing, shared_flags


def _define_flags() -> flags.FlagValues:
    values = flags.FlagValues()
    text = functools.partial(flags.DEFINE_string, flag_values=values)
    names = functools.partial(flags.DEFINE_list, flag_values=values)
    number = functools.partial(flags.DEFINE_integer, flag_values=values)
    switch = functools.partial(flags.DEFINE_boolean, flag_values=values)
    text("data", "", "A folder of photos, or a table of their tags that lies beside them.")
    text("workdir", "", "Where the labels and the classifier are kept.")
    names("classes", [], "Their names, joined by commas. Without any, the page suggests concepts.")
    text("import_labels", "", "A table of file_name and label, to start from.")
    text(
        "backbone",
        LabelSettings.backbone,
        "The image network: a hub name or a folder. "
        f"A project keeps its own; a new one gets {NEW_BACKBONE}.",
    )
    number(
        "image_size", LabelSettings.image_size, "The size at which it sees photos; 0 is its own."
    )
    text("features", "", "A .npz file of features and the photos' paths, in the backbone's place.")
    text("encoder", LabelSettings.encoder, "The BERT that compares tags with the names of classes.")
    page_flags.define_address(values)
    switch("export", False, "Write the classifier and the tables into --workdir, and stop.")
    shared_flags.define_table_options(values)
    return values


def main(arguments: Sequence[str]) -> None:
    """Parses the flags and serves the page."""
    values = _define_flags()
    parsing.require_only_flags(parsing.parse(values, __doc__, arguments))
    require(values.data and values.workdir, "give --data=DIR and --workdir=DIR; see --help")
    settings = LabelSettings(
        data=values.data,
        workdir=values.workdir,
        classes=tuple(values.classes),
        import_labels=values.import_labels,
        backbone=values.backbone,
        image_size=values.image_size,
        features=values.features,
        encoder=values.encoder,
        **shared_flags.table_options(values),
    )

    from tagkd.training import runtime
    from tagkd.web.label import server

    runtime.prepare(is_interactive=True)
    if values.export:
        server.export(settings)
    else:
        server.serve(settings, page_flags.address(values))


if __name__ == "__main__":
    sys.exit(common.run_main(main, sys.argv[1:]))
