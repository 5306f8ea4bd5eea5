"""Writes a trained BERT as a folder that transformers loads. It needs no PyTorch."""

from collections.abc import Iterable, Mapping
from typing import Any, cast

import numpy as np
import safetensors.numpy

from tagkd.core import files, model_files
from tagkd.core.errors import require
from tagkd.data import cleaning
from tagkd.data.labels import LABEL_NAMES
from tagkd.privacy.model import PrivacyModel

FORMAT = 1
_README = """\
# A privacy classifier of photo tags, exported from tagkd

`transformers.AutoModelForSequenceClassification` and `AutoTokenizer` load this folder. Label 0 is
`public`, and label 1 is `private`.

It reads a photo's tags as one text, which `tagkd.inference.export.join_tags` makes like this:

1. Normalise each tag (NFKC) and fold its case. Turn hyphens, underscores and slashes into spaces,
   and delete all else that is not a letter or a digit. Keep each tag once. If `as_text` is true,
   the tags are instead all the words of a text, as they are written.
2. If `sort_tags` is true, sort them.
3. If there is a list of `known_tags`, replace every other tag by `unknown_token`.
4. Join them with spaces, and tokenise with `truncation=True`.

Those settings are under `tagkd` in `config.json`, beside `temperature` and `threshold`. With
`z = logits[1] - logits[0]`, the calibrated probability of private is `sigmoid(z / temperature)`,
and `z >= threshold` had the best F1 on validation. A photo with no tags should not be scored.
"""


def join_tags(tags: Iterable[str], rules: Mapping[str, Any]) -> str:
    """The text that an exported model reads. `rules` is its `config.tagkd`."""
    words = list(cleaning.cleaner(rules.get("as_text", False))(tags))
    if rules["sort_tags"]:
        words.sort()
    if (known := rules["known_tags"]) is not None:
        unknown = rules.get("unknown_token", cleaning.UNKNOWN)  # Exports of 0.1.0 name none.
        words = [word if word in known else unknown for word in words]
    return " ".join(words)


def export_bert(model: files.PathLike, output: files.PathLike) -> None:
    """Writes the BERT in the folder `model` to the folder `output`, which must be new or empty."""
    # These need JAX, which `join_tags` does without.
    from tagkd.models import bert_names
    from tagkd.models.tokens import special_tokens
    from tagkd.privacy.families.bert import BertNetwork

    kind = model_files.describe(model)["kind"]
    is_bert = kind == BertNetwork.KIND
    require(is_bert, f"{model} holds a {kind} model; only a BERT can be exported")
    folder = files.absolute(output)
    free = not folder.exists() or (folder.is_dir() and not any(folder.iterdir()))
    require(free, f"{output} is in use; choose a new folder")
    saved = PrivacyModel.load(model)
    network = cast(BertNetwork, saved.classifier)
    require(
        network.module.pooling == "cls",
        f"{model} pools by the mean, which transformers cannot; train with bert.pooling=cls",
    )
    shape = network.module.shape
    tokenizer = network.tokens.tokenizer
    specials = special_tokens(tokenizer)
    tensors = bert_names.write_classifier(network.params, shape)
    contiguous = {name: np.ascontiguousarray(tensor) for name, tensor in tensors.items()}
    files.write(folder / "model.safetensors", safetensors.numpy.save(contiguous, {"format": "pt"}))
    files.write(folder / "tokenizer.json", tokenizer.to_str())
    files.write(folder / "README.md", _README)
    tokenizer_config = {
        "tokenizer_class": "PreTrainedTokenizerFast",  # It takes tokenizer.json as it stands.
        "model_max_length": network.max_tokens,
        **specials,
    }
    files.write_json(folder / "tokenizer_config.json", tokenizer_config)
    config = {
        **bert_names.write_shape(shape),
        "id2label": dict(enumerate(LABEL_NAMES)),
        "label2id": {name: index for index, name in enumerate(LABEL_NAMES)},
        "tagkd": {
            "format": FORMAT,
            "as_text": saved.as_text,
            "sort_tags": network.sort_tags,
            "known_tags": network.tokens.vocabulary,
            "unknown_token": specials["unk_token"],
            "temperature": saved.calibration.temperature,
            "threshold": saved.calibration.f1_threshold,
        },
    }
    files.write_json(folder / "config.json", config)
