"""Every setting of the privacy experiments, with its default. Imports no JAX."""

import dataclasses
from typing import Self, TypeVar

from tagkd.core.errors import require, require_choice
from tagkd.core.settings import check_distinct, check_range
from tagkd.data.catalogue import DataSettings
from tagkd.training.settings import TrainSettings

PAPER_LOSS = "paper"


@dataclasses.dataclass(frozen=True)
class NetworkSettings(TrainSettings):
    """What BERT and TagCNN have in common."""

    dropout: float = 0.1
    min_count: int = 1  # A tag of fewer training photos is read as unknown; 1 keeps every tag.
    train_embeddings: bool = False
    max_tokens: int = 256  # The longest row, and the most that prediction reads of a photo.
    coverage: float = 0.99  # Training rows are long enough for this share of the photos.
    sort_tags: bool = False  # Predict from sorted tags, so that their order cannot matter.
    shuffle_tags: bool = False  # Train on a new order of each photo's tags in each epoch.
    drop_tags: float = 0.0  # The chance that a tag is left out in an epoch.
    swap_tags: float = 0.0  # The chance that a WordNet synonym takes a tag's place in an epoch.
    label_smoothing: float = 0.0  # The share of a hard label that is spread over both classes.
    min_steps: int = 0  # Few photos are repeated within each epoch, to give about this many steps.

    def __post_init__(self) -> None:
        super().__post_init__()
        check_range(self, "dropout", "drop_tags", "swap_tags", "label_smoothing", below=1)
        check_range(self, "min_steps")
        check_range(self, "min_count", least=1)
        check_range(self, "max_tokens", least=4)
        require(0 < self.coverage <= 1, f"config key 'coverage' must be in (0, 1]: {self.coverage}")


_Network = TypeVar("_Network", bound=NetworkSettings)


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
    epochs: int = 8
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
class CompactSettings(TrainSettings):
    """The models `compact` and `compact_kd`. They take `buckets · width` bytes."""

    learning_rate: float = 1e-2
    epochs: int = 6
    batch_size: int = 256
    buckets: int = 1 << 18
    width: int = 16
    hidden: int = 64
    dropout: float = 0.3  # Of single features.
    # With a teacher, it also learns from each tag alone, and from these:
    copies: int = 1  # Thinned and mixed copies of each photo's list.
    encoder_words: bool = True  # Each word of the encoder's vocabulary.
    teacher_languages: tuple[str, ...] = ()  # The commonest words of each, such as "de".
    lessons: int = 0  # So many lists of everyday tags, drawn from `lessons.toml`.
    # The commonest words of these languages take the meaning of the tags that they resemble.
    languages: tuple[str, ...] = ()  # Codes such as "de". They need the package wordfreq.
    language_words: int = 30_000  # Of each language, in either use.
    language_encoder: str = "sentence-transformers/LaBSE"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_range(self, "buckets", "width", "hidden", "language_words", least=1)
        check_range(self, "dropout", below=1)
        check_range(self, "copies", "lessons")


@dataclasses.dataclass(frozen=True)
class BagOfTagsSettings:
    """The SVM `bot`. Validation chooses among these values of C, and so between the kernels."""

    min_count: int = 2
    linear_costs: tuple[float, ...] = (0.003, 0.01, 0.03, 0.1, 0.3, 1.0)
    rbf_costs: tuple[float, ...] = (1.0, 3.0)

    def __post_init__(self) -> None:
        check_range(self, "min_count", "linear_costs", "rbf_costs", above=True)
        require(self.linear_costs or self.rbf_costs, "bot needs linear_costs or rbf_costs")


@dataclasses.dataclass(frozen=True)
class NgramSettings:
    """The logistic regression `ngram`. Validation chooses among these values of C."""

    costs: tuple[float, ...] = (0.1, 0.3, 1.0, 3.0)

    def __post_init__(self) -> None:
        check_distinct(self, "costs")
        check_range(self, "costs", above=True)


@dataclasses.dataclass(frozen=True)
class DistillSettings:
    """The students' loss, `alpha · soft + beta · hard`."""

    teachers: tuple[str, ...] = ("bert",)  # Several are averaged, each after its own calibration.
    teacher_run: str = ""  # A kd run on the same splits that has them. Else they are trained here.
    loss: str = PAPER_LOSS  # Or a name that was given to `tagkd.register_loss`.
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
        check_distinct(self, "temperatures", "teachers")
        check_range(self, "temperatures", above=True)
        require(
            len(self.temperatures) == 1 or not self.literal,
            "distill.literal trains the teacher at T, so give one value in distill.temperatures",
        )


@dataclasses.dataclass(frozen=True)
class StudentSettings:
    """How a BERT or a TagCNN trains when it is a student. The defaults change nothing."""

    bert_epochs: int = 0  # 0 keeps `bert.epochs`.
    as_sets: bool = False  # Turns on `shuffle_tags` and `sort_tags`.
    drop_tags: float = 0.0  # Takes the place of a lower one.
    swap_tags: float = 0.0  # Likewise.
    warm_start: bool = False  # Start from the teacher of its own kind, not from the encoder.

    def __post_init__(self) -> None:
        check_range(self, "bert_epochs")
        check_range(self, "drop_tags", "swap_tags", below=1)

    def applied_to(self, own: _Network) -> _Network:
        """A network's settings as a student."""
        return dataclasses.replace(
            own,
            shuffle_tags=self.as_sets or own.shuffle_tags,
            sort_tags=self.as_sets or own.sort_tags,
            drop_tags=max(self.drop_tags, own.drop_tags),
            swap_tags=max(self.swap_tags, own.swap_tags),
        )


