import base64
import gzip
import re
import socket
from datetime import datetime

import hl7
import pytest
from hl7.client import MLLPClient

from tests.serve.clients import ILL, WELL, header, mdm, segment, serving
from wardlight.serve.faults import RefusedError
from wardlight.serve.hl7v2 import Header, read_notes

pytestmark = pytest.mark.xdist_group("serve")


def code(acknowledgement):
    return str(acknowledgement[1])


def notes_in(message, id_type=None):
    block = message if isinstance(message, bytes) else message.encode()
    return read_notes(block, Header.of(block), id_type)


def oru(status, *results, order="o1", patient="p1"):
    obr = segment(
        "OBR", _3=order, _4="18842-5^Summary", _22="202603010900", _25=status, _32="dr2&A"
    )
    return "\r".join([segment("PID", _3=patient), obr, *results])


def obx(text, kind="TX", status="F"):
    return segment("OBX", _2=kind, _5=text, _11=status)


def test_a_signed_note_is_stored_once_and_acknowledged(reader, score_of):
    message = mdm("d1", f"{WELL}\n{ILL}", time="20260301100000-0330")
    for _ in "12":
        acknowledgement = reader.hl7(message)
        assert code(acknowledgement) == "AA"
        assert str(acknowledgement[2]) == hl7.parse(message)["MSH.10"]
    assert code(reader.hl7(mdm("d1", f"{WELL}\n{ILL}", event="T04", status="LA"))) == "AA"
    assert reader.logged.select("patient", "encounter", "clinician", "time", "score").rows() == [
        ("p1", "e1", "dr1", datetime(2026, 3, 1, 13, 30), score_of(f"{WELL}\n{ILL}"))
    ]


def test_a_time_without_an_offset_takes_that_of_the_message():
    message = mdm("d1", ILL, signer=f"dr1{'^' * 14}202603010930", time="202603011000-0500")
    assert notes_in(message)[0].subject.written_time.isoformat() == "2026-03-01T09:30:00-05:00"


def test_a_documents_life(reader):
    for message in [
        mdm("d1", "Mild fever.", status="IP"),
        mdm("d0", "Mild fever.", type="PN"),
        mdm("d1", WELL, event="T04"),
        mdm("d1", "", event="T03", status="LA"),
        mdm("d2", ILL, event="T10", parent="d1"),
        mdm("d3", "Mottled.", event="T06", parent="d2"),
        mdm("d2", "", event="T11"),
    ]:
        assert code(reader.hl7(message)) == "AA"
    assert reader.states == [
        (WELL, "superseded"),
        (ILL, "withdrawn"),
        (f"{ILL}\n\nMottled.", "withdrawn"),
    ]


def test_reports_are_scored_when_final_and_again_when_corrected(reader):
    for body in [
        oru("P", obx("Mild fever.")),
        oru("F", obx("7.1", "NM"), order="o0"),
        oru("F", obx(WELL)) + "\r" + oru("", obx(ILL), order="o2", patient="p2"),
        oru("C", obx(WELL, status="D"), obx(ILL, status="C")),
        oru("X", order="o2", patient="p2"),
    ]:
        assert code(reader.hl7(f"{header('ORU^R01')}\r{body}")) == "AA"
    assert reader.states == [(WELL, "superseded"), (ILL, "withdrawn"), (ILL, "current")]
    assert reader.logged.select("patient", "clinician").rows()[:2] == [("p1", "dr2"), ("p2", "dr2")]


def test_text_is_unescaped_and_nothing_is_lost():
    written = r"H\T\P: a\F\b\.br\\H\5\S\2\N\ \E\ caf\XC3A9\~x^y & z c\o pain\.sp99999999\end"
    assert notes_in(mdm("d1", written))[0].text == "H&P: a|b\n5^2 \\ café\nx^y & z c\\o pain\nend"


@pytest.mark.parametrize(
    ("stated", "codec"),
    [
        ("", "utf-8"),
        ("", "cp1252"),
        ("8859/15", "iso8859-15"),
        ("UNICODE", "utf-8"),
        ("ISO IR6", "utf-8"),
        ("GB 18030-2000", "gb18030"),
    ],
)
@pytest.mark.parametrize("ending", ["\r", "\n", "\r\n"])
def test_character_sets_and_line_endings(stated, codec, ending):
    message = mdm("d1", "Fièvre\n5 €", charset=stated).replace("\r", ending) + ending
    assert notes_in(message.encode(codec))[0].text == "Fièvre\n5 €"


