"""A starter entry: logistic regression on age, sex and recent visits, or on a table's inputs.

Copy this folder and change `features` and `train`. There is no network, and only /model, /scratch
and /output can be written. What `train` leaves in the first two is there again for `infer`.
"""

import json
import sys
from pathlib import Path

import polars as pl

MODEL = Path("/model/model.json")
VISITS = {"admissions": (9201, 262), "emergency visits": (9203, 262), "clinic visits": (9202,)}
FEMALE = 8532
COMMONEST = 20  # of a column's categories


def features(folder: Path) -> pl.DataFrame:
    """A row for each person_id."""
    if (folder / "inputs.csv").exists():  # the study is of a plain table, or is not in OMOP
        return pl.read_csv(folder / "inputs.csv", infer_schema=False).cast({"person_id": pl.Int64})

    def read(table: str) -> pl.DataFrame:
        return pl.read_csv(folder / f"{table}.csv", infer_schema=False).with_columns(
            pl.col("^.*(_id|_of_birth)$").cast(pl.Int64),
            pl.col("^.*_date$").str.to_date("%Y-%m-%d"),
        )

    people = read("person").join(read("prediction_times"), "person_id")
    visits = read("visit_occurrence").join(people["person_id", "prediction_date"], "person_id")
    is_recent = (pl.col("prediction_date") - pl.col("visit_start_date")).dt.total_days() <= 365
    counts = visits.group_by("person_id").agg(
        (is_recent & pl.col("visit_concept_id").is_in(concepts)).sum().log1p().alias(name)
        for name, concepts in VISITS.items()
    )
    return people.join(counts, "person_id", "left", maintain_order="left").select(
        "person_id",
        pl.col(*VISITS).fill_null(0),
        age=pl.col("prediction_date").dt.year() - pl.col("year_of_birth"),
        female=(pl.col("gender_concept_id") == FEMALE).cast(pl.Int8),
    )


def term(column: str, category: str | None) -> pl.Expr:
    if category is None:
        return pl.col(column).cast(pl.Float64, strict=False)
    return pl.col(column).eq_missing(category).cast(pl.Float64)


def train() -> None:
    from sklearn.linear_model import LogisticRegression

    people = features(Path("/train"))
    outcomes = pl.read_csv("/train/outcomes.csv", infer_schema_length=None)
    outcomes = people.select("person_id").join(outcomes, "person_id", maintain_order="left")
    terms = []
    columns: list[pl.Expr] = []
    for column in people.drop("person_id"):
        is_number = column.cast(pl.Float64, strict=False).count() == column.count()
        counts = column.drop_nulls().unique(maintain_order=True).to_frame("value")
        counts = counts.with_columns(rows=column.drop_nulls().unique_counts())
        common = counts.sort("rows", descending=True, maintain_order=True)["value"][:COMMONEST]
        for category in [None] if is_number else common:
            value = term(column.name, category)
            mean, sd = people.select(value.mean().alias("mean"), value.std().alias("sd")).row(0)
            if sd:
                terms.append([column.name, category, mean, sd])
                columns.append(((value - mean) / sd).fill_null(0).alias(str(len(columns))))
    model = LogisticRegression(max_iter=1000)
    model.fit(people.select(columns).to_numpy(), outcomes["status"], outcomes["weight"])
    weights = model.coef_[0].tolist()
    MODEL.write_text(json.dumps([model.intercept_[0], list(zip(terms, weights, strict=True))]))
    names = [name if category is None else f"{name}: {category}" for name, category, *_ in terms]
    pl.DataFrame({"feature": names, "weight": weights}).write_csv("/output/features.csv")
    print(f"Learnt {len(terms)} weights from {len(people):,} people.")


def infer() -> None:
    logit, terms = json.loads(MODEL.read_text())
    for (column, category, mean, sd), weight in terms:
        logit += weight * ((term(column, category) - mean) / sd).fill_null(0)
    scores = features(Path("/infer")).select("person_id", score=1 / (1 + (-logit).exp()))
    scores.write_csv("/output/predictions.csv")


if __name__ == "__main__":
    {"train": train, "infer": infer}[sys.argv[1]]()
