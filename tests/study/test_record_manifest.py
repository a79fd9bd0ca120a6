"""What the public manifest says of a health record's study."""

import polars as pl
import pytest

import wardlight
from tests.ehr import worlds

pytestmark = pytest.mark.usefixtures("no_figures")


def test_manifest_redacts_missing_markers_and_marks_label_horizon_unverified():
    world = worlds.world(3)
    labels = pl.DataFrame(
        [(stay.patient, stay.began, stay.denied, stay.pulse / 200) for stay in world.stays],
        ["patient", "time", "label", "risk"],
        orient="row",
    )
    scores = {"path": labels.drop("label"), "patient": "patient", "time": "time"}
    study = {
        "data": {
            "format": "events",
            "path": worlds.as_events(world),
            "missing": ["?", "MRN4471902"],
            "extra": {"vendor": scores | {"missing": "see note of J. Doe", "exact_times": True}},
        },
        "task": {"labels": labels.drop("risk"), "horizon": "1 day", "history": "none"},
        "models": {"vendor": {"kind": "column", "column": "risk"}},
        "audit": {"resamples": 50},
    }
    settings = wardlight.run(study).manifest["settings"]
    assert settings["data"]["missing"] == ["?", "(suppressed)"]
    assert settings["data"]["extra"]["vendor"]["missing"] == ["(suppressed)"]
    assert settings["task"]["horizon_verified"] is False
