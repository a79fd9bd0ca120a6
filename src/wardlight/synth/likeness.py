"""The common codes and volumes of a database: totals over many patients, and nothing of one."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from wardlight.base.errors import InputError
from wardlight.base.progress import track
from wardlight.ehr.records import Records

MORE_PATIENTS_THAN = 100
OWN_IDS_FROM = 2_000_000_000  # the CDM leaves these to each site
DOMAINS = {
    "condition_occurrence": "Condition",
    "drug_exposure": "Drug",
    "procedure_occurrence": "Procedure",
    "measurement": "Measurement",
    "observation": "Observation",
}


class TooFewPatientsError(InputError):
    pass


@dataclass(frozen=True, eq=False)
class Likeness:
    codes: (
        pl.DataFrame
    )  # domain, concept, name, share of patients, rows for each of those, mean, sd
    visits: float = 17.0  # for each patient
    deaths: float | None = None  # the share of patients

    @classmethod
    def usual(cls) -> Self:
        """A long tail of codes that mean nothing."""
        counts = {"Condition": 600, "Drug": 400, "Procedure": 200, "Observation": 40}
        rank = np.concatenate([np.arange(1, count + 1) for count in counts.values()])
        codes = pl.DataFrame(
            {"domain": np.repeat(list(counts), list(counts.values())), "rank": rank}
        )
        return cls(
            codes.select(
                "domain",
                concept=OWN_IDS_FROM + 100_000 + pl.int_range(pl.len()),
                name=pl.format("Minor {} {}", pl.col("domain").str.to_lowercase(), "rank"),
                share=2 / (pl.col("rank") + 5),
                rows=1.5,
                mean=pl.lit(None, pl.Float64),
                sd=pl.lit(None, pl.Float64),
            )
        )

    @classmethod
    def of(cls, records: Records) -> Self:
        patients = len(records.patients)
        if patients <= MORE_PATIENTS_THAN:
            raise TooFewPatientsError(
                f"A database must have over {MORE_PATIENTS_THAN} patients to be imitated, so that "
                "none can be recognised."
            )
        common, visits, deaths = common_codes(records)
        concept = pl.col("code").str.extract(r"^OMOP//(\d+)$").cast(pl.Int64)
        codes = (
            common.filter(pl.col("origin").is_in(DOMAINS))
            .with_columns(concept=concept)
            .drop_nulls("concept")
            .sort("concept", "origin")
            .select(
                pl.col("origin").replace_strict(DOMAINS).alias("domain"),
                "concept",
                pl.coalesce("name", pl.format("Concept {}", "concept")),
                *("share", "rows", "mean", "sd"),
            )
        )
        dying = round(deaths / patients, 2) if deaths > MORE_PATIENTS_THAN else None
        return cls(codes, round(visits / patients, 1), dying)


def common_codes(records: Records) -> tuple[pl.DataFrame, int, int]:
    """The codes that many patients have, and the number of visits and of deaths."""
    sums, visits, deaths = [], 0, 0
    for number in track(range(records.parts), "Counting codes"):
        part = records.load(number)
        visits += len(part.visits.filter(pl.col("visit") == pl.col("stay")))
        deaths += part.patients["died_on"].count()
        sums.append(records.engine.frame(_SUMS))
    totals = (
        pl.concat(sums)
        .group_by("origin", "id")
        .agg(pl.exclude("max_square").sum(), pl.col("max_square").max())
    )
    # An extreme value that dominates the sums could be recovered from the mean and SD.
    is_dominated = pl.col("max_square") > pl.col("squares") / 2
    has_values = (pl.col("valued") > MORE_PATIENTS_THAN) & ~is_dominated
    mean = pl.col("total") / pl.col("valued")
    codes = (
        totals.filter(pl.col("patients") > MORE_PATIENTS_THAN)
        .join(records.codes.table.select("id", "code", "name"), "id")
        .select(
            *("origin", "id", "code", "name"),
            share=pl.col("patients") / len(records.patients),
            rows=pl.col("n") / pl.col("patients"),
            mean=pl.when(has_values).then(mean),
            sd=pl.when(has_values).then(
                (pl.col("squares") / pl.col("valued") - mean**2).clip(0).sqrt()
            ),
        )
    )
    return codes.with_columns(pl.col(pl.Float64).round_sig_figs(2)), visits, deaths


# Each patient counts once in a mean, however many values they have.
_SUMS = """
SELECT origin, code AS id, count(*) AS patients, CAST(sum(n) AS BIGINT) AS n,
       count(mean) AS valued, sum(mean) AS total, sum(square) AS squares, max(square) AS max_square
FROM (SELECT origin, code, pid, count(*) AS n, avg(value) AS mean, avg(value * value) AS square
      FROM facts WHERE origin IS NOT NULL GROUP BY origin, code, pid) by_patient
GROUP BY origin, code
"""
