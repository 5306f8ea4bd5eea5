"""Writes PicAlert's deep tags as one table: python -m tools.gather_deep_tags CLONE OUTPUT.csv

CLONE is a copy of the GitHub repository ashwinitonge/privacy-aware-tag-rec, which has a file for
each photo, with one tag on each line.
"""

import csv
import pathlib
import sys
from collections.abc import Sequence

from tagkd.core.errors import require
from tagkd.launch.common import run_main


def main(arguments: Sequence[str]) -> None:
    """Writes rows of `id,tag,tag,...`, sorted by id."""
    require(len(arguments) == 2, "usage: python -m tools.gather_deep_tags CLONE OUTPUT.csv")
    clone, output = map(pathlib.Path, arguments)
    paths = (x for part in ("DB", "Target") for x in clone.glob(f"run/{part}/Tags/All-VisibleDT/*"))
    photos = {path.name: path.read_text().splitlines() for path in paths if path.name.isdigit()}
    require(photos, f"{clone} has no files under run/DB/Tags/All-VisibleDT")
    output.parent.mkdir(parents=True, exist_ok=True)
    with output.open("x", newline="") as file:
        rows = ([name, *filter(None, photos[name])] for name in sorted(photos))
        csv.writer(file, lineterminator="\n").writerows(rows)


if __name__ == "__main__":
    sys.exit(run_main(main, sys.argv[1:]))
