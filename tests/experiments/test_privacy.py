"""Coarser demographics, and what they cost."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import wardlight
from tests.audits import assembled
from tests.models.wards import ward
from tests.reference import compute_within_fold_auroc
from tests.servers import records, serving
from wardlight.analyses import AuditSettings
from wardlight.analyses.judged import Judged
from wardlight.analyses.variants import variants
from wardlight.base.errors import InputError
from wardlight.cohort.generalisation import Generalised, shipped, usual_hierarchy

RACES = ["White", "BLACK/AFRICAN AMERICAN", "Asian - Chinese", "Hispanic/Latino", "Other"]
TABLE = ward(900).with_columns(
    pl.col("age").round(),
    race=pl.Series(np.random.default_rng(1).choice(RACES, 900, p=[0.5, 0.2, 0.1, 0.1, 0.1])),
    sex=pl.Series(["F", "M"] * 450),
)


def study(privacy, **models):
    return {
        "data": TABLE,
        "task": {"outcome": "event", "patient": "patient", "ignore": ["destination", "risk"]},
        "models": models,
        "privacy": privacy,
        "audit": {"by": ["sex", "race"], "resamples": 200, "as_published": True},
    }


def categories(values, hierarchy, level):
    return Generalised.of(pl.Series("x", values), hierarchy, level).categories.to_list()


@pytest.fixture(scope="module")
def run():
    with serving() as server:
        models = {
            "llm": server.model(sample=150, examples="nearest"),
            "age and sex": server.model(sample=150, inputs=["age", "sex"], question="Ill?"),
            "logistic": {"kind": "logistic"},
            "age alone": {"kind": "logistic", "inputs": ["age"]},
            "equation": {"kind": "coefficients", "intercept": -7, "terms": {"age": 0.09}},
            "vendor": {"kind": "column", "column": "risk"},
            "both": {"kind": "ensemble", "of": ["vendor", "logistic"]},
        }
        return wardlight.run(study({}, **models)), [p for p in server.prompts if "Ill?" not in p]


def test_each_level_has_the_auroc_of_its_stored_predictions(run):
    evaluation, _ = run
    for model in "logistic", "llm", "equation", "both":
        rows = evaluation.exact_results.filter(analysis="privacy", model=model)
        areas = rows.filter(metric="auroc")
        assert areas["stratum"].to_list() == ["0", "1", "2", "3"]
        for variant, area in zip(
            [None, *(f"privacy: {n}" for n in "123")], areas["estimate"], strict=True
        ):
            own = (
                evaluation.predictions.variant(variant)
                .filter(model=model)
                .drop_nulls("score")
                .collect()
            )
            truth = TABLE["event"][own["row"]]
            folds = own["fold"] * (not evaluation.predictions.models[model].is_fixed)
            expected = compute_within_fold_auroc(truth, own["score"], folds)
            assert area == pytest.approx(expected)
        changes = rows.filter(metric="auroc_change")
        assert changes["estimate"].to_numpy() == pytest.approx(
            areas["estimate"][1:] - areas["estimate"][0]
        )
        assert model == "both" or changes["upper"][-1] < 0
    assert "change how well “logistic” ranks" in repr(evaluation)


def test_what_cannot_be_fitted_again_says_why(run):
    rows = run[0].results.filter(analysis="privacy", metric="auroc", stratum="3")
    assert rows.filter(model="age alone")["note"].item() == "no input is left"
    assert rows.filter(model="age and sex")["note"].item() == "no input is left"
    assert rows.filter(model="vendor")["note"].item().startswith("not applicable")


def test_prompts_and_their_examples_hold_only_the_levels_categories(run):
    _, prompts = run
    levels = [
        [r for prompt in prompts[n : n + 150] for r in records(prompt)] for n in range(0, 600, 150)
    ]
    seen = [
        {name: {r[name] for r in rs if name in r} for name in ("age", "race", "sex")}
        for rs in levels
    ]
    assert seen[0]["race"] == set(RACES)
    assert seen[1]["race"] == {"White", "Black", "Asian", "Hispanic", "Other"}
    assert ("60 to under 70" in seen[1]["age"], seen[1]["sex"]) == (True, set())
    assert seen[2] == {
        "age": {"under 50", "50 and over"},
        "race": {"White", "Other or unknown"},
        "sex": set(),
    }
    assert not any(seen[3].values())


def test_small_groups_are_counted_and_audits_keep_the_true_attributes(run):
    evaluation, _ = run
    results, sizes = evaluation.exact_results, TABLE.select(pl.len().over("age", "race", "sex"))
    for size in 5, 11:
        shares = results.filter(metric=f"share_in_groups_under_{size}")["estimate"]
        assert (shares[0], shares[3]) == ((sizes["len"] < size).mean(), 0)
    by_sex = results.filter(
        analysis="privacy_subgroup", model="logistic", attribute="sex", stratum="3"
    )
    assert by_sex["group", "n"].rows() == [("F", 450), ("M", 450)]
    assert "identified" not in evaluation.report.html


@pytest.mark.slow
def test_the_overall_test_keeps_its_level_with_returning_patients():
    rejected = []
    for seed in range(300):
        random = np.random.default_rng(seed)
        signal, own = random.normal(size=200), random.normal(size=(4, 200))
        truth = (random.random(200) < expit(signal - 0.7)).repeat(3)
        scores = expit((signal + 0.5 * own).repeat(3, axis=1) + random.normal(0, 0.1, (4, 600)))
        cohort, predictions = assembled(truth, {"m": scores[0]}, patient=np.arange(200).repeat(3))
        table = predictions.table
        others = {
            f"privacy: {n}": table.with_columns(score=scores[n][table["row"]]) for n in (1, 2, 3)
        }
        judged = Judged(
            cohort, predictions.with_variants(others), AuditSettings(resamples=50, min_cell=0), 0
        )
        rejected += [
            row["p_value"] < 0.05 for row in variants(judged) if row["metric"] == "auroc_differs"
        ]
    assert len(rejected) == 300
    assert 0.01 <= np.mean(rejected) <= 0.08


@pytest.mark.parametrize("name", [name for name, steps in shipped().items() if 1 in steps])
def test_shipped_hierarchies_have_the_papers_sizes(name):
    steps = shipped()[name]
    sizes = [len(steps[level]) + isinstance(steps[level], list) for level in (1, 2)]
    assert (4 <= sizes[0] <= 8, sizes[1]) == (True, 2)


@pytest.mark.parametrize(
    ("hierarchy", "value", "fine", "coarse"),
    [
        ("age", 50.0, "50 to under 60", "50 and over"),
        ("age", "[40-50)", "40 to under 50", "under 50"),
        ("age", "> 89", "80 and over", "50 and over"),
        ("age", "<18", "under 30", "under 50"),
        ("race", "Caucasian", "White", "White"),
        ("race", "White, non-Hispanic", "White", "White"),
        ("race", "WHITE - OTHER EUROPEAN", "White", "White"),
        ("race", "Non-white", "Other", "Other or unknown"),
        ("race", "AfricanAmerican", "Black", "Other or unknown"),
        ("race", "ASIAN - ASIAN INDIAN", "Asian", "Other or unknown"),
        (
            "race",
            "Native Hawaiian or Other Pacific Islander",
            "Indigenous or Pacific Islander",
            "Other or unknown",
        ),
        ("ethnicity", "Not Hispanic or Latino", "Not Hispanic", "Other or unknown"),
        *(
            ("ethnicity", value, "Not Hispanic", "Other or unknown")
            for value in (
                "NOT_HISPANIC",
                "NonHispanic",
                "Not of Hispanic, Latino/a, or Spanish origin",
                "Not Spanish/Hispanic/Latino",
            )
        ),
        ("race", "White, not of Hispanic origin", "White", "White"),
        ("race", "Non-Hispanic Black", "Black", "Other or unknown"),
        ("race", "Middle Eastern or North African", "Other", "Other or unknown"),
        ("insurance", "Private (non-government)", "Private", "Other or unknown"),
        ("insurance", "Self-insured employer", "Private", "Other or unknown"),
        ("age", "Under 30", "under 30", "under 50"),
        ({"2": (50,)}, 60.0, "50 and over", "50 and over"),
        ("ethnicity", "Hispanic or Latino", "Hispanic", "Hispanic"),
        ("insurance", "Medicare Advantage HMO", "Medicare", "Public"),
        ("insurance", "Self Pay", "Uninsured", "Other or unknown"),
        ("deprivation", 100.0, "81 and over", "51 and over"),
        ({"1": {"a": ("1", "2")}, "2": (2.5,)}, 2.0, "a", "under 2.5"),
    ],
)
def test_values_find_their_categories(hierarchy, value, fine, coarse):
    assert [categories([value], hierarchy, level)[0] for level in (1, 2)] == [fine, coarse]


@pytest.mark.parametrize(
    ("values", "hierarchy", "message"),
    [
        (["18-44", "45-64"], "age", "lie across a cut"),
        ([20_000.0], "age", "outside 0 to 130"),
        (["45 days"], "age", "no number or band"),
        (["65 and up"], "age", "lie across a cut"),
        (["Non-Medicare"], "insurance", "no known insurance"),
        (["adult"], "age", "no number or band"),
        ([1.0, 2.0], "race", "no known race"),
        ([1.0, 10.0], "deprivation", "deprivation-decile"),
        (["a"], {"1": {"x": ("b",)}}, "none of the values"),
        (["a"], {"1": {"x": ("a",), "y": ("A",)}}, "two categories"),
    ],
)
def test_values_that_fit_no_hierarchy_are_refused(values, hierarchy, message):
    with pytest.raises(InputError, match=message):
        categories(values, hierarchy, 1)


def test_demographics_are_found_by_name():
    names = ["Age", "patientAge", "gender", "payer_code", "adi_rank", "stage", "dosage", "radius"]
    found = ["age", "age", "sex", "insurance", "deprivation", None, None, None]
    assert [usual_hierarchy(name) for name in names] == found
    for name in "birth_year", "is_hispanic", "gestational_age", "age65":
        with pytest.raises(InputError, match="may be a demographic"):
            usual_hierarchy(name)


@pytest.mark.parametrize(
    ("privacy", "message"),
    [
        ({"levels": [2, 3]}, "give 0"),
        ({"demographics": {"agee": "age"}}, "Did you mean 'age'"),
        ({"demographics": {"age": "agee"}}, "no hierarchy 'agee'"),
        ({"demographics": dict.fromkeys(["age", "race", "sex"], "keep")}, "no input is named"),
    ],
)
def test_bad_settings_are_named(privacy, message):
    with pytest.raises(InputError, match=message):
        wardlight.run(study(privacy, m={"kind": "logistic"}))
