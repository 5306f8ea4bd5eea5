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
import tokenizers
import torch
import transformers
from PIL import Image

from tagkd.data.catalogue import SAMPLE
from tagkd.data.cleaning import UNKNOWN, clean_tags

FIXTURES = pathlib.Path(__file__).parents[1] / "tests" / "fixtures"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
TAG_LISTS = [
    ["baby"],
    ["family", "kids", "birthdayparty", "2009"],
    ["black and white", "são paulo", "東京", "bridge", "night", "canon", "50mm"],
    ["sunset", "lake"],
    [UNKNOWN, "family", UNKNOWN, UNKNOWN, "sunset", "family", UNKNOWN],
]
TEXTS = ["A photo of a passport", "Führerschein", "東京の地図", "a very long text " * 30]
QUERIES = ["human face", "A cat", "a very long text " * 9]
PROCESSORS = {
    "dinov2": "BitImageProcessorPil",
    "resnet": "ConvNextImageProcessorPil",
    "siglip": "SiglipImageProcessorPil",
    "vit": "ViTImageProcessorPil",
}
LETTERS = string.ascii_lowercase + string.digits
BERT_KIN = ("distilbert", "roberta", "xlm-roberta")
OTHER_SIZE = 48  # Of images, for the tiny networks that were made for 32 pixels.


def _fix_weights(layer: torch.nn.Linear, scale: float = 1.0) -> None:
    """Gives a layer of the head weights that a test can compute, for encoders that lack it."""
    angles = np.arange(layer.weight.numel(), dtype=np.float32).reshape(layer.weight.shape)
    layer.weight.data = torch.tensor(scale * np.cos(angles))
    layer.bias.data.zero_()


def bert_outputs(name: str) -> dict[str, Any]:
    """The tokens, the logits and the mean states of `TAG_LISTS`."""
    model, loading = transformers.AutoModelForSequenceClassification.from_pretrained(
        name, output_loading_info=True
    )
    _fix_weights(getattr(model.classifier, "out_proj", model.classifier))
    for pooler in ("pre_classifier", "classifier.dense"):
        if f"{pooler}.weight" in loading["missing_keys"]:
            _fix_weights(model.get_submodule(pooler), 0.02)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    texts = [" ".join(tags).replace(UNKNOWN, tokenizer.unk_token) for tags in TAG_LISTS]
    inputs = tokenizer(texts, padding=True, return_tensors="pt")
    with torch.no_grad():
        outputs, mask = model(**inputs, output_hidden_states=True), inputs["attention_mask"]
    means = (outputs.hidden_states[-1] * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)
    return {
        "tags": TAG_LISTS,
        "tokens": tokenizer(texts)["input_ids"],
        "logits": outputs.logits.tolist(),
        "means": means[:, :8].tolist(),
    }


def image_features(model: Any, pixels: torch.Tensor) -> torch.Tensor:
    """The features that tagkd takes from one of transformers' image networks."""
    if model.config.model_type == "siglip":
        return model.vision_model(pixels, interpolate_pos_encoding=True).pooler_output
    if model.config.model_type == "vit":  # Its pooler is untrained in most checkpoints.
        return model(pixels, interpolate_pos_encoding=True).last_hidden_state[:, 0]
    return model(pixels).pooler_output


def image_outputs(name: str, size: int = 0) -> dict[str, Any]:
    """The features of the fixture photo, and a ResNet's logits. A `size` squashes it to that."""
    model = transformers.AutoModel.from_pretrained(name).eval()
    processor = getattr(transformers, PROCESSORS[model.config.model_type]).from_pretrained(name)
    options = {"size": {"height": size, "width": size}} if size else {}
    photo = Image.open(FIXTURES / "photo.png")
    pixels = processor(photo, return_tensors="pt", **options)["pixel_values"]
    with torch.no_grad():
        outputs = {"features": image_features(model, pixels).flatten().tolist()}
        if model.config.model_type == "resnet":
            classifier = transformers.AutoModelForImageClassification.from_pretrained(name).eval()
            outputs["logits"] = classifier(pixels).logits[0].tolist()
    return outputs


