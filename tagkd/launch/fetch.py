"""Downloads the pretrained networks, so that every later command works without a network.

usage: tagkd fetch [MODEL ...]

It fetches those of scan, review, share and cover, the default ones of kd, active and label, and
each MODEL that you name by its name on the Hugging Face hub. It prints the folder that holds them.
On a machine without a network, set HF_HUB_CACHE to a copy of that folder.
"""

import sys
from collections.abc import Sequence

from absl import flags

from tagkd.core.console import log
from tagkd.launch import common, parsing

# A model has only some of these.
_FURTHER_FILES = (
    "preprocessor_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "vocab.txt",
    "vocab.json",
    "merges.txt",
)


def main(arguments: Sequence[str]) -> None:
    """Parses the flags and downloads what is missing."""
    named = parsing.parse(flags.FlagValues(), __doc__, arguments)

    from tagkd.active.settings import ActiveSettings
    from tagkd.models import hub
    from tagkd.privacy.settings import KdSettings

    defaults = [*hub.REVISIONS, KdSettings.encoder, ActiveSettings.backbone]
    for name in dict.fromkeys([*named, *defaults]):
        hub.download(name, ["config.json", hub.WEIGHTS], _FURTHER_FILES)
    log.info("on a machine without a network, set HF_HUB_CACHE to a copy of this folder:")
    print(hub.cache_folder())


if __name__ == "__main__":
    sys.exit(common.run_main(main, sys.argv[1:]))
