"""Every setting of the distillation experiment, with its default. Imports no JAX."""

import dataclasses

from tagkd.core.errors import require, require_choice
from tagkd.core.settings import check_distinct, check_range
from tagkd.data.datasets import DataSettings
from tagkd.training.settings import TrainSettings


@dataclasses.dataclass(frozen=True)
class NetworkSettings(TrainSettings):
    """What BERT and TagCNN have in common."""

    dropout: float = 0.1
    min_count: int = 1  # A tag of fewer training photos is read as unknown; 1 keeps every tag.
    train_embeddings: bool = False
    max_tokens: int = 256  # The longest row, and the most that prediction reads of a photo.
    coverage: float = 0.99  # Training rows are long enough for this share of the photos.

    def __post_init__(self) -> None:
        super().__post_init__()
        check_range(self, "dropout", below=1)
        check_range(self, "min_count", least=1)
        check_range(self, "max_tokens", least=4)
        require(0 < self.coverage <= 1, f"config key 'coverage' must be in (0, 1]: {self.coverage}")


@dataclasses.dataclass(frozen=True)
class BertSettings(NetworkSettings):
    """The teacher `bert` and the student `bert_kd`."""

    learning_rate: float = 1e-4
    epochs: int = 2
    pooling: str = "cls"  # Or "mean".
    frozen_layers: int = 0  # From the bottom; any freezes the position embeddings too.

    def __post_init__(self) -> None:
        super().__post_init__()
        check_range(self, "frozen_layers")
        require_choice("pooling", self.pooling, ("cls", "mean"))


@dataclasses.dataclass(frozen=True)
class TagCNNSettings(NetworkSettings):
    """The models `tagcnn` and `tagcnn_kd`."""

    learning_rate: float = 1e-3
    epochs: int = 4
    batch_size: int = 64
    dropout: float = 0.5
    min_count: int = 2
    vectors: str = ""  # A word2vec or GloVe file. Without one, the encoder gives the vectors.
    widths: tuple[int, ...] = (3, 4, 5)
    filters: int = 100

    def __post_init__(self) -> None:
        super().__post_init__()
        check_distinct(self, "widths")
        check_range(self, "widths", "filters", least=1)


@dataclasses.dataclass(frozen=True)
class BagOfTagsSettings:
    """The SVM `bot`. Validation chooses among these values of C, and so between the kernels."""

    min_count: int = 2
    linear_costs: tuple[float, ...] = (0.01, 0.03, 0.1, 0.3, 1.0)
    rbf_costs: tuple[float, ...] = (1.0, 3.0)

    def __post_init__(self) -> None:
        check_range(self, "min_count", "linear_costs", "rbf_costs", above=True)
        require(self.linear_costs or self.rbf_costs, "bot needs linear_costs or rbf_costs")


@dataclasses.dataclass(frozen=True)
class NgramSettings:
    """The logistic regression `ngram`. Validation chooses among these values of C."""

    costs: tuple[float, ...] = (0.3, 1.0, 3.0)

    def __post_init__(self) -> None:
        check_distinct(self, "costs")
        check_range(self, "costs", above=True)


@dataclasses.dataclass(frozen=True)
class DistillSettings:
    """The students' loss, `alpha · soft + beta · hard`."""

    alpha: float = 0.7
    beta: float = 0.3
    # "rising" moves the weights from (0, alpha + beta) to (alpha + beta, 0); "falling" back.
    schedule: str = "constant"
    temperatures: tuple[float, ...] = (1.0, 2.0, 4.0)  # Validation chooses one for each student.
    choose_once: bool = False  # Keep the first split's choice for the later splits.
    literal: bool = False  # As printed: the teacher trains through z/T; the student has no T.

    def __post_init__(self) -> None:
        check_range(self, "alpha", "beta")
        require(self.alpha + self.beta > 0, "distill.alpha and distill.beta cannot both be 0")
        require_choice("schedule", self.schedule, ("constant", "rising", "falling"))
        check_distinct(self, "temperatures")
        check_range(self, "temperatures", above=True)
        require(
            len(self.temperatures) == 1 or not self.literal,
            "distill.literal trains the teacher at T, so give one value in distill.temperatures",
        )


@dataclasses.dataclass(frozen=True)
class Settings:
    """The whole config of `tagkd.launch.kd`."""

    seed: int = 0
    encoder: str = "sentence-transformers/all-MiniLM-L6-v2"  # A hub name or a folder.
    precision: str = "auto"  # Or "float32" or "bfloat16".
    splits: tuple[int, ...] = (1,)
    models: tuple[str, ...] = ("bot", "ngram", "tagcnn", "bert", "tagcnn_kd", "bert_kd")
    data: DataSettings = DataSettings()
    bert: BertSettings = BertSettings()
    tagcnn: TagCNNSettings = TagCNNSettings()
    bot: BagOfTagsSettings = BagOfTagsSettings()
    ngram: NgramSettings = NgramSettings()
    distill: DistillSettings = DistillSettings()

    def __post_init__(self) -> None:
        check_distinct(self, "splits", "models")
        check_range(self, "splits", least=1)
        check_range(self, "seed")
        require_choice("precision", self.precision, ("auto", "float32", "bfloat16"))
