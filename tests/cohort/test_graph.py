import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wardlight import InputError
from wardlight.cohort.calls import call
from wardlight.cohort.graph import Graph
from wardlight.study.loading import load_graph

LUNGS = Graph.model_validate(
    {
        "labels": {
            "clear": {"excludes": "all", "allows": "tube", "default": True},
            "opacity": {},
            "pneumonia": {"implies": "opacity"},
            "lobar": {"implies": "pneumonia"},
            "lucent": {"excludes": "opacity"},
            "tube": {},
        }
    }
)
NAMES = list(LUNGS.labels)


def called(**scores):
    row = np.array([[scores.get(name, 0.01) for name in NAMES]])
    return {
        name
        for name, has in zip(NAMES, call(row, 0.5, NAMES, LUNGS, never_none=True)[0], strict=True)
        if has
    }


def test_the_surer_label_wins_and_brings_what_it_implies():
    assert called(lobar=0.9, lucent=0.8) == {"lobar", "pneumonia", "opacity"}
    assert called(lobar=0.7, lucent=0.8) == {"lucent"}
    assert called(clear=0.9, opacity=0.6, tube=0.6) == {"clear", "tube"}
    assert called(clear=1, opacity=1) == {"opacity"}
    assert called(tube=0.9, clear=0.2, lucent=0.3) == {"tube", "lucent"}


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.integers(0, 2**31))
def test_any_scores_give_labels_that_agree_with_the_graph(seed):
    scores = np.random.default_rng(seed).uniform(0.05, 1, (30, len(NAMES))).round(1)
    scores[0] = np.nan
    calls = call(scores, 0.5, NAMES, LUNGS, never_none=True)
    assert not calls[0].any()
    for own, row in zip(scores[1:], calls[1:], strict=True):
        has = {name for name, is_called in zip(NAMES, row, strict=True) if is_called}
        assert has - {"tube"}
        assert all(LUNGS.implied[name] <= has and not LUNGS.excluded[name] & has for name in has)
        assert np.array_equal(call(own[None], 0.5, NAMES, LUNGS, never_none=True)[0], row)


def test_the_shipped_graphs():
    assert [len(load_graph(name).labels) for name in ("chest-20", "chexpert-14")] == [20, 14]
    with pytest.raises(InputError, match="Did you mean 'chest-20'"):
        load_graph("chest20")


def test_a_bare_name_is_a_label(tmp_path):
    (tmp_path / "g.yaml").write_text("labels:\n  No:\n  gout:\n    synonyms:\n")
    assert list(load_graph(tmp_path / "g.yaml").labels) == ["No", "gout"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "labels: {a: {implies: b}, b: {implies: c}, c: {implies: a}}",
            "cycle: 'a' implies 'b' implies 'c' implies 'a'",
        ),
        ("labels: [a, b]\ngroups: {x: {group: y}, y: {group: x}}", "cycle: 'x' is in 'y'"),
        ("labels: {gout: {}, b: {implies: gouty}}", "'gouty', which is not a label.*'gout'"),
        ("labels: {a: {group: x}, b: {}}", "not among `groups`"),
        ("labels: {a: {implies: b, excludes: b}, b: {}}", "'a' can never hold"),
        ("labels: {a: {}, A: {}}", "stands for both"),
        ("labels: {a: {default: true}, b: {}}", "say what it `excludes`"),
        ("labels:\n  b:\n  a:\n    synonym: x", r"line 4: labels.a.synonym .*'synonyms'"),
        ("labels:\n  b:\n  a:\n    synonyms: ['*itis']", r"line 4.*\* must end a word"),
        ("labels: {a: {synonyms: ['... a']}, b: {}}", "between two"),
        ("labels: [a]", "at least 2"),
        ("labels: [a, b", "line"),
    ],
)
def test_a_wrong_graph_is_refused_with_its_fault(tmp_path, text, message):
    (tmp_path / "g.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        load_graph(tmp_path / "g.yaml")
