"""Every setting of active learning, with its default. Imports no JAX."""

import dataclasses

from tagkd.core.errors import require, require_choice
from tagkd.core.settings import check_distinct, check_range
from tagkd.data.options import TableOptions
from tagkd.training.settings import TrainSettings


@dataclasses.dataclass(frozen=True)
class DefaultSettings:
    """The method `default`. The same values serve every data set."""

    tag_temperature: float = 0.05  # Of the softmax over the tags' similarity to each class name.
    picture_temperature: float = 0.01  # Of the softmax over the picture's similarity to each.
    abstain_level: float = 0.6  # From an ordinary similarity, at 0, to a good name's best, at 1.
    first_trust: float = 0.8  # How often a source is right about a name that fits some photos.
    trust_labels: float = 2.0  # How many labels that guess counts as, for each class.
    belief_labels: float = 10.0  # How many the classifier's beliefs about a class count as.
    pseudo_weight: float = 0.6  # Of a photo without a label, where a labelled one has 1.
    first_ridge: float = 0.5  # The less, the more the features are whitened for the prototypes.
    refits: int = 2  # Of the prototypes, to their own beliefs and the sources'.
    sharpness: float = 6.0  # The mean top logit of those beliefs.
    ridge: float = 3.6  # The penalty that holds logistic regression near the prototypes.
    logistic_steps: int = 6
    name_weight: float = 0.7  # A fully trusted name's text vector has this share of its weights.
    first_gap: float = 4.7  # The mean gap between the top two logits, until labels calibrate it.
    smoothing: float = 0.3  # The share of the errors that no confidence is expected to rule out.
    query_sharpness: float = 4.0  # The mean top logit, for measuring doubt.
    disagreement_weight: float = 0.25  # In a query, of the sources' disagreement; doubt has 1.
    kernel_gamma: float = 0.75  # The Gaussian kernel is exp(-gamma · distance²), on unit vectors.
    sample_size: int = 1024  # Photos that a query considers, as candidates and as points to cover.
    shortlist: int = 2048  # Of a large pool, the photos that a query is fitted to; 0 is all.
    max_width: int = 512  # Wider features are cut to this many principal components.

    def __post_init__(self) -> None:
        optional = (
            "refits", "logistic_steps", "belief_labels", "name_weight", "disagreement_weight",
            "shortlist", "smoothing",
        )  # fmt: skip
        positive = [field.name for field in dataclasses.fields(self) if field.name not in optional]
        check_range(self, *positive, above=True)
        check_range(self, *optional)
        check_range(self, "name_weight", "smoothing", below=1)
        check_range(self, "first_trust", "abstain_level", above=True, below=1)


@dataclasses.dataclass(frozen=True)
class SemanticSettings(TrainSettings):
    """The paper's VAE."""

    learning_rate: float = 2e-3
    epochs: int = 120
    batch_size: int = 128
    dimensions: int = 60  # The paper's d.
    hidden: int = 512
    kl_weight: float = 0.1
    dropout: float = 0.8
    fine_tune_epochs: int = 0  # Further epochs, in which the image network trains too.
    fine_tune_learning_rate: float = 1e-5
    fine_tune_batch_size: int = 16

    def __post_init__(self) -> None:
        super().__post_init__()
        check_range(self, "dimensions", "hidden", "fine_tune_batch_size", least=1)
        check_range(self, "fine_tune_learning_rate", above=True)
        check_range(self, "kl_weight", "fine_tune_epochs")
        check_range(self, "dropout", below=1)


@dataclasses.dataclass(frozen=True)
class PaperSettings:
    """The paper's concepts and prior, and the step. The default step is ours."""

    concepts: int = 0  # The paper's m; 0 means one for each class.
    prior_penalty: float = 1e-3  # L2, on the softmax that learns the concepts.
    update: str = "exact"  # Or "linearised", which is Eq. 4.
    # These scored best on validation. The `_printed` variants have 0.05 and no cap.
    epsilon: float = 0.5
    max_step: float = 3.0  # The most that an update adds to its photo's logit; 0 is no cap.

    def __post_init__(self) -> None:
        check_range(self, "concepts", "prior_penalty", "max_step")
        check_range(self, "epsilon", above=True, below=1)
        require_choice("update", self.update, ("exact", "linearised"))


@dataclasses.dataclass(frozen=True)
class MethodSettings:
    """What a learner needs."""

    default: DefaultSettings = DefaultSettings()
    semantic: SemanticSettings = SemanticSettings()
    paper: PaperSettings = PaperSettings()


