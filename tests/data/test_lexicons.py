import zipfile

import pytest

from tagkd.core.errors import UserError
from tagkd.data.resources import nrc, wordnet

ROWS = "baby\tjoy\t1\nbaby\tfear\t0\nbaby\ttrust\t1\nnull\tnegative\t1\nsky\tjoy\t0\n"  # Made up.


@pytest.mark.parametrize(
    "content",
    [
        ROWS.encode(),
        ("Some terms of use, in prose.\n\nword\temotion\tassociation\n" + ROWS).encode("utf-16"),
        ROWS.upper().replace("\t", ";").replace("\n", "\r\n\r\n").encode("utf-8-sig"),
    ],
)
def test_nrc(tmp_path, content):
    (tmp_path / "nrc").write_bytes(content)
    assert nrc.read_lexicon(str(tmp_path / "nrc")) == {
        "baby": {"joy", "trust"},
        "null": {"negative"},
    }


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (ROWS + "sea\tjoy\n", "line 6"),
        ("sea\tjoy\tn/a\n" + ROWS, "line 1"),
        ("word,joy,fear\na,1,0\n", "word-level"),
    ],
)
def test_a_bad_lexicon(tmp_path, content, message):
    (tmp_path / "nrc").write_text(content)
    with pytest.raises(UserError, match=message):
        nrc.read_lexicon(str(tmp_path / "nrc"))


def test_wordnet_in_nltks_zip(tmp_path):
    content = {
        "data.noun": "  1 A licence.\n01 18 n 03 child 0 Kid 1 young_one 0 001 @ 02 n 0000 | x\n",
        "noun.exc": "children child\n",
        "data.adj": "01 00 s 02 afraid(p) 0 scared 0 000 | x\n",
    }
    with zipfile.ZipFile(tmp_path / "wordnet.zip", "w") as archive:
        for kind in ("noun", "verb", "adj", "adv"):
            for name in (f"data.{kind}", f"{kind}.exc"):
                archive.writestr(f"wordnet/{name}", content.get(name, ""))
    synonyms = wordnet.WordNet(str(tmp_path / "wordnet.zip"))
    assert (synonyms("kids"), synonyms("children")) == (
        ["child", "young one"],
        ["kid", "young one"],
    )
    assert (synonyms("scared"), synonyms("zzz")) == (["afraid"], [])
    with pytest.raises(UserError, match="is not WordNet"):
        wordnet.WordNet(str(tmp_path))


@pytest.mark.skipif(not wordnet.find_wordnet(), reason=f"WordNet is absent: {wordnet.ADVICE}")
def test_real_wordnet():
    synonyms = wordnet.WordNet(wordnet.find_wordnet())
    assert {"infant", "babe"} <= set(synonyms("babies")) and "automobile" in synonyms("car")
