import hashlib
import hmac
import json
import ssl

import pytest
import trustme
from aiosmtpd.smtp import AuthResult

from tests.serve.clients import (
    ILL,
    WELL,
    document,
    eventually,
    free_port,
    mail_server,
    mdm,
    serving,
)
from wardlight import InputError
from wardlight.serve.service import Service

pytestmark = pytest.mark.xdist_group("serve")


@pytest.fixture
def alerting(models, log):
    def alerting(directory="dr1,one@example.org", **options):
        (file := log.with_name("directory.csv")).write_text(f"clinician,address\n{directory}\n")
        options = {"alerts": file, "sender": "wardlight@example.org", "threshold": 0.5} | options
        return serving(models / "notes", log, **options)

    return alerting


def settled(running, *states):
    eventually(lambda: running.logged["alert"].to_list() == list(states))


def test_the_default_is_silent(reader):
    reader.fhir(document("d1", ILL))
    assert reader.logged.select("flagged", "alert").rows() == [(True, None)]


def test_the_signer_is_told_once_and_nothing_of_the_patient(alerting):
    directory = "dr1,one@example.org\nPractitioner/dr2,two@example.org\ngone,left@example.org"
    with mail_server() as box, alerting(directory, smtp=box.address, mllp=0) as running:
        running.fhir(document("d0", WELL, "MRN4141"))
        running.fhir(document("d1", ILL, "MRN4242"))
        settled(running, None, "sent")
        running.fhir(document("d1", f"{ILL} Mottled.", "MRN4242", docStatus="amended"))
        for name, signer in (("d2", "dr2"), ("d3", "stranger@example.org"), ("d4", "gone")):
            running.hl7(mdm(name, ILL, name, signer=signer))
        settled(running, None, "sent", None, "sent", "unaddressed", "failed")
        assert [letter["to"] for letter in box.letters] == ["one@example.org", "two@example.org"]
        text = box.letters[0].as_string()
        assert not any(word in text for word in ("MRN4242", "shock", "%", "2026", "event"))
        reference = box.letters[0].get_content().split()[-1]
        assert running.http.get(f"/alerts/{reference}").json()["patient"] == "MRN4242"


def test_an_alert_outlasts_an_outage_and_a_restart_unless_it_is_taken_back(alerting):
    port = free_port()
    options = {"smtp": f"127.0.0.1:{port}", "alert_details": True}
    with alerting(**options) as running:
        running.fhir(document("d1", ILL, "MRN4242"))
        running.fhir(document("d2", ILL, "p2"))
        running.fhir(document("d2", WELL, "p2", docStatus="amended"))
        eventually(lambda: 'alerts_total{result="waiting"}' in running.http.get("/metrics").text)
    with mail_server(port) as box, alerting(**options) as running:
        settled(running, "sent", "cancelled", None)
    [letter] = box.letters
    assert "Patient: MRN4242" in letter.get_content()


def test_a_password_goes_only_over_tls_to_a_known_server(alerting, monkeypatch, tmp_path, caplog):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("WARDLIGHT_SMTP_USER", "service")
    monkeypatch.setenv("WARDLIGHT_SMTP_PASSWORD", "sesame")
    logins = []

    def check(server, session, envelope, mechanism, login):
        logins.append(tuple(login))
        return AuthResult(success=True)

    with (
        mail_server(tls_context=context, authenticator=check) as box,
        alerting(smtp=box.address) as running,
    ):
        running.fhir(document("d1", ILL))
        eventually(lambda: "SSLCertVerificationError" in caplog.text)
        assert logins == []
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
        settled(running, "sent")
    assert logins == [(b"service", b"sesame")]


def test_a_webhook_is_signed_tried_again_and_never_redirected(alerting, elsewhere, monkeypatch):
    monkeypatch.setenv("WARDLIGHT_WEBHOOK_SECRET", "shared")
    elsewhere.statuses += [500, 200, 307]
    with alerting(f"*,{elsewhere.url}/hook") as running:
        running.predict({"note": ILL, "patient": "p1", "clinician": "dr9"})
        settled(running, "sent")
        running.predict({"note": ILL, "patient": "p1"}, {"note": ILL, "patient": "p2"})
        settled(running, "sent", None, "failed")
    paths, headers, bodies = zip(*elsewhere.requests, strict=True)
    assert paths == ("/hook",) * 3
    assert headers[0]["idempotency-key"] == headers[1]["idempotency-key"]
    signature = hmac.new(b"shared", bodies[1], hashlib.sha256).hexdigest()
    assert headers[1]["wardlight-signature"] == f"sha256={signature}"
    assert json.loads(bodies[1]).items() >= {"patient": "p1", "clinician": "dr9"}.items()


@pytest.mark.parametrize(
    ("directory", "options", "words"),
    [
        ("dr1,one@example.org", {}, "--smtp"),
        ("dr1,a@example.org;b@example.org", {}, "one e-mail address"),
        ("dr1,a@example.org\ndr1,b@example.org", {}, "data row 2"),
        ("dr1,", {}, "needs both"),
        ("dr1,https://pager.invalid/x", {}, "--allow pager.invalid"),
        ("dr1,http://pager.invalid/x", {"allow": "http://pager.invalid"}, "https"),
        ("dr1,a@example.org", {"smtp": "mail.invalid:587", "alert_details": True}, "--allow"),
    ],
)
def test_a_wrong_directory_stops_the_start(alerting, directory, options, words):
    with pytest.raises(InputError, match=words):
        alerting(directory, **options).__enter__()


def test_alerts_need_a_threshold(models, log, tmp_path):
    (tmp_path / "who.csv").write_text("clinician,address\n*,http://127.0.0.1:1/\n")
    with pytest.raises(InputError, match="--threshold"):
        Service(models / "boosted", log=log, port=0, alerts=tmp_path / "who.csv")
