import shutil
import signal
import socket
import sqlite3
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress

import httpx2
import pytest
import schemathesis
import trustme
from hl7.client import MLLPClient, MLLPException
from hypothesis import HealthCheck, given, settings
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from tests.serve.clients import TOKEN, client, document, eventually, mdm, serving, spawned
from tests.serve.conftest import TABLE, saved
from wardlight import InputError
from wardlight.serve.log import is_log, read_log
from wardlight.serve.service import Service

pytestmark = pytest.mark.xdist_group("serve")

BROKEN = httpx2.TransportError, ConnectionError, MLLPException

ILL = "In shock and drowsy."
MOST_SENT = 5000  # by each client


class Load:
    """Clients of all three kinds, each of which sends until the service is gone."""

    def __init__(self, url, mllp_port):
        self.url, self.port, self.acknowledged, self.tried = url, mllp_port, [], []
        self.clients = ThreadPoolExecutor(6)
        ways = enumerate([self.rows, self.fhir, self.hl7] * 2)
        self.work = [self.clients.submit(self.keep_sending, *each) for each in ways]

    def keep_sending(self, number, way):
        with suppress(*BROKEN), client(self.url) as http:
            for patient in (f"{way.__name__}-{number}-{count}" for count in range(MOST_SENT)):
                self.tried.append(patient)
                if not way(http, patient):
                    return
                self.acknowledged.append(patient)

    def rows(self, http, patient):
        body = {"rows": [{"patient": patient, "note": ILL}]}
        return http.post("/predict", json=body, headers={"Idempotency-Key": patient}).is_success

    def fhir(self, http, patient):
        return http.post("/fhir/DocumentReference", json=document(patient, ILL, patient)).is_success

    def hl7(self, http, patient):
        with MLLPClient("127.0.0.1", self.port) as connection:
            return b"MSA|AA|" in connection.send_message(mdm(patient, ILL, patient))

    def finish(self):
        for each in self.work:
            each.result()
        self.clients.shutdown()


def under_load(process, lines, stop):
    load = Load(lines[-1].split()[-1], int(lines[-2].split()[-1]))
    eventually(lambda: len(load.acknowledged) > 100)
    process.send_signal(stop)
    load.finish()
    assert {patient.split("-")[0] for patient in load.acknowledged} == {"rows", "fhir", "hl7"}
    return load


def test_after_a_kill_under_load_each_acknowledged_prediction_is_there_once(models, log):
    with spawned(models / "notes", "--log", log, "--mllp", 0, "--rate", 1e5) as (process, lines):
        load = under_load(process, lines, signal.SIGKILL)
    logged = read_log(log).predictions
    assert logged["patient"].is_unique().all()
    assert set(load.acknowledged) <= set(logged["patient"])
    assert not logged["score"].has_nulls()
    with serving(models / "notes", log, mllp=0) as running:
        load.port = running.service.mllp_port
        for patient in [*set(load.tried) - set(load.acknowledged), *load.acknowledged[-12:]]:
            assert getattr(load, patient.split("-")[0])(running.http, patient)
        assert sorted(running.logged["patient"]) == sorted(load.tried)


def test_told_to_stop_it_answers_what_it_stored_and_prints_nothing_of_patients(models, log):
    with (
        spawned(models / "notes", "--log", log, "--mllp", 0, "--rate", 1e5) as (process, lines),
        socket.create_connection(("127.0.0.1", int(lines[-2].split()[-1]))),  # left idle
    ):
        load = under_load(process, lines, signal.SIGTERM)
        assert (process.stdout.read(), process.wait()) == ("Stopped.\n", 0)
    assert lines[-1].startswith("Serving on http://127.0.0.1:")
    assert TOKEN not in "".join(lines)
    assert not log.with_name("log.sqlite-wal").exists()
    assert sorted(read_log(log).predictions["patient"]) == sorted(load.acknowledged)


def test_interrupt_with_stalled_requests_stops_without_a_traceback(models, log):
    request = f"POST /predict HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {TOKEN}\r\n"
    with spawned(models / "points", "--log", log) as (process, lines), ExitStack() as stack:
        url = lines[-1].split()[-1]
        for ending in ["", "Content-Length: 99\r\n\r\n{"] * 10:
            connection = socket.create_connection(("127.0.0.1", httpx2.URL(url).port))
            stack.enter_context(connection).sendall((request + ending).encode())
        with client(url) as http:
            assert http.get("/health").is_success
        process.send_signal(signal.SIGINT)
        assert (process.stdout.read(), process.wait()) == ("Stopped.\n", 0)


def test_schemathesis_finds_no_fault(reader):
    schema = schemathesis.openapi.from_dict(reader.http.get("/openapi.json").json())
    checks = [
        not_a_server_error,
        status_code_conformance,
        content_type_conformance,
        response_schema_conformance,
    ]
    operations = [each.ok() for each in schema.get_all_operations()]
    assert len(operations) == 12
    for operation in operations:
        cases = operation.as_strategy(GenerationMode.POSITIVE)
        if operation.body:
            cases |= operation.as_strategy(GenerationMode.NEGATIVE)

        @settings(max_examples=8, suppress_health_check=list(HealthCheck))
        @given(cases)
        def call(case):
            token = {"Authorization": f"Bearer {TOKEN}"}
            case.call_and_validate(reader.service.url, headers=token, checks=checks)

        call()


