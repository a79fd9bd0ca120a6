"""The tables of each format. The SQL file of the same name says what they mean."""

from dataclasses import dataclass
from typing import Any

from wardlight.ehr.layout import Layout

_of = Layout.of


@dataclass(frozen=True)
class Format:
    title: str
    script: str
    layouts: tuple[Layout, ...]
    notes: tuple[Layout, ...] = ()  # read only for a task that asks for them
    shifted: bool = False  # each patient has their own calendar
    exact: bool = False  # a time of midnight is really midnight
    follows_up: bool = True  # a patient's visits lie on one timeline


def _claims(visit: str) -> Layout:
    return _of("claims", id=f"{visit}|visit", text="denied", time="decided")


def _omop_facts(table: str, stem: str, time: str, **more: str) -> Layout:
    return _of(
        table,
        needed=False,
        patient="person_id",
        id=f"{stem}_concept_id visit_occurrence_id? {more.pop('id', '')}",
        code=f"{stem}_source_value?",
        time=f"{time}_date {time}_datetime?",
        **more,
    )


def _make_valued_layout(table: str) -> Layout:
    return _omop_facts(
        table,
        table,
        table,
        id=f"value_as_concept_id? unit_concept_id? {table}_source_concept_id?",
        number="value_as_number?",
        text="unit_source_value?",
    )


OMOP = Format(
    "OMOP records",
    "omop",
    (
        _of(
            "person",
            needed=True,
            patient="person_id",
            id="gender_concept_id race_concept_id? ethnicity_concept_id?",
            text="gender_source_value? race_source_value?",
            number="year_of_birth month_of_birth? day_of_birth?",
        ),
        _of(
            "visit_occurrence",
            patient="person_id",
            id="visit_occurrence_id visit_concept_id visit_type_concept_id? care_site_id? "
            "admitted_from_concept_id|admitting_source_concept_id? "
            "discharged_to_concept_id|discharge_to_concept_id?",
            text="discharged_to_source_value|discharge_to_source_value?",
            time="visit_start_date visit_start_datetime? visit_end_date? visit_end_datetime?",
        ),
        _of(
            "visit_detail",
            patient="person_id",
            id="visit_detail_id visit_detail_concept_id visit_occurrence_id? care_site_id?",
            time="visit_detail_start_date|visit_start_date visit_detail_end_date|visit_end_date? "
            "visit_detail_start_datetime|visit_start_datetime? "
            "visit_detail_end_datetime|visit_end_datetime?",
        ),
        _of("death", patient="person_id", time="death_date death_datetime?"),
        _omop_facts(
            "condition_occurrence",
            "condition",
            "condition_start",
            id="condition_source_concept_id?",
        ),
        _omop_facts(
            "procedure_occurrence", "procedure", "procedure", id="procedure_source_concept_id?"
        ),
        _omop_facts("drug_exposure", "drug", "drug_exposure_start"),
        _omop_facts("device_exposure", "device", "device_exposure_start"),
        _make_valued_layout("measurement"),
        _make_valued_layout("observation"),
        _of(
            "observation_period",
            patient="person_id",
            id="period_type_concept_id?",
            time="observation_period_start_date observation_period_end_date",
        ),
        _of(
            "payer_plan_period",
            patient="person_id",
            text="payer_source_value?",
            time="payer_plan_period_start_date payer_plan_period_end_date",
        ),
        _of("care_site", id="care_site_id location_id?", text="care_site_name?"),
        _of("location", id="location_id", text="location_source_value?"),
        _of("concept|2b_concept", id="concept_id", code="concept_name vocabulary_id concept_code"),
        _of(
            "concept_ancestor",
            id="ancestor_concept_id descendant_concept_id",
            number="min_levels_of_separation",
        ),
        _claims("visit_occurrence_id"),
    ),
    notes=(
        _of(
            "note",
            patient="person_id",
            id="visit_occurrence_id? note_class_concept_id? note_type_concept_id?",
            text="note_title? note_text",
            time="note_date note_datetime?",
        ),
    ),
)


def _mimic(table: str, *, id: str = "hadm_id", needed: bool = False, **columns: str) -> Layout:
    return _of(table, needed=needed, patient="subject_id", id=id, **columns)


