"""The table of active-learning methods. A new one is one more entry, or a function of your own."""

import dataclasses
import functools
from collections.abc import Callable, Sequence

from tagkd.active.embedding import Embedding
from tagkd.active.methods import default, paper, semantic
from tagkd.active.methods.concepts import Concepts, find_concepts
from tagkd.active.methods.criteria import CRITERIA, Criterion
from tagkd.active.pool import Pool
from tagkd.active.rounds import Method
from tagkd.active.settings import MethodSettings
from tagkd.core.errors import require


@dataclasses.dataclass
class Context:
    """What methods are built from. Those built from one context share its VAE and concepts."""

    pool: Pool
    classes: Sequence[str]
    settings: MethodSettings = dataclasses.field(default_factory=MethodSettings)
    seed: int = 0
    space: Embedding | None = None  # The semantic space; a VAE is trained if none is given.

    @functools.cached_property
    def concepts(self) -> Concepts:
        """The concepts of the semantic space."""
        if self.space is None:
            vae = semantic.train_vae(self.pool, self.settings.semantic, self.seed)
            self.space = vae.embedding(self.pool.features)
        settings = self.settings.paper
        count = settings.concepts or len(self.classes)
        return find_concepts(self.pool, self.space, count, settings.prior_penalty, self.seed)


Builder = Callable[[Context], Method]


def with_criterion(criterion: Criterion | None) -> Builder:
    """The paper's pipeline, asking by `criterion`: a function from logits to a score."""

    def build(context: Context) -> Method:
        settings = context.settings.paper
        return paper.build(
            context.pool, context.classes, context.concepts, criterion, settings, context.seed
        )

    return build


def check_pool_size(method: str, photos: int) -> None:
    """Refuses a pool that `method` could not finish with."""
    require(
        method != "expected_entropy" or photos <= paper.MAX_EXACT_POOL,
        f"expected_entropy is for pools of up to {paper.MAX_EXACT_POOL:,} photos, not {photos:,}",
    )


def _default(**options: bool) -> Builder:
    return lambda context: default.build(
        context.pool, context.classes, context.settings.default, **options
    )


PAPER_METHODS: dict[str, Builder] = {
    **{name: with_criterion(criterion) for name, criterion in CRITERIA.items()},
    "expected_entropy": with_criterion(None),
}
DEFAULT_METHODS: dict[str, Builder] = {
    "default": _default(),
    "uherding": _default(use_names=False),
    "max_herding": _default(use_names=False, weigh_by_need=False),
}
METHODS = DEFAULT_METHODS | PAPER_METHODS
