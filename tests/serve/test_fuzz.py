"""Whatever is sent is read rightly or refused, and never makes the service fail."""

import asyncio
import html
import json
from contextlib import suppress
from copy import deepcopy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.serve.clients import ILL, document, header, mdm, related, segment, serving, updated
from wardlight.base.markup import convert_html
from wardlight.serve.faults import RefusedError
from wardlight.serve.hl7v2 import Header, read_notes
from wardlight.serve.markup import read_attachment
from wardlight.serve.mllp import frame
from wardlight.serve.notes import tidied

pytestmark = pytest.mark.xdist_group("serve")

EXAMPLES = settings(max_examples=40)


def joined(*pieces, most=12):
    return st.lists(st.sampled_from(pieces), max_size=most).map("".join)


@pytest.fixture(scope="module")
def services(models, tmp_path_factory):
    folder = tmp_path_factory.mktemp("fuzz")
    with (
        serving(models / "notes", folder / "notes.sqlite", mllp=0, assume_signed=True) as notes,
        serving(models / "both", folder / "rows.sqlite") as rows,
    ):
        yield notes, rows


@EXAMPLES
@given(
    st.lists(st.tuples(joined("\r", "\n", " "), joined("a" * 30, "\r", "\x0b", "\x1cz", "é"))),
    st.integers(1, 90),
)
def test_frames_are_the_same_however_they_arrive(padded, step):
    messages = [f"MSH|{body}".encode() for _, body in padded]
    sent = "".join(f"{padding}\x0bMSH|{body}\x1c\r" for padding, body in padded).encode()

    async def received():
        reader = asyncio.StreamReader(limit=80)

        async def frames():
            return [await frame(reader) for _ in messages]

        reading = asyncio.create_task(frames())
        for start in range(0, len(sent), step):
            reader.feed_data(sent[start : start + step])
            await asyncio.sleep(0)
        reader.feed_eof()
        return await reading

    for message, (block, is_whole) in zip(messages, asyncio.run(received()), strict=True):
        assert block == message if is_whole else len(message) > 60 and message.startswith(block)


@EXAMPLES
@given(joined(*"|^~\\&\n é€x", "\\F\\", ".br", "X41", '""', "MSH", "\u2028", "\x85"))
def test_escaped_text_comes_back(text):
    escapes = {"\\": "E", "|": "F", "^": "S", "~": "R", "&": "T", "\n": ".br"}
    written = "".join(f"\\{escapes[each]}\\" if each in escapes else each for each in text)
    block = f"{mdm('d1', '')}\r{segment('OBX', _2='FT', _5=written, _11='F')}".encode()
    assert read_notes(block, Header.of(block), None)[0].text == tidied(text)


REPORT = "\r".join(
    [
        header("ORU^R01"),
        segment("PID", _3="p1"),
        segment("OBR", _3="o1", _4="1^Summary", _22="202603010900-0500", _25="F"),
        segment("OBX", _2="ED", _5="^text^html^Base64^PHA+eA==", _11="F"),
    ]
)
DAMAGE = [*"|^~\\&\r\n0.+-é\0\x0b", "", "OBX|", "MSH|", "ORU", "\\X", "\\XED\\", "ED", "9999"]


@settings(max_examples=100)
@given(
    st.sampled_from([mdm("d1", ILL, event="T06", parent="d0"), REPORT]),
    st.lists(st.tuples(st.floats(0, 1), st.integers(0, 8), st.sampled_from(DAMAGE)), max_size=3),
)
def test_a_damaged_message_is_acknowledged(services, message, changes):
    for share, length, piece in changes:
        at = int(share * len(message))
        message = message[:at] + piece + message[at + length :]
    answer = services[0].acknowledgement(message.encode())
    assert answer.count(b"\r") in (2, 3)
    assert b"The service failed" not in answer
    assert b"Nothing was scored" not in answer


