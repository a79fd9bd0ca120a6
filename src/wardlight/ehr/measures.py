"""Vital signs and common tests: their codes in each format, their units and possible values."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

NOT_RECORDED = "none"  # as a measure's codes in `data.measures`
MOLAR_CONCEPTS = ("3020564", "3006140")  # creatinine and bilirubin, never in the reference unit

_MIMIC_ITEM = re.compile(r"LAB//(\d+)")


@dataclass(frozen=True)
class Measure:
    codes: str  # separated by commas
    valid: tuple[float, float] | None = None  # a value a little outside is moved to the limit
    credible: tuple[float, float] | None = None  # a value outside is set aside
    unit: str = ""  # where it is the same in every source
    version_2_codes: tuple[str, ...] = ()
    # Multipliers into the reference unit, which is the first. Without any, units are ignored.
    unit_factors: Mapping[str, float] = field(default_factory=dict)
    max_upper_quartile: float | None = None  # above it, values cannot be in the reference unit

    def get_codes(self, mapping_version: int) -> list[str]:
        codes = self.codes.split(", ")
        if mapping_version == 1:
            return codes
        # The MIMIC-IV MEDS pipeline renamed laboratory results in 0.1, and charting after 0.3.
        items = [match[1] for code in codes if (match := _MIMIC_ITEM.fullmatch(code))]
        renamed = [f"{prefix}//{item}" for prefix in ("LAB//RESULT", "ICU_CHART") for item in items]
        return [*codes, *self.version_2_codes, *renamed]


_PRESSURE = {"mmHg": 1.0}
_PERCENT = {"%": 1.0}
_MONOVALENT_ION = {"mmol/L": 1.0, "mEq/L": 1.0}
_CELL_COUNT = {"10*9/L": 1.0}

MEASURES = {
    "temperature": Measure(
        "3020891, 3006322, TRIAGE//temperature, ED//temperature, LAB//223761, LAB//223762, "
        "APS//temperature",
        (26, 45),
        (14.2, 47),
        "°C",
    ),
    "heart_rate": Measure(
        "3027018, TRIAGE//heartrate, ED//heartrate, LAB//220045, APS//heartrate",
        (0, 350),
        (0, 390),
        "a minute",
    ),
    "respiratory_rate": Measure(
        "3024171, TRIAGE//resprate, ED//resprate, LAB//220210, APS//respiratoryrate",
        (0, 300),
        (0, 330),
        "a minute",
    ),
    "oxygen_saturation": Measure(
        "40762499, 3016502, TRIAGE//o2sat, ED//o2sat, LAB//220277",
        (0, 100),
        (0, 150),
        "%",
        unit_factors=_PERCENT,
    ),
    "systolic_bp": Measure(
        "3004249, TRIAGE//sbp, ED//sbp, LAB//220179, LAB//220050, CUFF//systolic",
        (0, 375),
        (0, 375),
        "mmHg",
        version_2_codes=("21492239", "21490853"),
        unit_factors=_PRESSURE,
    ),
    "diastolic_bp": Measure(
        "3012888, TRIAGE//dbp, ED//dbp, LAB//220180, LAB//220051, CUFF//diastolic",
        (0, 375),
        (0, 375),
        "mmHg",
        version_2_codes=("21492240", "21490851"),
        unit_factors=_PRESSURE,
    ),
    "mean_bp": Measure(
        "LAB//220181, LAB//220052, APS//meanbp, CUFF//mean",
        unit="mmHg",
        version_2_codes=("3027598", "21492241", "21490852"),
        unit_factors=_PRESSURE,
    ),
    "motor_response": Measure("LAB//223901, APS//motor", version_2_codes=("3008223",)),
    "lactate": Measure(
        "LAB//50813, LAB//lactate",
        version_2_codes=("3047181", "3014111", "3018405", "3008037"),
        unit_factors=_MONOVALENT_ION | {"mg/dL": 1 / 9.008},
        max_upper_quartile=10,
    ),
    "platelets": Measure(
        "LAB//51265, LAB//platelets x 1000",
        version_2_codes=("3024929", "3007461"),
        unit_factors=_CELL_COUNT,
        max_upper_quartile=3000,
    ),
    "pain": Measure("43055141, TRIAGE//pain, ED//pain", (0, 10), (0, 10), "0 to 10"),
    "acuity": Measure("TRIAGE//acuity", (1, 5), (1, 5), "1, the most urgent, to 5"),
    "urea_nitrogen": Measure(
        "3013682, 3004295, LAB//51006, APS//bun, LAB//BUN",
        unit_factors={"mg/dL": 1.0, "mmol/L": 2.801},
    ),
    "sodium": Measure(
        "3019550, 3000285, LAB//50983, APS//sodium, LAB//sodium", unit_factors=_MONOVALENT_ION
    ),
    "potassium": Measure(
        "3023103, 3005456, LAB//50971, LAB//potassium", unit_factors=_MONOVALENT_ION
    ),
    "bilirubin": Measure(
        "3024128, LAB//50885, APS//bilirubin, LAB//total bilirubin",
        version_2_codes=("3006140",),
        unit_factors={"mg/dL": 1.0, "umol/L": 1 / 17.1},
        max_upper_quartile=10,
    ),
    "white_cells": Measure(
        "3010813, 3000905, LAB//51301, APS//wbc, LAB//WBC x 1000",
        unit_factors=_CELL_COUNT,
        max_upper_quartile=500,
    ),
    "ph": Measure("3019977, LAB//50820, APS//ph, LAB//pH", version_2_codes=("3010421",)),
    "creatinine": Measure(
        "3016723, 3051825, LAB//50912, APS//creatinine, LAB//creatinine",
        version_2_codes=("3020564",),
        unit_factors={"mg/dL": 1.0, "umol/L": 1 / 88.4},
        max_upper_quartile=25,
    ),
    "hematocrit": Measure(
        "3023314, 3009542, LAB//51221, APS//hematocrit, LAB//Hct", unit_factors=_PERCENT
    ),
}
