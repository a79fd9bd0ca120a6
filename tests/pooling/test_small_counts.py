"""`pool` refuses results that reveal small counts, and advises only options that it has."""

import numpy as np
import polars as pl
import pytest

import wardlight
from tests.audits import risks

pytestmark = pytest.mark.usefixtures("no_figures")


def audit_site(seed, row_count=800, **options):
    truth, risk = risks(np.random.default_rng(seed), row_count, base=-0.5)
    ward = np.where(np.arange(row_count) < 6, "hospice", "general")
    table = pl.DataFrame({"y": truth, "risk": risk, "ward": ward})
    options = {"threshold": 0.4, "resamples": 50} | options
    return wardlight.audit(table, outcome="y", score="risk", **options).results


@pytest.mark.parametrize(
    "options",
    [{"by": "ward"}, {"threshold": 0.93}, {"threshold": 0.06}, {"threshold": [0.4, 0.41]}],
    ids=["small group", "few flags", "few misses", "close thresholds"],
)
def test_results_with_small_counts_are_refused(options):
    other_site = audit_site(0)
    assert wardlight.pool([other_site, audit_site(1, **options)]).results.height
    unprotected = audit_site(1, **options, min_cell=0)
    with pytest.raises(wardlight.InputError, match=r"Site 'Site 2'.*--min-cell 11"):
        wardlight.pool([other_site, unprotected])
    assert wardlight.pool([other_site, unprotected], min_cell=0).results.height


@pytest.mark.parametrize("cell", ["high", "1e999"])
def test_cell_error_names_no_unavailable_option(cell):
    results = audit_site(0)
    edited = results.with_columns(results["estimate"].cast(pl.String).scatter(5, cell))
    with pytest.raises(wardlight.InputError, match=f"column 'estimate'.*{cell}") as error:
        wardlight.pool([results, edited])
    assert "--" not in str(error.value)
    assert str(error.value).endswith("as Wardlight wrote it.")