SOUP = ["<", ">", "</", "<p>", "</p>", "<s>", "</s>", "<pre>", "</pre>", "<td>", "<br/>", "<!--"]
SOUP += ["-->", "<html>", "</html>", "</body>", "<script>", "&#0;", "&#xD800;", "<![CDATA[", "x"]


@EXAMPLES
@given(joined(*SOUP, "\0", "<p hidden ", "<?xml", '<meta charset="utf-16">'), joined(*SOUP, " é"))
def test_no_markup_loses_the_text_before_it_and_escaped_markup_is_text(soup, text):
    assert convert_html(f"<p>kept {soup}").startswith("kept")
    assert convert_html(f"<p>{html.escape(text)}") == " ".join(text.split())


@EXAMPLES
@given(
    st.binary(max_size=12) | st.sampled_from([b"\xff\xfe\0\xd8", b"+2AA-"]),
    joined(";", "charset=", "charset*=", "utf-7", "hex", "undefined", "'", '"', "é", "\0", most=4),
)
def test_any_attachment_is_text_that_can_be_stored_or_is_refused(data, parameters):
    with suppress(RefusedError):
        text = read_attachment(data, f"text/html;{parameters}")
        assert text.encode().decode() == text


TIMES = ["2026", "2026-03", "9999-12-31T23:59:59-14:00", "2016-12-31T23:59:60Z", "20260301T10+2359"]
WORDS = ["", " ", "\0", "é" * 300, "Patient/", "DELETE", "batch", "1e999", "NaN", "^a$", *TIMES]
VALUES = st.recursive(
    st.sampled_from([None, True, 0, -1, 0.5, 2**64, 1e308, *WORDS]),
    lambda inner: st.lists(inner, max_size=2) | st.fixed_dictionaries({"reference": inner}),
    max_leaves=2,
)


def places(part):
    for key in part if isinstance(part, dict) else range(len(part)):
        yield part, key
        if isinstance(part[key], dict | list):
            yield from places(part[key])


def damaged(content, changes):
    found = list(places(content := deepcopy(content)))
    for place, value in changes:
        part, key = found[place % len(found)]
        part[key] = value
    return json.dumps(content)


CHANGES = st.lists(st.tuples(st.integers(0, 199), VALUES), min_size=1, max_size=2)
NOTE = document("d1", ILL, meta=updated(0), relatesTo=related("replaces", "d0"))
RESULT = {"resourceType": "DiagnosticReport", "status": "final", "code": {"text": "CT"}} | {
    "identifier": [{"system": "urn:ehr", "value": "7"}],
    "subject": {"identifier": {"value": "p1"}},
    "effectiveDateTime": "2026-03-01",
    "conclusion": ILL,
}
GONE = {"fullUrl": "urn:1", "request": {"method": "DELETE", "url": "DiagnosticReport/7"}}


@settings(max_examples=100)
@given(st.sampled_from([{"resource": NOTE}, {"resource": RESULT}, GONE]), CHANGES)
def test_any_element_of_a_bundle_may_be_wrong(services, entry, changes):
    bundle = {"resourceType": "Bundle", "type": "transaction", "entry": [entry]}
    answer = services[0].http.post("/fhir", content=damaged(bundle, changes))
    assert answer.status_code in (200, 400, 422)
    assert answer.json()["resourceType"] == ("Bundle" if answer.is_success else "OperationOutcome")


@EXAMPLES
@given(CHANGES)
def test_any_cell_of_a_request_may_be_wrong(services, changes):
    row = {"age": 70, "unit": "Cardiac", "note": ILL, "patient": "p1", "time": "2026-03-01"}
    body = damaged({"rows": [row, dict(row)]}, changes)
    answer = services[1].http.post("/predict", content=body)
    assert answer.status_code in (200, 422)
    if answer.is_success:
        scores = answer.json()["scores"]
        assert len(scores) == len(json.loads(body)["rows"])
        assert all(0 <= score <= 1 for score in scores if score is not None)
