"""The kinds of things that make a photo private. Their ids are stable, and rules name them."""

import re
from typing import NamedTuple


class Kind(NamedTuple):
    """One of them."""

    phrase: str  # As a reason. For the scene model's kinds, it is the name of its concept.
    about: str  # A sentence, for `--list_kinds`.
    can_be_allowed: bool = True
    includes: tuple[str, ...] = ()  # The kinds that a rule for this one allows too.


KINDS = {
    "people": Kind("people", "People are in the photo.", includes=("face",)),
    "face": Kind("people close up", "A face is large or sharp enough to be recognised."),
    "children": Kind("children", "Children are in the photo."),
    "undress": Kind("swimwear or undress", "Someone is in swimwear, in underwear, or naked."),
    "home": Kind("the inside of a home", "It shows the inside of a home."),
    "screen": Kind("a screen", "It shows a screen, or is a screenshot.", includes=("message",)),
    "message": Kind("a chat or email", "It shows a chat or an email."),
    "document": Kind("a letter or form", "It shows a letter or a form."),
    "ticket": Kind("a ticket", "It shows a ticket or a boarding pass."),
    "plate": Kind("a number plate", "It shows a vehicle's number plate."),
    "address": Kind("an address", "It shows a postal address."),
    "medical": Kind("something medical", "It shows or tells of someone's health."),
    "money": Kind("a bill or statement", "It shows someone's bill, balance, pay or debt."),
    "identity": Kind("identity papers or cards", "It shows a passport, or another identity paper."),
    "password": Kind("a password or code", "It shows a password or a PIN, or a Wi-Fi code."),
    "code": Kind("a one-time or door code", "It shows a one-time code, or that of a door."),
    "key": Kind(
        "a key or recovery phrase", "It shows a secret key, or a wallet's recovery phrase."
    ),
    "account": Kind("an account number", "It shows the number of a bank account."),
    "card": Kind("a card number", "It shows the number of a payment card."),
    "phone": Kind("a phone number", "It shows a phone number."),
    "email": Kind("a mail address", "It shows someone's mail address."),
    "other": Kind(
        "resembles private photos", "It resembles private photos, of no one kind.", False
    ),
    "tags": Kind("its tags seem private", "Its keywords are like those of private photos.", False),
    "also": Kind("something that you named", "It shows something that --also names.", False),
    "similar": Kind(
        "resembles photos that you called private",
        "It resembles photos that you called private.",
        False,
    ),
    "copy": Kind(
        "is a version of a photo that you called private",
        "It is a smaller, re-saved or edited copy of a photo that you called private.",
        False,
    ),
    "deleted": Kind("you deleted it", "It is in a bin.", False),
    "hidden": Kind("you hid it", "It, or its folder, is hidden or is named as private.", False),
    "locked": Kind("you locked it", "It is in a locked folder.", False),
    "edited": Kind(
        "you cropped or edited it, and this file still shows all",
        "It is the original of an edit, and shows what the edit took away.",
        False,
    ),
}
_BY_PHRASE = {kind.phrase: name for name, kind in KINDS.items()}


def kind_of_concept(concept: str) -> str:
    """The id for a concept of a scene model. One from a user's own table gets its name as an id."""
    return _BY_PHRASE.get(concept) or re.sub(r"\W+", "_", concept.casefold()).strip("_")
