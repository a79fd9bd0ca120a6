"""A test's values share one unit, in training and when a saved model scores."""

import polars as pl
import pytest

import wardlight
from tests.ehr import worlds
from tests.ehr.building import cohort_of, events, features, remarks
from tests.ehr.omop_tables import build_omop_cohort, make_measurement, make_tables, make_visit
from wardlight import InputError

CREATININE = 3016723
GLUCOSE = 3004501


def make_results(concept, *results):
    """Return an extract with one patient for each value and unit."""
    rows = [
        make_measurement(
            person_id,
            concept,
            value,
            unit_concept_id=unit if isinstance(unit, int) else 0,
            unit_source_value=unit if isinstance(unit, str) else None,
        )
        for person_id, (value, unit) in enumerate(results, 1)
    ]
    return make_tables([make_visit(row["person_id"]) for row in rows], measurement=rows)


def get_input(tables, name, **settings):
    task = {"name": "readmission-30d", "inputs": [name]}
    return build_omop_cohort(tables, task, **settings).inputs[name].to_list()


@pytest.mark.parametrize(
    ("name", "concept", "expected", "results"),
    [
        ("creatinine", CREATININE, 2, [(2, 8840), (176.8, 8749), (176.8, "µmol/l"), (20, "MG/L")]),
        ("bilirubin", 3024128, 2, [(2, None), (34.2, "umol/L")]),
        ("lactate", 3047181, 2, [(2, "mEq/L"), (18.016, "mg/dL")]),
        ("urea_nitrogen", 3013682, 14.005, [(14.005, 8840), (5, 8753)]),
        ("hematocrit", 3023314, 40, [(40, 8554), (0.4, "L/L")]),
        ("systolic_bp", 3004249, 120, [(120, "mm[Hg]"), (15.9987, "kPa")]),
        ("heart_rate", 3027018, 70, [(70, "/min"), (70, "Schläge/min")]),
        (
            "white_cells",
            3010813,
            7,
            [(7, "K/uL"), (7000, "cells/mm3"), (7, "G/L"), (7, "x10(3)/mcL"), (7, "10⁹/L")],
        ),
    ],
)
def test_measure_is_converted_to_its_reference_unit(name, concept, expected, results):
    values = get_input(make_results(concept, *results), name)
    assert values == pytest.approx([expected] * len(results), rel=1e-4)


def test_unconvertible_unit_is_a_separate_counted_feature():
    tables = make_results(CREATININE, (1.1, 8840), (900, "mg/24h"))
    cohort = build_omop_cohort(tables, {"name": "readmission-30d", "inputs": ["creatinine"]})
    assert cohort.inputs["creatinine"].to_list() == [1.1, None]
    assert features(cohort.history)[1][f"OMOP//{CREATININE}//in mg/24h: last"] == 900
    finding = "Kept as a separate code: a value in a unit that cannot be converted"
    assert remarks(cohort)["measurement", finding] == 1


def test_measure_with_only_unconvertible_values_is_refused_until_declared():
    tables = make_results(CREATININE, (88.4, "mikromol"))
    with pytest.raises(InputError, match=r"'mikromol'.*data\.unit_factors"):
        get_input(tables, "creatinine")
    factors = {"creatinine": {"mikromol": 1 / 88.4}}
    assert get_input(tables, "creatinine", unit_factors=factors) == pytest.approx([1])
    molar = make_results(3020564, (88.4, None))
    with pytest.raises(InputError, match=r"unstated molar unit.*data\.units"):
        get_input(molar, "creatinine")
    assert get_input(molar, "creatinine", units={3020564: "umol/L"}) == pytest.approx([1])


def test_lookup_takes_values_in_the_commonest_unit_and_counts_all():
    tables = make_results(GLUCOSE, (90, 8840), (95, "mg/dl"), (1.2, "g/L"), (5, 8753))
    lookups = {"last": {"codes": GLUCOSE, "take": "last"}, "count": {"codes": GLUCOSE}}
    task = {"name": "readmission-30d", "lookups": lookups}
    inputs = build_omop_cohort(tables, task).inputs
    assert inputs["last"].to_list() == [90, 95, 120, None]
    assert inputs["count"].to_list() == [1] * 4
    inputs = build_omop_cohort(tables, task, unit_factors={GLUCOSE: {"mmol/L": 18}}).inputs
    assert inputs["last"].to_list() == [90, 95, 120, 90]


