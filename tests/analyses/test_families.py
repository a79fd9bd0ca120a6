"""A verdict or adjusted p-value does not depend on the other questions of an audit."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.special import expit, logit

import wardlight
from tests import reports
from tests.audits import analysed, risks

pytestmark = pytest.mark.usefixtures("no_figures")

RNG = np.random.default_rng(3)
TRUTH, RISK = risks(RNG, 2500)
SEX = RNG.choice(["F", "M"], len(TRUTH))
WARD = RNG.choice(list("ABCD"), len(TRUTH))
SCORE = expit(logit(RISK) + 0.1 + 0.25 * (SEX == "F"))
KEY = [
    "analysis",
    "model",
    "versus",
    "attribute",
    "group",
    "reference",
    "label",
    "metric",
    "threshold",
]


def assert_tests_unchanged(baseline, extended):
    def select_tests(results):
        is_test = pl.col("verdict").is_not_null() | pl.col("p_adjusted").is_not_null()
        return results.filter(is_test).select(*KEY, "verdict", "p_adjusted")

    expected = select_tests(baseline)
    actual = select_tests(extended).join(expected, KEY, how="semi", nulls_equal=True)
    assert expected["p_adjusted"].min() < 0.5
    assert_frame_equal(actual, expected, check_row_order=False)


@pytest.mark.parametrize(
    "extension",
    [
        {"by": {"sex": SEX, "ward": WARD}},
        {"by": {"sex": SEX, "ward": WARD}, "intersections": [("sex", "ward")]},
        {"thresholds": [0.1, 0.2, 0.4]},
    ],
)
def test_adjusted_tests_are_unchanged_by_other_attributes_and_thresholds(extension):
    scores = {"m": SCORE, "other": RISK}
    settings = {"by": {"sex": SEX}, "thresholds": [0.2], "inputs": {"x": RISK}}  # x orders the rows
    assert_tests_unchanged(
        analysed(TRUTH, scores, **settings), analysed(TRUTH, scores, **settings | extension)
    )


def test_adjusted_tests_are_unchanged_by_another_model():
    assert_tests_unchanged(
        analysed(TRUTH, {"m": SCORE}, {"sex": SEX}),
        analysed(TRUTH, {"m": SCORE, "other": RISK}, {"sex": SEX}),
    )


def test_adjusted_tests_of_one_label_exclude_other_labels():
    study = reports.study(reports.reports(300, noise=0.2))
    study["audit"] = {"resamples": 50, "by": "sex", "min_cell": 0}
    tests = wardlight.run(study).results.filter(analysis="subgroup").drop_nulls("p_value")
    families = tests.group_by("label", "threshold").agg(
        pl.col("p_adjusted").min(), expected=(pl.col("p_value").min() * pl.len()).clip(0, 1)
    )
    assert families["label"].n_unique() > 3
    assert families["p_adjusted"].to_list() == pytest.approx(families["expected"].to_list())


@pytest.mark.parametrize("attributes", [[], ["gender"], ["ethnicity", "gender"]])
def test_apache_overprediction_is_serious_with_any_subgroups(shared, attributes):
    audit = wardlight.audit(
        shared / "data/eicu-demo/apachePatientResult.csv.gz",
        score="predictedhospitalmortality",
        exclude={"apacheversion": "IV"},
        missing="predictedhospitalmortality=-1",
        outcomes=shared / "data/eicu-demo/patient.csv.gz",
        on="patientunitstayid",
        outcome="hospitaldischargestatus",
        event="Expired",
        patient="uniquepid",
        by=attributes,
        resamples=50,
    )
    serious = [finding.text for finding in audit.findings if finding.severity == "serious"]
    expected = "risk. The ratio of observed to predicted events is 0.79 (95% CI 0.68 to 0.91)"
    assert any(expected in text for text in serious)
