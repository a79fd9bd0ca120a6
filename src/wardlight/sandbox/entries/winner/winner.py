"""The recipe with which the team UW-biostat won the EHR DREAM Challenge, for OMOP records.

Codes are rolled up into groups and counted in five bins of time, and LightGBM is tuned on the most
recent people. The groups come from the site's own vocabulary, and the search is random.
"""

import sys
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import polars as pl

MODEL = Path("/model")
CODED = {  # the domain, its date, the ends of the bins in days, and how many groups
    "condition_occurrence": ("condition", "condition_start_date", (7, 30, 90, 180), 160),
    "drug_exposure": ("drug", "drug_exposure_start_date", (1, 7, 30, 180), 268),
    "procedure_occurrence": ("procedure", "procedure_date", (7, 30, 90, 180), 31),
}
MEASUREMENTS, OBSERVATIONS = 64, 34
FEWEST_PEOPLE, TRIALS, TRIAL_ROUNDS, MOST_ROUNDS, LATEST_SHARE = 20, 15, 60, 1000, 0.15
FIXED = {"objective": "binary", "metric": "auc", "learning_rate": 0.01, "verbose": -1}
FIXED |= {"deterministic": True, "force_col_wise": True, "seed": 0}


def read(folder: Path, table: str) -> pl.DataFrame:
    return pl.read_csv(folder / f"{table}.csv", infer_schema=False).with_columns(
        pl.col("^.*(_id|_of_birth|_separation)$").exclude("vocabulary_id").cast(pl.Int64),
        pl.col("^.*_date$").str.to_date("%Y-%m-%d"),
        pl.col("^value_as_number$").cast(pl.Float64),
    )


def choose_groups(folder: Path) -> pl.DataFrame:
    """The commonest of each domain: a concept's parents, or itself if it has none."""
    parents = read(folder, "concept_ancestor").filter(min_levels_of_separation=1)
    parents = parents.select(concept="descendant_concept_id", group="ancestor_concept_id")
    most = {table: (domain, count) for table, (domain, _, _, count) in CODED.items()}
    most |= {"measurement": ("measurement", MEASUREMENTS)}
    most |= {"observation": ("observation", OBSERVATIONS)}
    chosen = []
    for table, (domain, count) in most.items():
        had = read(folder, table).select("person_id", concept=f"{domain}_concept_id").unique()
        had = had.join(parents if table in CODED else parents.clear(), "concept", "left")
        had = had.with_columns(group=pl.coalesce("group", "concept")).drop_nulls()
        sizes = had.group_by("group").agg(people=pl.col("person_id").n_unique())
        common = sizes.filter(pl.col("people") >= FEWEST_PEOPLE).top_k(
            count, by=["people", "group"]
        )
        members = had.join(common, "group", "semi").select("concept", "group").unique()
        chosen.append(members.with_columns(domain=pl.lit(domain)))
    return pl.concat(chosen)


def features(folder: Path, groups: pl.DataFrame) -> pl.DataFrame:
    """In long form: person_id, feature and value."""
    times = read(folder, "prediction_times")

    def grouped(table: str, domain: str) -> pl.DataFrame:
        rows = read(folder, table).rename({f"{domain}_concept_id": "concept"})
        return rows.join(groups.filter(domain=domain), "concept").join(times, "person_id")

    def summed(rows: pl.DataFrame, detail: pl.Expr, value: pl.Expr) -> pl.DataFrame:
        name = pl.concat_str("domain", "group", detail, separator=" ")
        return rows.group_by("person_id", feature=name).agg(value=value.cast(pl.Float64))

    found = []
    for table, (domain, date, ends, _) in CODED.items():
        days = (pl.col("prediction_date") - pl.col(date)).dt.total_days()
        bins = (pl.when(days <= end).then(pl.lit(f"{end}d")) for end in ends)
        found.append(summed(grouped(table, domain), pl.coalesce(*bins, pl.lit("older")), pl.len()))
    values, value = grouped("measurement", "measurement"), pl.col("value_as_number")
    values = values.drop_nulls("value_as_number").sort("measurement_datetime", value)
    found.append(summed(values, pl.lit("mean"), value.mean().round(6)))
    found.append(summed(values, pl.lit("last"), value.last()))
    found.append(summed(grouped("observation", "observation"), pl.lit("ever"), pl.len()))
    visits = read(folder, "visit_occurrence").sort("visit_start_datetime", "visit_concept_id")
    people = read(folder, "person").join(times, "person_id")
    people = people.join(visits.unique("person_id", keep="last"), "person_id", "left")
    year = pl.col("prediction_date").dt.year()
    for name, number in (("age", year - pl.col("year_of_birth")), ("year", year)):
        found.append(
            people.select("person_id", feature=pl.lit(name), value=number.cast(pl.Float64))
        )
    for name in ("gender", "ethnicity", "visit"):
        flag = pl.format(f"{name} {{}}", f"{name}_concept_id")
        found.append(people.select("person_id", feature=flag, value=1.0))
    return pl.concat(found).drop_nulls()


