"""Self-training for privacy prediction. `tagkd semi --help` lists every key.

python -m tagkd.launch.semi --config=configs/semi.py
    MiniLM-L6 on the bundled sample.
python -m tagkd.launch.semi --config.data.path=FILE
    Your own table. Its rows without a label are the unlabelled pool.
python -m tagkd.launch.semi --config=configs/semi.py:picalert
    The paper's Figure 2 on PicAlert's first split. About an hour on two cores.
python -m tagkd.launch.semi --config=configs/semi.py:paper
    The paper's settings, with BERT-base. Meant for a GPU or a TPU.
"""

import dataclasses

from ml_collections import ConfigDict

from tagkd.core.errors import look_up
from tagkd.launch.configs import load_config
from tagkd.privacy.settings import SemiSettings

# The budgets of each variant. Its data and networks are those of the same variant of kd.py.
VARIANTS = {
    "sample": (0,),
    "picalert": (275, 1100, 2200, 4400),
    "paper": (55, 275, 1100, 2200, 4400, 0),
}


def get_config(variant: str = "sample") -> ConfigDict:
    """The defaults of `SemiSettings`, changed by a variant."""
    config = ConfigDict(dataclasses.asdict(SemiSettings()))
    # These mean nothing where each student teaches the next.
    del config.distill["teacher_run"]
    del config.distill["choose_once"]
    del config.student["warm_start"]
    config.budgets = look_up("config variant", variant, VARIANTS)
    supervised = load_config("kd", f":{variant}")
    for key in ("data", "encoder", "bert", "tagcnn"):
        config[key] = supervised[key]
    if variant != "sample":
        config.bert.min_steps = 100
        config.tagcnn.min_steps = 100
    if variant == "picalert":
        config.round_epochs = 1
    if variant == "paper":
        config.splits = supervised.splits
    return config
