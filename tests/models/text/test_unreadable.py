"""Reports that a model must not read as English prose."""

import json

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import wardlight
from tests.reports import reports, study
from wardlight.models.text.corpus import Corpus

pytestmark = pytest.mark.usefixtures("no_figures")

FOREIGN_REPORTS = [
    "Derrame pleural izquierdo de gran volumen. No hay neumotórax.",
    "FINDINGS: Deutlicher Erguss rechts, Herz vergrößert.",
    "Épanchement pleural gauche, pas de pneumothorax.",
    "Kein Pneumothorax.",
    "VERSAMENTO PLEURICO A DESTRA",
    "Двусторонний плевральный выпот.",
    "左侧胸腔积液。",
]


def to_rtf(texts):
    body = texts.str.replace_all(". ", r".\par ", literal=True)
    return r"{\rtf1\ansi{\fonttbl{\f0 Normal;}}\pard\f0\fs20" + "\n" + body + r"\par}"


@pytest.fixture(scope="module")
def models(slim, no_figures):
    specs = {
        "rules": {"kind": "rules"},
        "tfidf": {"kind": "tfidf"},
        "encoder": {"kind": "encoder", "pretrained": slim, "epochs": 0.2},
    }
    return wardlight.run(study(reports(120), specs)).models


@pytest.mark.parametrize("kind", ["rules", "tfidf", "encoder"])
def test_foreign_report_gets_a_reason_and_no_label(models, kind, tmp_path):
    models[kind].save(tmp_path)
    texts = [*FOREIGN_REPORTS, "La catheter a été retirée, pas de pleural effusion à gauche"]
    predictions = wardlight.load_model(tmp_path).predict(pl.DataFrame({"report": texts}))
    assert predictions["flagged_normal"].count() == 0
    assert predictions["reason"].null_count() == 0


def test_tfidf_saved_without_its_language_refuses_a_foreign_report(tmp_path):
    table = reports(120).with_columns(pl.col("report") + " The heart and hila are stable.")
    wardlight.run(study(table, {"m": {"kind": "tfidf"}})).models["m"].save(tmp_path)
    reading = json.loads((tmp_path / "reading.json").read_bytes())
    del reading["is_english"]
    (tmp_path / "reading.json").write_text(json.dumps(reading))
    (tmp_path / "checksums.json").unlink()
    texts = ["Derrame izquierdo de gran volumen, no hay catheter.", table["report"][0]]
    predictions = wardlight.load_model(tmp_path).predict(pl.DataFrame({"report": texts}))
    assert predictions["reason"].to_list() == ["it does not read as English", None]


def test_model_trained_on_another_language_scores_that_language():
    has_effusion = pl.col("labels").str.contains("effusion")
    finding = pl.when(has_effusion).then(pl.lit("Deutlicher")).otherwise(pl.lit("Kein"))
    text = pl.format("{} Erguss rechts, seit {} Tagen unverändert.", finding, pl.row_index())
    done = wardlight.run(study(reports(120).with_columns(report=text), {"m": {"kind": "tfidf"}}))
    assert done.predictions.table["score"].null_count() == 0


@pytest.mark.parametrize("kind", ["rules", "tfidf", "encoder"])
def test_rtf_and_html_reports_get_the_scores_of_their_text(models, kind):
    plain = pl.DataFrame({"report": ["No catheter.\nEffusion on the left."]})
    for markup in (
        r"{\rtf1\ansi No catheter.\par\b Effusion\b0  on the left.}",
        "<p>No catheter.</p><p><b>Effusion</b> on the left.</p>",
    ):
        predictions = models[kind].predict(pl.DataFrame({"report": [markup]}))
        assert_frame_equal(predictions, models[kind].predict(plain))


def test_study_of_rtf_reports_holds_their_text():
    table = reports(120)
    done = wardlight.run(study(table.with_columns(to_rtf(table["report"]).alias("report"))))
    texts = done.cohort.texts["report"].str.replace_all("\n", " ")
    assert sorted(texts) == sorted(table["report"].str.strip_chars())


def test_screen_lists_a_patient_from_an_rtf_report(models):
    table = pl.DataFrame({"report": [r"{\rtf1 No catheter\par Effusion on the left\par}"]})
    screening = wardlight.screen(models["rules"], table, "effusion", patient="none")
    assert screening.patients["effusion: sentence"].to_list() == ["Effusion on the left"]


def test_extract_with_rtf_notes_gives_the_cohort_of_their_text(tmp_path):
    def build_texts():
        data = {"format": "omop", "path": tmp_path}
        cohort = wardlight.build_cohort({"data": data, "task": {"name": "notes-readmission"}})
        return cohort.texts["notes"].to_list()

    wardlight.synthesize(tmp_path, patients=150, parquet=True)
    expected = build_texts()
    body = pl.col("note_text").str.replace_all("\n", r"\par ")
    files = [
        file for file in tmp_path.rglob("*.parquet") if "note" in (file.stem, file.parent.name)
    ]
    assert files
    for file in files:
        pl.read_parquet(file).with_columns(note_text=r"{\rtf1 " + body + "}").write_parquet(file)
    assert build_texts() == expected


def test_pretraining_corpus_holds_the_text_of_rtf_notes(tmp_path):
    table = reports(200).select(patient="mrn", text="report")
    corpus = Corpus.of([table.with_columns(to_rtf(table["text"]).alias("text"))], None, tmp_path)
    with corpus.store:
        (texts,) = corpus.texts(held=False)
    assert all(text.startswith("Compared with") and "\\" not in text for text in texts)