_VITALS = "temperature heartrate resprate o2sat sbp dbp"
_ICD = "icd_code icd_version"
_MEASURED: dict[str, Any] = {
    "id": "hadm_id itemid",
    "text": "valueuom?",
    "time": "charttime storetime",
}
MIMIC = Format(
    "MIMIC-IV",
    "mimic",
    (
        _mimic(
            "patients",
            id="",
            needed=True,
            text="gender",
            number="anchor_age anchor_year",
            time="dod?",
        ),
        _mimic(
            "admissions",
            text="admission_type admission_location? discharge_location? insurance? "
            "race|ethnicity?",
            number="hospital_expire_flag",
            time="admittime dischtime deathtime? edregtime?",
        ),
        _mimic("services", text="curr_service", time="transfertime"),
        _mimic("diagnoses_icd", code=_ICD),
        _mimic("procedures_icd", time="chartdate?", code=_ICD),
        _mimic("prescriptions", code="drug", time="starttime"),
        _mimic("labevents", number="valuenum", **_MEASURED),
        _mimic("omr", id="", code="result_name result_value", time="chartdate"),
        _mimic("icustays", id="hadm_id stay_id", text="first_careunit", time="intime outtime"),
        _mimic("chartevents", number="valuenum", **_MEASURED),
        _mimic("outputevents", number="value", **_MEASURED),
        _mimic("inputevents", id="hadm_id itemid", time="starttime storetime"),
        _mimic("procedureevents", id="hadm_id itemid", time="starttime storetime"),
        _mimic(
            "edstays",
            id="stay_id",
            text="race? arrival_transport? disposition?",
            time="intime outtime",
        ),
        _mimic("triage", id="stay_id", number=f"{_VITALS} acuity", text="pain chiefcomplaint"),
        _mimic("vitalsign", id="stay_id", number=_VITALS, text="pain", time="charttime"),
        _mimic("diagnosis", id="stay_id", code=_ICD),
        _mimic("medrecon", id="stay_id", code="name", time="charttime"),
        _mimic("pyxis", id="stay_id", code="name", time="charttime"),
        _of("d_labitems", id="itemid", code="label fluid"),
        _of("d_items", id="itemid", code="label"),
        _of("d_icd_diagnoses", code="icd_code icd_version long_title"),
        _of("d_icd_procedures", code="icd_code icd_version long_title"),
        _claims("hadm_id"),
    ),
    notes=tuple(
        _mimic(table, text="text", time="charttime storetime")
        for table in ("discharge", "radiology")
    ),
    shifted=True,
    exact=True,
)


def _eicu(table: str, *, needed: bool = False, **columns: str) -> Layout:
    return _of(table, needed=needed, patient="patientunitstayid", **columns)


EICU = Format(
    "eICU",
    "eicu",
    (
        _eicu(
            "patient",
            needed=True,
            id="uniquepid hospitalid",
            text="gender age ethnicity unittype? unitadmitsource? hospitaladmitsource? "
            "hospitaldischargestatus",
            number="unitdischargeoffset hospitaldischargeoffset",
        ),
        _eicu(
            "apacheApsVar",
            number="intubated vent dialysis eyes motor verbal meds urine wbc temperature "
            "respiratoryrate sodium heartrate meanbp ph hematocrit creatinine albumin pao2 pco2 "
            "bun glucose bilirubin fio2",
        ),
        _eicu("apachePatientResult", text="apacheversion", number="predictedhospitalmortality"),
        _eicu("admissionDx", code="admitdxname", number="admitdxenteredoffset"),
        _eicu("diagnosis", code="diagnosisstring icd9code", number="diagnosisoffset"),
        _eicu("treatment", code="treatmentstring", number="treatmentoffset"),
        _eicu(
            "pastHistory",
            code="pasthistoryvalue",
            number="pasthistoryoffset pasthistoryenteredoffset",
        ),
        _eicu("medication", code="drugname", number="drugorderoffset"),
        _eicu(
            "lab",
            code="labname",
            text="labmeasurenamesystem?",
            number="labresult labresultoffset labresultrevisedoffset",
        ),
        _eicu(
            "vitalAperiodic",
            number="observationoffset noninvasivesystolic noninvasivediastolic noninvasivemean",
        ),
    ),
    notes=(_eicu("note", text="notetype notetext", number="noteoffset noteenteredoffset"),),
    shifted=True,
    exact=True,
    follows_up=False,
)


def _long_table(title: str, table: str, *more: Layout) -> Format:
    events = _of(
        table,
        needed=True,
        patient="patient|subject_id|patient_id",
        id="visit|visit_id|hadm_id|encounter_id?",
        code="code",
        number="value|numeric_value?",
        text="text|text_value? race? insurance? site? department? unit|units|valueuom?",
        time="time known?",
    )
    return Format(title, "events", (events, _claims("hadm_id"), *more))


SUBJECT_SPLITS = _of("subject_splits|patient_splits", patient="subject_id|patient_id", text="split")
FORMATS = {
    "omop": OMOP,
    "mimic": MIMIC,
    "eicu": EICU,
    "meds": _long_table(
        "MEDS records", "events|data", _of("codes", code="code description?"), SUBJECT_SPLITS
    ),
    "events": _long_table("A table of events", "events", _of("codes", code="code description?")),
}
