"""Makes deep tags: the names of what an ImageNet classifier sees in each photo.

usage: tagkd tag INPUT ... > deep.csv

An INPUT is a photo or a folder of photos. Give the table to kd as --config.data.more_tags, and to
predict and evaluate as --more_tags. The first run downloads an image network.
"""

import sys
from collections.abc import Sequence

from absl import flags

from tagkd.core.errors import require
from tagkd.launch import common, parsing
from tagkd.reports.row_formats import FORMATS

NETWORK = "microsoft/resnet-50"


def main(arguments: Sequence[str]) -> None:
    """Parses the flags and tags the photos."""
    values = flags.FlagValues()
    about = "A ResNet with its classifier, by its name on the hub or as a folder."
    flags.DEFINE_string("network", NETWORK, about, flag_values=values)
    about = "How many of the likeliest classes to name. PicAlert's deep tags name 10."
    flags.DEFINE_integer("classes", 10, about, flag_values=values)
    flags.DEFINE_string("format", "csv", f"One of {', '.join(FORMATS)}.", flag_values=values)
    paths = parsing.parse(values, __doc__, arguments)
    require(paths and all(paths), "give photos or folders of photos; see --help")

    from tagkd.inference import deep_tags
    from tagkd.training import runtime

    runtime.prepare()
    deep_tags.write_tags(paths, values.network, values.classes, values.format, sys.stdout)


if __name__ == "__main__":
    sys.exit(common.run_main(main, sys.argv[1:]))
