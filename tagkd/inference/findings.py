"""What the models made of a photo, and the pure function from that to what is said of it."""

import dataclasses
import pathlib

import numpy as np

from tagkd.data.records import Photo
from tagkd.inference.predictor import Prediction
from tagkd.privacy.pixels import model as pixels


@dataclasses.dataclass(slots=True)
class Finding:
    """What a scan says of one photo or video."""

    id: str
    p_private: float | None  # None if the decision is `unknown`.
    decision: str  # "private", "review", "public" or "unknown". It is about what is seen.
    because: list[str]  # Concepts, then tags, the weightiest first; and what could not be read.
    exposes: list[str]  # Of "location", "people", "caption" and "owner".
    decided_by: str = "model"  # Or "person".
    doubts: list[str] = dataclasses.field(default_factory=list)  # What else was not judged.
    digest: str = ""  # The SHA-256 of the content whose pixels were seen.

    @property
    def is_clear(self) -> bool:
        """Whether it passes `--fail_on_doubt`: it is public, read whole, and exposes nothing."""
        return self.decision == "public" and not self.exposes and not self.doubts


@dataclasses.dataclass(frozen=True, slots=True, eq=False)
class Look:
    """One photo, before its owner has a say."""

    photo: Photo
    seen: pixels.Verdict  # By its pixels alone.
    tags: Prediction | None = None  # Only if its tags flag it.
    digest: str = ""  # As in `Finding`. A raw file that is judged by its twin has the twin's.
    features: np.ndarray | None = None
    network: str = ""  # The name of the network that gave them.
    margin: float = 0.0  # The pixels' log-odds, less those from which a photo is flagged.
    unread: tuple[str, ...] = ()  # Faults that may hide something, so that it is at best `review`.
    doubts: tuple[str, ...] = ()
    twin: pathlib.Path | None = None  # The JPEG that was seen in place of a raw file.


def conclude(look: Look, seen: pixels.Verdict | None = None) -> Finding:
    """The finding for a look. `seen` takes the place of the model's verdict on the pixels."""
    verdict = pixels.join(seen or look.seen, look.tags)
    decision = "review" if look.unread and verdict.decision == "public" else verdict.decision
    return Finding(
        id=look.photo.id,
        p_private=verdict.p_private,
        decision=decision,
        because=list(dict.fromkeys([*verdict.because, *look.unread])),
        exposes=list(look.photo.exposes),
        doubts=list(look.doubts),
        digest=look.digest,
    )
