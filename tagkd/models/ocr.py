"""PP-OCR's two networks, from RapidOCR's wheel: one finds lines of text, and one reads a line."""

import functools
import importlib.metadata
import importlib.resources
import threading
from typing import Any

import numpy as np
from PIL import Image

STRIDE = 32  # The sides of an image in which lines are found are multiples of it.
LINE_HEIGHT = 48  # Of the image of a line that is read.

_loading = threading.Lock()


@functools.cache
def _load(name: str) -> Any:
    import onnx
    import onnxruntime

    file = importlib.resources.files("rapidocr") / "models" / f"PP-OCRv6_{name}_small.onnx"
    model = onnx.load_from_string(file.read_bytes())
    # A tenth of the detector's weights are subnormal numbers. They change no result, and on
    # Intel's processors they more than double its time.
    for tensor in model.graph.initializer:
        if tensor.data_type == onnx.TensorProto.FLOAT:
            weights = onnx.numpy_helper.to_array(tensor)
            flushed = np.where(np.abs(weights) < np.finfo(np.float32).tiny, 0, weights)
            tensor.CopyFrom(onnx.numpy_helper.from_array(flushed, tensor.name))
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # Each photo has a thread of its own.
    options.enable_cpu_mem_arena = False  # An arena would keep the most that any photo has needed.
    return onnxruntime.InferenceSession(
        model.SerializeToString(), options, ["CPUExecutionProvider"]
    )


def _session(name: str) -> Any:
    with _loading:
        return _load(name)


def _run(name: str, image: Image.Image) -> np.ndarray:
    blue_first = np.asarray(image).transpose(2, 0, 1)[None, ::-1]
    return _session(name).run(None, {"x": blue_first / np.float32(127.5) - 1})[0]


def find_lines(image: Image.Image, least_score: float) -> tuple[np.ndarray, np.ndarray]:
    """The corners [lines, 4, 2] of each line in an RGB image, clockwise, and its score [lines]."""
    from rapidocr.ch_ppocr_det.utils import DBPostProcess

    to_boxes = DBPostProcess(
        min(0.3, least_score), least_score, unclip_ratio=1.6, use_dilation=True
    )
    corners, scores = to_boxes(_run("det", image), (image.height, image.width))
    return np.reshape(corners, (-1, 4, 2)).astype(float), np.array(scores)


@functools.cache
def _decoder() -> Any:
    from rapidocr.ch_ppocr_rec.utils import CTCLabelDecode

    alphabet = _session("rec").get_modelmeta().custom_metadata_map["character"]
    return CTCLabelDecode(alphabet.splitlines())


def read_line(image: Image.Image) -> tuple[str, float]:
    """The text of an upright line, and the mean probability of its characters."""
    [(text, confidence)], _ = _decoder()(_run("rec", image))
    return text.strip(), confidence
