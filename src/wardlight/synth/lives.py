"""People, and the visits that their illnesses bring about. Times are days from the first day."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import expit

from wardlight.base.arrays import Bools, Floats
from wardlight.synth import truth
from wardlight.synth.likeness import Likeness
from wardlight.synth.medicine import ACUTE, CHRONIC

RACES = {"White": 0.66, truth.UNDERSERVED: 0.22, "Asian": 0.119, truth.TOO_SMALL: 0.001}
PAYERS = ("Commercial", "Medicaid", "Medicare")

_MOST_STAYS = 25
_USUAL_DEATHS = 0.1  # the share of patients who die unless a likeness says otherwise
_HOSPITAL_VISITS = 2.6  # for each patient


@dataclass(frozen=True, eq=False)
class Lives:
    people: pl.DataFrame
    onsets: Floats  # a row for each person and a column for each chronic illness; inf for never
    visits: pl.DataFrame  # `person` is a position among the people, and `visit` among the visits


def live(count: int, like: Likeness, random: np.random.Generator, drift: float) -> Lives:
    people, onsets = _people(count, like, random)
    stays = _stays(people, onsets, like, random, drift)
    fatal = stays.filter("died").select("person", died_in_stay="ended")
    people = people.join(fatal, "person", "left", maintain_order="left").with_columns(
        death=pl.min_horizontal("death", "died_in_stay")
    )
    arrivals = stays.filter("urgent").select(
        "person", "acute", "burden", "illness",
        kind=pl.lit("emergency"), began=pl.col("began") - 0.2, ended="began",
    )  # fmt: skip
    visits = pl.concat(
        [stays, arrivals, _brief(people, onsets, stays, like, random)], how="diagonal"
    )
    visits = visits.sort("person", "began").with_row_index("visit")
    return Lives(people, onsets, visits.with_columns(people["site"][visits["person"]]))


def _people(count: int, like: Likeness, random: np.random.Generator) -> tuple[pl.DataFrame, Floats]:
    age = random.normal(54, 18, count).clip(18, 94)
    frailty = random.normal(size=count)
    odds = (
        np.log([illness.share for illness in CHRONIC])
        + (0.035 * (age - 60) + 0.6 * frailty)[:, None]
    )
    onsets = random.uniform(-truth.DAYS, truth.DAYS, odds.shape)
    onsets[random.random(odds.shape) > 1.3 * expit(odds)] = np.inf
    joined = np.where(random.random(count) < 0.7, 0, random.integers(0, truth.DAYS - 400, count))
    leaves = random.random(count) < truth.LEAVING_SHARE
    left = np.where(leaves, random.integers(joined + 30, truth.DAYS), truth.DAYS)
    burden = _burden(onsets, np.full(count, truth.DAYS / 2))
    hazard = _mortality(like) * 1.1e-5 * np.exp(0.05 * (age - 60) + 0.7 * burden + 0.3 * frailty)
    payer = np.where(age > 62, 2, random.random(count) < 0.25)
    people = pl.DataFrame(
        {
            "person": np.arange(count),
            "age": age,
            "frailty": frailty,
            "is_female": random.random(count) < 0.52,
            "race": random.choice(list(RACES), count, p=list(RACES.values())),
            "is_hispanic": random.random(count) < 0.15,
            "site": random.choice(len(truth.SITES), count, p=[0.4, 0.25, 0.2, 0.15]),
            "payer": payer,
            "unsupported": random.random(count) < 0.25,
            "joined": joined.astype(np.float64),
            "left": left.astype(np.float64),
            "death": joined + 1 + random.exponential(1 / hazard),
        }
    )
    return people, onsets


def _mortality(like: Likeness) -> float:
    return 1.0 if like.deaths is None else max(like.deaths, 0.01) / _USUAL_DEATHS


def _burden(onsets: Floats, day: Floats) -> Floats:
    return np.asarray((onsets < day[:, None]) @ np.array([illness.burden for illness in CHRONIC]))


def _stays(
    people: pl.DataFrame, onsets: Floats, like: Likeness, random: np.random.Generator, drift: float
) -> pl.DataFrame:
    """A stay comes within 30 days of the last only as its readmission, so that risk is exact."""
    each = {column.name: column.to_numpy() for column in people}
    rate = min(1, like.visits / Likeness.visits) * 2.6e-4
    rate *= np.exp(0.5 * _burden(onsets, each["joined"]) + 0.3 * each["frailty"])
    person, began = each["person"], each["joined"] + 1 + random.exponential(1 / rate)
    rounds = []
    for earlier in range(_MOST_STAYS):
        days = random.lognormal(1.0, 0.6, len(person)).clip(0.5, 40)
        acute = random.normal(size=len(person))
        ended = began + days * np.exp(0.25 * acute)
        happens = ended < np.minimum(each["left"], each["death"])[person]
        person, began, ended, acute = (column[happens] for column in (person, began, ended, acute))
        own = {name: column[person] for name, column in each.items()}
        stay = _stay(
            own, began, ended, acute, _burden(onsets[person], began), earlier, like, random, drift
        )
        rounds.append(stay)
        soon, later = random.uniform(1, 29, len(person)), 32 + random.exponential(1 / rate[person])
        lives = ~stay["died"].to_numpy()
        person, began = person[lives], (ended + np.where(stay["returns"], soon, later))[lives]
    return pl.concat(rounds)


def _stay(
    own: dict[str, Floats],
    began: Floats,
    ended: Floats,
    acute: Floats,
    burden: Floats,
    earlier: int,
    like: Likeness,
    random: np.random.Generator,
    drift: float,
) -> pl.DataFrame:
    def chance(odds: Floats) -> Bools:
        return np.asarray(random.random(len(began)) < expit(odds))

    illness = random.choice(len(ACUTE), len(began), p=[each.share for each in ACUTE])
    gravity = np.array([each.burden for each in ACUTE])[illness]
    aged, length = (own["age"] + began / 365 - 65) / 10, np.log((ended - began) / 3)
    dying = -4.6 + np.log(_mortality(like)) + 1.1 * acute + 0.4 * burden + 0.3 * aged + gravity
    is_underserved = own["race"] == truth.UNDERSERVED
    in_icu = chance(-2 + 1.3 * acute + gravity)
    ventilating = (
        -1.2 + 0.4 * burden + 0.1 * aged + 0.3 * acute + truth.TREATMENT_GAP * is_underserved
    )
    intensity = np.where(chance(ventilating), 0, 2 - chance(-0.3 + 0.2 * burden))
    intensity = np.where(in_icu & (ended - began > 2.25), intensity, 2)
    dying += np.append(list(truth.INTENSITIES.values()), 0)[intensity]
    treating = (
        -1.2 + 0.5 * burden + 0.2 * aged + 0.4 * length + truth.TREATMENT_GAP * is_underserved
    )
    has_drifted = began >= (truth.DRIFT_FROM - truth.FIRST_DAY).days
    returning = -2.7 + 0.55 * burden + 0.35 * acute + 0.1 * aged + 0.3 * length + gravity
    returning += 0.12 * min(earlier, 4) + truth.NOTE_EFFECT * own["unsupported"]
    returning += drift * has_drifted
    treated = chance(treating)
    denying = -2.6 + 0.9 * (own["payer"] == 1) - 0.7 * length - 0.4 * acute
    return pl.DataFrame(
        {
            "person": own["person"],
            "kind": pl.repeat("inpatient", len(began), eager=True),
            "began": began,
            "ended": ended,
            "acute": acute + 1,
            "burden": burden,
            "illness": illness,
            "urgent": chance(1.2 + 0.6 * acute),
            "icu": in_icu,
            "intensity": intensity,
            "died": chance(dying),
            "death_risk": expit(dying),
            "treated": treated,
            "propensity": expit(treating),
            "risk_if_untreated": expit(returning),
            "risk_if_treated": expit(returning + truth.TREATMENT_EFFECT),
            "readmission_risk": expit(returning + truth.TREATMENT_EFFECT * treated),
            "returns": chance(returning + truth.TREATMENT_EFFECT * treated),
            "denial_risk": expit(denying),
            "denied": chance(denying),
        }
    )


def _brief(
    people: pl.DataFrame,
    onsets: Floats,
    stays: pl.DataFrame,
    like: Likeness,
    random: np.random.Generator,
) -> pl.DataFrame:
    """Clinic visits, and emergency visits from which people go home."""
    joined = people["joined"].to_numpy()
    followed = (
        people.select(pl.min_horizontal("left", "death")).to_series().to_numpy() - joined - 1
    ).clip(0)
    need = followed * np.exp(0.25 * _burden(onsets, joined))
    usual = max(like.visits - _HOSPITAL_VISITS * min(1, like.visits / Likeness.visits), 0) * 1.09
    person = np.repeat(people["person"], random.poisson(usual * need / (need.mean() or 1)))
    began = np.floor(joined[person] + followed[person] * random.random(len(person)))
    began += random.uniform(0.3, 0.7, len(person))
    is_emergency = random.random(len(person)) < 0.06
    visits = pl.DataFrame(
        {
            "person": person,
            "kind": np.where(is_emergency, "emergency", "outpatient"),
            "began": began,
            "ended": began + np.where(is_emergency, 0.2, 0.02),
            "acute": is_emergency * random.normal(0, 0.7, len(person)),
            "burden": _burden(onsets[person], began),
        }
    )
    away = stays.select("person", since=pl.col("began") - 0.5, until="ended").sort(
        "person", "since"
    )
    visits = visits.sort("person", "began").join_asof(
        away, left_on="began", right_on="since", by="person", check_sortedness=False
    )
    return visits.filter((pl.col("began") > pl.col("until")).fill_null(True)).drop("since", "until")
