import gzip
from contextlib import suppress

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from seqeval.metrics import f1_score, precision_score, recall_score
from typer.testing import CliRunner

import wardlight
from wardlight.cli import app
from wardlight.models.text.bio import entity_scores, read_bio

pytestmark = pytest.mark.xdist_group("text")

TAGS = st.sampled_from(["O", "O", "B-a", "I-a", "B-b", "I-b"])
CONCEPTS = {
    "illness": ["heart failure", "sepsis", "pyelonephritis"],
    "drug": ["aspirin", "insulin"],
}


def tagged(path, count, seed):
    random, lines = np.random.default_rng(seed), []
    for _ in range(count):
        for kind, names in CONCEPTS.items():
            lines += [f"{word}\tO" for word in random.choice(["she", "has", "takes", "and"], 2)]
            words = random.choice(names).split()
            lines += [f"{word}\t{'I' if at else 'B'}-{kind}" for at, word in enumerate(words)]
        lines += [".\tO", ""]
    path.write_text("\n".join(lines))
    return path


@given(st.lists(st.lists(st.tuples(TAGS, TAGS), min_size=1, max_size=8), max_size=5))
def test_scores_agree_with_seqeval(sentences):
    truth, said = (
        [["B-a"], *([pair[side] for pair in each] for each in sentences)] for side in (0, 1)
    )
    expected = [score(truth, said) for score in (precision_score, recall_score, f1_score)]
    assert entity_scores(truth, said)["estimate"][:3].to_list() == pytest.approx(expected)


def test_a_tagger_is_trained_scored_and_applied(slim, tmp_path):
    train, dev = tagged(tmp_path / "train", 300, 0), tagged(tmp_path / "dev", 40, 1)
    wardlight.train_tagger(train, dev=dev, out=tmp_path / "m", pretrained=slim, epochs=3)
    shown = CliRunner().invoke(app, ["tagger", "score", str(tmp_path / "m"), str(dev)])
    assert "(all), 80 entities: f1 1.000" in shown.output
    texts = [
        "She has Heart  failure and takes aspirin.",
        None,
        "she has and " * 300 + "sepsis",
        "😷",
    ]
    found = wardlight.extract_concepts(
        tmp_path / "m", pl.DataFrame({"text": texts, "id": list("abcd")}), keep="id"
    )
    assert found.filter(pl.col("id") != "d").rows() == [
        ("a", 0, 8, 22, "illness", "Heart  failure"),
        ("a", 0, 33, 40, "drug", "aspirin"),
        ("c", 2, 3600, 3606, "illness", "sepsis"),
    ]


@pytest.mark.parametrize(
    "content",
    [
        b"a\tB-x\n\nb\tO",
        b"\xef\xbb\xbfa B-x\r\n \r\n\r\nb O\r\n",
        b"-DOCSTART- O\n\na NN B-x\n\nb NN O\n",
    ],
)
def test_files_as_they_are_saved(content, tmp_path):
    (tmp_path / "f").write_bytes(content)
    assert [(s.words, s.tags) for s in read_bio(tmp_path / "f")] == [
        (["a"], ["B-x"]),
        (["b"], ["O"]),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a O\nb S-x", "line 2"),
        (b"word\ttag\na O", "line 1"),
        (b"", "no tokens"),
        (b"\x81\x8d O", "UTF-8"),
    ],
)
def test_bad_files_are_named(content, message, tmp_path):
    (tmp_path / "f").write_bytes(content)
    with pytest.raises(wardlight.InputError, match=message):
        read_bio(tmp_path / "f")


def test_tabs_let_a_token_hold_a_space(tmp_path):
    (tmp_path / "f").write_text("heart failure\tB-x\n")
    assert read_bio(tmp_path / "f")[0].words == ["heart failure"]


PIECES = st.sampled_from(
    [b"a", b" ", b"\t", b"\n", b"\r", b" O\n", b"\tB-x\n", b" I\n", b"\xc2\xa0"]
)


@given(st.lists(PIECES | st.binary(max_size=2)).map(b"".join), st.integers(0, 40), st.booleans())
def test_any_file_gives_tagged_words_or_a_message(tmp_path_factory, content, place, is_packed):
    path = tmp_path_factory.getbasetemp() / ("any.gz" if is_packed else "any")
    if is_packed:
        content = bytearray(gzip.compress(content, mtime=0))
        content[place % len(content)] ^= 0x55
    path.write_bytes(content)
    with suppress(wardlight.InputError):
        for sentence in read_bio(path):
            assert all(sentence.words)
            assert [tag[0] in "BIO" for tag in sentence.tags] == [True] * len(sentence.words)


def test_the_ncbi_corpus_has_its_published_mentions(shared):
    tags = [sentence.tags for sentence in read_bio(shared / "data/ncbi_disease/dev.tsv.gz")]
    assert (len(tags), entity_scores(tags, tags)["entities"][0]) == (923, 787)
