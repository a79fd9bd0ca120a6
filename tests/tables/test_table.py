import numpy as np
import polars as pl
import pytest

from wardlight.base.errors import InputError
from wardlight.tables import read_table

SCORES = "id,score\n3,0.3\n1,0.1\n4,0.4\n1,0.2\nNA,0.5\n"


def test_names_are_forgiving_but_never_ambiguous(read):
    table = read("Risk Score,age,AGE\n0.5,1,2\n")
    assert table.resolve("risk_score") == "Risk Score"
    assert table.numbers("risk_score").name == "risk_score"
    assert table.numbers("AGE").to_list() == [2]
    with pytest.raises(InputError, match="could be 'age', 'AGE'"):
        table.resolve("Age")
    with pytest.raises(InputError, match=r"no column 'risk scor'\. Did you mean 'Risk Score'"):
        table.resolve("risk scor")


def test_filtering_keeps_positions_and_row_numbers(read):
    table = read("id,x\n1,bad\n2,0.5\n3,worse\n")
    assert table.filter(pl.Series([None, True, False])).numbers("x").to_list() == [0.5]
    kept = table.filter(np.array([False, True, True]))
    assert kept.positions.to_list() == [1, 2]
    with pytest.raises(InputError, match="row 4: 'worse'"):
        kept.numbers("x")
    nothing = table.filter([False] * 3)
    assert len(nothing) == len(nothing.values("x")) == len(nothing.categories("x")) == 0


def test_a_join_keeps_these_rows_in_order(read):
    outcomes = read("Outcomes\nID;died\n1.0;yes\n3.0;no\n9.0;no\nNA;yes\nNA;no\n", "outcomes.csv")
    joined = read(SCORES).join(outcomes, "id")
    assert joined.columns == ["id", "score", "died"]
    assert joined.events("died").to_list() == [False, True, None, True, None]
    assert joined.positions.to_list() == [0, 1, 2, 3, 4]
    assert joined.notes == ("In the joined file: rows above the column names were skipped.",)
    with pytest.raises(InputError, match=r"outcomes.csv, column 'died', row 4: 'no'"):
        joined.times("died")


def test_a_join_on_several_columns(read):
    stays = read_table(pl.DataFrame({"id": [1, 1], "stay": [2, 1]}))
    joined = stays.join(read("id,stay,died\n1,1,0\n1,2,1\n"), ["id", "stay"])
    assert joined.events("died").to_list() == [True, False]


@pytest.mark.parametrize(
    ("outcomes", "message"),
    [
        ("id,died\n1,0\n1,1\n", "row 2: '1' is the key of more than one row"),
        ("id,died\n7,0\n", "no key occurs in outcomes.csv"),
        ("id,died\n3,0\n001,1\n", "row 3: '1' matches '001' .* leading zeros"),
        ("key,died\n1,0\n", "outcomes.csv has no column 'id'"),
    ],
)
def test_unsafe_joins_are_refused(read, outcomes, message):
    with pytest.raises(InputError, match=message):
        read(SCORES).join(read(outcomes, "outcomes.csv"), "id")


def test_a_column_in_both_files_is_usable_only_if_they_agree(read):
    outcomes = read("id,sex,Died\n1,F,1\n", "outcomes.csv")
    joined = read("id,sex,died\n1,F,0\n2,M,0\n").join(outcomes, "id")
    assert joined.categories("sex").to_list() == ["F", "M"]
    for name in ("died", "Died"):
        with pytest.raises(InputError, match=r"both data\.csv and outcomes\.csv, and they differ"):
            joined.events(name)
