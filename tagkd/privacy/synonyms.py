"""WordNet's synonyms in two halves: one to train on, and one that only an attack may use."""

import functools
import hashlib
import zlib
from collections.abc import Callable, Sequence

from tagkd.core.errors import require
from tagkd.data.resources import wordnet
from tagkd.privacy.jobs import PretrainedModels
from tagkd.privacy.settings import NetworkSettings

Synonyms = Callable[[str], Sequence[str]]


def half_of(synonyms: Synonyms, held_out: bool) -> Synonyms:
    """A word is in the same half whichever tag it replaces."""

    @functools.cache
    def half(tag: str) -> list[str]:
        return [word for word in synonyms(tag) if zlib.crc32(word.encode()) % 2 == held_out]

    return half


def for_training(pretrained: PretrainedModels) -> Synonyms:
    """The half that `swap_tags` draws from."""
    path = pretrained.settings.wordnet_path or wordnet.find_wordnet()
    require(path, f"swap_tags needs synonyms: {wordnet.ADVICE}")
    return half_of(wordnet.WordNet(path), held_out=False)


def digests(pretrained: PretrainedModels, settings: NetworkSettings) -> dict[str, str]:
    """Loads the synonyms, if a network with these settings trains on them."""
    if not settings.swap_tags:
        return {}
    synonyms = pretrained.once(for_training)
    used = [synonyms(tag) for tag in sorted(set().union(*pretrained.photos.tags))]
    return {"table of synonyms": hashlib.sha256(repr(used).encode()).hexdigest()}