def test_alternate_character_set_is_decoded_before_parsing():
    text = "日本で発熱"  # in ISO 2022, these bytes include HL7's delimiters
    assert notes_in(mdm("d1", text, charset="~ISO IR87").encode("iso2022_jp"))[0].text == text


def test_rtf_is_read_once_however_it_is_sent():
    rtf = r"{\rtf1\ansi{\fonttbl{\f0 Arial;}}\f0 In \b shock\b0 .\par Drowsy.}"
    attachment = obx(f"^AP^RTF^Base64^{base64.b64encode(rtf.encode()).decode()}", "ED")
    plain_copy = obx(r"^TEXT^PLAIN^A^In shock.\.br\Drowsy.", "ED")
    for results in ([obx(rtf)], [attachment], [attachment, plain_copy]):
        [note] = notes_in("\r".join([mdm("d1", ""), *results]))
        assert note.text == "In shock.\nDrowsy."


@pytest.mark.parametrize(
    ("accept_type", "application_type", "on_success", "on_unscored", "on_malformed"),
    [
        ("", "", ["AA"], ["AE"], ["AE"]),
        ("AL", "AL", ["CA", "AA"], ["CA", "AE"], ["CE"]),
        ("AL", "ER", ["CA"], ["CA", "AE"], ["CE"]),
        ("AL", "NE", ["CA"], ["CE"], ["CE"]),
        ("AL", "", ["CA"], ["CE"], ["CE"]),
        ("ER", "AL", ["AA"], ["AE"], ["CE"]),
        ("SU", "SU", ["CA", "AA"], [], []),
        ("NE", "AL", ["AA"], ["AE"], ["AE"]),
        ("NE", "", ["AA"], ["AE"], ["AE"]),
        ("NE", "NE", [], [], []),
    ],
)
def test_acknowledgements_follow_msh_15_and_16(
    reader, accept_type, application_type, on_success, on_unscored, on_malformed
):
    for message, expected in [
        (mdm("d1", ILL), on_success),
        (mdm("d2", "%PDF-1.7"), on_unscored),
        (header("MDM^T02"), on_malformed),
        (header("ACK^T02"), []),
    ]:
        sent = message.replace("|2.5.1||||", f"|2.5.1|||{accept_type}|{application_type}", 1)
        with socket.create_connection(("127.0.0.1", reader.service.mllp_port), 30) as connection:
            connection.sendall(b"\x0b%s\x1c\r" % sent.encode())
            connection.shutdown(socket.SHUT_WR)
            assert re.findall(r"MSA\|(\w+)", connection.makefile().read()) == expected
    assert reader.logged["score"].is_not_null().to_list() == [True, False]


def test_stalled_frame_times_out_and_an_idle_sender_does_not(reader, monkeypatch):
    monkeypatch.setattr("wardlight.serve.mllp._FRAME_TIMEOUT", 0.2)
    address = "127.0.0.1", reader.service.mllp_port
    with MLLPClient(*address) as idle, socket.create_connection(address, 20) as stalled:
        assert b"MSA|AA|" in idle.send(b"\x0b%s\x1c\r\n" % mdm("d1", ILL).encode())
        stalled.sendall(b"\x0b" + header("MDM^T02").encode())
        assert stalled.recv(1) == b""
        assert b"MSA|AA|" in idle.send_message(mdm("d2", ILL))


def test_attachments_and_identifiers():
    data = base64.b64encode(b"<p>In shock</p>").decode()
    message = mdm("d1", "").replace("p1^", "9^^^NHS^NH~p1^")
    [note] = notes_in(f"{message}\r{obx(f'^TEXT^HTML^Base64^{data}', 'ED')}")
    assert (note.text, note.subject.patient) == ("In shock", "p1")
    assert notes_in(message, "NHS")[0].subject.patient == "9"
    assert notes_in(mdm("d1", r"{\E\rtf1 In shock}"))[0].text == "In shock"


def test_a_message_of_countless_parts_is_refused_before_it_is_parsed():
    with pytest.raises(RefusedError, match="delimiters"):
        notes_in(mdm("d1", "a^b|" * 60_000))
    with pytest.raises(RefusedError, match="200 notes"):
        notes_in("\r".join([header("ORU^R01"), *[oru("F", obx(ILL))] * 201]))


