import gzip

import numpy as np
import pytest

from tagkd.core.errors import UserError
from tagkd.data.resources.vectors import read_word_vectors

ENTRIES = {"Paris": [9, 9], "paris": [1, 2], "New_York": [3, 4.5], "2019": [5, 6], "x": [0, 0]}
GLOVE = "".join(f"{word} {a} {b}\n" for word, (a, b) in ENTRIES.items()).encode()
BINARY = [word.encode() + b" " + np.array(x, "<f4").tobytes() for word, x in ENTRIES.items()]
FORMS = {
    "glove": GLOVE,
    "glove with a space in a token": GLOVE.replace(b"_", b" "),
    "word2vec text": b"5 2\r\n" + GLOVE.replace(b"\n", b" \r\n"),
    "word2vec binary": b"5 2\n" + b"\n".join(BINARY),
    "gzip, with no line breaks": gzip.compress(b"5 2\n" + b"".join(BINARY)),
}


@pytest.mark.parametrize("form", FORMS)
def test_only_the_needed_words_are_kept(tmp_path, form):
    (tmp_path / "v").write_bytes(FORMS[form])
    found = read_word_vectors(str(tmp_path / "v"), {"paris", "new york", "2019", "absent"})
    expected = {"paris": [1, 2], "new york": [3, 4.5], "2019": [5, 6]}
    assert {word: vector.tolist() for word, vector in found.items()} == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"id,tags\n", "not a word2vec or GloVe file"),
        (b"a 1 2\nb 1\n", "line 2: expected a word and 2 numbers"),
        (b"a 1 nan\n", "NaN"),
        (b"9 2\n" + GLOVE, "cut short"),
        (FORMS["word2vec binary"][:-3], "cut short at word 5"),
    ],
)
def test_bad_files(tmp_path, content, message):
    (tmp_path / "v").write_bytes(content)
    with pytest.raises(UserError, match=message):
        read_word_vectors(str(tmp_path / "v"), {"a"})


def test_real_glove(real_data):
    path = real_data("vectors") / "glove.6B.50d.tags.txt.gz"
    found = read_word_vectors(str(path), {"cat", "dog", "bridge"})
    assert found["cat"].shape == (50,)
    assert found["cat"] @ found["dog"] > found["cat"] @ found["bridge"]


@pytest.mark.parametrize("vector", [b" 1 2\n", b" " + np.float32([1, 2]).tobytes()])
def test_a_word_that_is_cut_within_a_character_costs_only_itself(tmp_path, caplog, vector):
    (tmp_path / "v").write_bytes(b"2 2\ncaf\xc3" + vector + b"sea" + vector)
    found = read_word_vectors(str(tmp_path / "v"), {"sea", "caf"})
    assert {word: own.tolist() for word, own in found.items()} == {"sea": [1, 2]}
    assert "not UTF-8: 1 ('caf" in caplog.text
