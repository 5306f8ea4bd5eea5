import numpy as np

from tagkd.features.tags import load_vectors
from tests.helpers import TINY_BERT


def test_a_phrase_or_else_the_mean_of_its_words(tmp_path):
    (tmp_path / "v").write_text("New_York 9 9\nnew 1 0\nyork 5 5\ncar 0 1\nlate 2 2\n")
    vectors = load_vectors(path=str(tmp_path / "v"), tags=["new york", "new red car", "zzz"])
    assert vectors(["new york", "new red car", "zzz", "late"]).tolist() == [
        [9, 9],
        [0.5, 0.5],
        [0, 0],
        [2, 2],
    ]


def test_encoder_vectors_are_transformers_mean_states(references):
    tags = [" ".join(words) for words in references["bert"]["tags"]]
    vectors = load_vectors(TINY_BERT)
    vectors(tags[1:2])
    np.testing.assert_allclose(vectors(tags)[:, :8], references["bert"]["means"], atol=1e-4)
