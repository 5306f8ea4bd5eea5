"""Where a page listens. Imports nothing heavy, so that `--help` stays quick."""

import dataclasses


@dataclasses.dataclass(frozen=True)
class Address:
    """Each field is a flag of the same name."""

    host: str = "127.0.0.1"
    port: int = 8765
    allow_hosts: tuple[str, ...] = ()
    browser: bool = True  # Whether to open the page in the user's browser.
