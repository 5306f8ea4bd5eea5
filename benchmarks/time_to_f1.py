"""Our quickest recipe beside a plain fine-tune with transformers: python -m benchmarks.time_to_f1

Ours is the whole command on one split, with an empty cache. The peer's time is that of one epoch,
extrapolated from some of its batches, and leaves out its start, its validation and its test.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence

import numpy as np
from absl import app, flags

from benchmarks import harness, picalert
from tagkd.privacy.settings import KdSettings

_ROUNDS = flags.DEFINE_integer("rounds", 2, "How often each is timed.", lower_bound=1)
_BATCHES = flags.DEFINE_integer("batches", 20, "The peer's, in a round.", lower_bound=1)
_OUTPUT = flags.DEFINE_string("output", "", "A JSON file for the measurements.")


def _quick_seconds() -> float:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "tagkd", "kd", "--config=:quick", "--config.splits=(1,)"]
        environment = os.environ | {"TAGKD_CACHE_DIR": f"{folder}/cache"}
        start = time.perf_counter()
        subprocess.run([*command, f"--workdir={folder}/run"], env=environment, check=True)
        return time.perf_counter() - start


def _plain_epoch_seconds(batches: int, seed: int) -> float:
    """The loop of a tutorial: every weight trains, on random batches that are padded."""
    import torch
    import transformers

    settings = KdSettings()
    photos = picalert.photos_of("train")
    tokenizer = transformers.AutoTokenizer.from_pretrained(settings.encoder)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        settings.encoder
    ).train()
    optimizer = torch.optim.AdamW(model.parameters(), settings.bert.learning_rate)
    size = settings.bert.batch_size
    seconds = []
    for indices in np.random.default_rng(seed).choice(len(photos), (1 + batches, size), False):
        batch = photos.take(indices)
        start = time.perf_counter()
        texts = [" ".join(tags) for tags in batch.tags]
        inputs = tokenizer(texts, padding=True, truncation=True, return_tensors="pt")
        model(**inputs, labels=torch.tensor(batch.labels)).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        seconds.append(time.perf_counter() - start)
    return float(np.mean(seconds[1:]) * len(photos) / size)  # The first batch warms up.


def main(_: Sequence[str]) -> None:
    """Measures, prints and saves."""
    rows = []
    for number in range(_ROUNDS.value):
        ours = _quick_seconds()
        with harness.process() as call:
            plain = call(_plain_epoch_seconds, _BATCHES.value, number)
        rows.append({"quick_seconds": ours, "plain_epoch_seconds": plain, "ratio": plain / ours})
    print(harness.table("One split of PicAlert, in each round", rows))
    harness.save(_OUTPUT.value, batches=_BATCHES.value, rows=rows)


if __name__ == "__main__":
    app.run(main)
