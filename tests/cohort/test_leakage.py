import numpy as np

from tests.audits import analysed, risks


def test_only_inputs_that_give_the_outcome_away_are_flagged():
    rng = np.random.default_rng(0)
    truth, risk = risks(rng, 3000)
    nearly = truth ^ (rng.random(3000) < 0.03)
    inputs = {
        "honest": risk,
        "noise": rng.normal(size=3000),
        "many codes": rng.integers(1500, size=3000).astype(str),
        "reversed": -1.0 * nearly + rng.normal(0, 0.2, 3000),
        "both ends": np.where(nearly, rng.choice([-5, 5], 3000), 0) + rng.normal(size=3000),
        "destination": np.where(nearly, "morgue", rng.choice(["home", "nursing"], 3000)),
        "follow-up": np.where(nearly, np.nan, rng.normal(size=3000)),
    }
    flagged = analysed(truth, {"m": risk}, inputs=inputs).filter(
        analysis="leakage", verdict="beyond"
    )
    assert dict(flagged.select("feature", "metric").iter_rows()) == {
        "reversed": "single_input_auroc",
        "both ends": "single_input_auroc",
        "destination": "single_input_auroc",
        "follow-up": "missingness_auroc",
    }


def test_a_value_that_only_marks_the_patient_is_no_leak():
    rng = np.random.default_rng(1)
    patient = np.repeat(np.arange(300), 6)
    truth = (rng.random(300) < 0.3)[patient]
    inputs = {"postcode": patient.astype(str)}
    results = analysed(truth, {"m": rng.random(1800)}, inputs=inputs, patient=patient)
    assert results.filter(analysis="leakage")["verdict"].to_list() == ["within"]
