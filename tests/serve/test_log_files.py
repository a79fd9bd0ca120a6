import shutil
from pathlib import Path

import pytest

from tests.serve.clients import ILL, document, mdm, serving
from wardlight.serve.log import read_log

pytestmark = pytest.mark.xdist_group("serve")


def replace_with_copy(log):
    Path(shutil.copy(log, f"{log}.copy")).replace(log)


@pytest.mark.parametrize(
    "damage",
    [
        pytest.param(Path.unlink, id="deleted"),
        pytest.param(lambda log: log.rename(f"{log}.old"), id="moved"),
        pytest.param(replace_with_copy, id="replaced"),
        pytest.param(lambda log: log.write_bytes(b""), id="truncated"),
        pytest.param(lambda log: Path(f"{log}-wal").unlink(), id="write-ahead log deleted"),
        pytest.param(lambda log: shutil.rmtree(log.parent), id="directory deleted"),
    ],
)
def test_nothing_is_acknowledged_after_the_log_is_lost(reader, log, damage, caplog):
    assert reader.predict({"note": ILL}).status_code == 200
    damage(log)
    assert reader.http.get("/health").status_code == 503
    response = reader.predict({"note": ILL})
    assert (response.status_code, "deleted, moved or replaced" in response.text) == (503, True)
    assert reader.fhir(document("d1", ILL)).status_code == 503
    assert str(reader.hl7(mdm("d2", ILL))[1]) == "AR"
    assert caplog.text.count("was deleted, moved or replaced") == 1


def test_moved_log_keeps_every_acknowledged_prediction(models, log):
    with serving(models / "points", log) as running:
        running.predict({"patient": "p1", "points": 12})
        moved = log.rename(log.with_name("archive.sqlite"))
    assert read_log(moved).predictions["patient"].to_list() == ["p1"]


def test_service_resumes_when_the_log_is_moved_back(models, log):
    with serving(models / "points", log) as running:
        running.predict({"patient": "p1", "points": 12})
        moved = log.rename(log.with_name("archive.sqlite"))
        assert running.predict({"patient": "p2", "points": 12}).status_code == 503
        moved.rename(log)
        assert running.predict({"patient": "p3", "points": 12}).status_code == 200
        assert running.http.get("/health").status_code == 200
    assert read_log(log).predictions["patient"].to_list() == ["p1", "p3"]
