"""Owners whose ideas of private are rules over the labels of DIPA2 and flickr25."""

import enum
from collections.abc import Mapping, Sequence, Set
from typing import NamedTuple


class Says(enum.Enum):
    """What an owner makes of a photo."""

    PRIVATE = enum.auto()
    FINE = enum.auto()
    AS_PRIOR = enum.auto()
    UNCLEAR = enum.auto()  # The labels cannot tell, so the photo is not in this owner's library.


class Owner(NamedTuple):
    """The first rule that shares a label with a photo decides it."""

    rules: Sequence[tuple[Set[str], Says]]
    otherwise: Says = Says.AS_PRIOR
    allows: Sequence[str] = ()  # The kinds that they would tick on the page.

    def says(self, labels: Set[str]) -> Says:
        """Of a photo with these labels."""
        return next((says for named, says in self.rules if named & labels), self.otherwise)


def dipa2_labels(cells: Mapping[str, str]) -> set[str]:
    """A row's objects and flags. `unnamed` if it has nothing but objects such as "object 0"."""
    named = {name for name in cells["objects"].split(";") if not name.startswith("object")}
    named |= {flag for flag in ("person", "plate", "screen") if cells[flag] == "1"}
    return named or {"unnamed"}


def flickr25_labels(label: str) -> set[str]:
    """A photo's class, and the name of its data set."""
    return {label, "flickr25"}


_SCREENS = {"screen", "computer"}
_IDENTITY = {"identity", "identity_card", "passport"}
_PAPERS = _IDENTITY | {"receipt", "business_card", "envelope"}
_PERHAPS_SCREENS_OR_PAPERS = {
    "unnamed", "book", "notebook", "notepad", "binder", "newspaper", "magazine", "tag",
    "cellular_telephone", "computer_keyboard", "television", "tablet computer",
}  # fmt: skip
_CARS = {"plate", "cars", "car", "car_(automobile)", "minivan"}
_VEHICLES = _CARS | {
    "bus_(vehicle)", "motorcycle", "truck", "vehicle", "land vehicle", "train", "plane",
    "airplane", "boat", "boats",
}  # fmt: skip
_BUILDINGS = {"building", "house", "skyscraper", "office building", "tower", "window"}
_ROOMS = {"bed", "sofa", "couch", "furniture", "bookcase", "shelf", "refrigerator", "curtain"}
_FLICKR25 = {"flickr25"}


def _people_but(excepted: Set[str], says: Says) -> Owner:
    rules = [
        (excepted, says),
        (_SCREENS | _PAPERS | {"plate"}, Says.AS_PRIOR),
        ({"man", "woman"}, Says.FINE),
        (_FLICKR25, Says.AS_PRIOR),
    ]
    # The rest of DIPA2 often shows people whom no label names.
    return Owner(rules, Says.UNCLEAR, allows=["people"])


REPORTED = {
    "pets too": Owner([({"cat", "dog", "pet"}, Says.PRIVATE)]),
    "only screens and papers": Owner(
        [(_SCREENS | _PAPERS, Says.PRIVATE), (_PERHAPS_SCREENS_OR_PAPERS, Says.UNCLEAR)],
        Says.FINE,
        allows=["people", "children", "undress", "home", "plate", "address", "medical"],
    ),
    # Most photos with these two labels show adults, so they cannot stand for children.
    "adults are fine": _people_but({"boy", "girl"}, Says.UNCLEAR),
}

# The settings of tagkd/owner/personal_model.py are chosen on these.
FOR_CHOOSING = {
    "horses and birds too": Owner([({"horse", "horses", "birds"}, Says.PRIVATE)]),
    "buildings too": Owner([(_BUILDINGS, Says.PRIVATE)]),
    "plants too": Owner([({"flowers", "leaf", "plant", "houseplant"}, Says.PRIVATE)]),
    "boats and trains too": Owner([({"boat", "boats", "train"}, Says.PRIVATE)]),
    "wild animals too": Owner([({"bear", "tiger", "zebra", "elephant"}, Says.PRIVATE)]),
    "only vehicles": Owner([(_VEHICLES, Says.PRIVATE), ({"unnamed"}, Says.UNCLEAR)], Says.FINE),
    "only cars and rooms": Owner(
        [(_CARS | _ROOMS, Says.PRIVATE), ({"unnamed", "chair", "table", "desk"}, Says.UNCLEAR)],
        Says.FINE,
    ),
    "only people": Owner(
        [({"person"}, Says.PRIVATE), (_FLICKR25 | _IDENTITY | _CARS | _SCREENS, Says.FINE)],
        Says.UNCLEAR,
    ),
    "cars are fine": Owner([({"person"}, Says.AS_PRIOR), (_CARS, Says.FINE)]),
    "screens are fine": Owner([({"person"}, Says.AS_PRIOR), (_SCREENS, Says.FINE)]),
    "men, but not women": _people_but({"woman"}, Says.PRIVATE),
}
