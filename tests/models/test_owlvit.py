import jax
import numpy as np
import pytest
from PIL import Image

from tagkd.models import hub, owlvit
from tagkd.models.preprocessing import PROCESSOR, Squash
from tests.helpers import FIXTURES


def assert_matches(name, expected, atol):
    network, params = owlvit.load(name)
    params = {"tower": params, "queries": owlvit.embed_queries(name, expected["texts"])}
    pixels = Squash.of(hub.read_json(name, PROCESSOR), 0)(Image.open(FIXTURES / "photo.png"))
    boxes, logits = jax.jit(network)(params, pixels[None])
    assert np.std(expected["logits"], axis=1).min() > 10 * atol
    np.testing.assert_allclose(boxes[0], expected["boxes"], atol=atol)
    np.testing.assert_allclose(logits[0], expected["logits"], atol=atol)


def test_boxes_and_logits_match_transformers(references):
    assert_matches(str(FIXTURES / "owlvit"), references["owlvit"], 2e-5)


@pytest.mark.slow
def test_the_pretrained_network_matches_live_pytorch():
    from tools.record_references import object_outputs

    name = "google/owlvit-base-patch32"
    assert_matches(name, object_outputs(name), 2e-3)
