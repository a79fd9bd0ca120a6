"""Deaths that the records cannot hold are not counted as survival."""

import re
from datetime import date, timedelta
from random import Random

import polars as pl
import pytest

from tests.ehr.building import cohort_of
from tests.ehr.omop_tables import (
    ADMITTED,
    build_omop_cohort,
    get_outcomes,
    make_death,
    make_tables,
    make_visit,
)
from wardlight import InputError

TASK = {"name": "mortality-180d", "inputs": ["age"], "history": "none"}
LAST_DAY = 1400


def make_hospital(seed, *, lag_days=0, late_share=1.0):
    """A fifth of the patients die. `late_share` of the last `lag_days`' deaths are unreported."""
    random = Random(seed)
    visits = []
    deaths = []
    for person_id in range(1, 2001):
        day = random.randrange(LAST_DAY)
        visits.append(make_visit(person_id, day=day))
        death_day = day + random.randrange(4, 120)
        is_reported = death_day <= LAST_DAY - lag_days or random.random() > late_share
        if random.random() < 0.2 and death_day <= LAST_DAY and is_reported:
            deaths.append(make_death(person_id, death_day))
    return make_tables(visits, death=deaths)


@pytest.mark.parametrize(("lag_days", "late_share"), [(150, 1.0), (400, 0.85)])
def test_late_deaths_are_refused_with_an_end_that_restores_the_rate(lag_days, late_share):
    tables = make_hospital(0, lag_days=lag_days, late_share=late_share)
    with pytest.raises(InputError, match=r"not yet reported.*data\.ends") as error:
        cohort_of("omop", tables, TASK)
    ends = date.fromisoformat(re.findall(r"\d{4}-\d\d-\d\d", str(error.value))[-1])
    expected_end = ADMITTED.date() + timedelta(days=LAST_DAY - lag_days)
    assert -90 < (ends - expected_end).days < 30  # an early end only costs rows
    cohort = cohort_of("omop", tables, TASK, ends=ends)
    assert cohort.truth.to_series().mean() == pytest.approx(0.2, abs=0.025)


@pytest.mark.parametrize("seed", range(3))
def test_complete_deaths_are_accepted(seed):
    cohort = cohort_of("omop", make_hospital(seed), TASK)
    assert cohort.truth.to_series().mean() == pytest.approx(0.2, abs=0.025)


def test_death_after_discharge_is_refused_without_a_death_table():
    tables = make_tables([make_visit(1, discharged_to_concept_id=4216643), make_visit(2)])
    with pytest.raises(InputError, match=r"no table `death`.*data\.tables\.death"):
        build_omop_cohort(tables, TASK)
    tables["death"] = pl.DataFrame([make_death(1, 3)]).clear()
    assert get_outcomes(build_omop_cohort(tables, TASK)) == [(1, True), (2, False)]


@pytest.mark.parametrize("task", ["mortality-180d", "readmission-30d"])
def test_death_table_that_lists_the_living_is_refused(task):
    visits = [make_visit(person_id) for person_id in range(1, 41)]
    deaths = [make_death(person_id, 30 if person_id < 6 else None) for person_id in range(1, 41)]
    with pytest.raises(InputError, match="Remove the rows of living patients"):
        build_omop_cohort(make_tables(visits, death=deaths), task)
    cohort = build_omop_cohort(make_tables(visits, death=deaths[:5]), task)
    assert len(get_outcomes(cohort)) == 40
