import stat
import subprocess
import sys

import numpy as np
import pytest

from tagkd.core.errors import UserError
from tagkd.features.texts import embed_texts
from tests.helpers import FIXTURES, ROOT

SIGLIP = str(FIXTURES / "siglip")


def test_vectors_match_transformers_and_come_again_without_jax(references, tmp_path, monkeypatch):
    monkeypatch.setenv("TAGKD_CACHE_DIR", str(tmp_path))
    texts = references["siglip texts"]["texts"]
    expected = np.array(references["siglip texts"]["vectors"])
    fillers = [f"text {number}" for number in range(15)]  # So the last batch is a part of one.
    vectors = embed_texts([*fillers, *texts, texts[0]], SIGLIP)
    np.testing.assert_allclose(vectors[15:], [*expected, expected[0]], atol=2e-5)

    program = (
        "import sys; from tagkd.features.texts import embed_texts\n"
        f"print(embed_texts({texts[:1]!r}, {SIGLIP!r})[0, 0]); assert 'jax' not in sys.modules"
    )
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=ROOT)
    assert float(printed) == pytest.approx(expected[0, 0], abs=2e-5)
    (cache,) = (tmp_path / "results").iterdir()
    assert stat.S_IMODE(cache.stat().st_mode) == 0o600


def test_a_network_without_a_text_tower_is_refused():
    with pytest.raises(UserError, match="supported here: siglip"):
        embed_texts(["a dog"], str(FIXTURES / "vit"))


@pytest.mark.slow
@pytest.mark.parametrize("version", ["siglip", "siglip2"])
def test_pretrained_text_towers_match_live_pytorch(version):
    from tools.record_references import text_outputs

    name = f"google/{version}-base-patch16-224"
    expected = text_outputs(name)
    vectors = embed_texts(expected["texts"], name)
    np.testing.assert_allclose(vectors, expected["vectors"], atol=2e-4)
