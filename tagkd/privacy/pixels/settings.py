"""The keys of the scene model's config. Imports no JAX, so that configs load quickly."""

import dataclasses

from tagkd.core.errors import require
from tagkd.core.settings import check_range
from tagkd.data.catalogue import DataSettings
from tagkd.training.settings import TrainSettings


@dataclasses.dataclass(frozen=True)
class PixelSettings:
    """What the scene model learns from, and how."""

    backbone: str = "google/siglip2-base-patch16-224"  # A SigLIP, by hub name or folder.
    image_size: int = 0  # 0 is the backbone's own.
    seed: int = 0

    data: DataSettings = DataSettings(name="picalert")  # Labelled tags, without their photos.
    vocabulary: int = 3000  # How many of the commonest tags are embedded.
    tag_share: float = 0.5  # Of the head's loss. The rest is on the votes.
    tag_noise: float = 1.0  # The length of the noise on a unit vector of tags.

    # A folder with photos.csv, or with the folders `private` and `public`.
    votes: str = ""  # Empty is $TAGKD_DATA_DIR/dipa2.
    folds: int = 5  # Of the cross-validation that calibrates the model.
    penalty: float = 6e-4  # On half the head's squared length.
    train: TrainSettings = TrainSettings(
        learning_rate=0.05, epochs=4, batch_size=256, weight_decay=0.0
    )

    concepts: str = ""  # A table like tagkd/privacy/pixels/concepts.toml. Empty is that one.
    sharpness: float = 50.0  # Of the softmax over prompts.
    plain_margin: float = 0.02  # A concept this far above the harmless prompts is always flagged.
    chance_rate: float = 0.02  # The share of photos that a user's concept, if a common tag, flags.

    # Its training photos set the threshold of `review`, and nothing else.
    harmless: str = (
        ""  # A folder of photos. Empty is some of `public`, or $TAGKD_DATA_DIR/flickr25.
    )
    not_harmless: tuple[str, ...] = ("computer", "cars")  # Its classes that are left out.
    false_alarms: float = 0.08  # The share of them that is flagged.
    private_from: float = 0.5  # The probability from which a flagged photo is `private`.

    def __post_init__(self) -> None:
        check_range(self, "image_size", "seed", "tag_share", "tag_noise", "penalty", "plain_margin")
        check_range(self, "vocabulary", least=1)
        check_range(self, "folds", least=2)
        check_range(self, "sharpness", above=True)
        check_range(self, "chance_rate", "false_alarms", "private_from", above=True, below=1)
        require(
            self.tag_share <= 1, f"config key 'tag_share' must be at most 1, not {self.tag_share}"
        )
