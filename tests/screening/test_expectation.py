import polars as pl
import pytest

import wardlight
from tests.reports import reports, study

pytestmark = pytest.mark.usefixtures("no_figures")

REPORTS = reports(80)
WITHOUT_DEVICE_LABELS = (
    pl.col("labels").str.replace(r"\|medical device", "").str.replace("medical device", "normal")
)


def screen_with_labels(labels, criteria, task=()):
    table = REPORTS.with_columns(labels=labels)
    model = wardlight.run(study(table, task=task, split=None)).models["rules"]
    return wardlight.screen(model, REPORTS, criteria, patient="mrn")


@pytest.mark.parametrize(
    ("labels", "task", "criteria", "constant_label"),
    [
        (pl.lit(None, pl.String), {"blank_labels": "none"}, "effusion", "effusion"),
        (pl.lit("normal"), {}, "not effusion", "effusion"),
        (pl.lit("normal"), {}, "normal", "normal"),
        (WITHOUT_DEVICE_LABELS, {}, "effusion and not device", "medical device"),
    ],
)
def test_screen_gives_no_estimate_for_a_label_that_was_never_labelled(
    labels, task, criteria, constant_label
):
    screening = screen_with_labels(labels, criteria, task)
    assert len(screening.patients)
    assert screening.expected.is_empty()
    assert screening.summary[1].startswith("Precision and recall are unknown")
    assert repr(constant_label) in screening.summary[1]


def test_screen_estimates_criteria_whose_labels_were_labelled():
    screening = screen_with_labels(WITHOUT_DEVICE_LABELS, "effusion")
    assert screening.summary[1].startswith("Expect a precision of 100%")
