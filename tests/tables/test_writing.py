import csv

import polars as pl

from wardlight.report import write_csv


def test_text_cannot_become_a_formula_and_numbers_stay_numbers(tmp_path):
    texts = ["=1+1", " @SUM(A1)", "+x", "-2+3", "\tx", "-2.5", "a=b"]
    write_csv(pl.DataFrame({"=name": texts, "^x.*$": [-1.5] * 7}), tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["'=name", "^x.*$"]
    assert [text for text, _ in rows] == [*("'" + text for text in texts[:5]), "-2.5", "a=b"]
    assert {number for _, number in rows} == {"-1.5"}
