"""OMOP's tables of facts. An outside model is shown no value that a `Shown` does not name."""

from dataclasses import dataclass, replace

from wardlight.ehr.layout import Layout


@dataclass(frozen=True)
class Shown:
    name: str
    start: str  # the stem of its date and datetime
    concepts: str  # the stems of its columns of concepts, its own first
    numbers: str = ""
    end: str = ""
    later: str = ""  # the concepts and numbers that may be written, or mended, when it ends
    billed: str = "false"  # SQL for whether a row is coded only after its visit

    @property
    def cells(self) -> dict[str, str]:
        """Each column's type."""
        concepts = {f"{stem}_concept_id": "BIGINT" for stem in self.concepts.split()}
        return concepts | dict.fromkeys(self.numbers.split(), "DOUBLE")

    def is_later(self, column: str) -> bool:
        return column.removesuffix("_concept_id") in self.later.split()


VISITS = Shown(
    "visit_occurrence",
    "visit_start",
    "visit visit_type admitted_from discharged_to",
    end="visit_end",
    later="visit_type discharged_to",
)
CODED = (
    Shown(
        "condition_occurrence",
        "condition_start",
        "condition condition_type condition_source",
        end="condition_end",
        billed="true",
    ),
    Shown(
        "procedure_occurrence",
        "procedure",
        "procedure procedure_type modifier procedure_source",
        "quantity",
        billed="true",
    ),
    Shown(
        "drug_exposure",
        "drug_exposure_start",
        "drug drug_type route drug_source",
        "refills quantity days_supply",
        end="drug_exposure_end",
        later="refills quantity days_supply",
    ),
    Shown(
        "device_exposure",
        "device_exposure_start",
        "device device_type device_source",
        end="device_exposure_end",
        billed="true",
    ),
    Shown(
        "measurement",
        "measurement",
        "measurement measurement_type operator value_as unit measurement_source",
        "value_as_number range_low range_high",
    ),
    Shown(
        "observation",
        "observation",
        "observation observation_type value_as qualifier unit observation_source",
        "value_as_number",
        billed="value_as_number IS NULL",
    ),
)
FACTS = (
    Shown("visit_detail", "visit_detail_start", "visit_detail", end="visit_detail_end"),
    *CODED,
)

# The columns of version 5.4 in their order, without source values, and then the older names that
# the DREAM Challenge's entries ask for. `@` stands for the table's name.
_HEADERS = {
    "person": "@_id gender_concept_id year_of_birth month_of_birth day_of_birth birth_datetime "
    "race_concept_id ethnicity_concept_id location_id provider_id care_site_id "
    "gender_source_concept_id race_source_concept_id ethnicity_source_concept_id",
    "observation_period": "@_id person_id @_start_date @_end_date period_type_concept_id",
    "visit_occurrence": "@_id person_id visit_concept_id visit_start_date visit_start_datetime "
    "visit_end_date visit_end_datetime visit_type_concept_id provider_id care_site_id "
    "visit_source_concept_id admitted_from_concept_id discharged_to_concept_id preceding_@_id "
    "admitting_source_concept_id discharge_to_concept_id",
    "visit_detail": "@_id person_id @_concept_id @_start_date @_start_datetime @_end_date "
    "@_end_datetime @_type_concept_id provider_id care_site_id @_source_concept_id "
    "admitted_from_concept_id discharged_to_concept_id preceding_@_id parent_@_id "
    "visit_occurrence_id",
    "condition_occurrence": "@_id person_id condition_concept_id condition_start_date "
    "condition_start_datetime condition_end_date condition_end_datetime condition_type_concept_id "
    "condition_status_concept_id stop_reason provider_id visit_occurrence_id visit_detail_id "
    "condition_source_concept_id",
    "procedure_occurrence": "@_id person_id procedure_concept_id procedure_date procedure_datetime "
    "procedure_end_date procedure_end_datetime procedure_type_concept_id modifier_concept_id "
    "quantity provider_id visit_occurrence_id visit_detail_id procedure_source_concept_id",
    "drug_exposure": "@_id person_id drug_concept_id @_start_date @_start_datetime @_end_date "
    "@_end_datetime verbatim_end_date drug_type_concept_id stop_reason refills quantity "
    "days_supply sig route_concept_id lot_number provider_id visit_occurrence_id visit_detail_id "
    "drug_source_concept_id",
    "device_exposure": "@_id person_id device_concept_id @_start_date @_start_datetime @_end_date "
    "@_end_datetime device_type_concept_id unique_device_id production_id quantity provider_id "
    "visit_occurrence_id visit_detail_id device_source_concept_id unit_concept_id "
    "unit_source_concept_id",
    "measurement": "@_id person_id @_concept_id @_date @_datetime @_time @_type_concept_id "
    "operator_concept_id value_as_number value_as_concept_id unit_concept_id range_low range_high "
    "provider_id visit_occurrence_id visit_detail_id @_source_concept_id unit_source_concept_id "
    "@_event_id meas_event_field_concept_id",
    "observation": "@_id person_id @_concept_id @_date @_datetime @_type_concept_id "
    "value_as_number value_as_string value_as_concept_id qualifier_concept_id unit_concept_id "
    "provider_id visit_occurrence_id visit_detail_id @_source_concept_id @_event_id "
    "obs_event_field_concept_id",
    "death": "person_id @_date @_datetime @_type_concept_id cause_concept_id "
    "cause_source_concept_id",
}
HEADERS = {table: names.replace("@", table).split() for table, names in _HEADERS.items()}


def widened(layout: Layout) -> Layout:
    """With the columns that are shown, though no feature is made of them."""
    for table in (VISITS, *FACTS):
        if table.name == layout.name:
            more = Layout.of(
                table.name,
                id=" ".join(f"{stem}_concept_id?" for stem in table.concepts.split()),
                number=" ".join(f"{name}?" for name in table.numbers.split()),
                time=f"{table.end}_date? {table.end}_datetime?" if table.end else "",
            )
            known = {field.name for field in layout.fields}
            new = (field for field in more.fields if field.name not in known)
            return replace(layout, fields=(*layout.fields, *new))
    return layout
