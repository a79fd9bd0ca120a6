"""Time-stamped scores with known truth."""

import json
from datetime import datetime, timedelta

import numpy as np
import polars as pl
from scipy.special import expit

START = datetime(2021, 1, 1)
COLUMNS = {"score": "risk", "time": "at", "patient": "mrn"}
LABELLED = {**COLUMNS, "outcome": "back", "horizon": "30 days", "resamples": 64}


def after(days):
    return (
        pl.Series((np.asarray(days) * 86_400).round() * 1e6).cast(pl.Int64).cast(pl.Duration("us"))
        + START
    )


def discharges(rng, rows, days=730, *, base=-2.0, each=1.0, shift=0.0, slope=1.0, since=365):
    """True risks until day `since`; then the log odds `shift`, and follow the score by `slope`.

    A patient has `each` rows on average, close in time and alike in risk, inputs and outcome.
    """
    patient = np.arange(rows) if each == 1 else rng.integers(0, int(rows / each), rows)
    share = 0.0 if each == 1 else 0.7

    def alike():
        return share * rng.normal(size=rows)[patient] + (1 - share**2) ** 0.5 * rng.normal(
            size=rows
        )

    day = (rng.uniform(0, days, rows)[patient] + rng.exponential(20, rows)) % days
    sickness, is_late = 1.2 * alike(), day >= since
    odds = base + np.where(is_late, shift + slope * sickness, sickness)
    lot = np.where(rng.random(rows) < share, rng.random(rows)[patient], rng.random(rows))
    codes = pl.Series(np.minimum(rng.zipf(1.4, (rows, 4)), 400)[patient]).arr.to_list()
    return pl.DataFrame(
        {
            "mrn": pl.Series(patient).cast(pl.String).str.zfill(7),
            "at": after(day),
            "risk": expit(base + sickness),
            "back": lot < expit(odds),
            "temperature": (37 + 0.6 * alike()).round(1),
            "sodium": np.where(rng.random(rows) < 0.1, np.nan, (139 + 4 * alike()).round()),
            "sex": rng.choice(["F", "M"], rows)[patient],
            "dx": codes.list.eval("C" + pl.element().cast(pl.String)).list.join(";"),
        },
        nan_to_null=True,
    )


def ward(rng, encounters, days=365):
    """A score every 4 hours that rises towards sepsis and goes on after it, and the events."""
    lengths = rng.integers(3, 30, encounters)
    stay, step = (
        np.repeat(np.arange(encounters), lengths),
        np.concatenate([*map(np.arange, lengths)]),
    )
    admitted, frailty = rng.uniform(0, days, encounters), rng.normal(size=encounters)
    is_septic = rng.random(encounters) < expit(-2 + frailty)
    onset = np.where(is_septic, rng.uniform(0.1, lengths - 1) / 6, np.inf)
    nearness = np.exp(-np.abs(onset[stay] - step / 6))
    risk = expit(-3 + 0.7 * frailty[stay] + 2 * nearness + 0.6 * rng.normal(size=len(stay)))
    stays = pl.DataFrame(
        {
            "Id": [f"P{each:06}" for each in rng.integers(0, encounters, encounters)],
            "Stay": [f"S{each:06}" for each in range(encounters)],
        }
    )
    scores = stays[stay].with_columns(
        Time=after(admitted[stay] + step / 6),
        Score=risk.round(4),
        Age=rng.integers(18, 95, encounters)[stay],
    )
    events = stays.filter(is_septic).with_columns(
        Type=pl.lit("Sepsis"), EventTime=after((admitted + onset)[is_septic]), Value=1.0
    )
    others = stays.with_columns(
        Type=pl.lit("Discharge"),
        EventTime=after(admitted + lengths / 6),
        Value=pl.lit(None, pl.Float64),
    )
    return scores, pl.concat([events, others])


def as_seismometer(folder, scores, events, window=24, offset=0, thresholds=(0.2,)):
    """Writes the files that seismometer reads, and gives its configuration's path."""
    (folder / "data").mkdir()
    scores.write_parquet(folder / "data/scores.parquet")
    events.write_parquet(folder / "data/events.parquet")
    metadata = {"modelname": "Sepsis model", "thresholds": thresholds}
    (folder / "data/metadata.json").write_text(json.dumps(metadata))
    target = {"source": "Sepsis", "window_hr": window, "offset_hr": offset, "usage": "target"}
    usage = {
        "context_id": "Stay",
        "primary_target": "Sepsis",
        "cohorts": [{"source": "Age", "splits": [50]}],
        "events": [target],
    }
    (folder / "usage.yml").write_text(json.dumps({"data_usage": usage}))
    (folder / "config.yml").write_text(
        "other_info:\n  usage_config: usage.yml\n  prediction_definition: none.yml\n"
        "  event_definition: none.yml\n  info_dir: info\n  data_dir: data\n"
    )
    return folder / "config.yml"


def day(number):
    return (START + timedelta(days=number)).date()
