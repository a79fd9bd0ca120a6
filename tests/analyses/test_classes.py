from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import confusion_matrix, roc_auc_score

from tests.audits import assembled, one
from wardlight.analyses import AuditSettings, analyse
from wardlight.cohort import Outcome
from wardlight.report import Context, Report


def three_classes(sizes):
    rng = np.random.default_rng(0)
    truth = np.repeat(range(3), sizes)
    chances = np.array([rng.dirichlet(1 + np.eye(3)[k]) for k in truth])
    cohort, predictions = assembled(truth == 0, {"m": chances[:, 0]})
    own = np.eye(3, dtype=bool)[truth[cohort.rows["row"]]]
    cohort = replace(
        cohort, truth=pl.DataFrame(own, list("ABC")), outcome=Outcome("y", "multiclass")
    )
    table = pl.concat(
        predictions.table.with_columns(label=pl.lit(label), score=chances[:, k])
        for k, label in enumerate("ABC")
    )
    settings = AuditSettings(resamples=64)
    results = analyse(cohort, replace(predictions, table=table), settings, 0)
    context = Context("", "", cohort.outcome, "", predictions.models, settings, 0)
    return truth, chances, Report.build(results, context)


def test_the_mean_auroc_and_confusion_matrix_equal_scikit_learn():
    truth, chances, report = three_classes([500, 300, 200])
    mean = one(report.results, metric="auroc", label=None)["estimate"]
    assert mean == pytest.approx(roc_auc_score(truth, chances, multi_class="ovr"))
    called = report.results.filter(analysis="confusion")["events"].to_numpy().reshape(3, 3)
    assert np.array_equal(called, confusion_matrix(truth, chances.argmax(axis=1)))
    assert "Confusion matrix of “m”" in report.html


def test_a_rare_class_cannot_be_worked_out_from_the_others():
    results = three_classes([60, 35, 5])[2].results
    assert results.filter(metric="events")["n"].to_list() == [60, None, None]
    assert results.filter(metric="threshold")["estimate"].to_list() == [0.6, 0.4, 0.4]


def test_a_class_with_no_rows_is_not_judged():
    report = three_classes([60, 40, 0])[2]
    assert "Class “C”: “m” could not be judged here." in report.html
