"""The hospital's concepts, and the hierarchy among them."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from typing import Self

import polars as pl

from wardlight.synth import truth
from wardlight.synth.likeness import OWN_IDS_FROM, Likeness
from wardlight.synth.medicine import ACUTE, CHRONIC, ICU_TESTS, LABS, VITALS

EHR, ENROLMENT, ICU, DIED, HOME = 32817, 32813, 32037, 4216643, 8536
VISITS = {"inpatient": 9201, "outpatient": 9202, "emergency": 9203}
RACES = {"White": 8527, "Black": 8516, "Asian": 8515, "Pacific Islander": 8557}
FEMALE, MALE, HISPANIC, NOT_HISPANIC = 8532, 8507, 38003563, 38003564

_STANDARD = {
    "Metadata": {0: "No matching concept"},
    "Type Concept": {EHR: "EHR", ENROLMENT: "Claim enrollment record"},
    "Visit": {
        ICU: "Intensive Care",
        HOME: "Home",
        **{v: f"{k.title()} visit" for k, v in VISITS.items()},
    },
    "Observation": {DIED: "Patient died"},
    "Race": {concept: name for name, concept in RACES.items()},
    "Gender": {FEMALE: "Female", MALE: "Male"},
    "Ethnicity": {HISPANIC: "Hispanic or Latino", NOT_HISPANIC: "Not Hispanic or Latino"},
    "Measurement": {test.concept: test.name for test in (*VITALS, *LABS, *ICU_TESTS)},
}
_MINOR_GROUP = 10  # of a long tail's codes share a parent


@dataclass(frozen=True, eq=False)
class Vocabulary:
    ids: dict[str, int]  # of the hospital's own concepts, by name or ICD code
    tail: pl.DataFrame  # the likeness's codes, less those that the hospital has anyway
    tables: dict[str, pl.DataFrame]

    @classmethod
    def of(cls, like: Likeness) -> Self:
        rows = [
            (c, name, domain, "OMOP")
            for domain, named in _STANDARD.items()
            for c, name in named.items()
        ]
        tail = like.codes.filter(~pl.col("concept").is_in([row[0] for row in rows]))
        tail = tail.unique("concept", keep="first", maintain_order=True)
        rows += [
            (c, name, domain, "Synthetic")
            for domain, c, name in tail["domain", "concept", "name"].rows()
        ]
        taken, ids, chains = set(tail["concept"]), {}, []
        free = (concept for concept in range(OWN_IDS_FROM + 1, 2**31) if concept not in taken)

        def own(name: str, domain: str, vocabulary: str = "Synthetic", code: str = "") -> int:
            if (code or name) not in ids:
                ids[code or name] = next(free)
                rows.append((ids[code or name], name, domain, vocabulary))
            return ids[code or name]

        for ill in (*CHRONIC, *ACUTE):
            chains.append([own(name, "Condition") for name in (ill.name, ill.group, ill.chapter)])
            chains.append(
                [own(name, "Drug") for name in (ill.drug, f"Drug for {ill.chapter.lower()}")]
            )
            own(ill.name, "Condition", "ICD10CM", ill.icd)
        for name in (truth.TREATMENT, *truth.INTENSITIES):
            own(name, "Procedure")
        for place, (domain, concept) in enumerate(tail["domain", "concept"].rows()):
            chains.append([concept, own(f"{domain} group {place // _MINOR_GROUP + 1}", domain)])
        codes = {ids[ill.icd]: ill.icd for ill in (*CHRONIC, *ACUTE)}
        return cls(ids, tail, dict(_tables(rows, codes, chains)))


def _tables(
    rows: list[tuple[int, str, str, str]], codes: dict[int, str], chains: list[list[int]]
) -> Iterator[tuple[str, pl.DataFrame]]:
    names = ["concept_id", "concept_name", "domain_id", "vocabulary_id"]
    concept = pl.DataFrame(rows, names, orient="row").with_columns(
        concept_class_id="domain_id",
        standard_concept=pl.when(~pl.col("concept_id").is_in([0, *codes])).then(pl.lit("S")),
        concept_code=pl.col("concept_id").replace_strict(
            codes, default=pl.col("concept_id").cast(pl.String)
        ),
        valid_start_date=date(1970, 1, 1),
        valid_end_date=date(2099, 12, 31),
    )
    yield "concept", concept
    for table in ("vocabulary", "domain", "concept_class"):
        listed = concept.select(pl.col(f"{table}_id").unique(maintain_order=True))
        yield (
            table,
            listed.with_columns(
                pl.first().alias(f"{table}_name"), pl.lit(0).alias(f"{table}_concept_id")
            ),
        )
    pairs = {
        (ancestor, descendant): above
        for chain in chains
        for place, descendant in enumerate(chain)
        for above, ancestor in enumerate(chain[place:])
    }
    names = ["ancestor_concept_id", "descendant_concept_id", "min_levels_of_separation"]
    ancestry = pl.DataFrame([(*pair, above) for pair, above in pairs.items()], names, orient="row")
    yield (
        "concept_ancestor",
        ancestry.with_columns(max_levels_of_separation="min_levels_of_separation"),
    )
