"""Scoring new rows with a saved model."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from wardlight.base.addresses import allowing
from wardlight.base.errors import InputError
from wardlight.base.settings import Located, Texts, several
from wardlight.models import Predictor, load_model
from wardlight.study.listings import Listing
from wardlight.study.loading import as_option, validated
from wardlight.tables import ReadOptions, Table, read_table


class NewRows(ReadOptions):
    """A table to score, and how to read it."""

    path: Located
    missing: Texts = ()

    def read(self, listing: Listing | None) -> Table:
        """`listing` is where its scores will go, a row for each of its rows."""
        if listing:
            listing.check([self.path] if isinstance(self.path, Path) else [])
        return read_table(self.path, self, keep_empty_rows=True)


def predict(
    model: Predictor | str | PathLike[str],
    data: Any,
    *,
    keep: str | Sequence[str] = (),
    reasons: int = 0,
    out: str | PathLike[str] | None = None,
    missing: str | Sequence[str] = (),
    times: Any = None,
    allow: str | Sequence[str] = (),
    **reading: object,
) -> pl.DataFrame:
    """A `score` for each row of a file or data frame, in order, after the columns to `keep`.

    `reasons` names that many of each row's main inputs. `out` is a CSV or Parquet file,
    which is new or is an unmodified earlier output.
    `allow` lists the addresses on other machines to which the model may send the rows.

    A model that learnt from a health record takes an extract: a folder, a study file or its `data`
    section. It scores its task's rows: all of them, or the one for each row of the table `times`,
    which has `patient`, and `time`, `encounter` or both.
    """
    listing = None if out is None else Listing(Path(out), "predict")
    predictor = model if isinstance(model, Predictor) else load_model(model)
    if predictor.card.recipe is not None:
        # Slow to import, and a table needs none of them.
        from wardlight.ehr import label_files
        from wardlight.ehr.intake import table_files
        from wardlight.study.extracts import new_extract, score_extract

        times = Path(times) if isinstance(times, str | PathLike) else times
        reading |= {"missing": several(missing)} if missing else {}
        extract = new_extract(predictor.card.recipe, data, reading)
        if listing:
            listing.check([*extract.files, *table_files(extract), *label_files(times)])
        with allowing(several(allow)):
            kept, scores = score_extract(predictor, extract, times, several(keep), reasons)
    elif times is not None:
        raise InputError("`times` is for a model that learnt from a health record. Leave it out.")
    else:
        marks = [*several(missing), *predictor.card.missing]
        source = validated(NewRows, {"path": data, "missing": marks, **reading}, as_option)
        table = source.read(listing)
        kept = {name: table.identifiers(name) for name in several(keep)}
        scores = predictor.predict(table, reasons, allow=allow)
    if clash := sorted(kept.keys() & scores.columns):
        raise InputError(f"Cannot keep {clash[0]!r}: the output has its own. Rename the column.")
    scores = pl.DataFrame(kept | scores.to_dict())
    if listing:
        listing.write(scores)
    return scores
