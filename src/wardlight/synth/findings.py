"""What is recorded at each visit. A finding has a `visit`, `day`, `concept` and perhaps a value."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from wardlight.base.arrays import Floats, Ints
from wardlight.synth import truth
from wardlight.synth.lives import Lives
from wardlight.synth.medicine import (
    ACUTE,
    CHRONIC,
    HEART_RATE,
    ICU_TESTS,
    LABS,
    TEMPERATURE,
    VITALS,
    Test,
)
from wardlight.synth.vocabulary import Vocabulary


def findings(
    lives: Lives, vocabulary: Vocabulary, random: np.random.Generator
) -> dict[str, pl.DataFrame]:
    """By domain."""
    parts = [
        *_illnesses(lives, vocabulary.ids, random),
        *_tests(lives, random),
        _tail(lives, vocabulary, random),
    ]
    every = pl.concat(parts, how="diagonal_relaxed")
    every = every.with_columns(lives.visits["site"][every["visit"]])
    is_unrecorded = (pl.col("domain") == "Observation") & (
        pl.col("site") == truth.SITES.index(truth.SITE_WITHOUT_OBSERVATIONS)
    )
    every = every.filter(~is_unrecorded).sort("visit", maintain_order=True)
    return {
        str(domain): rows for (domain,), rows in every.partition_by("domain", as_dict=True).items()
    }


def _found(
    domain: str, visit: Ints, day: Floats, concept: Ints | int, **more: object
) -> pl.DataFrame:
    frame = pl.DataFrame({"visit": visit.astype(np.int64), "day": day, "concept": concept, **more})
    return frame.with_columns(domain=pl.lit(domain))


def _illnesses(
    lives: Lives, ids: dict[str, int], random: np.random.Generator
) -> Iterator[pl.DataFrame]:
    """A chronic illness is coded at most stays and at some other visits."""
    visits = lives.visits
    began, is_stay = visits["began"].to_numpy(), (visits["kind"] == "inpatient").to_numpy()
    has = lives.onsets[visits["person"]] < began[:, None]
    chronic = np.nonzero(has & (random.random(has.shape) < np.where(is_stay, 0.9, 0.3)[:, None]))
    acute = np.flatnonzero(is_stay), visits["illness"].filter(is_stay).to_numpy()
    for (visit, which), illnesses in ((chronic, CHRONIC), (acute, ACUTE)):
        name, icd, drug = np.array([[ids[i.name], ids[i.icd], ids[i.drug]] for i in illnesses])[
            which
        ].T
        yield _found("Condition", visit, began[visit], name, source=icd)
        given = random.random(len(visit)) < 0.7
        yield _found("Drug", visit[given], began[visit[given]] + 0.01, drug[given])
    length = (visits["ended"] - visits["began"]).to_numpy()
    for level, therapy in enumerate(truth.INTENSITIES):
        visit = np.flatnonzero(visits["intensity"].eq_missing(level))
        start = began[visit] + 0.1 * length[visit] + random.uniform(1.05, 1.95, len(visit))
        yield _found("Procedure", visit, start, ids[therapy])
    treated = np.flatnonzero(visits["treated"].fill_null(False))
    yield _found(
        "Procedure", treated, visits["ended"].to_numpy()[treated] - 0.01, ids[truth.TREATMENT]
    )


def _tests(lives: Lives, random: np.random.Generator) -> Iterator[pl.DataFrame]:
    """Vital signs on arrival and on each day of a stay; blood tests on most of those occasions.

    `ICU_TESTS` are measured once, on admission to the ICU.
    """
    visits = lives.visits
    rounds = np.ceil((visits["ended"] - visits["began"]).to_numpy()).astype(np.int64)
    visit = np.repeat(np.arange(len(visits)), rounds)
    nth = np.arange(len(visit)) - np.repeat(np.cumsum(rounds) - rounds, rounds)
    yield from _measured(VITALS, visits, visit, nth, 0.0, random)
    in_clinic = (visits["kind"] == "outpatient").to_numpy()[visit]
    drawn = random.random(len(visit)) < np.where(in_clinic, 0.42, 0.9)
    yield from _measured(LABS, visits, visit[drawn], nth[drawn], 0.015, random)
    icu = np.flatnonzero(visits["icu"].fill_null(False))
    icu_start = 0.1 * (visits["ended"] - visits["began"]).to_numpy()[icu]
    yield from _measured(ICU_TESTS, visits, icu, 0 * icu, icu_start + 0.015, random.spawn(1)[0])


def _measured(
    tests: Sequence[Test],
    visits: pl.DataFrame,
    visit: Ints,
    nth: Ints,
    wait: float | Floats,
    random: np.random.Generator,
) -> Iterator[pl.DataFrame]:
    began, acute, burden, site = (
        visits[name].to_numpy()[visit] for name in ("began", "acute", "burden", "site")
    )
    for test in tests:
        shift = test.when_acute * acute * 0.75**nth + test.when_burdened * burden
        value = (test.mean + test.sd * (shift + random.normal(size=len(visit)))).clip(test.mean / 5)
        value = value.clip(max=test.maximum)
        if test.concept == TEMPERATURE:
            value = np.where(
                site == truth.SITES.index(truth.FAHRENHEIT_SITE), value * 1.8 + 32, value
            )
        if test.concept == HEART_RATE:
            value[random.random(len(visit)) < truth.OUT_OF_RANGE_SHARE] *= 100
        value[random.random(len(visit)) < truth.SENTINEL_SHARE] = truth.SENTINEL
        yield _found(
            "Measurement", visit, began + nth + wait, test.concept, value=value.round(test.digits)
        )


def _tail(lives: Lives, vocabulary: Vocabulary, random: np.random.Generator) -> pl.DataFrame:
    """Codes that have nothing to do with any outcome, each at one of its patient's visits."""
    tail, person = vocabulary.tail, lives.visits["person"].to_numpy()
    _, first, count = np.unique(person, return_index=True, return_counts=True)
    having = random.binomial(len(first), tail["share"].to_numpy().clip(0, 1))
    code = np.repeat(np.arange(len(tail)), having)
    who = np.concatenate(
        [np.arange(0), *(random.choice(len(first), n, replace=False) for n in having)]
    )
    repeats = 1 + random.poisson(tail["rows"].to_numpy()[code] - 1)
    code, who = np.repeat(code, repeats), np.repeat(who, repeats)
    visit, rows = first[who] + random.integers(count[who]), tail[code]
    value = rows["mean"] + rows["sd"] * random.normal(size=len(rows))
    day = lives.visits["began"].to_numpy()[visit] + 0.01
    found = _found("", visit, day, rows["concept"].to_numpy(), value=value.round_sig_figs(3))
    return found.with_columns(rows["domain"])
