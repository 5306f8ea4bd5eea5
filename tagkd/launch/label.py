"""Serves a page on which you label a few photos, and get a classifier for all of them.

usage: tagkd label --data=DIR --workdir=DIR [--classes=a,b,c] [FLAGS]

The same command resumes. Your photos are only read.
"""

import sys
from collections.abc import Sequence
from typing import Any

from absl import flags

from tagkd.core.errors import require
from tagkd.labeling.settings import Settings
from tagkd.launch import common

_FLAGS = {
    "data": "A folder of photos, or a table of their tags that lies beside them.",
    "workdir": "Where the labels and the classifier are kept.",
    "classes": "Their names, joined by commas. Without any, the page suggests concepts.",
    "import_labels": "A table of file_name and label, to start from.",
    "backbone": "The image network: a hub name or a folder.",
    "image_size": "The size at which it sees photos; 0 is its own.",
    "encoder": "The BERT that compares tags with the names of classes.",
    "host": "The address to listen on. Any but loopback needs the printed token.",
    "port": "The port to listen on; 0 takes any that is free.",
    "allow_hosts": "Further host names by which the page is reached, with the token.",
}
_DEFINERS: dict[type, Any] = {
    str: flags.DEFINE_string,
    int: flags.DEFINE_integer,
    tuple: flags.DEFINE_list,
}


def main(arguments: Sequence[str]) -> None:
    """Parses the flags and serves the page."""
    values = flags.FlagValues()
    for name, about in _FLAGS.items():
        default = getattr(Settings, name)
        given = [] if default == () else default
        _DEFINERS[type(default)](name, given, about, flag_values=values)
    _, switch = common.definers(values)
    switch("export", False, "Write the classifier and the CSV files into --workdir, and stop.")
    common.define_table_options(values)
    extra = common.parse_flags(values, __doc__, arguments)
    if extra is None:
        return
    require(not extra, f"unexpected argument {extra[:1]}; flags have the form --name=value")
    require(values.data and values.workdir, "give --data=DIR and --workdir=DIR; see --help")
    chosen = {name: type(getattr(Settings, name))(values[name].value) for name in _FLAGS}
    settings = Settings(**chosen, **common.table_options(values))

    from tagkd.labeling import server  # JAX is imported only once the flags are good.
    from tagkd.training import runtime

    runtime.prepare()
    (server.export if values.export else server.serve)(settings)


if __name__ == "__main__":
    sys.exit(common.run_main(main, sys.argv[1:]))