def test_bad_messages_get_a_negative_acknowledgement(models, log):
    with serving(models / "notes", log, mllp=0, max_bytes=2000) as running:
        for message, expected, words in [
            ("hello", "AE", "starts with MSH"),
            (mdm("d1", ILL, token="wrong"), "AR", "MSH-8"),
            (header("ADT^A03"), "AR", "Only MDM and ORU"),
            (header("MDM^T02"), "AE", "TXA"),
            (header("ORU^R01"), "AE", "OBR"),
            (mdm("d1", ILL, event="T06"), "AE", "TXA-13"),
            (mdm("d1", ILL, patient=""), "AE", "PID-3"),
            (mdm("d1", ILL, time="20261301"), "AE", "MSH-7"),
            (mdm("d1", ILL) + "\rand more words", "AE", "not a segment"),
            (mdm("d1", ILL) + "\r" + mdm("d2", ILL), "AE", "one message"),
            (mdm("d1", ILL * 50_000), "AR", "2000 bytes"),
        ]:
            acknowledgement = running.hl7(message)
            assert (code(acknowledgement), words in str(acknowledgement[3])) == (expected, True)
        assert running.logged.is_empty()


def test_a_test_message_touches_no_real_prediction(reader):
    reader.hl7(mdm("d1", ILL, use="P^T"))  # the second part says that it is current
    for message in (mdm("d2", ILL, use="T"), mdm("d1", "", event="T11", use="D")):
        acknowledgement = reader.hl7(message)
        assert (code(acknowledgement), "MSH-11" in str(acknowledgement[3])) == ("AR", True)
    assert reader.states == [(ILL, "current")]


def test_a_word_processors_line_break_and_a_byte_order_mark_start_no_frame(reader):
    broken = mdm("d1", "Fever.BREAKShock.").replace("BREAK", "\v").encode()
    for message in (broken, b"MSH|half\x0b" + broken, mdm("d2", ILL).encode("utf-8-sig")):
        assert code(reader.hl7(message)) == "AA"
    assert reader.logged["text"].to_list() == ["Fever.\nShock.", ILL]


def test_frames_may_be_split_joined_and_padded(reader):
    frames = b"".join(b"\x0b%s\x1c\r\n" % mdm(name, ILL).encode() for name in ("d1", "d2", "d3"))
    with socket.create_connection(("127.0.0.1", reader.service.mllp_port), 30) as connection:
        for start in range(0, len(frames) - 50, 37):
            connection.sendall(frames[start : start + 37])
        connection.shutdown(socket.SHUT_WR)
        assert connection.makefile("rb").read().count(b"MSA|AA|") == 2
    assert len(reader.logged) == 2


def test_connections_without_the_token_keep_no_sender_out(reader, monkeypatch):
    monkeypatch.setattr("wardlight.serve.mllp._MOST_CONNECTIONS", 2)
    with (
        MLLPClient("127.0.0.1", reader.service.mllp_port) as known,
        MLLPClient("127.0.0.1", reader.service.mllp_port) as stranger,
    ):
        assert b"MSA|AA|" in known.send_message(mdm("d1", ILL))
        assert b"MSA|AR|" in stranger.send_message(mdm("d2", ILL, token="wrong"))
        assert code(reader.hl7(mdm("d3", ILL))) == "AA"
        assert stranger.socket.recv(1) == b""
        assert b"MSA|AA|" in known.send_message(mdm("d4", ILL))


def test_the_converters_samples(models, log, shared):
    with serving(models / "notes", log, mllp=0, mllp_peer="127.0.0.1", test_feed=True) as running:
        codes = {
            file.name.split(".")[0]: code(
                running.hl7(gzip.decompress(file.read_bytes()).replace(b"\n", b"\r"))
            )
            for file in sorted((shared / "data/hl7v2").glob("*.gz"))
        }
        logged = running.logged.select("patient", "encounter", "clinician", "text").drop_nulls()
    assert codes["ADT-A03-01"][1] == codes["ADT-A03-02"][1] == "R"
    assert codes["MDM-T02-01"] == "AE"  # an empty PDF
    assert codes["MDM-T02-03"] == "CA"  # a draft, from a sender that asks for this kind of answer
    assert codes["ORU-R01-RMGEAD"] == "AA"  # a number
    assert [(*who, text[:15]) for *who, text in logged.rows()] == [
        ("987654321", "10000001", "54321", "Toilet cylinder"),
        ("0d70c6c8", "Visit_0d70c6c8", "OP_0d70c6c8", "[PII] Emergency"),
    ]