def test_tls_covers_both_ports(models, log, tmp_path):
    authority, trusting = trustme.CA(), ssl.create_default_context()
    authority.configure_trust(trusting)
    pem = tmp_path / "server.pem"
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    with serving(models / "notes", log, trusting, certificate=pem, mllp=0) as running:
        assert running.service.url.startswith("https://")
        assert running.predict({"note": ILL}).is_success
        plain = socket.create_connection(("127.0.0.1", running.service.mllp_port), 30)
        with trusting.wrap_socket(plain, server_hostname="127.0.0.1") as connection:
            connection.sendall(b"\x0b%s\x1c\r" % mdm("d1", ILL).encode())
            assert b"MSA|AA|" in connection.recv(4096)


def test_a_token_is_made_unless_a_good_one_is_given(models, log, monkeypatch):
    monkeypatch.setenv("WARDLIGHT_TOKEN", "short")
    with pytest.raises(InputError, match="16 or more"):
        Service(models / "points", log=log, port=0, host="0.0.0.0")
    monkeypatch.setenv("WARDLIGHT_TOKEN", "")
    service = Service(models / "points", log=log, port=0)
    assert service.mllp_port is None
    (thread := threading.Thread(target=service.run)).start()
    try:
        for token, status in ((service.token, 200), (TOKEN, 401)):
            with client(service.url, token) as http:
                assert http.post("/predict", json={"rows": []}).status_code == status
    finally:
        service.stop()
        thread.join()


@pytest.mark.parametrize(
    ("name", "options", "words"),
    [
        ("boosted", {"mllp": 0}, "does not read text"),
        ("both", {"mllp": 0}, "more than a note"),
        ("notes", {"threshold": 30}, "from 0 to 1"),
        ("notes", {"smtp": "127.0.0.1:25"}, "need --alerts"),
        ("notes", {"mllp": 0, "mllp_peer": "ehr"}, "--mllp-peer"),
        ("notes", {"cds_issuer": "https://ehr.invalid"}, "together"),
        ("notes", {"cds_keys": __file__, "cds_issuer": "https://ehr.invalid"}, "JWK Set"),
        ("notes", {"records": "cdm"}, "health record"),
        ("classes", {"threshold": 0.3}, "needs --label"),
        ("classes", {"label": "ICU"}, "Did you mean 'icu'"),
    ],
)
def test_wrong_options_stop_the_start(models, log, name, options, words):
    with pytest.raises(InputError, match=words):
        Service(models / name, log=log, port=0, **options)
    assert not log.exists()


def test_a_log_serves_one_service_and_one_outcome_through_many_versions(models, log):
    for name in ("notes", "mean"):
        with serving(models / name, log) as running:
            running.predict({"note": ILL, "age": 70, "lactate": 1, "unit": "Medical"})
            with pytest.raises(InputError, match="Another service"):
                Service(models / name, log=log, port=0)
    stored = read_log(log)
    assert [each.name for each in stored.versions.values()] == ["notes", "mean"]
    assert stored.predictions["version"].to_list() == list(stored.versions)
    assert stored.inputs["age"].to_list() == [None, 70]
    with pytest.raises(InputError, match="mean something else"):
        Service(models / "classes", log=log, port=0)
    with closing(sqlite3.connect(log)) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(InputError, match="upgrade"):
        read_log(log)


def test_an_input_may_be_a_category_in_one_version_and_a_number_in_the_next(models, log):
    with serving(models / "logistic", log) as running:
        running.predict({"age": 70, "lactate": 1, "unit": "Medical"})
    later = {"outcome": "event", "inputs": ["unit"]}
    saved(log.parent, later, {"later": {"kind": "logistic"}}, TABLE.with_columns(unit="age"))
    with serving(log.parent / "later", log) as running:
        running.predict({"unit": 2.5})
    assert read_log(log).inputs["unit"].to_list() == ["Medical", "2.5"]


def test_the_plainest_start_works_in_any_folder(models, tmp_path, monkeypatch):
    report, alone = tmp_path / "report", shutil.copytree(models / "points", tmp_path / "a/points")
    (report / "private").mkdir(parents=True)
    (report / "manifest.json").touch()
    monkeypatch.setattr("tests.serve.clients.TOKEN", "x")

    def log_from(folder, model):
        monkeypatch.chdir(folder)
        with serving(model, None) as running:
            assert running.predict({"points": 3, "note": ILL}, Authorization="Bearer x").is_success
            return running.service.log.resolve()

    assert log_from(alone, alone) == tmp_path / "a/wardlight-log.sqlite"
    first, other, again = (log_from(report, models / n) for n in ("points", "notes", "notes"))
    assert first == report / "private/wardlight-log.sqlite"
    assert other == again != first


def test_a_start_that_scored_nothing_does_not_claim_the_log(models, log):
    for label in ("icu", None):
        with serving(models / "classes", log, label=label):
            assert [each.label for each in read_log(log).versions.values()] == [label]


def test_another_file_is_never_taken_for_the_log(models, tmp_path):
    (text := tmp_path / "stays.csv").write_text("age\n70\n" * 100)
    with closing(sqlite3.connect(other := tmp_path / "other.db")) as database:
        database.execute("CREATE TABLE precious (x)")
    for file in (text, other):
        before = file.read_bytes()
        with pytest.raises(InputError, match="Give another"):
            Service(models / "points", log=file, port=0)
        assert (file.read_bytes(), is_log(file)) == (before, False)
    (tmp_path / "private").mkdir()
    (tmp_path / "manifest.json").touch()
    with pytest.raises(InputError, match="gets shared"):
        Service(models / "points", log=tmp_path / "log.sqlite", port=0)
    with pytest.raises(InputError, match="lost with the model"):
        Service(models / "points", log=models / "points/log.sqlite", port=0)
