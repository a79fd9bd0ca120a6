"""What OMOP concept ids and vocabularies mean, as tables for the SQL to join."""

import re

import polars as pl

from wardlight.ehr.engines import Engine
from wardlight.ehr.settings import Reading, VisitKind

# Stands in for the vocabulary of a condition whose source concept is 0 or not in `concept`.
SOURCE_VALUE = "condition_source_value"

_VISIT_CONCEPTS: dict[VisitKind, tuple[str, ...]] = {
    "inpatient": ("9201", "262", "8717"),
    "emergency": ("9203", "8870"),
    "outpatient": ("9202", "8756", "581477"),
    "icu": ("32037", "581379"),
}
# SNOMED's care units: any, medical, surgical, cardiac, trauma, neurological and neonatal.
_SNOMED_ICU_CONCEPTS = ("4148981", "40481392", "4305366", "4149943", "763903", "4148496", "4231410")

# SNOMED's Patient died and Death, and UB-04's Expired (statuses 20 and 40 to 42).
_FATAL_DISPOSITIONS = ("4216643", "4306655", "32218", "32221", "32222", "32223")

_VERSION_1_ICD_VOCABULARIES = {"ICD9CM": "9", "ICD10CM": "10", "ICD10": "10"}
# National editions keep the WHO's categories. ICD9Proc and ICD10PCS are procedures.
_ICD_VOCABULARY = re.compile(r"(?:ICD|CIM)-?(9|10)(?:-?[A-Z]{2})?|KCD[4-9]", re.IGNORECASE)


def register_concepts(engine: Engine, reading: Reading) -> None:
    """Create the tables `visit_concepts` and `icd_vocabularies`."""
    kinds = {concept: kind for kind, ids in _VISIT_CONCEPTS.items() for concept in ids}
    if reading.mapping_version > 1:
        kinds |= dict.fromkeys(_SNOMED_ICU_CONCEPTS, "icu")
    kinds |= {concept: kind for kind, ids in reading.visit_concepts.items() for concept in ids}
    engine.put(
        "visit_concepts", pl.DataFrame(list(kinds.items()), ["concept", "kind"], orient="row")
    )

    versions = dict(_VERSION_1_ICD_VOCABULARIES)
    if reading.mapping_version > 1:
        vocabularies = engine.frame("SELECT DISTINCT vocabulary_id FROM concept").to_series()
        for vocabulary in vocabularies.drop_nulls():
            if match := _ICD_VOCABULARY.fullmatch(vocabulary):
                versions[vocabulary] = match[1] or "10"
    versions |= {name: str(version) for name, version in reading.icd_vocabularies.items()}
    engine.put(
        "icd_vocabularies",
        pl.DataFrame(list(versions.items()), ["vocabulary", "version"], orient="row"),
    )


def register_fatal_dispositions(engine: Engine, reading: Reading) -> None:
    """Create the table `fatal_dispositions`, of lower-case concept ids and source values."""
    built_in = _FATAL_DISPOSITIONS if reading.format == "omop" else ()
    dispositions = {value.lower() for value in (*built_in, *reading.fatal_dispositions)}
    engine.put(
        "fatal_dispositions", pl.Series("disposition", sorted(dispositions), pl.String).to_frame()
    )
