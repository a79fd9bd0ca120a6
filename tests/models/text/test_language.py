import polars as pl
import pytest

from tests.models.text.test_unreadable import FOREIGN_REPORTS
from tests.reports import GRAPH
from wardlight.cohort.graph import Graph
from wardlight.models.text.language import find_texts_foreign_to_graph
from wardlight.study.loading import load_graph

TERSE_ENGLISH_REPORTS = [
    *("Unremarkable.", "WNL", "Cardiomegaly.", "Bibasilar atelectasis", "s/p CABG", "KUB"),
    *("Pectus excavatum", "Aorta normal. Mediastinum normal.", "Fractures, nodules: none"),
    *("No pneumoperitoneum", "No polyuria or nocturia", "Onychomycosis"),
    "Lisinopril, metoprolol, atorvastatin, amlodipine",
    "HTN, HLD, DM2, CAD",
    "SPECIMEN: prostate, bladder neck, sem vesicles. Margins uninvolved, perineural invasion.",
]


def test_terse_english_reports_are_readable():
    texts = pl.Series(TERSE_ENGLISH_REPORTS)
    assert not find_texts_foreign_to_graph(texts, load_graph("chest-20")).any()


@pytest.mark.parametrize(
    ("cues", "expected"),
    [(["kein*", "ohne"], False), (["sin", "no hay"], False), (["未见"], False), (["nil"], True)],
)
def test_only_foreign_negation_cues_make_foreign_reports_readable(cues, expected):
    graph = Graph.model_validate(GRAPH | {"cues": {"negating": cues}})
    assert find_texts_foreign_to_graph(pl.Series(FOREIGN_REPORTS), graph).all() == expected


def test_short_foreign_reports_are_not_readable():
    texts = pl.Series(["Sin derrame pleural.", "Pleuraerguss links.", "Derrame pleural à direita."])
    assert find_texts_foreign_to_graph(texts, load_graph("chest-20")).all()


def test_indiana_reports_are_all_english(shared):
    table = pl.read_csv(shared / "data/iu_rr/iu_rr_20labels.csv.gz")
    texts = table.filter(pl.col("split") != "test")["text"]
    assert not find_texts_foreign_to_graph(texts, load_graph("chest-20")).any()
