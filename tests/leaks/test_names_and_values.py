"""Public files contain no rare group's name, and no statistic that reveals one patient's value."""

import numpy as np
import polars as pl
import pytest

import wardlight
from tests.audits import one, risks
from tests.leaks.counts import small_counts
from tests.leaks.test_outputs import public_texts

pytestmark = pytest.mark.usefixtures("no_figures")

ROW_COUNT = 900
RARE = "(rare values)"
LOGISTIC = {"kind": "logistic", "penalty": 1.0}


def make_table(**columns):
    rng = np.random.default_rng(0)
    truth, risk = risks(rng, ROW_COUNT, base=-0.5)
    sex = np.tile(["F", "M"], ROW_COUNT // 2)
    return pl.DataFrame({"y": truth, "risk": risk, "sex": sex, **columns})


def plant(common_values, rare_value, count):
    values = np.random.default_rng(1).choice(common_values, ROW_COUNT).tolist()
    return [rare_value] * count + values[count:]


def run_audit(table, **options):
    return wardlight.audit(table, outcome="y", score="risk", resamples=50, **options)


def read_public_text(evaluation, tmp_path):
    evaluation.save(tmp_path / "out")
    return "".join(public_texts(tmp_path).values()) + repr(evaluation)


@pytest.mark.parametrize(
    ("common_values", "rare_value", "count"),
    [([1, 2], 7654321, 1), (["clerk", "nurse"], "astronaut", 2), (["a", "b"], "zymurgist", 10)],
)
def test_rare_attribute_value_is_named_only_in_private(common_values, rare_value, count, tmp_path):
    audit = run_audit(make_table(group=plant(common_values, rare_value, count)), by="group")
    assert str(rare_value) not in read_public_text(audit, tmp_path)
    assert one(audit.results, group=RARE, metric="share")["n"] is None
    assert one(audit.exact_results, group=str(rare_value), metric="share")["n"] == count


def test_value_shared_by_min_cell_patients_is_named():
    audit = run_audit(make_table(job=plant(["clerk", "nurse"], "pilot", 11)), by="job")
    assert "pilot" in audit.results["group"]


def test_rarity_counts_patients_not_rows(tmp_path):
    patients = [f"p{max(index, 39)}" for index in range(ROW_COUNT)]
    table = make_table(job=plant(["clerk", "nurse"], "astronaut", 40), mrn=patients)
    assert "astronaut" not in read_public_text(run_audit(table, by="job", patient="mrn"), tmp_path)


def test_rare_intersection_is_not_named_and_its_count_cannot_be_derived(tmp_path):
    unit = np.where(np.arange(ROW_COUNT) % 4 == 0, "maternity", "surgery")
    unit[1] = "maternity"
    audit = run_audit(make_table(unit=unit), by=["sex", "unit"], intersect="sex,unit")
    text = read_public_text(audit, tmp_path)
    assert "F & maternity" in text
    assert "M & maternity" not in text
    assert "M &amp; maternity" not in text
    assert small_counts(audit.results.write_csv()) == {}


def test_rare_group_position_does_not_reveal_its_value():
    audit = run_audit(make_table(births=plant([0, 1, 3], 2, 1)), by="births")
    groups = audit.results.filter(metric="share")["group"].to_list()
    assert groups[:4] == ["0", "1", "3", RARE]


def test_rare_severity_band_is_not_named():
    audit = run_audit(make_table(stage=plant([1, 2, 3], 77, 1)), by="sex", severity="stage")
    assert "77" in audit.exact_results["stratum"]
    assert "77" not in audit.results["stratum"]


def test_rare_group_outside_the_test_set_is_not_named_by_treatment_analysis(tmp_path):
    table = make_table(
        job=plant(["clerk", "nurse"], "astronaut", 2),
        drug=plant(["yes", "no", "no"], "no", 0)[::-1],
        part=["train"] * 500 + ["test"] * 400,
    )
    study = {
        "data": table,
        "task": {"outcome": "y", "inputs": ["risk"]},
        "split": {"kind": "column", "column": "part"},
        "models": {"m": LOGISTIC},
        "treatment": {"column": "drug", "control": "no", "folds": 2}
        | {"propensity": LOGISTIC, "outcome": LOGISTIC},
        "audit": {"by": ["job"], "resamples": 50},
    }
    evaluation = wardlight.run(study)
    assert "astronaut" in evaluation.exact_results.filter(analysis="treatment")["group"]
    assert "astronaut" not in read_public_text(evaluation, tmp_path)


def run_study(table, **audit):
    return wardlight.run(
        {
            "data": table,
            "task": {"outcome": "y", "inputs": ["risk", "load"]},
            "split": {"kind": "cv", "folds": 2},
            "models": {"m": LOGISTIC},
            "audit": {"resamples": 50, **audit},
        }
    )


def make_loads():
    return np.random.default_rng(2).lognormal(4, 0.4, ROW_COUNT).round()


@pytest.mark.parametrize("outliers", [[912_300], [912_300, 700_000], [-5_000]])
def test_dominated_mean_is_replaced_by_quartiles(outliers):
    loads = make_loads()
    table = make_table()
    loads[table["y"].arg_true()[: len(outliers)]] = outliers
    evaluation = run_study(table.with_columns(load=loads))
    described = evaluation.results.filter(analysis="characteristics", feature="load")
    assert described.filter(pl.col("metric").is_in(["mean", "sd"]))["estimate"].count() == 0
    assert one(described, metric="median", stratum=None)["estimate"] == np.median(loads)
    assert "median (quartiles)" in evaluation.report.html
    assert one(evaluation.results, feature="risk", metric="mean", stratum="events")["estimate"]


@pytest.mark.parametrize(
    "audit",
    [{"reference": {"job": "astronaut"}}, {"against_rest": {"job": ["nurse", "astronaut"]}}],
)
def test_setting_that_names_a_rare_group_is_refused(audit):
    table = make_table(job=plant(["clerk", "nurse"], "astronaut", 4), load=make_loads())
    with pytest.raises(wardlight.InputError, match="would publish that name"):
        run_study(table, by=["job"], **audit)


@pytest.mark.parametrize(("longest_stay", "is_shown"), [(150, True), (9000, False)])
def test_dominated_length_of_stay_difference_is_suppressed(longest_stay, is_shown):
    stays = np.append(longest_stay, make_loads()[1:])
    table = make_table(days=stays, stage=plant([1, 2], 1, 0), load=make_loads())
    results = run_study(table, by=["sex"], severity="stage", stay="days").results
    differences = results.filter(metric="mean_difference")
    assert (
        one(differences, stratum="crude", group="M", reference="F")["se"] is not None
    ) == is_shown
    assert differences.filter(stratum="2")["estimate"].count() == 1


@pytest.mark.parametrize(("event_count", "non_event_count"), [(2, 13), (30, 1), (3, 45)])
def test_few_events_among_unscored_rows_cannot_be_derived(event_count, non_event_count):
    table = make_table()
    events = table["y"].arg_true()[:event_count]
    non_events = (~table["y"]).arg_true()[:non_event_count]
    risks_with_gaps = table["risk"].scatter(events.append(non_events), None)
    results = run_audit(table.with_columns(risks_with_gaps)).results
    auroc = one(results, analysis="performance", metric="auroc")
    assert one(results, metric="events")["n"] == auroc["events"] == table["y"].sum() - event_count
    assert one(results, metric="excluded")["n"] == event_count + non_event_count


def test_rows_that_one_model_lacks_do_not_change_another_models_estimates():
    table = make_table()
    unscored = table["y"].arg_true()[:2].append((~table["y"]).arg_true()[:40])
    table = table.with_columns(partial=(table["risk"] ** 0.9).scatter(unscored, None))
    audit = wardlight.audit(table, outcome="y", score=["risk", "partial"], resamples=50)
    oe_ratio = one(audit.exact_results, analysis="performance", model="risk", metric="oe_ratio")
    assert oe_ratio["n"] == ROW_COUNT
    assert oe_ratio["estimate"] == pytest.approx(table["y"].sum() / table["risk"].sum())


@pytest.mark.parametrize(("weight", "is_shown"), [(20, True), (5000, False)])
def test_group_dominated_by_one_sampling_weight_is_suppressed(weight, is_shown):
    units = np.repeat(["icu", "surgery", "medicine"], [100, 200, 600])
    weights = np.where(units == "medicine", 30, 1)
    weights[0] = weight
    results = run_audit(make_table(unit=units, w=weights), by="unit", weight="w").results
    rates = results.filter(analysis="characteristics", metric="outcome_rate")
    assert (one(rates, group="icu")["estimate"] is not None) == is_shown
    assert one(rates, group="medicine")["estimate"] is not None


def test_group_dominated_by_one_patients_rows_is_suppressed():
    index = np.arange(ROW_COUNT)
    unit = np.select([index < 400, index < 600], ["icu", "surgery"], "medicine")
    table = make_table(unit=unit, mrn=[f"p{max(row, 319)}" for row in index])
    audit = run_audit(table, by="unit", patient="mrn")
    assert one(audit.results, group="icu", metric="oe_ratio")["estimate"] is None
    assert one(audit.results, group="medicine", metric="oe_ratio")["estimate"] is not None