def text_outputs(name: str) -> dict[str, Any]:
    """The vectors that a SigLIP gives `TEXTS`."""
    model = transformers.AutoModel.from_pretrained(name).eval()
    tokens = transformers.PreTrainedTokenizerFast.from_pretrained(name)(
        [text.lower() for text in TEXTS],
        padding="max_length",
        truncation=True,
        max_length=model.config.text_config.max_position_embeddings,
        return_tensors="pt",
    )
    with torch.no_grad():
        vectors = model.text_model(tokens["input_ids"]).pooler_output
    return {"texts": TEXTS, "vectors": vectors.tolist()}


def object_outputs(name: str) -> dict[str, Any]:
    """The boxes that an OWL-ViT proposes in the fixture photo, and their logits for `QUERIES`."""
    model = transformers.OwlViTForObjectDetection.from_pretrained(name).eval()
    processor = transformers.OwlViTImageProcessorPil.from_pretrained(name)
    tokenizer = transformers.CLIPTokenizer.from_pretrained(name)
    length = model.config.text_config.max_position_embeddings
    texts = tokenizer(QUERIES, padding="max_length", truncation=True, max_length=length)
    pixels = processor(Image.open(FIXTURES / "photo.png"), return_tensors="pt")["pixel_values"]
    with torch.no_grad():
        outputs = model(torch.tensor(texts["input_ids"]), pixels)
    centres, sizes = outputs.pred_boxes[0].split(2, dim=1)
    boxes = torch.cat([centres - sizes / 2, centres + sizes / 2], dim=1)
    return {"texts": QUERIES, "boxes": boxes.tolist(), "logits": outputs.logits[0].tolist()}


def _save_random(model: Any, name: str, spread: float) -> None:
    """Disturbs every tensor, so that no bias or scale can be loaded wrongly unnoticed."""
    for key, tensor in model.state_dict().items():
        if tensor.is_floating_point():
            noise = torch.randn_like(tensor) * spread
            tensor += noise.abs() if "running_var" in key else noise
    model.save_pretrained(FIXTURES / name)


def _common_words(count: int) -> list[str]:
    with SAMPLE.open(encoding="utf-8") as file:
        tags = [tag for row in csv.DictReader(file) for tag in clean_tags(row["tags"].split(";"))]
    return [word for word, _ in collections.Counter(" ".join(tags).split()).most_common(count)]


def _make_bert() -> None:
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *LETTERS, *(f"##{c}" for c in LETTERS)]
    vocabulary = list(dict.fromkeys(pieces + _common_words(330)))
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


_TINY = {
    "hidden_size": 16,
    "intermediate_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
}
_SQUARE = {"height": 32, "width": 32}


def _make_vit() -> None:
    config = transformers.ViTConfig(**_TINY, patch_size=8, image_size=32)
    _save_random(transformers.ViTForImageClassification(config), "vit", 0.1)
    transformers.ViTImageProcessorPil(size=_SQUARE).save_pretrained(FIXTURES / "vit")


def _make_siglip() -> None:
    """Its tokens are bytes, so that it reads any text."""
    pieces = ["<eos>", "<pad>", *sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())]
    vocabulary = {piece: index for index, piece in enumerate(pieces)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(vocabulary, merges=[]))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.post_processor = tokenizers.processors.TemplateProcessing(
        single="$A <eos>", special_tokens=[("<eos>", 0)]
    )
    wrapped = transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token="<pad>")
    wrapped.save_pretrained(FIXTURES / "siglip")
    config = transformers.SiglipConfig(
        text_config=_TINY | {"vocab_size": len(pieces), "bos_token_id": None, "eos_token_id": 0},
        vision_config=_TINY | {"patch_size": 8, "image_size": 32},
    )
    _save_random(transformers.SiglipModel(config), "siglip", 0.1)
    transformers.SiglipImageProcessorPil(size=_SQUARE).save_pretrained(FIXTURES / "siglip")


