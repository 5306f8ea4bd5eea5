"""Prediction with ONNX Runtime, in float32 and with int8 products, for `benchmarks.bert`."""

import pathlib
import tempfile
from collections.abc import Sequence

import numpy as np
import onnxruntime
import tokenizers

from benchmarks.bert_work import Work
from tagkd.privacy.settings import KdSettings

_INPUTS = ["input_ids", "attention_mask"]
_ACCURACY_PHOTOS = 1024


def write_graphs(name: str, folder: str) -> None:
    """Writes the classifier `name` of transformers as `float32.onnx` and `int8.onnx`."""
    import torch
    import transformers
    from onnxruntime import quantization

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    tokenizer.backend_tokenizer.save(f"{folder}/tokenizer.json")
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        name, attn_implementation="eager"
    )
    example = tokenizer(["a", "a longer text"], padding=True, return_tensors="pt")
    torch.onnx.export(
        model,
        tuple(example[key] for key in _INPUTS),
        f"{folder}/float32.onnx",
        input_names=_INPUTS,
        dynamic_axes={key: {0: "photos", 1: "tokens"} for key in _INPUTS},
        opset_version=17,
        dynamo=False,
    )
    quantization.quantize_dynamic(f"{folder}/float32.onnx", f"{folder}/int8.onnx")


class _Session:
    def __init__(self, folder: str, precision: str):
        self._session = onnxruntime.InferenceSession(pathlib.Path(folder, f"{precision}.onnx"))
        self._tokenizer = tokenizers.Tokenizer.from_file(f"{folder}/tokenizer.json")
        self._tokenizer.enable_padding()  # To the longest. The mask hides the padding's id.
        self._tokenizer.enable_truncation(KdSettings().bert.max_tokens)

    def log_odds(self, texts: Sequence[str]) -> np.ndarray:
        encodings = self._tokenizer.encode_batch_fast(texts)
        inputs = {
            "input_ids": np.array([encoding.ids for encoding in encodings]),
            "attention_mask": np.array([encoding.attention_mask for encoding in encodings]),
        }
        (logits,) = self._session.run(None, inputs)
        return logits[:, 1] - logits[:, 0]


class Contender:
    """It gets the sorted batches of tuned PyTorch."""

    def __init__(self, folder: str, work: Work, precision: str):
        self._session = _Session(folder, precision)
        self._batches = work.scoring

    def predict(self) -> int:
        """From tags to logits."""
        for batch in self._batches:
            self._session.log_odds([photo.text for photo in batch])
        return sum(map(len, self._batches))


def int8_accuracy(model: str, settings: KdSettings) -> dict[str, float]:
    """How int8 changes the answers of the trained BERT `model`, on split 1's validation photos."""
    import transformers

    from tagkd.core import metrics
    from tagkd.data import catalogue
    from tagkd.data.datasets.dataset import make_split
    from tagkd.inference import export
    from tagkd.privacy.model import PrivacyModel

    dataset = catalogue.load_dataset(settings.data)
    validation = make_split(dataset, 1, settings.data, settings.seed).validation
    photos = dataset.photos.take(
        np.random.default_rng(0).permutation(validation)[:_ACCURACY_PHOTOS]
    )
    with tempfile.TemporaryDirectory() as folder:
        export.export_bert(model, folder)
        write_graphs(folder, folder)
        rules = transformers.AutoConfig.from_pretrained(folder).tagkd
        texts = [export.join_tags(tags, rules) for tags in photos.tags]
        exact, rounded = (_score(_Session(folder, kind), texts) for kind in ("float32", "int8"))
    calibration = PrivacyModel.load(model).calibration
    threshold = calibration.f1_threshold
    shifts = np.abs(calibration.probabilities(rounded) - calibration.probabilities(exact))
    return {
        "photos": len(photos),
        "same_decisions": float(np.mean((exact >= threshold) == (rounded >= threshold))),
        "private_in_float32": int(np.sum(exact >= threshold)),
        "of_those_public_in_int8": int(np.sum((exact >= threshold) & (rounded < threshold))),
        "mean_probability_shift": float(shifts.mean()),
        "largest_probability_shift": float(shifts.max()),
        "average_precision_float32": metrics.average_precision(photos.labels, exact),
        "average_precision_int8": metrics.average_precision(photos.labels, rounded),
    }


def _score(session: _Session, texts: Sequence[str]) -> np.ndarray:
    order = np.argsort([len(text) for text in texts])
    log_odds = np.empty(len(texts))
    for batch in np.array_split(order, -(-len(texts) // 64)):
        log_odds[batch] = session.log_odds([texts[index] for index in batch])
    return log_odds
