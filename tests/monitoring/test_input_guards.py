"""`monitor` applies the same guards to a table of scores as `audit`."""

import numpy as np
import polars as pl
import pytest

import wardlight
from tests.audits import one
from tests.leaks.test_outputs import public_texts
from tests.monitoring.feeds import LABELLED, day, discharges
from wardlight import InputError

pytestmark = pytest.mark.usefixtures("no_figures")

OPTIONS = {**LABELLED, "as_of": day(800), "period": "year"}
ROWS = discharges(np.random.default_rng(0), 600, base=-1).select("mrn", "at", "risk", "back")
INDEX = pl.int_range(pl.len())


def test_copied_rows_are_refused_until_dropped():
    copied = pl.concat([ROWS, ROWS.head(200)])
    with pytest.raises(InputError, match="--duplicates drop"):
        wardlight.monitor(copied, **OPTIONS)
    results = wardlight.monitor(copied, **OPTIONS, duplicates="drop").results
    assert one(results, metric="judged")["n"] == 600
    assert one(results, metric="excluded")["n"] == 200


def test_label_table_with_only_events_is_refused():
    with pytest.raises(InputError, match="list events alone"):
        wardlight.monitor(ROWS.drop("back"), **OPTIONS, outcomes=ROWS.filter("back"))


def test_masked_age_attribute_is_refused():
    rows = ROWS.with_columns(age=pl.when(INDEX < 30).then(300).otherwise(30 + INDEX % 60))
    with pytest.raises(InputError, match="not a possible age"):
        wardlight.monitor(rows, **OPTIONS, by="age")


@pytest.mark.parametrize("is_separate", [False, True])
def test_settings_publish_only_shared_values(tmp_path, is_separate):
    rare_values = ["moved to Quillhaven", "drowned at Quillhaven", "home with Mrs Quillhaven"]
    status = ROWS.select(pl.when("back").then(pl.lit("Dead")).otherwise(pl.lit("Hospice")))
    rows = ROWS.with_columns(back=status.to_series().scatter([0, 1, 2], rare_values))
    values = {
        "missing": rare_values[0],
        "event": ["Dead", rare_values[1]],
        "non_event": ["Hospice", rare_values[2]],
    }
    outcomes = rows if is_separate else None
    wardlight.monitor(rows, **OPTIONS, **values, outcomes=outcomes, out=tmp_path / "out")
    texts = public_texts(tmp_path)
    assert [name for name, text in texts.items() if "Quillhaven" in text] == []
    assert "Hospice" in texts["out/manifest.json"]
    assert "These count as non-events" in texts["out/report.html"]
