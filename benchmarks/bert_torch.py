"""The same fine-tuning with transformers on PyTorch, for `benchmarks.bert`."""

import time
from collections.abc import Sequence
from typing import Any

import torch
import transformers

from benchmarks.bert_work import Photo, Work
from tagkd.privacy.settings import KdSettings

_DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def _synchronise() -> None:
    if _DEVICE == "cuda":
        torch.cuda.synchronize()


def _product_seconds(dtype: torch.dtype) -> float:
    x = torch.ones(512, 512, dtype=dtype, device=_DEVICE)
    times = []
    for _ in range(3):
        start = time.perf_counter()
        x @ x
        _synchronise()
        times.append(time.perf_counter() - start)
    return min(times)


class Contender:
    """Stock gets random batches. Tuned gets sorted ones, fuses AdamW, and may use bfloat16."""

    def __init__(self, settings: KdSettings, work: Work, bfloat16: bool = False):
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        bert = settings.bert
        self._tokenizer = transformers.AutoTokenizer.from_pretrained(settings.encoder)
        self._model = transformers.AutoModelForSequenceClassification.from_pretrained(
            settings.encoder
        ).to(_DEVICE)
        for module in self._model.modules():
            if isinstance(module, torch.nn.Dropout):
                module.p = bert.dropout
        self._model.get_input_embeddings().requires_grad_(bert.train_embeddings)
        self._trainable = [p for p in self._model.parameters() if p.requires_grad]
        self._optimizer = torch.optim.AdamW(
            self._trainable, bert.learning_rate, fused=work.is_sorted or None
        )
        self._autocast = torch.autocast(_DEVICE, torch.bfloat16, enabled=bfloat16)
        self._work = work
        self._training = [self._inputs(batch) for batch in work.training]  # As ours: beforehand.

    def _inputs(self, batch: Sequence[Photo]) -> Any:
        texts = [photo.text for photo in batch]
        return self._tokenizer(texts, padding=True, return_tensors="pt").to(_DEVICE)

    def has_bfloat16(self) -> bool:
        """Without hardware for it, bfloat16 is too slow even to measure."""
        return _product_seconds(torch.bfloat16) < 2 * _product_seconds(torch.float32)

    def train(self) -> int:
        """One pass. Returns the number of photos."""
        self._model.train()
        for batch, inputs in zip(self._work.training, self._training, strict=True):
            labels = torch.tensor([photo.label for photo in batch], device=_DEVICE)
            with self._autocast:
                loss = self._model(**inputs, labels=labels).loss
            loss.backward()
            torch.nn.utils.clip_grad_norm_(self._trainable, 1.0)
            self._optimizer.step()
            self._optimizer.zero_grad()
        _synchronise()
        return sum(map(len, self._work.training))

    def end_epoch(self) -> None:
        """PyTorch's peak memory is given without validation, a checkpoint or a copy of the best."""

    def predict(self) -> int:
        """From tags to logits on the host."""
        self._model.eval()
        with torch.inference_mode(), self._autocast:
            for batch in self._work.scoring:
                self._model(**self._inputs(batch)).logits.cpu()
        return sum(map(len, self._work.scoring))
