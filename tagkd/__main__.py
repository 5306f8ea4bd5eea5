"""`tagkd COMMAND` is the same as `python -m tagkd.launch.COMMAND`."""

import importlib
import sys
from collections.abc import Sequence

import tagkd
from tagkd.core.errors import require_choice
from tagkd.launch import common

COMMANDS = {
    "predict": "say which photos look private, or apply any saved model",
    "kd": "train privacy classifiers on tags, with knowledge distillation",
    "semi": "train them from few labels, by self-training",
    "analyze": "measure a kd run's calibration and robustness, and its tags' emotions",
    "merge": "join splits or seeds that ran as separate jobs into one run",
    "export": "write a trained BERT as a folder for transformers",
    "active": "simulate active learning from tagged photos",
    "label": "label photos in a browser, and get a classifier",
}


def _dispatch(arguments: Sequence[str]) -> int | None:
    if not arguments or arguments[0] in ("-h", "--help"):
        print("usage: tagkd COMMAND [--help] [FLAGS]\n")
        print("\n".join(f"  {name:9}{job}" for name, job in COMMANDS.items()))
        return None
    if arguments[0] == "--version":
        print(tagkd.__version__)
        return None
    require_choice("command", arguments[0], COMMANDS)
    return importlib.import_module(f"tagkd.launch.{arguments[0]}").main(arguments[1:])


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs a command, and returns its exit status."""
    return common.run_main(_dispatch, sys.argv[1:] if arguments is None else arguments)


if __name__ == "__main__":
    sys.exit(main())
