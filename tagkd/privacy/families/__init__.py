"""The privacy models. A new one is a module that has a `FAMILY`, and a line in this table."""

import importlib

from tagkd.core.errors import look_up, require
from tagkd.data.inputs import Inputs
from tagkd.privacy.jobs import Family

# A module is imported when it is used, so that only the models that need JAX load it.
FAMILIES = {
    "bot": "tagkd.privacy.families.bot",
    "ngram": "tagkd.privacy.families.ngram",
    "tagcnn": "tagkd.privacy.families.tagcnn",
    "bert": "tagkd.privacy.families.bert",
    "compact": "tagkd.privacy.families.compact",
    "ensemble": "tagkd.privacy.families.ensemble",
}


def family_of(kind: str) -> Family:
    """The family that the table has under the name `kind`."""
    return importlib.import_module(look_up("kind of privacy model", kind, FAMILIES)).FAMILY


def require_inputs(kind: str, inputs: Inputs) -> None:
    """Requires `inputs` to have every field that a family needs."""
    for field in family_of(kind).needs:
        require(
            getattr(inputs, field) is not None,
            f"the model {kind} needs the photos' {field}, and these photos have none",
        )
