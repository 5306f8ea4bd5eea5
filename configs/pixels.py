"""The scene model. `tagkd pixels --help` lists every key.

python -m tagkd.launch.pixels --config=configs/pixels.py
    The bundled model, from PicAlert, DIPA2 and flickr25 in $TAGKD_DATA_DIR. Some minutes on
    two cores, nearly all of it for vectors that are then cached.
python -m tagkd.launch.pixels --config.votes=PHOTOS --workdir=DIR
    A model of your own, from the photos in PHOTOS/private and PHOTOS/public.
python -m tagkd.launch.pixels --config.concepts=FILE --workdir=DIR
    The same with your own table of concepts.
"""

import dataclasses

from ml_collections import ConfigDict

from tagkd.core.errors import require_choice
from tagkd.privacy.pixels.settings import PixelSettings


def get_config(variant: str = "bundled") -> ConfigDict:
    """The defaults of `PixelSettings`."""
    require_choice("config variant", variant, ["bundled"])
    return ConfigDict(dataclasses.asdict(PixelSettings()))
