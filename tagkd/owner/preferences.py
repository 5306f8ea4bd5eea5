"""What decides a scan beside the verdicts: its models, and the owner's concepts and rules."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Self

from tagkd.core import files
from tagkd.core.errors import UserError, require, some

BUNDLED = "bundled"  # As a model, it goes back to the one in the package.
NO_RULES = "none"  # As the only rule, it takes all the rules back.


@dataclasses.dataclass(frozen=True)
class PreferenceChanges:
    """What one command asks for. Each field is a flag. None leaves a preference as it is."""

    model: files.PathLike | None = None
    tag_model: files.PathLike | None = None
    also: Sequence[str] = ()  # Concepts to add.
    forget: Sequence[str] = ()  # Concepts to remove.
    allow: Sequence[str] | None = None  # Takes the place of all the rules.

    def __post_init__(self) -> None:
        for name in ("also", "forget", "allow"):
            given = getattr(self, name)
            require(not isinstance(given, str), f"give a list as {name}, such as [{given!r}]")


@dataclasses.dataclass(frozen=True)
class Preferences:
    """A workdir keeps them until they are changed on purpose."""

    model: str = ""  # The folder of a scene model. Empty is the bundled one.
    tag_model: str = ""
    also: tuple[str, ...] = ()  # Further things that make a photo private.
    allow: tuple[str, ...] = ()  # The kinds that flag nothing.

    def changed(self, changes: PreferenceChanges) -> Self:
        """These preferences, with `changes` made."""
        forgotten = _tidy(changes.forget)
        if unknown := [name for name in forgotten if name not in self.also]:
            kept = some(self.also, 20) or "none"
            raise UserError(f"cannot forget {some(unknown)}; the concepts that are kept: {kept}")
        rules = self.allow if changes.allow is None else _tidy(x.lower() for x in changes.allow)
        return dataclasses.replace(
            self,
            model=_model_folder(changes.model, self.model),
            tag_model=_model_folder(changes.tag_model, self.tag_model),
            also=tuple(x for x in _tidy([*self.also, *changes.also]) if x not in forgotten),
            allow=() if rules == (NO_RULES,) else rules,
        )

    def as_flags(self) -> str:
        """The flags that would give them, for a message."""
        flags = [f"--also={name!r}" for name in self.also]
        values = {"allow": ",".join(self.allow), "model": self.model, "tag_model": self.tag_model}
        return " ".join(flags + [f"--{name}={value}" for name, value in values.items() if value])


def _tidy(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(" ".join(name.split()) for name in names))


def _model_folder(given: files.PathLike | None, kept: str) -> str:
    if given is None:
        return kept
    return (
        "" if given == BUNDLED and not files.local(given).exists() else str(files.absolute(given))
    )
