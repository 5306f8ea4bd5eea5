"""Active learning from noisy tags. `tagkd active --help` lists every key.

python -m tagkd.launch.active --config=configs/active.py
    scikit-learn's digits, with made-up tags. About 80 seconds on two CPU cores at first.
python -m tagkd.launch.active --config.data.path=PHOTOS
    Your own folder, with its own tags.
python -m tagkd.launch.active --config=configs/active.py:flickr25
    Flickr photos with their owners' tags, from $TAGKD_DATA_DIR/flickr25.
python -m tagkd.launch.active --config=configs/active.py:flickr25_siglip
    The same on SigLIP 2, which compares the names of the classes with the pictures too.
python -m tagkd.launch.active --config=configs/active.py:flickr25_names
python -m tagkd.launch.active --config=configs/active.py:flickr25_outside
python -m tagkd.launch.active --config=configs/active.py:cifar10_rare
    Harder tasks: eight personal names; five classes among twenty others; a class of 1%.
python -m tagkd.launch.active --config=configs/active.py:flickr25_sweep
    The paper's Table 1 on those photos: the VAE at each d, beside ridge regression.
python -m tagkd.launch.active --config=configs/active.py:cifar10
python -m tagkd.launch.active --config=configs/active.py:caltech101
    The paper's Table 2. About ten minutes each on two cores, most of it for the image features.
python -m tagkd.launch.active --config=configs/active.py:breeds5
python -m tagkd.launch.active --config=configs/active.py:breeds9
    Its Table 1 and Figure 2, on a small ResNet-18, from $TAGKD_DATA_DIR/dogs without the Dalmatian.
python -m tagkd.launch.active --config=configs/active.py:dogs --config.data.path=IMAGENET
python -m tagkd.launch.active --config=configs/active.py:tank --config.data.path=PHOTOS \\
        --config.data.yfcc_metadata=FILE
    The paper's other experiments, on your own copies of their data.

Those variants learn with our step. With `_printed` after its name, as in `flickr25_printed`, each
learns with Eq. 4 as it is printed, one label at a time.
"""

import dataclasses

from ml_collections import ConfigDict

from tagkd.active.settings import ActiveSettings
from tagkd.core.errors import look_up
from tagkd.reports.published import CRITERIA

_FLICKR25 = (
    "bear", "birds", "boats", "cars", "cat", "computer", "coral", "dog", "fish", "flags", "flowers",
    "horses", "leaf", "plane", "rainbow", "rocks", "sign", "snow", "tiger", "tower", "train",
    "tree", "whales", "window", "zebra",
)  # fmt: skip
PERSONAL_NAMES = {
    "boats": "Holiday",
    "cat": "Luna",
    "computer": "Work",
    "dog": "Max",
    "flowers": "For Oma",
    "horses": "Bruno",
    "tower": "Trip 2019",
    "train": "Commute",
}
_BREEDS = {
    "n02085936": "Maltese dog",
    "n02110341": "Dalmatian",
    "n02106662": "German shepherd",
    "n02110185": "Siberian husky",
    "n02109525": "St Bernard",
    "n02111889": "Samoyed",
    "n02106166": "Border collie",
    "n02108422": "bull mastiff",
    "n02112137": "chow",
    "n02088094": "Afghan hound",
}
# The five senses of "tank" in the paper's Figure 5, each under the nearest class of ImageNet.
_TANKS = {
    "army tank": "army tank",
    "goldfish": "fish tank",
    "water tower": "water tank",
    "jersey": "tank top",
    "alp": "mountains",
}


def _flickr25(config: ConfigDict) -> None:
    config.data.name = "flickr25"


def _flickr25_siglip(config: ConfigDict) -> None:
    _flickr25(config)
    config.backbone = "google/siglip2-base-patch16-224"
    config.methods = ("default", "uherding", "entropy", "zero_shot", "trust_tags", "full")


def _flickr25_names(config: ConfigDict) -> None:
    _flickr25(config)
    config.data.classes = _FLICKR25
    config.data.class_names = tuple(PERSONAL_NAMES.get(name, name) for name in _FLICKR25)


