"""The same networks from transformers on PyTorch, for `benchmarks.accelerator`."""

import functools
from collections.abc import Callable
from typing import Any

import torch
import transformers as hf

from benchmarks import harness
from benchmarks.accelerator import TOKENS

_DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def _bert(**shape: int) -> Any:
    return hf.BertForSequenceClassification(hf.BertConfig(**shape))


# Each with the side of its images, or 0 if it reads tokens.
NETWORKS: dict[str, tuple[Callable[[], Any], int]] = {
    "SigLIP 2": (lambda: hf.SiglipVisionModel(hf.SiglipVisionConfig()), 224),
    "DINOv2-small": (
        lambda: hf.Dinov2Model(hf.Dinov2Config(hidden_size=384, num_attention_heads=6)),
        224,
    ),
    "ResNet-50": (lambda: hf.ResNetModel(hf.ResNetConfig()), 224),
    "OWL-ViT": (lambda: hf.OwlViTVisionModel(hf.OwlViTVisionConfig()), 768),
    "MiniLM": (
        functools.partial(_bert, hidden_size=384, num_hidden_layers=6, intermediate_size=1536),
        0,
    ),
    "BERT-base": (_bert, 0),
}


def device() -> str:
    """The one device that it uses."""
    return torch.cuda.get_device_name() if _DEVICE == "cuda" else "cpu"


def rates(name: str, task: str, precision: str, rows: int, rounds: int) -> list[float]:
    """Rows a second, from the host to the host. Empty if transformers lacks the network."""
    if name not in NETWORKS:
        return []
    make, side = NETWORKS[name]
    model = make().to(_DEVICE).train(task == "train")
    batch = torch.randn(rows, 3, side, side) if side else torch.randint(1000, (rows, TOKENS))
    labels = torch.arange(rows, device=_DEVICE) % 2
    autocast = torch.autocast(_DEVICE, torch.bfloat16, enabled=precision == "bfloat16")
    optimizer = torch.optim.AdamW(model.parameters(), 1e-4, fused=True)

    def predict() -> None:
        with torch.inference_mode(), autocast:
            outputs = model(batch.to(_DEVICE))
            (outputs.pooler_output if side else outputs.logits).cpu()

    def train() -> None:
        with autocast:
            loss = model(batch.to(_DEVICE), labels=labels).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        loss.item()

    work = train if task == "train" else predict
    work()
    return harness.rates(work, rows, rounds)
