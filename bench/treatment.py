"""Effects by group at the size of Zhou and Sun's study, against DoubleML with their learners."""

import time
from collections.abc import Callable
from functools import partial

import doubleml
import numpy as np
import polars as pl
from scipy.special import expit
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

import wardlight
from wardlight.base.arrays import Floats

ROWS, COVARIATES = 193_683, 20
GROUPS = {"a": 0.6, "b": 0.15, "c": 0.15, "d": 0.05, "e": 0.05}
SEEDS = (1, 2, 3)


def patients(seed: int) -> tuple[pl.DataFrame, Floats]:
    """With the true effects, overall and by group. Neither model is linear in the covariates."""
    random = np.random.default_rng(seed)
    x, group = (
        random.normal(size=(ROWS, COVARIATES)),
        random.choice(5, ROWS, p=list(GROUPS.values())),
    )
    severity = x[:, :6].sum(axis=1) / 2.5 + 0.4 * (np.abs(x[:, 6]) - 0.8) + 0.3 * x[:, 0] * x[:, 1]
    treated = random.random(ROWS) < expit(0.8 * severity - 0.1 * group - 0.3)
    untreated = severity - 2 + 0.1 * group + 0.3 * x[:, 7]
    risks = expit(untreated), expit(untreated - 0.3 - 0.05 * group)
    died, effect = random.random(ROWS) < np.where(treated, risks[1], risks[0]), risks[1] - risks[0]
    table = pl.DataFrame(x.round(3)).with_columns(
        group=np.take(list(GROUPS), group), treated=treated * 1, died=died * 1
    )
    return table, np.array([effect.mean(), *(effect[group == each].mean() for each in range(5))])


def ours(table: pl.DataFrame, **treatment: str) -> Floats:
    evaluation = wardlight.run(
        {
            "data": table,
            "task": {"outcome": "died", "patient": "none"},
            "audit": {"by": "group"},
            "treatment": {"column": "treated", "control": 0, **treatment},
        }
    )
    effects = evaluation.results.filter(
        pl.col("reference").is_null(), analysis="treatment", metric="risk_difference"
    )
    return effects["estimate"].to_numpy()


def theirs(table: pl.DataFrame) -> Floats:
    covariates = table.drop("treated", "died").to_dummies("group", drop_first=True).to_numpy()
    data = doubleml.DoubleMLData.from_arrays(
        covariates, table["died"].to_numpy(), table["treated"].to_numpy()
    )
    forest = RandomForestClassifier(100, max_depth=10, n_jobs=-1, random_state=0)
    peer = doubleml.DoubleMLIRM(data, forest, LogisticRegression(), n_folds=5).fit()
    return np.array([peer.coef[0], *peer.gate(table.select("group").to_pandas()).summary["coef"]])


def main() -> None:
    ways: dict[str, Callable[[pl.DataFrame], Floats]] = {
        "DoubleML, the paper's learners": theirs,
        "Wardlight": ours,
        "Wardlight, preset: paper": partial(ours, preset="paper"),
    }
    print(
        "Means over", len(SEEDS), "tables: seconds | error overall | RMSE of the groups, in points"
    )
    for name, estimate in ways.items():
        seconds, errors = [], []
        for table, true in map(patients, SEEDS):
            started = time.perf_counter()
            errors.append(100 * (estimate(table) - true))
            seconds.append(time.perf_counter() - started)
        overall, groups = np.abs(errors)[:, 0].mean(), np.sqrt(np.square(errors)[:, 1:].mean())
        print(f"{name} | {np.mean(seconds):.1f} | {overall:.2f} | {groups:.2f}", flush=True)
