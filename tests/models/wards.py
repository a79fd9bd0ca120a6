"""Small simulated cohorts, and short ways to fit models to them."""

from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import polars as pl
from pydantic import TypeAdapter
from scipy.special import expit

from wardlight.cohort import Cohort, Outcome, Source
from wardlight.cohort.splits import Fold, Plan, whole
from wardlight.models import ModelSpec, cross_fit

START = datetime(2020, 1, 1)
READERS = ["llm", "tfidf", "encoder"]
TINY = "google/bert_uncased_L-2_H-128_A-2"
CLASSES = ["home", "ward", "icu"]


def ward(size=600, seed=0):
    """A table whose `risk` is the true chance of `event`."""
    random = np.random.default_rng(seed)
    age, lactate = random.normal(65, 12, size), random.lognormal(0.5, 0.5, size)
    unit = random.choice(["Medical", "Surgical", "Cardiac"], size, p=[0.5, 0.3, 0.2])
    risk = expit(-1.6 + 0.09 * (age - 65) + 0.8 * np.log(lactate) + 1.2 * (unit == "Cardiac"))
    event = random.random(size) < risk
    return pl.DataFrame(
        {
            "patient": [f"p{number:06}" for number in range(size)],
            "time": [START + timedelta(hours=7 * number) for number in range(size)],
            "age": age,
            "lactate": pl.Series(np.where(random.random(size) < 0.1, np.nan, lactate)).fill_nan(
                None
            ),
            "unit": unit,
            "noise": random.normal(size=size),
            "risk": risk,
            "event": event,
            "destination": np.where(event, "icu", np.where(lactate > 1.7, "ward", "home")),
        }
    )


def noted(size=600, seed=0):
    """The same table with a note, which tells of the outcome nine times in ten."""
    table, random = ward(size, seed), np.random.default_rng(seed + 1)
    signs = {
        "home": ["Comfortable, with no shock.", "Walking well. No fever."],
        "ward": ["Mild fever overnight.", "Tired, with a fever but no shock."],
        "icu": ["In shock and drowsy.", "Mottled; shock is worsening."],
    }
    told = np.where(random.random(size) < 0.9, table["destination"], random.choice(CLASSES, size))
    notes = [
        f"Seen in bed {random.integers(40)}. {random.choice(signs[each])} Plan: review."
        for each in told
    ]
    return table.with_columns(note=pl.Series(notes))


def cohort_of(table, inputs=("age", "lactate", "unit", "noise"), scores=("risk",), classes=False):
    known = [c for c in ("patient", "time", "outcome_time", "site", "weight") if c in table.columns]
    truth = [(pl.col("destination") == name).alias(name) for name in CLASSES]
    return Cohort.assemble(
        rows=table.select(*known, row=pl.int_range(pl.len())),
        truth=table.select(truth if classes else "event"),
        inputs=pl.DataFrame([table[name] for name in inputs if name in table.columns]),
        scores=pl.DataFrame([table[name] for name in scores if name in table.columns]),
        texts=pl.DataFrame([table[name] for name in ["note"] if name in table.columns]),
        outcome=Outcome("destination", "multiclass") if classes else Outcome("event"),
        source=Source("ward.csv", ""),
    )


def specs(**models):
    return TypeAdapter(dict[str, ModelSpec]).validate_python(models)


def first(cohort, count):
    """A plan that trains on the source's first rows and tests on the rest."""
    early = cohort.rows["row"].to_numpy() < count
    fold = Fold("test", np.flatnonzero(early), np.flatnonzero(~early))
    return Plan((fold,), fold.train, "")


def scores_of(predictions, model="m"):
    """Scores in the source's order, with a column for each class if there are several."""
    rows = predictions.table.filter(model=model).sort("row", maintain_order=True)
    return rows["score"].to_numpy().reshape(rows["row"].n_unique(), -1).squeeze()


def held_out(model, cohort, train, seed=0):
    return scores_of(cross_fit(specs(m=model), cohort, first(cohort, train), seed))


def judged(model, cohort):
    return cross_fit(specs(m=model), cohort, whole(cohort), 0)


def flipped(cohort, positions):
    """The same rows in the same order, with the opposite outcome at these positions."""
    event = cohort.truth["event"].to_numpy().copy()
    event[positions] ^= True
    return replace(cohort, truth=pl.DataFrame({"event": event}))