def _flickr25_outside(config: ConfigDict) -> None:
    _flickr25(config)
    config.data.classes = _FLICKR25[::5]
    config.data.keep_others = True


def _flickr25_sweep(config: ConfigDict) -> None:
    _flickr25(config)
    config.methods = ("full",)
    config.seeds = (0, 1, 2)
    config.sweep_dimensions = (60, 120, 500, 1000)


def _cifar10(config: ConfigDict) -> None:
    config.data.name = "cifar10"
    config.data.tags = "class_names"
    config.image_size = 168
    config.semantic.dimensions = 500
    config.semantic.epochs = 12
    config.semantic.dropout = 0.3
    config.report_at = (150, 600)
    config.budget = 900
    config.batch_size = 25


def _cifar10_rare(config: ConfigDict) -> None:
    _cifar10(config)
    config.data.tags = "none"  # Tags made from the labels would point the rare photos out.
    config.data.classes = ("bird", "cat", "deer", "dog", "horse")
    config.data.rare_class = "horse"
    config.report_at = ()
    config.budget = 200


def _caltech101(config: ConfigDict) -> None:
    _cifar10(config)
    config.data.name = "caltech101"
    config.report_at = (505, 2020, 4040)
    config.budget = 5555
    config.batch_size = 101


def _dogs(config: ConfigDict, breeds: int = 10) -> None:
    config.data.name = "dogs"
    config.data.tags = "class_names"
    config.data.classes = tuple(_BREEDS)[:breeds]
    config.data.class_names = tuple(_BREEDS.values())[:breeds]
    config.semantic.epochs = 12
    config.semantic.dropout = 0.3
    config.sweep_dimensions = (60, 120, 1000)


def _breeds(config: ConfigDict, count: int) -> None:
    _dogs(config)
    breeds = {number: name for number, name in _BREEDS.items() if name != "Dalmatian"}
    config.data.classes = tuple(breeds)[:count]
    config.data.class_names = tuple(breeds.values())[:count]
    config.backbone = "microsoft/resnet-18"
    config.image_size = 96
    config.semantic.epochs = 120  # As many steps as 12 epochs of ImageNet's 1,300 photos a breed.


def _printed(config: ConfigDict) -> None:
    """Algorithm 1. The paper leaves ε open, and asks that the photo's `p_y` end close to 1."""
    config.paper.update = "linearised"
    config.paper.epsilon = 0.05
    config.paper.max_step = 0.0
    config.batch_size = 1
    config.methods = (*CRITERIA, "full")
    config.sweep_dimensions = ()


def _tank(config: ConfigDict) -> None:
    config.data.name = "tank"
    config.data.keyword = "tank"
    config.data.min_count = 50
    config.data.class_names = tuple(_TANKS.values())
    config.oracle.kind = "imagenet"
    config.oracle.classes = tuple(_TANKS)
    config.semantic.epochs = 4
    config.budget = 1000


VARIANTS = {
    "digits": lambda config: None,
    "flickr25": _flickr25,
    "flickr25_siglip": _flickr25_siglip,
    "flickr25_names": _flickr25_names,
    "flickr25_outside": _flickr25_outside,
    "flickr25_sweep": _flickr25_sweep,
    "cifar10": _cifar10,
    "cifar10_rare": _cifar10_rare,
    "caltech101": _caltech101,
    "dogs": _dogs,
    "dogs5": lambda config: _dogs(config, breeds=5),
    "breeds5": lambda config: _breeds(config, 5),
    "breeds9": lambda config: _breeds(config, 9),
    "tank": _tank,
}


def get_config(variant: str = "digits") -> ConfigDict:
    """The defaults of `ActiveSettings`, changed by a variant."""
    config = ConfigDict(dataclasses.asdict(ActiveSettings()))
    for key in ("private_value", "public_value", "group_column", "as_text"):  # Those of `kd`.
        del config.data[key]
    name = variant.removesuffix("_printed")
    if name != "digits":
        config.seeds = (0, 1, 2, 3, 4)
    look_up("config variant", name, VARIANTS)(config)
    if name != variant:
        _printed(config)
    return config