def matrix(cells: pl.DataFrame, people: pl.DataFrame, names: pl.DataFrame) -> Any:
    """A measurement that was never made is -1."""
    is_measured = names["feature"].str.starts_with("measurement").to_numpy()
    values = np.tile(-is_measured.astype(np.float32), (len(people), 1))
    cells = cells.join(people.with_row_index("row"), "person_id")
    cells = cells.join(names.with_row_index("column"), "feature")
    values[cells["row"], cells["column"]] = cells["value"]
    return values


def candidate(random: np.random.Generator, people: int) -> dict[str, Any]:
    return FIXED | {
        "num_threads": 1 if people < 20_000 else 0,  # a small table gains nothing from more
        "num_leaves": int(random.choice([128, 256, 512])),
        "lambda_l1": 10 ** random.uniform(-4, 0),
        "lambda_l2": 10 ** random.uniform(-4, 0),
        "bagging_fraction": random.uniform(0.9, 1),
        "feature_fraction": random.uniform(0.9, 1),
        "bagging_freq": int(random.integers(1, 11)),
        "is_unbalance": bool(random.integers(2)),
    }


def train() -> None:
    folder, random = Path("/train"), np.random.default_rng(0)
    people = pl.read_csv(folder / "outcomes.csv", infer_schema_length=None)
    people = people.join(read(folder, "prediction_times"), "person_id")
    people = people.sort("prediction_datetime", "person_id")
    groups = choose_groups(folder)
    cells = features(folder, groups)
    names = cells.select(pl.col("feature").unique().sort())
    inputs, status = matrix(cells, people, names), people["status"].to_numpy()
    days = (pl.col("prediction_date").max() - pl.col("prediction_date")).dt.total_days()
    weights = people.select(pl.col("weight") * (1.2 - 0.0002 * days).clip(1)).to_series().to_numpy()

    # The latest of each outcome, since the very latest people may all have had the same one.
    place = (pl.int_range(1, pl.len() + 1) / pl.len()).over("status")
    is_late = people.select(place > 1 - LATEST_SHARE).to_series().to_numpy()
    is_early = ~np.isin(people["patient"], people["patient"].filter(is_late))
    early = lightgbm.Dataset(inputs[is_early], status[is_early], weight=weights[is_early])
    late = early.create_valid(inputs[is_late], status[is_late])

    def tried(settings: dict[str, Any], rounds: int) -> list[float]:
        """AUROC on the latest people after each round."""
        seen: dict[str, Any] = {}
        watchers: list[Any] = [
            lightgbm.record_evaluation(seen),
            lightgbm.early_stopping(100, verbose=False),
        ]
        lightgbm.train(settings, early, rounds, [late], ["late"], callbacks=watchers)
        return list(seen["late"]["auc"])

    candidates = [candidate(random, len(people)) for _ in range(TRIALS)]
    best = max(candidates, key=lambda settings: tried(settings, TRIAL_ROUNDS)[-1])
    progress = tried(best, MOST_ROUNDS)
    rounds = max(30, int(np.argmax(progress)) + 1)
    model = lightgbm.train(best, lightgbm.Dataset(inputs, status, weight=weights), rounds)
    model.save_model(MODEL / "trees.txt")
    groups.write_parquet(MODEL / "groups.parquet")
    names.write_parquet(MODEL / "names.parquet")
    gains = names.with_columns(weight=model.feature_importance("gain"))
    gains.filter(pl.col("weight") > 0).write_csv("/output/features.csv")
    print(f"{len(names):,} features and {rounds} rounds; AUROC {max(progress):.3f} in tuning.")


def infer() -> None:
    folder = Path("/infer")
    people = read(folder, "prediction_times").select("person_id")
    cells = features(folder, pl.read_parquet(MODEL / "groups.parquet"))
    inputs = matrix(cells, people, pl.read_parquet(MODEL / "names.parquet"))
    scores = lightgbm.Booster(model_file=MODEL / "trees.txt").predict(inputs)
    people.with_columns(score=np.asarray(scores)).write_csv("/output/predictions.csv")


if __name__ == "__main__":
    {"train": train, "infer": infer}[sys.argv[1]]()
