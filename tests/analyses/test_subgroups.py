import numpy as np
import polars as pl
import pytest

from tests.audits import analysed, one, risks
from wardlight.base.errors import InputError


def sizes(results, attribute):
    shares = results.filter(analysis="characteristics", attribute=attribute, metric="share")
    return dict(shares.select("group", "n").iter_rows())


@pytest.fixture(scope="module")
def planted():
    """The score halves the risk of group b, and is right for a and for tiny c."""
    rng = np.random.default_rng(0)
    truth, risk = risks(rng, 30_008)
    group = np.repeat(["a", "b", "c"], [20_000, 10_000, 8])
    return truth, {"m": np.where(group == "b", risk / 2, risk)}, {"g": group}


def test_a_planted_fault_is_beyond_and_a_tiny_group_never_passes(planted):
    results = analysed(*planted, min_cell=0)
    gap = one(results, group="b", reference="a", metric="calibration_intercept")
    assert gap["verdict"] == "beyond"
    assert one(results, group="b", reference="a", metric="auroc")["verdict"] == "within"
    assert set(results.filter(group="c")["verdict"].drop_nulls()) == {"inconclusive"}


def test_swapping_the_reference_flips_the_sign_and_not_the_verdict(planted):
    usual = one(analysed(*planted), group="b", reference="a", metric="sensitivity")
    results = analysed(*planted, reference={"g": "b"})
    swapped = one(results, group="a", reference="b", metric="sensitivity")
    assert (swapped["lower"], swapped["verdict"]) == (pytest.approx(-usual["upper"]), "beyond")


def test_a_margin_can_be_widened(planted):
    results = analysed(*planted, margins={"rate": 0.6}, min_cell=0)
    assert one(results, group="b", reference="a", metric="sensitivity")["verdict"] == "within"


def test_case_mix_alone_raises_no_calibration_alarm():
    rng = np.random.default_rng(1)
    (y1, p1), (y2, p2) = risks(rng, 20_000, -2.5), risks(rng, 10_000, -1)
    by = {"g": np.repeat(["low", "high"], [20_000, 10_000])}
    beyond = analysed(np.append(y1, y2), {"m": np.append(p1, p2)}, by).filter(verdict="beyond")
    assert "flag_rate" in beyond["metric"]
    assert not beyond["metric"].str.starts_with("calibration").any()


def test_every_group_meets_every_other_once():
    rng = np.random.default_rng(2)
    truth, risk = risks(rng, 2000)
    results = analysed(truth, {"m": risk}, {"g": rng.choice(list("abcd"), 2000)})
    pairs = results.filter(pl.col("reference").is_not_null(), metric="auroc")
    assert sorted("".join(sorted(pair)) for pair in pairs.select("group", "reference").rows()) == [
        *("ab", "ac", "ad", "bc", "bd", "cd")
    ]


def test_numbers_are_banded_and_missing_is_a_group():
    truth, risk = risks(np.random.default_rng(3), 110)
    by = {"age": np.append(np.arange(100.0), [np.nan] * 10), "sex": ["f", "m"] * 55}
    results = analysed(truth, {"m": risk}, by, min_cell=0)
    assert list(sizes(results, "age").items()) == [
        ("under 24", 24),
        ("24 to under 49", 25),
        ("49 to under 74", 25),
        ("74 and over", 26),
        ("(missing)", 10),
    ]
    crossed = analysed(
        truth, {"m": risk}, by, min_cell=0, bands={"age": [60]}, intersections=[("sex", "age")]
    )
    assert sizes(crossed, "sex & age")["f & 60 and over"] == 20
    assert sum(sizes(crossed, "sex & age").values()) == 110


@pytest.mark.parametrize(
    ("by", "settings", "message"),
    [
        ({"note": [f"n{k}" for k in range(400)]}, {}, "'note' has 400 groups"),
        ({"sex": ["f", "m"] * 200}, {"reference": {"sex": "male"}}, "'male' is not a group"),
        ({"sex": ["f", "m"] * 200}, {"bands": {"sex": [1]}}, "holds text"),
        ({"sex": ["f", "m"] * 200}, {"bands": {"age": [1]}}, "'age' is not audited"),
    ],
)
def test_unusable_groups_are_refused(by, settings, message):
    truth, risk = risks(np.random.default_rng(4), 400)
    with pytest.raises(InputError, match=message):
        analysed(truth, {"m": risk}, by, **settings)