@pytest.mark.parametrize(
    ("code", "unit", "expected"),
    [
        ("LAB//50912//umol/L", None, 2),
        ("LAB//RESULT//50912//µmol/L", None, 2),
        ("LAB//creatinine", "umol/L", 2),
        ("LAB//creatinine", "Ward 7", 176.8),
    ],
)
def test_table_of_events_states_units_in_a_code_or_a_column(code, unit, expected):
    table = events(f"""
        1 2020-01-01T09:00 HOSPITAL_ADMISSION
        1 2020-01-02T09:00 {code} 176.8
        1 2020-01-05T09:00 HOSPITAL_DISCHARGE
    """).with_columns(unit=pl.lit(unit, pl.String))
    task = {"name": "readmission-30d", "inputs": ["creatinine"]}
    cohort = cohort_of("events", table, task, ends="2021-01-01")
    assert cohort.inputs["creatinine"].item() == pytest.approx(expected)


def test_mimic_laboratory_units_are_converted():
    tables = worlds.as_mimic(worlds.world(1))
    is_creatinine = pl.col("itemid") == "50912"
    molar = tables["labevents"].with_columns(
        valuenum=pl.col("valuenum") * pl.when(is_creatinine).then(88.4).otherwise(1),
        valueuom=pl.when(is_creatinine).then(pl.lit("umol/L")),
    )
    task = {"name": "readmission-30d", "inputs": ["creatinine"], "history": "none"}
    expected = cohort_of("mimic", tables, task).inputs["creatinine"]
    actual = cohort_of("mimic", tables | {"labevents": molar}, task).inputs["creatinine"]
    assert actual.drop_nulls().sort().to_list() == pytest.approx(
        expected.drop_nulls().sort().to_list()
    )


def train_model(tables, **settings):
    study = {
        "data": {"format": "omop", "path": tables, "ends": "2023-06-30", **settings},
        "task": {
            "name": "readmission-30d",
            "inputs": ["creatinine"],
            "lookups": {"glucose": {"codes": GLUCOSE, "take": "last"}},
            "history": "none",
        },
        "split": {"kind": "random"},
        "models": {"m": {"kind": "logistic"}},
        "audit": {"resamples": 100},
    }
    return wardlight.run(study).models["m"]


def make_hospital(glucose_value, glucose_unit):
    person_ids = range(1, 61)
    visits = [make_visit(i) for i in person_ids] + [make_visit(i, day=9) for i in person_ids[::2]]
    results = [make_measurement(i, CREATININE, 88.4 + i, unit_concept_id=8749) for i in person_ids]
    results += [
        make_measurement(i, GLUCOSE, glucose_value * i, unit_concept_id=glucose_unit)
        for i in person_ids
    ]
    return make_tables(visits, measurement=results)


def get_scored_input(model, tables, name):
    scores = wardlight.predict(model, tables, keep=name)
    return scores.filter(encounter="10000")[name].item()


@pytest.mark.usefixtures("no_figures")
def test_saved_model_keeps_its_reference_units(tmp_path):
    train_model(make_hospital(100, 8840)).save(tmp_path / "model")
    assert get_scored_input(tmp_path / "model", make_hospital(1, 8636), "glucose") == 100
    assert get_scored_input(tmp_path / "model", make_hospital(5.5, 8753), "glucose") is None


@pytest.mark.usefixtures("no_figures")
def test_recipe_without_a_mapping_version_gets_unconverted_values():
    tables = make_hospital(100, 8840)
    model = train_model(tables, mapping_version=1)
    for key in ("mapping_version", "reference_units", "units", "unit_factors", "visit_concepts"):
        del model.card.recipe["data"][key]
    assert get_scored_input(model, tables, "creatinine") == 89.4


@pytest.mark.parametrize(
    ("name", "concept", "unit", "value", "expected"),
    [
        ("creatinine", 3016723, "milligram per deciliter", 1.5, 1.5),
        ("creatinine", 3016723, "mg/100 mL", 1.5, 1.5),
        ("creatinine", 3016723, "micromol/L", 176.8, 2),
        ("sodium", 3019550, "milliequivalents per litre", 131, 131),
        ("systolic_bp", 3004249, "millimeter mercury column", 95, 95),
    ],
)
def test_spelled_out_unit_is_recognised(name, concept, unit, value, expected):
    measurement = make_measurement(1, concept, value, unit_source_value=unit)
    tables = make_tables([make_visit(1)], measurement=[measurement])
    assert get_input(tables, name) == pytest.approx([expected])
