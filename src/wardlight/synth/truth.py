"""What is planted in the hospital. The generator reads these values, and writes them out."""

from datetime import date

FIRST_DAY, LAST_DAY = date(2016, 1, 1), date(2023, 12, 31)
DAYS = (LAST_DAY - FIRST_DAY).days + 1

SITES = ("Central", "Lakeside", "Northfield", "Westgate")
FAHRENHEIT_SITE, SITE_WITHOUT_OBSERVATIONS = "Lakeside", "Westgate"
SENTINEL, SENTINEL_SHARE, OUT_OF_RANGE_SHARE = 9_999_999, 0.0005, 0.0005
LEAVING_SHARE = 0.15

UNDERSERVED, TOO_SMALL = "Black", "Pacific Islander"
VENDOR_BIAS = 0.5
TREATMENT = "Transitional care programme"
TREATMENT_EFFECT, TREATMENT_GAP = -0.5, -0.8  # in log odds
INTENSITIES = {"Mechanical ventilation": -0.5, "Oxygen therapy": -0.2}  # on the log odds of death
DRIFT_FROM, DRIFT = date(2021, 1, 1), 0.3
NOTE_EFFECT = 0.9


def planted(drift: float = DRIFT) -> dict[str, object]:
    return {
        "period": [str(FIRST_DAY), str(LAST_DAY)],
        "vendor_score": {"is": "the true risk of readmission", "times": {UNDERSERVED: VENDOR_BIAS}},
        "leak": "vendor_scores.days_to_next_contact is dated at discharge but measured after it",
        "group_too_small_to_judge": TOO_SMALL,
        "treatment": {
            "name": TREATMENT,
            "log_odds_of_readmission": TREATMENT_EFFECT,
            "log_odds_of_being_treated": {UNDERSERVED: TREATMENT_GAP},
            "confounded_by": ["age", "chronic conditions", "length of stay"],
        },
        "intensive_care": {
            "starts": "24 to 48 hours into an ICU stay",
            "log_odds_of_death": INTENSITIES,
            "log_odds_of_ventilation": {UNDERSERVED: TREATMENT_GAP},
            "confounded_by": ["age", "chronic conditions", "acute illness"],
        },
        "drift": {"from": str(DRIFT_FROM), "log_odds_of_readmission": drift},
        "only_in_notes": {"fact": "no support at home", "log_odds_of_readmission": NOTE_EFFECT},
        "share_who_leave_early": LEAVING_SHARE,
        "faults": {
            "temperatures_in_fahrenheit": FAHRENHEIT_SITE,
            "no_observations": SITE_WITHOUT_OBSERVATIONS,
            "share_of_sentinels": SENTINEL_SHARE,
            "share_of_heart_rates_out_of_range": OUT_OF_RANGE_SHARE,
        },
    }
