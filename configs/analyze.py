"""The analyses of a finished kd run. `tagkd analyze --help` lists every key.

python -m tagkd.launch.analyze --run=runs/kd-picalert --config.nrc_path=LEXICON
    The paper's Tables 2, 3, 4 and 6, and its Figure 3. The attacks take nearly all of the time.
"""

import dataclasses

from ml_collections import ConfigDict

from tagkd.privacy.settings import AnalysisSettings


def get_config() -> ConfigDict:
    """The defaults of `AnalysisSettings`."""
    return ConfigDict(dataclasses.asdict(AnalysisSettings()))
