"""A score of acute illness from 0 to 10. Its weights are Wardlight's own, and unvalidated."""

from collections.abc import Mapping

import polars as pl

# For each of ten parts, what earns half a point and what earns a whole one, in the last 24 hours.
_PARTS: tuple[Mapping[str, tuple[float, float]], ...] = (
    {"highest_heart_rate": (110, 140), "lowest_heart_rate": (55, 40)},
    {"lowest_systolic_bp": (90, 70), "highest_systolic_bp": (180, 220), "lowest_mean_bp": (65, 50)},
    {"highest_respiratory_rate": (25, 35), "lowest_respiratory_rate": (9, 5)},
    {"highest_temperature": (38.5, 40), "lowest_temperature": (35.5, 34)},
    {"lowest_oxygen_saturation": (91, 85), "lowest_ph": (7.3, 7.2)},
    {"highest_white_cells": (15, 25), "lowest_white_cells": (3, 1), "lowest_platelets": (100, 50)},
    {"highest_creatinine": (2, 3.5), "highest_bilirubin": (2, 6)},
    {"highest_sodium": (150, 160), "lowest_sodium": (129, 119), "highest_potassium": (5.5, 6.5)},
    {"highest_lactate": (2, 4)},
    {"lowest_motor_response": (5, 3)},
)
NEEDS = tuple(name for part in _PARTS for name in part)
MEASURE_NAMES = tuple(dict.fromkeys(name.partition("_")[2] for name in NEEDS))
BANDS = (1.0, 2.0, 3.0, 4.0)


def score() -> pl.Expr:
    """What was not measured counts as normal. With nothing measured there is no score."""

    def points(name: str, limits: tuple[float, float]) -> pl.Expr:
        passes = pl.col(name).ge if name.startswith("highest") else pl.col(name).le
        return (passes(limits[0]).cast(pl.Float64) + passes(limits[1])) / 2

    parts = [pl.max_horizontal(points(*each) for each in part.items()) for part in _PARTS]
    return pl.when(pl.any_horizontal(pl.col(NEEDS).is_not_null())).then(pl.sum_horizontal(parts))
