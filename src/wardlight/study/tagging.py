"""Training a concept tagger on a user's files, scoring it, and applying it to new text."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from wardlight.base.errors import InputError
from wardlight.base.markup import extract_texts
from wardlight.base.settings import several
from wardlight.models import hub
from wardlight.models.text.bio import read_bio
from wardlight.models.text.settings import Tagging
from wardlight.study.drafts import new_folder
from wardlight.study.listings import Listing
from wardlight.study.loading import as_option, validated
from wardlight.study.scoring import NewRows

if TYPE_CHECKING:
    from wardlight.models.text.tagger import Tagger

Place = str | PathLike[str]


def train_tagger(train: Place, *, dev: Place, out: Place, **settings: object) -> pl.DataFrame:
    """Fine-tune on a BIO file, stop early by another, and give the scores on that one.

    The `settings` are `pretrained`, `weights`, `epochs`, `batch`, `learning_rate` and `seed`.
    """
    chosen = validated(Tagging, settings, as_option)
    learning, development = read_bio(Path(train)), read_bio(Path(dev))
    hub.transformers()
    from wardlight.models.text import tagger

    with new_folder(Path(out)) as draft:
        trained = tagger.train_tagger(learning, development, chosen, draft.kept)
        trained.save(draft.files)
    return trained.score(development)


def score_tagger(model: Place, data: Place) -> pl.DataFrame:
    """Precision, recall and F1 of whole entities in a BIO file."""
    sentences = read_bio(Path(data))
    return _loaded(model).score(sentences)


def extract_concepts(
    model: Place,
    data: Any,
    *,
    text: str = "text",
    keep: str | Sequence[str] = (),
    out: Place | None = None,
    **reading: object,
) -> pl.DataFrame:
    """A row for each concept in a table's column of `text`, after the columns to `keep`."""
    listing = None if out is None else Listing(Path(out), "tagger apply")
    table = validated(NewRows, {"path": data, **reading}, as_option).read(listing)
    texts = extract_texts(table.text(text))
    kept = [table.identifiers(name) for name in dict.fromkeys(several(keep))]
    if clash := [
        each.name for each in kept if each.name in ("row", "start", "end", "type", "concept")
    ]:
        raise InputError(f"Cannot keep {clash[0]!r}: the output has its own. Rename the column.")
    found = _loaded(model).extract(texts.to_list())
    found = pl.DataFrame([*(column[found["row"]] for column in kept), *found])
    if listing:
        listing.write(found)
    return found


def _loaded(model: Place) -> Tagger:
    hub.transformers()
    from wardlight.models.text.tagger import Tagger

    return Tagger.load(Path(model))
