import pytest

from tagkd.privacy.experiments import kd
from tests.helpers import TINY_BERT, sample_head

MODELS = ("bot", "ngram", "tagcnn", "bert", "ensemble", "compact_kd")


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """The table of a small run, and the folder of its one split."""
    folder = tmp_path_factory.mktemp("trained")
    config = {
        "encoder": TINY_BERT,
        "precision": "float32",
        "models": MODELS,
        "data": {"path": sample_head(folder / "photos.csv", 400)},
        "bert": {"learning_rate": 0.01, "epochs": 1, "sort_tags": True, "min_count": 2},
        "tagcnn": {"epochs": 1, "filters": 8},
        "compact": {"epochs": 1, "buckets": 4096},
        "distill": {"temperatures": (1,), "teachers": ("bert", "bot")},
    }
    kd.run(config, folder / "run")
    return folder / "photos.csv", folder / "run" / "split1"
