"""`tagkd COMMAND` is the same as `python -m tagkd.launch.COMMAND`."""

import sys
from collections.abc import Sequence
from typing import NamedTuple

import tagkd
from tagkd.core.errors import look_up
from tagkd.launch import (
    active,
    analyze,
    common,
    compare,
    cover,
    evaluate,
    export,
    fetch,
    kd,
    label,
    merge,
    pixels,
    predict,
    review,
    scan,
    semi,
    share,
    sweep,
    tag,
)


class Command(NamedTuple):
    """A launcher's `main`, and its line in `tagkd --help`."""

    main: common.Main
    about: str


COMMANDS = {
    "scan": Command(scan.main, "say which photos look private, from their pixels, text and tags"),
    "review": Command(review.main, "correct a scan in a browser, and set your own rules"),
    "share": Command(share.main, "copy the photos that are public, without their metadata"),
    "cover": Command(cover.main, "copy photos with their faces, plates and secrets covered"),
    "fetch": Command(fetch.main, "download the pretrained networks, to work offline"),
    "predict": Command(
        predict.main, "judge photos by their tags alone, or apply an image classifier"
    ),
    "tag": Command(tag.main, "make deep tags for photos, with an ImageNet classifier"),
    "kd": Command(kd.main, "train privacy classifiers on tags, with knowledge distillation"),
    "semi": Command(semi.main, "train them from few labels, by self-training"),
    "pixels": Command(pixels.main, "train the model that judges photos by their pixels"),
    "analyze": Command(
        analyze.main, "measure a kd run's calibration and robustness, and its tags' emotions"
    ),
    "evaluate": Command(evaluate.main, "measure a saved model on labelled photos"),
    "sweep": Command(sweep.main, "run an experiment with several settings, and choose the best"),
    "compare": Command(compare.main, "set runs side by side, also as Markdown or LaTeX"),
    "merge": Command(merge.main, "join splits or seeds that ran as separate jobs into one run"),
    "export": Command(export.main, "write a trained BERT as a folder for transformers"),
    "active": Command(active.main, "simulate active learning from tagged photos"),
    "label": Command(label.main, "label photos in a browser, and get a classifier"),
}


def _dispatch(arguments: Sequence[str]) -> int | None:
    if not arguments or arguments[0] in ("-h", "--help"):
        print("usage: tagkd COMMAND [--help] [FLAGS]\n")
        for name, command in COMMANDS.items():
            print(f"  {name:9}{command.about}")
        return None
    if arguments[0] == "--version":
        print(tagkd.__version__)
        return None
    return look_up("command", arguments[0], COMMANDS).main(arguments[1:])


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs a command, and returns its exit status."""
    return common.run_main(_dispatch, sys.argv[1:] if arguments is None else arguments)


if __name__ == "__main__":
    sys.exit(main())
