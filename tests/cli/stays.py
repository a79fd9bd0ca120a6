"""A small table of ward admissions with a vendor's score."""

import numpy as np
import polars as pl


def stays(count=750):
    random = np.random.default_rng(0)
    age, heart_rate = random.integers(20, 90, count), random.normal(85, 15, count).round()
    risk = 1 / (1 + np.exp(1.8 - 0.04 * (age - 55) - 0.06 * (heart_rate - 85)))
    patient = random.integers(500, size=count)
    return pl.DataFrame(
        {
            "patient_id": [f"P{number:04}" for number in patient],
            "encounter_id": [f"E{number:04}" for number in range(count)],
            "sex": np.where(patient % 2, "F", "M"),
            "age": age,
            "heart_rate": heart_rate,
            "vendor_score": risk.round(3),
            "deteriorated": (random.random(count) < risk).astype(int),
        }
    )
