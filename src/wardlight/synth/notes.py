"""An admission note and a discharge summary for each stay. Only they tell of support at home."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from wardlight.base.arrays import Ints
from wardlight.synth.lives import Lives
from wardlight.synth.medicine import ACUTE, CHRONIC

_ARRIVES = ("presents with", "was brought in with", "is admitted for", "came to us with suspected")
_HISTORY = ("Past history:", "PMH:", "Known to have", "Background of")
_LOOKS = (
    ("Comfortable and in no distress.", "Looks well.", "Alert, chatting, walking unaided."),
    ("Tired but alert.", "Mildly unwell on examination.", "Uncomfortable, though oriented."),
    ("Looks very ill.", "Drowsy, cool and mottled.", "In marked distress; speaks in single words."),
)
_HOME = (
    (
        "Lives with family, who manage the medicines.",
        "A partner is at home and will drive to appointments.",
        "Does not live alone. No concerns about housing.",
        "Well supported; a daughter visits daily.",
        "Denies trouble paying for prescriptions.",
    ),
    (
        "Lives alone and has nobody to call on.",
        "No support at home. Has missed appointments for lack of a ride.",
        "Staying in a shelter, and unsure where to go next.",
        "Says that there is no one to help with medicines.",
        "Family is not involved. Often skips doses because of cost.",
    ),
)
_SILENT = 0.15  # the share of notes that say nothing of home
_PLANS = ("Plan: admit and treat.", "Will monitor overnight.", "Bloods sent, treatment begun.", "")
_COURSE = ("Treated for", "Hospital course: managed for", "Principal diagnosis:", "Admitted with")
_LEAVES = ("Follow up in clinic.", "Medicines were reviewed.", "Told when to seek care.", "")


def notes(lives: Lives, random: np.random.Generator) -> pl.DataFrame:
    stays = lives.visits.filter(kind="inpatient")
    people = lives.people[stays["person"]]

    def any_of(phrases: Sequence[object], level: Ints | int = 0) -> pl.Expr:
        options = np.array(phrases)
        choice = random.integers(options.shape[-1], size=len(stays))
        return pl.lit(
            pl.Series(
                options[level, choice] if options.ndim > 1 else options[choice], dtype=pl.String
            )
        )

    def home() -> pl.Expr:
        is_told = pl.Series(random.random(len(stays)) > _SILENT)
        return pl.when(is_told).then(any_of(_HOME, people["unsupported"].cast(pl.Int8).to_numpy()))

    def sentences(*parts: pl.Expr) -> pl.Expr:
        return pl.concat_str(parts, separator=" ", ignore_nulls=True).str.strip_chars()

    has = lives.onsets[stays["person"]] < stays["began"].to_numpy()[:, None]
    named = [
        pl.when(pl.Series(column)).then(pl.lit(i.name.lower()))
        for i, column in zip(CHRONIC, has.T, strict=True)
    ]
    history = (
        pl.concat_str(named, separator=", ", ignore_nulls=True).replace("", "no chronic illness")
        + "."
    )
    illness = pl.col("illness").replace_strict(
        {place: f"{i.name.lower()}." for place, i in enumerate(ACUTE)}
    )
    age = (pl.lit(people["age"]) + pl.col("began") / 365.25).cast(pl.Int64)
    who = pl.format(
        "A {}-year-old {}",
        age,
        pl.when(people["is_female"]).then(pl.lit("woman")).otherwise(pl.lit("man")),
    )
    looks = np.digitize(stays["acute"].to_numpy() + random.normal(0, 0.5, len(stays)), [0.7, 2])
    ending = pl.when("died").then(pl.lit("The patient died.")).otherwise(any_of(_LEAVES))
    admission = sentences(
        who,
        any_of(_ARRIVES),
        illness,
        any_of(_HISTORY),
        history,
        any_of(_LOOKS, looks),
        home(),
        any_of(_PLANS),
    )
    discharge = sentences(any_of(_COURSE), illness, any_of(_HISTORY), history, home(), ending)
    return pl.concat(
        [
            stays.select(
                "visit",
                day=pl.col("began") + 0.1,
                title=pl.lit("History and physical"),
                text=admission,
            ),
            stays.select("visit", day="ended", title=pl.lit("Discharge summary"), text=discharge),
        ]
    )
