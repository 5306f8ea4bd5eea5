"""The privacy models. A new one is a module that has a `FAMILY`, and a line in this table."""

import importlib
import re
from collections.abc import Iterable

import tagkd
from tagkd.core import model_files
from tagkd.core.errors import require
from tagkd.data.inputs import Inputs
from tagkd.privacy.jobs import Classifier, Family

# A module is imported when it is used, so that only the models that need JAX load it.
FAMILIES = {
    "bot": "tagkd.privacy.families.bot",
    "ngram": "tagkd.privacy.families.ngram",
    "tagcnn": "tagkd.privacy.families.tagcnn",
    "bert": "tagkd.privacy.families.bert",
    "compact": "tagkd.privacy.families.compact",
    "ensemble": "tagkd.privacy.families.ensemble",
    "fusion": "tagkd.privacy.families.fusion",
}

_REGISTERED: dict[str, Family] = {}  # The user's own.
# What a split's folder holds beside its models, and the names of students.
_RESERVED = r"candidates|checkpoints|full|labels\d+|scores|teachers|.*_kd"


def register_family(name: str, family: Family) -> str:
    """Makes `family` one that `models` and `distill.teachers` can name, and returns `name`.

    Its saved models open wherever it is registered under the same name: they hold no code. A later
    family of that name takes its place.
    """
    is_right = isinstance(name, str) and isinstance(family, Family)
    require(is_right, "call register_family(NAME, tagkd.Family(train, from_files))")
    require(
        re.fullmatch("[a-z][a-z0-9_]*", name),
        f"a family's name is a folder's too, so it takes only a-z, 0-9 and _, not {name!r}",
    )
    is_ours = name in (*FAMILIES, model_files.IMAGE_CLASSIFIER, model_files.PIXELS)
    is_free = not is_ours and not re.fullmatch(_RESERVED, name)
    require(is_free, f"tagkd uses the name {name!r} itself; choose another for the family")
    _REGISTERED[name] = family
    return name


def kinds() -> list[str]:
    """The names of all families, ours and the user's."""
    return [*FAMILIES, *_REGISTERED]


def family_of(kind: str) -> Family:
    """The family that has the name `kind`."""
    if kind in FAMILIES:
        return importlib.import_module(FAMILIES[kind]).FAMILY
    require(kind != model_files.PIXELS, "this is a model of pixels, which `tagkd scan` takes")
    require(kind != model_files.IMAGE_CLASSIFIER, "an image classifier is no privacy model")
    require(
        kind in _REGISTERED,
        f"the model's family {kind!r} is not part of tagkd {tagkd.__version__}: call "
        "tagkd.register_family first, or give the file that does as --code=FILE",
    )
    return _REGISTERED[kind]


def code_digests(kind: str) -> dict[str, str]:
    """What a run's identity has of a family's code: nothing, unless it is the user's own."""
    if kind not in _REGISTERED:
        return {}
    from tagkd.runs.code_digests import users_digest  # Prediction starts sooner without joblib.

    family = _REGISTERED[kind]
    digest = users_digest(f"the family {kind!r}", family, (family.train, family.from_files))
    return {f"code of the family {kind}": digest}


def needs_of(kind: str, classifier: Classifier) -> set[str]:
    """The fields of `Inputs` that a trained model reads."""
    return {*family_of(kind).needs, *classifier.extra_needs()}


def require_inputs(kind: str, needs: Iterable[str], inputs: Inputs) -> None:
    """Requires `inputs` to have every field that a model `needs`."""
    for field in sorted(needs):
        require(
            getattr(inputs, field) is not None,
            f"the model {kind} needs the photos' {field}, and these photos have none",
        )
