"""Distillation for privacy prediction. `tagkd kd --help` lists every key.

python -m tagkd.launch.kd --config=configs/kd.py
    MiniLM-L6 on the bundled sample. About three minutes on two CPU cores.
python -m tagkd.launch.kd --config=configs/kd.py:picalert
    The paper's five models with our loss and MiniLM, on PicAlert. About 100 minutes on two cores.
python -m tagkd.launch.kd --config=configs/kd.py:quick
    A small TagCNN and `ngram` as one model, on the same splits. About a minute a split.
python -m tagkd.launch.kd --config=configs/kd.py:ensemble
    BERT, that TagCNN and `bot` as one model. About 45 minutes.
python -m tagkd.launch.kd --config=configs/kd.py:best
    Our recipe on the same splits: an ensemble teaches a student of sets. About 90 minutes.
python -m tagkd.launch.kd --config=configs/kd.py:deep
    User and ImageNet tags, on five drawn splits of the photos that have both. About 13 minutes.
python -m tagkd.launch.kd --config=configs/kd.py:compact
    The bundled model and its teacher, on PicAlert's first split. About 30 minutes on two cores.
python -m tagkd.launch.kd --config=configs/kd.py:wording --config.data.path=FILE
    A model of the words that `scan` reads, from a table of tools/write_lessons.py.
python -m tagkd.launch.kd --config=configs/kd.py:paper
    The recipe as it is printed, with BERT-base. Meant for a GPU or a TPU.
python -m tagkd.launch.kd --config=configs/kd.py:paper_deep
    Its five models and its loss with MiniLM, on user and ImageNet tags. About 75 minutes.
"""

import dataclasses

from ml_collections import ConfigDict

from tagkd.core.errors import look_up
from tagkd.privacy.settings import KdSettings


def _picalert(config: ConfigDict) -> None:
    config.data.name = "picalert"
    config.splits = (1, 2, 3, 4, 5)
    config.bert.frozen_layers = 2
    config.tagcnn.epochs = 3
    config.bot.rbf_costs = (1.0,)
    config.distill.choose_once = True


def _quick(config: ConfigDict) -> None:
    _picalert(config)
    config.models = ("ngram", "tagcnn", "ensemble")
    config.distill.teachers = ("tagcnn", "ngram")
    # Windows of one tag make it a function of the set, whose cost grows only linearly with it.
    config.tagcnn.widths = (1,)
    config.tagcnn.filters = 512
    config.tagcnn.epochs = 5
    config.tagcnn.batch_size = 128
    config.tagcnn.learning_rate = 3e-3
    config.tagcnn.drop_tags = 0.15


def _ensemble(config: ConfigDict) -> None:
    _quick(config)
    config.models = ("ngram", "bot", "tagcnn", "bert", "ensemble")
    config.distill.teachers = ("bert", "tagcnn", "bot")
    config.bot.rbf_costs = ()  # Its cost is quadratic, and it gains 0.001 at most.


def _compact(config: ConfigDict) -> None:
    _ensemble(config)
    config.splits = (1,)
    config.models = ("ngram", "bert", "ensemble", "compact", "compact_kd")
    config.distill.temperatures = (1.0,)
    config.compact.lessons = 20_000
    config.compact.languages = ("de", "es", "fr", "ru")


def _wording(config: ConfigDict) -> None:
    config.encoder = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    config.models = ("bert", "compact", "compact_kd")
    config.bert.pooling = "mean"
    config.bert.frozen_layers = 9
    config.distill.temperatures = (1.0,)
    config.compact.buckets = 1 << 18
    config.compact.width = 4
    config.compact.hidden = 16
    config.compact.copies = 0
    config.compact.encoder_words = False
    config.compact.teacher_languages = ("en", "de", "es", "fr")
    config.compact.language_words = 25_000


def _best(config: ConfigDict) -> None:
    _picalert(config)
    config.models = ("ngram", "tagcnn", "bert", "ensemble", "bert_kd")
    config.distill.teachers = ("bert", "ngram", "tagcnn")
    config.distill.temperatures = (1.0,)
    config.student.as_sets = True
    config.student.drop_tags = 0.15


def _deep(config: ConfigDict) -> None:
    config.data.name = "picalert_deep"
    config.splits = (1, 2, 3, 4, 5)
    config.models = ("bot", "ngram", "tagcnn", "tagcnn_kd")
    config.distill.teachers = ("tagcnn",)
    config.distill.temperatures = (1.0,)
    config.bot.rbf_costs = (1.0,)
    config.tagcnn.widths = (1,)
    config.tagcnn.filters = 512
    config.tagcnn.epochs = 8
    config.tagcnn.learning_rate = 2e-3
    config.tagcnn.drop_tags = 0.15
    config.tagcnn.coverage = 1.0


def _paper(config: ConfigDict) -> None:
    """The recipe as it is printed.

    The paper gives BERT, a learning rate of 2e-6, batches of 8, the weights 0.7 and 0.3, one
    unknown token for tags seen once, and Eq. 1 to 4: the teacher trains through z/T, and the
    student has no temperature. It leaves these open, and we chose:

    - the checkpoint: BERT-base, uncased, with every weight trained and transformers' `[CLS]` head;
    - T = 2, fixed beforehand;
    - four epochs, of which validation keeps the best by average precision;
    - AdamW with a decay of 0.01, gradients clipped at 1, dropout of 0.1, and a learning rate that
      rises for a tenth of training and then falls to zero;
    - packed rows that hold 99% of the lists uncut, so that a batch has about 8 photos;
    - a student that starts from the pretrained weights, and not from its teacher's;
    - TagCNN: widths 3, 4 and 5 with 100 filters each, over the encoder's fixed word vectors;
    - the SVM: its C and its kernel are chosen on validation.
    """
    config.data.name = "picalert"
    config.splits = (1, 2, 3, 4, 5)
    config.models = ("bot", "tagcnn", "bert", "tagcnn_kd", "bert_kd")
    config.encoder = "google-bert/bert-base-uncased"
    config.bert.learning_rate = 2e-6
    config.bert.batch_size = 8
    config.bert.min_count = 2
    config.bert.train_embeddings = True
    config.bert.epochs = 4
    config.tagcnn.epochs = 4
    config.distill.literal = True
    config.distill.temperatures = (2.0,)


def _paper_deep(config: ConfigDict) -> None:
    """The printed loss on uncut lists. MiniLM trains as in `picalert`, so that a CPU can."""
    _picalert(config)
    config.data.name = "picalert_deep"
    config.models = ("bot", "tagcnn", "bert", "tagcnn_kd", "bert_kd")
    config.bert.min_count = 2
    config.bert.coverage = config.tagcnn.coverage = 1.0
    config.distill.literal = True
    config.distill.temperatures = (2.0,)


VARIANTS = {
    "sample": lambda config: None,
    "picalert": _picalert,
    "quick": _quick,
    "ensemble": _ensemble,
    "best": _best,
    "deep": _deep,
    "compact": _compact,
    "wording": _wording,
    "paper": _paper,
    "paper_deep": _paper_deep,
}


def get_config(variant: str = "sample") -> ConfigDict:
    """The defaults of `KdSettings`, changed by a variant."""
    config = ConfigDict(dataclasses.asdict(KdSettings()))
    look_up("config variant", variant, VARIANTS)(config)
    return config
