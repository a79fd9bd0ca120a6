"""Reconciles dates of death with each other and with later visits."""

import polars as pl

from wardlight.ehr.clock import DAY, span
from wardlight.ehr.codes import Codes
from wardlight.ehr.sieve import Sieve
from wardlight.ehr.task import Definition

UNDATED_DEATH = "The patient's date of death is missing, impossible or disproved by a later stay"
CONFLICTING_DEATHS = "The patient has dates of death both within and after the horizon"


def drop_unknown_deaths(
    rows: pl.DataFrame, patients: pl.DataFrame, codes: Codes, task: Definition, sieve: Sieve
) -> pl.DataFrame:
    """Exclude and count the rows whose outcome or eligibility depends on an unknown death date."""
    if task.labels is not None:
        return rows
    if task.is_about_the_stay or task.at == "end":
        # A quantity or a claim is known however the stay ended, but a discharge must be a live one.
        depends_on_survival = task.at == "end" or _includes(codes, task.resolved_by, "STAY")
        is_unknown = pl.col("settled").is_not_null() & pl.col("died").is_null()
        rows = sieve.drop(rows, is_unknown & depends_on_survival, UNDATED_DEATH)
    if task.is_about_the_stay or not _includes(codes, task.outcome, "DEATH", "STAY//died"):
        return rows
    # Keeping such a patient's early rows, which are known non-events, would lower the event rate.
    deaths = patients.select("pid", "has_undated_death", "latest_death")
    rows = rows.join(deaths, "pid", maintain_order="left")
    rows = sieve.drop(rows, pl.col("has_undated_death"), UNDATED_DEATH)
    horizon_end = pl.col("t") + span(str(task.horizon))
    is_conflicting = (pl.col("died_on") <= horizon_end) & (
        pl.col("latest_death") // DAY > horizon_end // DAY
    )
    return sieve.drop(rows, is_conflicting, CONFLICTING_DEATHS).drop(deaths.columns[1:])


def _includes(codes: Codes, patterns: tuple[str, ...], *derived_codes: str) -> bool:
    return bool(codes.matching(patterns).is_in(codes.matching(derived_codes).implode()).any())
