"""PicAlert as a tensorflow-datasets builder. Importing this module registers `picalert`."""

from collections.abc import Iterator
from typing import Any, ClassVar

import tensorflow_datasets as tfds

from tagkd.data.context import ReadContext
from tagkd.data.datasets import picalert
from tagkd.data.datasets.dataset import DataSettings, make_split
from tagkd.data.datasets.splits import PARTS
from tagkd.data.labels import LABEL_NAMES
from tagkd.data.options import TableOptions
from tagkd.data.tables.formats import read_table

_DESCRIPTION = (
    "The owners' tags of Flickr photos that outside viewers judged private or public (Zerr, "
    "Siersdorfer, Hare and Demidova, 2012), as Tonge and Caragea released them. Each config is one "
    "published split, whose validation photos are those that tagkd draws with seed 0."
)


class Picalert(tfds.core.GeneratorBasedBuilder):
    """The configs `split1` to `split5`, each with `train`, `validation` and `test`."""

    VERSION = tfds.core.Version("1.0.0")
    BUILDER_CONFIGS: ClassVar = [tfds.core.BuilderConfig(f"split{k}") for k in picalert.SPLITS]

    def __init__(self, **options: Any):
        # The library's own default format can only be read with TensorFlow.
        super().__init__(**options | {"file_format": options.get("file_format") or "array_record"})

    def _info(self) -> Any:
        features = {
            "id": tfds.features.Text(),
            "tags": tfds.features.Sequence(tfds.features.Text()),
            "label": tfds.features.ClassLabel(names=LABEL_NAMES),
        }
        return tfds.core.DatasetInfo(
            builder=self,
            description=_DESCRIPTION,
            features=tfds.features.FeaturesDict(features),
            supervised_keys=("tags", "label"),
            homepage="https://github.com/ashwinitonge/deepprivate",
            license="MIT",
        )

    def _split_generators(self, dl_manager: Any) -> dict[str, Any]:
        settings = DataSettings(name="picalert")
        dataset = picalert.load(settings, read_table)
        number = int(self.builder_config.name.removeprefix("split"))
        split = make_split(dataset, number, settings, seed=0)
        rows = read_table(
            str(picalert.locate() / picalert.TAGS), ReadContext.of(TableOptions(headerless=True))
        )
        raw_tags = {row.id: row.tags for row in rows}
        return {
            part: self._generate_examples(dataset.photos.take(getattr(split, part)), raw_tags)
            for part in PARTS
        }

    def _generate_examples(self, photos: Any, raw_tags: Any) -> Iterator[tuple[str, Any]]:
        for name, label in zip(photos.ids, photos.labels.tolist(), strict=True):
            yield name, {"id": name, "tags": list(raw_tags[name]), "label": label}