@dataclasses.dataclass(frozen=True)
class KdSettings:
    """The whole config of `tagkd.launch.kd`."""

    seed: int = 0  # It draws the splits, and without `seeds` it starts training too.
    seeds: tuple[int, ...] = ()  # Every model is trained on every split once with each of these.
    encoder: str = "sentence-transformers/all-MiniLM-L6-v2"  # A hub name or a folder.
    precision: str = "auto"  # Or "float32" or "bfloat16".
    wordnet_path: str = ""  # For `swap_tags`, if WordNet is not where Debian and NLTK put it.
    splits: tuple[int, ...] = (1,)
    models: tuple[str, ...] = ("bot", "ngram", "tagcnn", "bert", "tagcnn_kd", "bert_kd")
    data: DataSettings = DataSettings()
    bert: BertSettings = BertSettings()
    tagcnn: TagCNNSettings = TagCNNSettings()
    compact: CompactSettings = CompactSettings()
    bot: BagOfTagsSettings = BagOfTagsSettings()
    ngram: NgramSettings = NgramSettings()
    distill: DistillSettings = DistillSettings()
    student: StudentSettings = StudentSettings()

    def __post_init__(self) -> None:
        check_distinct(self, "splits", "models")
        check_range(self, "splits", least=1)
        check_range(self, "seed", "seeds")
        if self.seeds:
            check_distinct(self, "seeds")
        require_choice("precision", self.precision, ("auto", "float32", "bfloat16"))

    def for_students(self) -> Self:
        """These settings, with `student` applied to both networks."""
        bert = self.student.applied_to(self.bert)
        bert = dataclasses.replace(bert, epochs=self.student.bert_epochs or bert.epochs)
        return dataclasses.replace(self, bert=bert, tagcnn=self.student.applied_to(self.tagcnn))


@dataclasses.dataclass(frozen=True)
class SemiSettings(KdSettings):
    """The whole config of `tagkd.launch.semi`.

    A model `x` is first taught by an `x`, and a model `x_kd` by `distill.teachers`.
    """

    models: tuple[str, ...] = ("bert_kd", "tagcnn_kd", "tagcnn")
    distill: DistillSettings = DistillSettings(temperatures=(1.0,))
    budgets: tuple[int, ...] = (0,)  # Counts of training labels; 0 is all that are not hidden.
    rounds: int = 3
    round_epochs: int = 0  # Of a BERT in each round. 0 keeps those of any other BERT student.
    pseudo_labels: str = "soft"  # Or "hard": the teacher's decisions at 0.5, taken as labels.
    full_supervision: bool = True  # Also train on every label, as a reference.

    def __post_init__(self) -> None:
        super().__post_init__()
        check_distinct(self, "budgets")
        check_range(self, "budgets", "round_epochs")
        check_range(self, "rounds", least=1)
        require(not self.distill.teacher_run, "self-training trains its own teachers")
        require(not self.student.warm_start, "self-training starts each student afresh")
        require(1 not in self.budgets, "a budget needs two labels, one of each class")
        require_choice("pseudo_labels", self.pseudo_labels, ("soft", "hard"))
        require(
            len(self.distill.temperatures) == len(self.distill.teachers) == 1,
            "self-training takes one value in each of distill.temperatures and distill.teachers",
        )

    def for_rounds(self) -> Self:
        """These settings as the rounds use them. The references train for as long as ever."""
        epochs = self.round_epochs or self.student.bert_epochs
        return dataclasses.replace(
            self, student=dataclasses.replace(self.student, bert_epochs=epochs)
        )


@dataclasses.dataclass(frozen=True)
class AttackSettings:
    """The paper's small sample, and a larger one for rates that a single flip does not sway."""

    splits: int = 1  # How many of the run's splits to attack.
    photos: int = 100
    draws: int = 1000  # Of the random attack.
    large_photos: int = 1000
    large_draws: int = 10
    min_count: int = 2  # Replacements are the tags of at least this many training photos.
    held_out: bool = False  # Use only the half of the synonyms that `swap_tags` never trains on.

    def __post_init__(self) -> None:
        counts = ("splits", "photos", "draws", "large_photos", "large_draws", "min_count")
        check_range(self, *counts, least=1)


@dataclasses.dataclass(frozen=True)
class AnalysisSettings:
    """The whole config of `tagkd.launch.analyze`."""

    analyses: tuple[str, ...] = ("calibration", "attack", "emotion")
    models: tuple[str, ...] = ()  # None means all of the run's.
    seed: int = 0
    attack: AttackSettings = AttackSettings()
    wordnet_path: str = ""  # Without it, WordNet is looked for where Debian and NLTK put it.
    nrc_path: str = ""  # Your copy of the NRC Emotion Lexicon.
    emotion_photos: int = 7000  # Of each class, or as many as the smaller class has.

    def __post_init__(self) -> None:
        check_distinct(self, "analyses")
        for name in self.analyses:
            require_choice("analysis", name, ("calibration", "attack", "emotion"))
        check_range(self, "seed")
        check_range(self, "emotion_photos", least=1)
