"""Outcomes whose codes have SPSS value labels."""

import pandas as pd
import pyreadstat
import pytest

from wardlight import InputError
from wardlight.tables import read_table


def read_outcome(directory, zero_label):
    path = directory / "outcomes.sav"
    labels = {"status": {0: zero_label, 1: "Relapse"}}
    pyreadstat.write_sav(pd.DataFrame({"status": [0, 1, 0]}), path, variable_value_labels=labels)
    return read_table(path).events("status")


def test_code_zero_is_a_non_event(tmp_path):
    assert read_outcome(tmp_path, "Remission").to_list() == [False, True, False]


@pytest.mark.parametrize("label", ["Withdrew", "Pending", "Indeterminate", "Censored"])
def test_code_zero_is_refused_if_its_label_may_mean_unknown(tmp_path, label):
    with pytest.raises(InputError, match="not known to be a non-event"):
        read_outcome(tmp_path, label)
