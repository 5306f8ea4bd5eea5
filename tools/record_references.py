"""Records what transformers computes, for tests that run without PyTorch.

    python -m tools.record_references

It writes tiny random models in transformers' own format, and their outputs, to tests/fixtures.
"""

import collections
import csv
import json
import pathlib
import string
from typing import Any

import numpy as np
import torch
import transformers
from PIL import Image

from tagkd.data.cleaning import clean_tags
from tagkd.data.datasets import SAMPLE

FIXTURES = pathlib.Path(__file__).parents[1] / "tests" / "fixtures"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
TAG_LISTS = [
    ["baby"],
    ["family", "kids", "birthdayparty", "2009"],
    ["black and white", "são paulo", "東京", "bridge", "night", "canon", "50mm"],
    ["sunset", "lake"],
]
BACKBONES = {"dinov2": "BitImageProcessorPil", "resnet": "ConvNextImageProcessorPil"}


def head_weights(width: int) -> np.ndarray:
    """A fixed classifier [2, width], for encoders that come without one."""
    return np.cos(np.arange(2 * width, dtype=np.float32)).reshape(2, width)


def bert_outputs(name: str) -> dict[str, Any]:
    """The logits and the mean states of `TAG_LISTS`."""
    model = transformers.AutoModelForSequenceClassification.from_pretrained(name).eval()
    model.classifier.weight.data = torch.tensor(head_weights(model.config.hidden_size))
    model.classifier.bias.data.zero_()
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    inputs = tokenizer([" ".join(tags) for tags in TAG_LISTS], padding=True, return_tensors="pt")
    with torch.no_grad():
        outputs, mask = model(**inputs, output_hidden_states=True), inputs["attention_mask"]
    means = (outputs.hidden_states[-1] * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)
    return {"tags": TAG_LISTS, "logits": outputs.logits.tolist(), "means": means[:, :8].tolist()}


def image_outputs(name: str, architecture: str) -> dict[str, Any]:
    """The features of the fixture photo, and a ResNet's logits."""
    processor = getattr(transformers, BACKBONES[architecture]).from_pretrained(name)
    pixels = processor(Image.open(FIXTURES / "photo.png"), return_tensors="pt")["pixel_values"]
    with torch.no_grad():
        features = transformers.AutoModel.from_pretrained(name).eval()(pixels).pooler_output
        outputs = {"features": features.flatten().tolist()}
        if architecture == "resnet":
            model = transformers.AutoModelForImageClassification.from_pretrained(name).eval()
            outputs["logits"] = model(pixels).logits[0].tolist()
    return outputs


def _save_random(model: Any, name: str, spread: float) -> None:
    """Disturbs every tensor, so that no bias or scale can be loaded wrongly unnoticed."""
    for key, tensor in model.state_dict().items():
        if tensor.is_floating_point():
            noise = torch.randn_like(tensor) * spread
            tensor += noise.abs() if "running_var" in key else noise
    model.save_pretrained(FIXTURES / name)


def _make_bert() -> None:
    with SAMPLE.open(encoding="utf-8") as file:
        tags = [tag for row in csv.DictReader(file) for tag in clean_tags(row["tags"].split(";"))]
    counts = collections.Counter(" ".join(tags).split())
    letters = string.ascii_lowercase + string.digits
    words = [word for word, _ in counts.most_common(330)]
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *(f"##{c}" for c in letters)]
    vocabulary = list(dict.fromkeys(pieces + words))
    config = transformers.BertConfig(
        vocab_size=len(vocabulary),
        hidden_size=16,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=32,
        max_position_embeddings=128,
    )
    _save_random(transformers.BertForSequenceClassification(config), "bert", 0.1)
    (FIXTURES / "bert" / "vocab.txt").write_text("\n".join(vocabulary) + "\n", encoding="utf-8")


def _make_backbones() -> None:
    dinov2 = transformers.Dinov2Config(
        hidden_size=16, num_hidden_layers=2, num_attention_heads=2, patch_size=7, image_size=49
    )
    _save_random(transformers.Dinov2Model(dinov2), "dinov2", 0.1)
    crop = {"size": {"shortest_edge": 32}, "crop_size": {"height": 28, "width": 28}}
    transformers.BitImageProcessorPil(**crop).save_pretrained(FIXTURES / "dinov2")
    resnet = transformers.ResNetConfig(
        embedding_size=8,
        hidden_sizes=[8, 16],
        depths=[2, 1],
        id2label=dict(enumerate(["tank, army tank", "goldfish", "jersey, T-shirt", "tabby"])),
    )
    _save_random(transformers.ResNetForImageClassification(resnet), "resnet", 0.1)
    processor = transformers.ConvNextImageProcessorPil(size={"shortest_edge": 28}, resample=3)
    processor.save_pretrained(FIXTURES / "resnet")
    pixels = np.random.default_rng(0).integers(0, 256, (37, 53, 3), np.uint8)
    Image.fromarray(pixels).save(FIXTURES / "photo.png")


if __name__ == "__main__":
    torch.manual_seed(0)
    _make_bert()
    _make_backbones()
    references = {
        "bert": bert_outputs(str(FIXTURES / "bert")),
        MINILM: bert_outputs(MINILM),
        **{name: image_outputs(str(FIXTURES / name), name) for name in BACKBONES},
    }
    (FIXTURES / "references.json").write_text(json.dumps(references) + "\n")
