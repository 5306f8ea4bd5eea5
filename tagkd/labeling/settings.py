"""The settings of `tagkd label`. Imports no JAX."""

import dataclasses

from tagkd.active.settings import Settings as Active
from tagkd.data.options import TableOptions


@dataclasses.dataclass(frozen=True)
class Settings(TableOptions):
    """Each is a flag of the same name."""

    data: str = ""
    workdir: str = ""
    classes: tuple[str, ...] = ()
    import_labels: str = ""
    backbone: str = Active.backbone
    image_size: int = 0
    encoder: str = Active.encoder
    host: str = "127.0.0.1"
    port: int = 8765
    allow_hosts: tuple[str, ...] = ()
