"""The same fine-tuning with transformers on PyTorch, stock and tuned."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import transformers

from tagkd.data.datasets.examples import Examples
from tagkd.privacy.settings import Settings

_DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def _synchronise() -> None:
    if _DEVICE == "cuda":
        torch.cuda.synchronize()


def bfloat16_speedup() -> float:
    """How many times as fast a matrix product is in bfloat16 as in float32 here."""

    def seconds(dtype: torch.dtype) -> float:
        x, times = torch.ones(512, 512, dtype=dtype, device=_DEVICE), []
        for _ in range(3):
            start = time.perf_counter()
            x @ x
            _synchronise()
            times.append(time.perf_counter() - start)
        return min(times)

    return seconds(torch.float32) / seconds(torch.bfloat16)


class TorchContender:
    """Stock pads each random batch. Tuned sorts by length, fuses AdamW, and may use bfloat16."""

    def __init__(
        self,
        settings: Settings,
        photos: Examples,
        length: int,
        tokens: int,
        tuned: bool,
        bfloat16: bool,
    ):
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        bert = settings.bert
        self._tokenizer = transformers.AutoTokenizer.from_pretrained(settings.encoder)
        self._model = transformers.AutoModelForSequenceClassification.from_pretrained(
            settings.encoder,
            hidden_dropout_prob=bert.dropout,
            attention_probs_dropout_prob=bert.dropout,
        ).to(_DEVICE)
        self._model.bert.embeddings.word_embeddings.requires_grad_(bert.train_embeddings)
        self._trainable = [p for p in self._model.parameters() if p.requires_grad]
        self._optimizer = torch.optim.AdamW(
            self._trainable, bert.learning_rate, fused=tuned or None
        )
        self._autocast = torch.autocast(_DEVICE, torch.bfloat16, enabled=bfloat16)
        self._texts, self._labels = [" ".join(tags) for tags in photos.tags], photos.labels
        self._tuned, self._limit = tuned, bert.max_tokens
        self._training = self._batches(length, bert.batch_size)  # Ours is tokenised before, too.
        mean_length = np.mean([len(ids) for ids in self._tokenizer(self._texts)["input_ids"]])
        # As many photos at once as ours scores, in whole training batches.
        self._scoring_size = bert.batch_size * max(1, round(tokens / mean_length / bert.batch_size))
        self.parameters = sum(p.numel() for p in self._trainable)

    def _batches(self, limit: int, size: int) -> list[tuple[Sequence[int], Any]]:
        ids = self._tokenizer(self._texts, truncation=True, max_length=limit)["input_ids"]
        order = np.argsort([len(x) for x in ids]) if self._tuned else np.arange(len(ids))
        groups = [order[start : start + size].tolist() for start in range(0, len(ids), size)]
        pad = self._tokenizer.pad
        return [(g, pad({"input_ids": [ids[i] for i in g]}, return_tensors="pt")) for g in groups]

    def train(self) -> None:
        """One epoch."""
        self._model.train()
        for group, inputs in self._training:
            labels = torch.tensor(self._labels[list(group)], device=_DEVICE)
            with self._autocast:
                loss = self._model(**inputs.to(_DEVICE), labels=labels).loss
            loss.backward()
            torch.nn.utils.clip_grad_norm_(self._trainable, 1.0)
            self._optimizer.step()
            self._optimizer.zero_grad()
        _synchronise()

    def end_epoch(self) -> None:
        """Validates. PyTorch's peak memory is given without a checkpoint or a copy of the best."""
        self.predict()

    def predict(self) -> None:
        """From tags to logits on the host."""
        self._model.eval()
        with torch.inference_mode(), self._autocast:
            for _, inputs in self._batches(self._limit, self._scoring_size):
                self._model(**inputs.to(_DEVICE)).logits.cpu()
