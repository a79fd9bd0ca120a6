import numpy as np
import polars as pl
import pytest

import wardlight
from tests.study.factories import build_cohort, make_scores
from wardlight import InputError


def make_repeated_scores(patient_count, mean_rows, is_outcome_constant=True):
    """Return shuffled scores of patients who are numbered from 1 in the column `ref`."""
    rng = np.random.default_rng(0)
    patients = np.repeat(np.arange(patient_count), 1 + rng.poisson(mean_rows - 1, patient_count))
    patients = rng.permutation(patients)
    log_odds = rng.normal(-1, 1, patient_count)[patients] + rng.normal(0, 0.4, len(patients))
    risk = 1 / (1 + np.exp(-log_odds))
    died = rng.random(len(patients)) < risk
    if is_outcome_constant:
        died = (rng.random(patient_count) < 0.3)[patients]
    return pl.DataFrame({"ref": patients + 1, "risk": risk, "died": died})


@pytest.mark.parametrize("is_outcome_constant", [True, False])
@pytest.mark.parametrize(("patient_count", "mean_rows"), [(300, 2), (200, 30), (50, 200)])
@pytest.mark.parametrize("reference", [pl.col("ref"), pl.format("k-{}", "ref")])
def test_repeated_patients_are_refused(reference, patient_count, mean_rows, is_outcome_constant):
    table = make_repeated_scores(patient_count, mean_rows, is_outcome_constant)
    table = table.with_columns(ref=reference)
    with pytest.raises(InputError, match=r"--patient 'ref'.*'none'"):
        build_cohort(table)
    assert len(set(build_cohort(table, patient="ref").patients)) == patient_count


@pytest.mark.parametrize("name", ["record_id", "unit", "patientunitstayid"])
def test_constant_outcome_overrides_header(name):
    with pytest.raises(InputError, match=f"--patient '{name}'"):
        build_cohort(make_repeated_scores(100, 24).rename({"ref": name}))


@pytest.mark.parametrize("name", ["hospital_number", "unit_no"])
def test_correlated_scores_override_header(name):
    table = make_repeated_scores(300, 5, is_outcome_constant=False).rename({"ref": name})
    with pytest.raises(InputError, match=f"--patient '{name}'"):
        build_cohort(table)


def test_patients_with_skewed_row_counts_are_refused():
    table = make_repeated_scores(200, 400)
    limit = pl.when(pl.col("ref") % 10 == 0).then(300).otherwise(8)
    with pytest.raises(InputError, match="--patient 'ref'"):
        build_cohort(table.filter(pl.int_range(pl.len()).over("ref") < limit))


@pytest.mark.parametrize("name", ["centre", "drg", "icd10"])
def test_category_with_its_own_risk_is_accepted(name):
    assert build_cohort(make_repeated_scores(40, 20, False).rename({"ref": name}))


def test_constant_sex_reveals_patients_with_independent_scores():
    rng = np.random.default_rng(1)
    patients = rng.integers(300, size=400)
    table = make_scores().with_columns(
        ref=patients, x=pl.Series(rng.choice(["F", "M"], 300)[patients])
    )
    with pytest.raises(InputError, match="--patient 'ref'"):
        build_cohort(table)


def test_serial_format_reveals_patients_with_independent_scores():
    table = make_scores().with_columns(ref=np.arange(400) // 5 * 37 + 4_100_000)
    with pytest.raises(InputError, match="--patient 'ref'"):
        build_cohort(table)


@pytest.mark.parametrize("seed", range(5))
def test_predictors_and_sites_are_not_patients(seed):
    rng = np.random.default_rng(seed)
    points = rng.binomial(60, 0.3, 3000)
    pulse = rng.integers(40, 160, 3000)
    centre = rng.integers(60, size=3000)
    log_odds = (points - 25) / 3 + pulse / 60 - 1 + rng.normal(0, 0.3, 60)[centre]
    risk = 1 / (1 + np.exp(-log_odds))
    table = pl.DataFrame({"a": points, "b": pulse, "c": centre, "d": centre // 6, "risk": risk})
    assert len(build_cohort(table.with_columns(died=rng.random(3000) < risk))) == 3000


def test_init_asks_for_repeated_patients(tmp_path):
    make_repeated_scores(100, 24).write_csv(tmp_path / "scores.csv")
    study = wardlight.init(tmp_path / "scores.csv", outcome="died", out=tmp_path / "study.yaml")
    assert "Candidates: [ref]\n  patient: FILL_IN" in study.read_text()
