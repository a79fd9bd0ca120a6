import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog

from wardlight.stats.small_cells import is_mean_dominated, protect, well_spaced


def withheld_parts(*parts):
    counts = np.array([sum(parts), *parts])[:, None]
    hidden = protect(counts, [(0, range(1, len(counts)))], 11)
    return counts[hidden, 0].tolist()


def test_a_small_cell_takes_the_smallest_other_with_it():
    assert withheld_parts(500, 3, 40, 0) == [3, 40]


def test_two_small_cells_hide_each_other_only_if_their_total_is_not_small():
    assert withheld_parts(500, 6, 40, 7) == [6, 7]
    assert withheld_parts(500, 2, 40, 7) == [2, 40, 7]


def test_nothing_small_means_nothing_withheld():
    assert withheld_parts(500, 11, 0) == []


@settings(max_examples=60)
@given(seed=st.integers(0, 10_000))
def test_linear_programming_cannot_pin_a_small_cell_of_a_crossed_table(seed):
    rng = np.random.default_rng(seed)
    inner = rng.choice([2, 7, 15, 40, 300], (4, 4), p=[0.1, 0.1, 0.2, 0.3, 0.3])
    table = np.pad(inner, (0, 1))
    table[:4, 4] = inner.sum(axis=1)
    table[4] = table.sum(axis=0)
    places = np.arange(25).reshape(5, 5)
    sums = [(line[4], line[:4]) for line in (*places, *places.T)]
    counts = table.ravel()
    hidden = protect(counts[:, None], sums, 11)

    equations = np.zeros((10, 25))
    for row, (total, parts) in enumerate(sums):
        equations[row, parts], equations[row, total] = 1, -1
    bounds = [(0, None) if h else (c, c) for c, h in zip(counts, hidden, strict=True)]
    for cell in np.eye(25)[counts < 11]:
        least, most = (
            linprog(sign * cell, A_eq=equations, b_eq=np.zeros(10), bounds=bounds).fun
            for sign in (1, -1)
        )
        assert most is None or -most - least >= 1


def test_steps_keep_clear_of_each_other_and_of_anchors():
    steps = np.array([[5, 50], [12, 60], [20, 200], [30, 300], [45, 400], [95, 900]])
    anchors = np.array([[0, 0], [50, 500], [100, 1000]])
    assert steps[well_spaced(steps, anchors, 11), 0].tolist() == [12, 30]


def test_is_mean_dominated_detects_a_patient_with_most_rows():
    values = np.random.default_rng(0).normal(size=400)
    weights = np.ones(400)
    assert not is_mean_dominated(values, weights, np.arange(400))
    assert is_mean_dominated(values, weights, np.maximum(np.arange(400), 349))
    assert not is_mean_dominated(np.zeros(400), weights, np.arange(400))