@dataclasses.dataclass(frozen=True)
class AlbumSettings(TableOptions):
    """Which photos to learn from, and what to do to their tags."""

    name: str = "digits"  # Or a folder under $TAGKD_DATA_DIR.
    path: str = ""  # The user's own folder or metadata table, which takes the place of `name`.
    features: str = ""  # A .npy or .npz file, which takes the place of the image network.
    yfcc_metadata: str = ""  # With it, the folder holds photos named by their Flickr ids.
    keyword: str = ""  # Keep the YFCC100M photos that have this word in a tag.
    classes: tuple[str, ...] = ()  # Keep just these.
    class_names: tuple[str, ...] = ()  # What to call them, or the oracle's classes.
    keep_others: bool = False  # The photos outside `classes` stay, as the class "none of these".
    rare_class: str = ""  # The pool keeps so few photos of it that they are its `rare_share`.
    rare_share: float = 0.01
    test_fraction: float = 0.2  # Where the data has no test part.
    tags: str = "own"  # Or "class_names", "shuffled" or "none".
    wrong_tags: float = 0.0  # The share of photos that get the tags of another class.
    missing_tags: float = 0.0  # The share that lose theirs.
    noisy_vectors: float = 0.1  # With class names: the share whose vector gets unit Gaussian noise.
    min_count: int = 0  # Rarer tags are dropped; 0 means 1, and 1 more for each 1,200 photos.

    def __post_init__(self) -> None:
        require_choice("data.tags", self.tags, ("own", "class_names", "shuffled", "none"))
        check_range(self, "test_fraction", "rare_share", above=True, below=1)
        require(self.classes or not self.keep_others, "data.keep_others needs data.classes")
        check_range(self, "min_count")
        for name in ("wrong_tags", "missing_tags", "noisy_vectors"):
            require(0 <= getattr(self, name) <= 1, f"config key {name!r} must be from 0 to 1")
        require(
            not self.keyword or self.yfcc_metadata,
            f"photos chosen by the tag {self.keyword!r} need {self.flag('yfcc_metadata')}=FILE",
        )


@dataclasses.dataclass(frozen=True)
class OracleSettings:
    """Who answers the queries."""

    kind: str = "labels"  # Or "imagenet", whose answers also serve as the test labels.
    error_rate: float = 0.0  # The share of answers that name another class.
    network: str = "microsoft/resnet-50"
    classes: tuple[str, ...] = ()  # For "imagenet": those that it may answer, by name or number.

    def __post_init__(self) -> None:
        require_choice("oracle", self.kind, ("labels", "imagenet"))
        check_range(self, "error_rate", below=1)
        require(self.kind == "labels" or len(self.classes) > 1, "oracle.classes needs two or more")


@dataclasses.dataclass(frozen=True)
class ActiveSettings(MethodSettings):
    """The whole config of `tagkd.launch.active`."""

    methods: tuple[str, ...] = (
        "default", "entropy", "margin", "gradient", "least_confident", "variance", "random",
        "trust_tags", "full",
    )  # fmt: skip
    seeds: tuple[int, ...] = (0, 1)
    budget: int = 200
    report_at: tuple[int, ...] = ()  # Counts of labels for the table, beside 0, 25, 50, 100, 200.
    batch_size: int = 5  # Labels asked for in one round.
    evaluate_on: str = "test"  # Or "validation": photos held out of the pool, for tuning.
    sweep_dimensions: tuple[int, ...] = ()  # Values of d to compare with ridge regression.
    ridge_penalties: tuple[float, ...] = (0.0, 0.01, 0.1, 0.15)
    backbone: str = "facebook/dinov2-small"  # A hub name or a folder.
    image_size: int = 0  # 0 is the backbone's own.
    precision: str = "auto"
    encoder: str = "sentence-transformers/all-MiniLM-L6-v2"  # For tag vectors.
    vectors: str = ""  # A word2vec or GloVe file, which takes the encoder's place.
    data: AlbumSettings = AlbumSettings()
    oracle: OracleSettings = OracleSettings()

    def __post_init__(self) -> None:
        check_distinct(self, "methods", "seeds")
        check_range(self, "seeds", below=2**31)
        check_range(self, "budget", "report_at", "ridge_penalties", "image_size")
        check_range(self, "batch_size", "sweep_dimensions", least=1)
        require_choice("evaluate_on", self.evaluate_on, ("test", "validation"))
        require_choice("precision", self.precision, ("auto", "float32", "bfloat16"))