def _make_owlvit() -> None:
    """Its tokens are single letters."""
    pieces = ["!", *LETTERS, *(f"{x}</w>" for x in LETTERS), "<|startoftext|>", "<|endoftext|>"]
    config = transformers.OwlViTConfig(
        text_config=_TINY | {"vocab_size": len(pieces), "bos_token_id": None, "eos_token_id": None},
        vision_config=_TINY | {"patch_size": 8, "image_size": 32},
        projection_dim=16,
    )
    model = transformers.OwlViTForObjectDetection(config)
    for head in (model.box_head, model.class_head):  # Their first weights saturate every output.
        torch.nn.utils.vector_to_parameters(
            0.1 * torch.nn.utils.parameters_to_vector(head.parameters()), head.parameters()
        )
    _save_random(model, "owlvit", 0.1)
    folder = FIXTURES / "owlvit"
    transformers.OwlViTImageProcessorPil(size=_SQUARE).save_pretrained(folder)
    (folder / "vocab.json").write_text(json.dumps({x: index for index, x in enumerate(pieces)}))
    (folder / "merges.txt").write_text("#version: 0.2\n")
    (folder / "tokenizer_config.json").write_text(json.dumps({"pad_token": "!"}))


def _make_bert_kin() -> None:
    """DistilBERT with WordPiece, RoBERTa with BPE over bytes, and XLM-R with Unigram."""
    words = _common_words(60)
    specials = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    bpe = tokenizers.ByteLevelBPETokenizer()
    bpe.train_from_iterator([" ".join(words)], 400, 1, show_progress=False, special_tokens=specials)
    merges = [tuple(pair) for pair in json.loads(bpe.to_str())["model"]["merges"]]
    unigrams = dict.fromkeys([*specials, "▁", *LETTERS, *(f"▁{word}" for word in words)], -1.0)
    tokenizer_of = {
        "distilbert": transformers.DistilBertTokenizer.from_pretrained(FIXTURES / "bert"),
        "roberta": transformers.RobertaTokenizer(bpe.get_vocab(), merges),
        "xlm-roberta": transformers.XLMRobertaTokenizer(list(unigrams.items())),
    }
    for name, tokenizer in tokenizer_of.items():
        sizes: dict[str, float] = {"dim": 16, "hidden_dim": 32, "n_layers": 2, "n_heads": 2}
        if name != "distilbert":
            sizes = _TINY | {"layer_norm_eps": 1e-5}
        config = transformers.AutoConfig.for_model(
            name, **sizes, vocab_size=len(tokenizer), max_position_embeddings=130
        )
        _save_random(transformers.AutoModelForSequenceClassification.from_config(config), name, 0.1)
        tokenizer.save_pretrained(FIXTURES / name)
        tokenizer.backend_tokenizer.save(str(FIXTURES / name / "tokenizer.json"), pretty=False)


def main() -> None:
    """Makes the tiny models, and records their outputs."""
    torch.manual_seed(0)
    _make_bert()
    _make_backbones()
    _make_vit()
    _make_siglip()
    _make_bert_kin()
    _make_owlvit()
    references = {name: bert_outputs(str(FIXTURES / name)) for name in ("bert", *BERT_KIN)}
    references[MINILM] = bert_outputs(MINILM)
    for name in PROCESSORS:
        references[name] = image_outputs(str(FIXTURES / name))
    for name in ("siglip", "vit"):
        references[f"{name} at {OTHER_SIZE}"] = image_outputs(str(FIXTURES / name), OTHER_SIZE)
    references["siglip texts"] = text_outputs(str(FIXTURES / "siglip"))
    references["owlvit"] = object_outputs(str(FIXTURES / "owlvit"))
    (FIXTURES / "references.json").write_text(json.dumps(references) + "\n")


if __name__ == "__main__":
    main()
