"""Open data, against figures that other software computed."""

import polars as pl
import pytest

import wardlight

QUICK = {"resamples": 50, "min_cell": 0}


def auroc(evaluation, model):
    found = evaluation.results.filter(analysis="performance", metric="auroc", model=model)
    return found.row(0, named=True)


def outcomes_by_group(evaluation):
    rates = evaluation.results.filter(analysis="characteristics", metric="outcome_rate")
    return {group: (events, n) for group, events, n in rates["group", "events", "n"].rows()}


def test_support2_scores_agree_with_r(shared):
    results = wardlight.audit(
        shared / "data/support2/scores.csv",
        outcome="died_6m",
        score=["support_model", "physician"],
        by=["sex", "race"],
        threshold=0.5,
        min_cell=0,
    ).results.filter(pl.col("analysis").is_in(["performance", "subgroup", "comparison"]))
    expected = pl.read_csv(shared / "expected/support2_scores.csv", infer_schema_length=None)
    keys = ["model", "versus", "attribute", "group", "reference", "metric"]
    both = expected.join(results, on=keys, how="left", nulls_equal=True, validate="1:1")
    assert both["estimate_right"].to_list() == pytest.approx(both["estimate"].to_list(), abs=1e-6)
    for end in ("lower", "upper"):
        error = (pl.col(end) - pl.col(f"{end}_right")).abs() / (pl.col("upper") - pl.col("lower"))
        assert both.drop_nulls(end).filter(error.fill_null(1) > 1 / 3).is_empty()


def test_raw_support2(shared):
    evaluation = wardlight.audit(
        shared / "data/support2/support2.csv.gz",
        outcome="hospdead",
        score="surv6m",
        lower_is_riskier="surv6m",
        by="race",
        **QUICK,
    )
    groups = outcomes_by_group(evaluation)
    assert sum(events for events, _ in groups.values()) == 2_360
    sizes = {"white": 7_191, "black": 1_391, "hispanic": 290, "other": 112, "asian": 79}
    assert {group: n for group, (_, n) in groups.items()} == sizes | {"(missing)": 42}
    assert auroc(evaluation, "surv6m")["n"] == 9_104


def test_asah(shared):
    expected = {"s100b": 0.731369, "ndka": 0.611958, "wfns": 0.823679}
    evaluation = wardlight.audit(
        shared / "data/asah/aSAH.csv.gz",
        outcome="outcome",
        event="Poor",
        score=[*expected],
        **QUICK,
    )
    for model, value in expected.items():
        row = auroc(evaluation, model)
        assert (row["estimate"], row["events"], row["n"]) == pytest.approx(
            (value, 41, 113), abs=1e-6
        )


def test_gusto(shared):
    evaluation = wardlight.audit(
        shared / "data/gusto/gusto.csv.gz", outcome="day30", score="age", by="tx", **QUICK
    )
    assert outcomes_by_group(evaluation) == {
        "SK": (1_475, 20_162),
        "SK+tPA": (723, 10_320),
        "tPA": (653, 10_348),
    }


def test_ist(shared):
    evaluation = wardlight.run(
        {
            "data": shared / "data/ist/IST.csv.gz",
            "task": {"outcome": "OCCODE", "event": [1, 2], "exclude": {"OCCODE": [0, 9]}},
            "models": {"trial": {"kind": "column", "column": "EXPDD"}},
            "audit": {"by": "RXASP", **QUICK},
        }
    )
    assert outcomes_by_group(evaluation) == {"Y": (6_000, 9_639), "N": (6_125, 9_646)}
    assert [exclusion.rows for exclusion in evaluation.cohort.exclusions] == [150]
