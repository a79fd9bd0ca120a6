import pytest

from wardlight.base.errors import InputError
from wardlight.tables.events import events


@pytest.mark.parametrize(
    ("cells", "event", "expected"),
    [
        (["Yes", "yes", "TRUE", "1.0", "no", "0", "NA"], [], [1, 1, 1, 1, 0, 0, None]),
        ([0.0, 0.0], [], [0, 0]),
        (["No", "0", "yes"], ["no"], [1, 1, 0]),
        ([1, 2, 3, None], ["1", "2.0"], [1, 1, 0, None]),
        (["died", "DIED", "Alive"], "Died", [1, 1, 0]),
        (["<30", ">30", "NO"], ["<30"], [1, 0, 0]),
        (["ER+", "ER-"], ["ER+"], [1, 0]),
        (["febrile", "febrile", "afebrile"], ["febrile"], [1, 1, 0]),
        (["Readmitted", "Not readmitted"], ["Readmitted"], [1, 0]),
        (["Alive", "Expired"], ["Alive"], [1, 0]),
        (["Died", "Discharged"], ["Died"], [1, 0]),
        (["Y", "N"], ["Y"], [1, 0]),
        ([1, 2], ["2"], [0, 1]),
        ([0, 1, 2, 3, 4], ["3", "4"], [0, 0, 0, 1, 1]),
        (["a", "b", "c", "a|b", "b|c", "normal"], ["a"], [1, 0, 0, 0, 0, 0]),
        (["Died", "Died.", "Alive"], ["Died"], [1, 1, 0]),
    ],
)
def test_events(column, cells, event, expected):
    assert column(cells).events("x", event).to_list() == expected


@pytest.mark.parametrize(
    ("cells", "event", "message"),
    [
        ([1, 2], [], "row 2: '2' .* The values are '1', '2'.*--event"),
        (["Y", "N"], [], "--event"),
        (["Died", "Alive"], ["Dead"], "the event 'Dead' never occurs"),
        (["Expired", "Alive"], ["Expird"], "Did you mean 'Expired'"),
        (["Died", "Died?", "Alive"], ["Died"], "row 2: 'Died.' is very like the event 'Died'"),
        (["Died", "Died", "Deid", "Alive"], ["Died"], "row 3: 'Deid' is very like"),
        (["Y", "yes", "N"], ["Y"], "row 2: 'yes' is very like"),
    ],
)
def test_the_event_is_not_guessed(column, cells, event, message):
    with pytest.raises(InputError, match=message):
        column(cells).events("x", event)


@pytest.mark.parametrize(
    "unknown",
    ["Lost to follow-up", "UNK", "Censored", "?", "-", "None", "Not known", "unbekannt", "9", "-1"],
)
@pytest.mark.parametrize(
    "known", [["Dead", "Alive"], ["Dead"], ["1", "0"], ["1"], ["1", "2"], ["Yes", "No"]]
)
def test_value_that_may_be_unknown_is_refused(column, known, unknown):
    with pytest.raises(InputError, match=f"row {len(known) + 1}: .*--missing 'x=.*--non-event"):
        column([*known, unknown]).events("x", known[:1])


@pytest.mark.parametrize(
    ("cells", "event", "refused"),
    [
        ([0, 1, 2], ["1"], "2"),
        ([1, 2, 3], ["1"], "2"),
        ([1, 2, 0, 3], ["1", "2"], "0"),
        ([1, 2, 3, 4, 5, 6, 7, 8, 9], ["1", "2"], "9"),
        (["Dead", "Alive", "0"], ["Dead"], "0"),
        (["Dead", "Alive", "Expired"], ["Dead"], "Expired"),
        (["Dead", "Alive", "Discharged"], ["Dead"], "Discharged"),
        (["<30", ">30", "<90"], ["<30"], "<90"),
        (["a", "b", "c", "a|b", "b|c", "pending"], ["a"], "pending"),
    ],
)
def test_ambiguous_value_is_refused(column, cells, event, refused):
    with pytest.raises(InputError, match=f"'{refused}' is not the event"):
        column(cells).events("x", event)


@pytest.mark.parametrize(
    ("cells", "event", "non_event"),
    [
        (["HFrEF", "HFrEF", "HFpEF", "none"], ["HFrEF"], ["hfpef", "None"]),
        (["Dead", "Dead", "Alive", "Transferred"], ["Dead"], ["Transferred"]),
        ([1, 1, 0, 2], [], ["2.0"]),
    ],
)
def test_declared_non_event_is_false(column, cells, event, non_event):
    assert events(column(cells).column("x"), event, non_event).to_list() == [1, 1, 0, 0]


def test_value_cannot_be_event_and_non_event(column):
    with pytest.raises(InputError, match="'Dead' is both"):
        events(column(["Dead", "Alive"]).column("x"), ["Dead"], ["dead"])
