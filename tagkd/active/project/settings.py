"""The settings of `tagkd label`. Imports no JAX."""

import dataclasses

from tagkd.active.settings import ActiveSettings
from tagkd.data.options import TableOptions

NEW_BACKBONE = "google/siglip2-base-patch16-224"


@dataclasses.dataclass(frozen=True)
class LabelSettings(TableOptions):
    """Each field is a flag of the same name."""

    data: str = ""
    workdir: str = ""
    classes: tuple[str, ...] = ()
    import_labels: str = ""
    backbone: str = ""  # The project's own, or `NEW_BACKBONE` for a new project.
    image_size: int = 0
    features: str = ""  # A .npz file that takes the backbone's place. The project keeps it too.
    encoder: str = ActiveSettings.encoder
