"""HL7 v2: the notes in MDM and ORU messages, and their acknowledgements."""

import base64
import re
import secrets
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Self

import hl7

from wardlight.base.decoding import DEFAULT_ENCODINGS, DecodedText, decode_text
from wardlight.base.markup import extract_text
from wardlight.serve import markup
from wardlight.serve.case import Subject, instant
from wardlight.serve.faults import MalformedError, RefusedError, TooLargeError
from wardlight.serve.notes import (
    Note,
    Status,
    name_by_content,
    require_few,
    require_patient,
    tidied,
)

LONGEST_HEADER = 4096

_START = re.compile(r"MSH([^\w\s]{5})")
_USUAL_MARKS = "|^~\\&"
_MOST_DELIMITERS = 100_000
# HL7's table 0211. Senders that state ASCII, or nothing, often send UTF-8 or Windows-1252.
_CHARSETS: dict[str, str | None] = {
    **dict.fromkeys(("", "ASCII", "ISO IR6")),
    **dict.fromkeys(("UNICODE", "UNICODE UTF-8", "UTF-8", "ISO IR192"), "utf-8"),
    **dict.fromkeys(("8859/1", "ISO IR100"), "cp1252"),  # which is what senders mean by it
    **{f"8859/{part}": f"iso8859-{part}" for part in (*range(2, 10), 15)},
    **dict.fromkeys(("ISO IR14", "ISO IR87", "ISO IR159"), "iso2022_jp_ext"),
    "GB 18030-2000": "gb18030",
    "KS X 1001": "euc_kr",
    "BIG-5": "big5",
}
# HL7's table 0155: the values of MSH-15 and MSH-16 that ask to be told of each result.
_ON_SUCCESS = ("AL", "SU")
_ON_ERROR = ("AL", "ER")
_TIME = re.compile(r"\d{8}(\d\d){0,3}(\.\d{1,6})?([+-]\d{4})?")
_MEDIA_TYPES = {"tx": "text", "ap": "application"}  # by their codes in HL7's table 0191
_WITHOUT_CONTENT = ("T01", "T03", "T05", "T07", "T09")
_SIGNED_RESULT, _DELETED_RESULT = {"F", "C"}, {"D", "W"}
# Each problem's acknowledgement, and its entry in HL7's table 0357.
_PROBLEMS = {
    400: ("E", "102", "Data type error"),
    412: ("R", "202", "Unsupported processing id"),
    415: ("R", "200", "Unsupported message type"),
    422: ("E", "207", "Application error"),
}
_REJECTION = ("R", "207", "Application error")


class UnsupportedError(RefusedError):
    status = 415


class NotProductionError(RefusedError):
    status = 412


@dataclass(frozen=True)
class _Segment:
    fields: Sequence[str]  # as written, by their numbers
    marks: str
    charset: str
    _split: dict[int, list[list[str]]] = field(default_factory=dict)  # every order reads PID

    @property
    def name(self) -> str:
        return self.fields[0]

    def raw(self, number: int) -> str:
        return self.fields[number] if number < len(self.fields) else ""

    def repeats(self, number: int) -> list[list[str]]:
        """The components of each, without their subcomponents."""
        if number not in self._split:
            _, component, repeat, _, subcomponent = list(self.marks)
            self._split[number] = [
                [self._value(part.split(subcomponent)[0]) for part in each.split(component)]
                for each in self.raw(number).split(repeat)
            ]
        return self._split[number]

    def __call__(self, number: int, component: int = 1) -> str:
        return "".join(self.repeats(number)[0][component - 1 : component])

    def whole(self, number: int) -> str:
        """An identifier, whose value may be in any component."""
        return "^".join(self.repeats(number)[0]).strip("^")

    def text(self, number: int) -> str:
        """A repeat is a line. Senders often leave ^ and & unescaped in prose, so they are kept."""
        return "\n".join(map(self.unescaped, self.raw(number).split(self.marks[2])))

    def time(self, number: int, component: int = 1) -> datetime | None:
        if not (written := self(number, component)):
            return None
        try:
            if not _TIME.fullmatch(written):
                raise ValueError
            time: datetime = hl7.parse_datetime(written)
            time.utcoffset()
        except ValueError:
            raise MalformedError(f"{self.name}-{number} is not a time.") from None
        return time

    def unescaped(self, text: str) -> str:
        """The library's own drops what lies between stray backslashes, and ignores MSH-18."""
        if self.marks[3] not in text:
            return text
        plain, escape = dict(zip("FSRET", self.marks, strict=True)), re.escape(self.marks[3])

        def meaning(found: re.Match[str]) -> str:
            code = found[1]
            if code[0] == "X":
                return bytes.fromhex(code[1:]).decode(self.charset, "replace")
            if code[0] == ".":
                return "\n" if code[1:3] in ("br", "sp", "ce") else " "
            return plain.get(code, "")

        codes = r"[FSRETHN]|X(?:[0-9A-Fa-f]{2})+|\.(?:br|sp|ce|fi|nf|in|ti|sk) ?[-+]?\d*"
        return re.sub(f"{escape}({codes}){escape}", meaning, text)

    def _value(self, part: str) -> str:
        return "" if part == '""' else self.unescaped(part).strip()


_Order = tuple[dict[str, _Segment], _Segment, list[_Segment]]


@dataclass(frozen=True)
class Header:
    """Read alone, so that any message can be answered, and its sender checked first."""

    msh: _Segment

    @classmethod
    def of(cls, block: bytes) -> Self:
        line = re.split(rb"[\r\n]", block[:LONGEST_HEADER].lstrip())[0].decode("latin-1")
        found = _START.match(line)
        if not found or len(set(marks := found[1])) < len(marks) or not marks.isascii():
            return cls(_Segment([""], _USUAL_MARKS, "latin-1"))
        return cls(_Segment(["MSH", marks[0], *line.split(marks[0])[1:]], marks, "latin-1"))

    @property
    def token(self) -> str:
        return self.msh(8).removeprefix("Bearer ")

    def check(self) -> None:
        if self.msh.name != "MSH" or not self.msh(10):
            raise MalformedError("A message starts with MSH, and has a control ID in MSH-10.")

    def require_production(self) -> None:
        if self.msh(11).upper() not in ("P", ""):
            raise NotProductionError("MSH-11 is not P, for production. See --test-feed.")

    def make_acknowledgements(
        self, text: str, status: int | None = None, *, is_stored: bool = False
    ) -> list[bytes]:
        """Return those that MSH-15 and MSH-16 ask for. They are negative if there is a `status`.

        `is_stored` says that the message was accepted, and that `status` is about its scoring.
        """
        if self.msh(9) == "ACK":  # a reply would start a loop
            return []
        accept_type = self.msh(15).upper()
        application_type = self.msh(16).upper()
        if application_type not in (*_ON_SUCCESS, *_ON_ERROR, "NE"):
            application_type = "NE" if accept_type in (*_ON_SUCCESS, *_ON_ERROR) else "AL"
        conditions = _ON_SUCCESS if status is None else _ON_ERROR
        application_replies = []
        if application_type in conditions:
            application_replies.append(self._format_acknowledgement("A", text, status))
        if status is None or (is_stored and application_replies):
            if accept_type not in _ON_SUCCESS:
                return application_replies
            accept_text = text if status is None else "It was stored."
            return [self._format_acknowledgement("C", accept_text, None), *application_replies]
        if accept_type in _ON_ERROR:  # a message that is not accepted never reaches the application
            return [self._format_acknowledgement("C", text, status)]
        return application_replies

    def _format_acknowledgement(self, level: str, text: str, status: int | None) -> bytes:
        """`level` is C for an accept acknowledgement, and A for an application one."""
        msh, separator, component = self.msh, self.msh.marks[0], self.msh.marks[1]
        letter, *condition = ("A",) if status is None else _PROBLEMS.get(status, _REJECTION)
        text = text.translate(dict.fromkeys(map(ord, msh.marks + "\r\n\x0b\x1c"), " "))
        segments = [
            [
                *("MSH", msh.raw(2) or msh.marks[1:], *map(msh.raw, (5, 6, 3, 4))),
                *(f"{datetime.now(UTC):%Y%m%d%H%M%S%z}", ""),
                component.join(["ACK", re.sub(r"\W", "", msh(9, 2)), "ACK"]),
                *(secrets.token_hex(10), msh.raw(11) or "P", msh.raw(12) or "2.5.1"),
                *(("", "", "NE", "NE") if msh(15) or msh(16) else ()),
            ],
            ["MSA", level + letter, msh.raw(10), text[:80]],
        ]
        if condition:
            code = component.join([*condition, "HL70357"])
            segments.append(["ERR", "", "", code, "E", "", "", "", text[:250]])
        message = "".join(f"{separator.join(each)}\r" for each in segments)
        return message.encode("latin-1", "replace")


def read_notes(block: bytes, header: Header, id_type: str | None) -> list[Note]:
    msh = header.msh
    if msh(9) not in ("MDM", "ORU"):
        raise UnsupportedError("Only MDM and ORU messages are read.")
    segments = _segments(block, header)
    reader = _Reader(segments[0], id_type)
    notes = reader.document(segments) if msh(9) == "MDM" else reader.reports(segments)
    return [require_patient(note, "PID-3") for note in notes]


def _segments(block: bytes, header: Header) -> list[_Segment]:
    text, charset = _decode_message(block, header)
    text = text.strip().replace("\r\n", "\r")
    if not re.match(r"[^\n]*\r", text):  # files often end their segments with a line feed
        text = text.replace("\n", "\r")
    if sum(map(text.count, header.msh.marks + "\r")) > _MOST_DELIMITERS:
        raise TooLargeError(f"A message may hold at most {_MOST_DELIMITERS} delimiters.")
    try:
        message = hl7.parse(re.sub("\r+", "\r", text))
    except hl7.ParseException, IndexError, AssertionError:
        raise MalformedError("The message cannot be parsed.") from None
    segments = [_Segment(list(map(str, each)), header.msh.marks, charset) for each in message]
    if not all(re.fullmatch("[A-Z][A-Z0-9]{2}", each.name) for each in segments):
        raise MalformedError("A line is not a segment. Escape line breaks within a field.")
    if sum(map(len, segments[0].fields)) > LONGEST_HEADER:
        raise MalformedError(f"MSH may hold at most {LONGEST_HEADER} characters.")
    if any(each.name == "MSH" for each in segments[1:]):
        raise MalformedError("Send one message in each frame.")
    return segments


def _decode_message(block: bytes, header: Header) -> DecodedText:
    """MSH-18 repeats to add the sets to which ISO 2022 escape sequences switch."""
    names = [repeat[0].upper() for repeat in header.msh.repeats(18)]
    if names[0] not in _CHARSETS:
        raise MalformedError(
            f"MSH-18 is {names[0][:20]!r}. Send UNICODE UTF-8, ASCII or a part of 8859."
        )
    charsets = [_CHARSETS.get(name) for name in names]
    try:
        return decode_text(block, "iso2022_jp_ext" if "iso2022_jp_ext" in charsets else charsets[0])
    except UnicodeError:
        raise MalformedError(
            "The message is not in the character set that MSH-18 states."
        ) from None


@dataclass(frozen=True)
class _Reader:
    msh: _Segment
    id_type: str | None

    def document(self, segments: Sequence[_Segment]) -> Iterator[Note]:
        first = {each.name: each for each in reversed(segments)}
        if not (txa := first.get("TXA")):
            raise MalformedError("An MDM message needs a TXA segment.")
        event = self.msh(9, 2)
        status: Status = "signed" if txa(17) in ("AU", "LA") else "draft" if txa(17) else "unstated"
        if event == "T11" or txa(19) == "CA":
            status = "withdrawn"
        elif txa(19) == "OB":
            status = "superseded"
        elif event in _WITHOUT_CONTENT:
            return
        time = txa.time(22, 15) or txa.time(8) or txa.time(7) or txa.time(6) or self.msh.time(7)
        parent = self._name(txa.whole(13))
        if event == "T06" and status == "signed" and not parent:
            raise MalformedError("An addendum needs its note's number in TXA-13.")
        yield self._note(
            txa.whole(12),
            status,
            self._subject(first, txa(22) or txa(10) or txa(9) or txa(5), time),
            txa.repeats(2)[0],
            [each for each in segments if each.name == "OBX"],
            replaces=parent if event == "T10" else None,
            appends=parent if event == "T06" else None,
        )

    def reports(self, segments: Sequence[_Segment]) -> Iterator[Note]:
        """One for each order that has text, or that takes a report back."""
        count = 0
        for context, obr, results in _orders(segments):
            states = {each(11) for each in results}
            status: Status = "draft" if obr(25) or states - {""} else "unstated"
            if obr(25) == "X" or (states and states <= _DELETED_RESULT):
                status = "withdrawn"
            elif not any(each(2) in ("TX", "FT", "ST", "ED") for each in results):
                continue
            elif obr(25) in _SIGNED_RESULT or (
                not obr(25) and states <= _SIGNED_RESULT | _DELETED_RESULT
            ):
                status = "signed"
            require_few(count := count + 1)
            order = obr.whole(3) or obr.whole(2)
            time = obr.time(22) or self.msh.time(7)
            subject = self._subject(context, obr(32) or obr(16), time)
            titles = [*obr.repeats(4)[0], obr(24)]
            note = self._note(order and f"{order}/{obr(4)}", status, subject, titles, results)
            yield replace(note, is_amended="C" in {obr(25), *states})

    def _note(
        self,
        name: str,
        status: Status,
        subject: Subject,
        titles: Sequence[str],
        results: Sequence[_Segment],
        replaces: str | None = None,
        appends: str | None = None,
    ) -> Note:
        text, sent = _text_of(results), self.msh.time(7)
        titles = tuple(title[:200] for title in titles[:9] if title)
        return Note(
            "hl7",
            self._name(name) or name_by_content(subject, titles, text),
            status,
            subject,
            titles,
            text,
            stamp=self.msh(10),
            revised=instant(sent) if sent else None,
            replaces=replaces,
            appends=appends,
        )

    def _name(self, number: str) -> str | None:
        """Two senders may give the same number to different documents."""
        return f"{self.msh(3)}@{self.msh(4)}:{number}" if number else None

    def _subject(self, context: dict[str, _Segment], signer: str, time: datetime | None) -> Subject:
        if not (pid := context.get("PID")):
            raise MalformedError("The message needs a PID segment.")
        known = [each for each in pid.repeats(3) if each[0]]
        wanted = {self.id_type} if self.id_type else {"MR", "MRN"}
        chosen = [each for each in known if wanted & set(each[3:5])]
        chosen = chosen if self.id_type else chosen + known
        visit = context["PV1"](19) if "PV1" in context else ""
        patient = chosen[0][0] if chosen else None
        if time and not time.tzinfo and (sent := self.msh.time(7)):
            time = time.replace(tzinfo=sent.tzinfo)  # MSH-7 gives the whole message its zone
        return Subject.of(patient, visit or pid(18) or None, signer or None, time)


def _orders(segments: Sequence[_Segment]) -> list[_Order]:
    """Each OBR, with its patient's segments and its own results."""
    orders, context, results = list[_Order](), dict[str, _Segment](), list[_Segment]()
    for each in segments:
        if each.name == "PID":
            context, results = {"PID": each}, []
        elif each.name == "PV1":
            context["PV1"] = each
        elif each.name == "OBR":
            orders.append((context, each, results := []))
        elif each.name == "SPM":  # what follows describes the specimen
            results = []
        elif each.name == "OBX":
            results.append(each)
    if not orders:
        raise MalformedError("An ORU message needs an OBR segment.")
    return orders


def _text_of(results: Sequence[_Segment]) -> str | None:
    """An attachment beside lines of text is a copy of them."""
    standing = [each for each in results if each(11) not in _DELETED_RESULT]
    lines = "\n".join(each.text(5) for each in standing if each(2) in ("TX", "FT", "ST"))
    return tidied(extract_text(lines)) or tidied(_read_attachments(standing))


def _read_attachments(results: Sequence[_Segment]) -> str:
    """Attachments in one format are parts of a note, and those in other formats are copies."""
    ranked = [
        (rank, obx)
        for obx in results
        if obx(2) == "ED" and (rank := markup.get_format_rank(_get_content_type(obx))) is not None
    ]
    best_rank = min((rank for rank, _ in ranked), default=None)
    return "\n".join(_attached(obx) for rank, obx in ranked if rank == best_rank)


def _get_content_type(obx: _Segment) -> str:
    data_type = obx(5, 2).lower()
    return f"{_MEDIA_TYPES.get(data_type, data_type)}/{obx(5, 3) or 'plain'}"


def _attached(obx: _Segment) -> str:
    kind = _get_content_type(obx)
    data = obx.unescaped("".join(obx.raw(5).split(obx.marks[1], 4)[4:]))
    try:
        match obx(5, 4).lower():
            case "base64":
                content = base64.b64decode("".join(data.split()), validate=True)
            case "hex":
                content = bytes.fromhex(data)
            case _:
                return markup.read_attachment(data.encode(), kind)
    except ValueError:
        raise MalformedError("OBX-5 is not in the encoding that it states.") from None
    charset = None if obx.charset in DEFAULT_ENCODINGS else obx.charset
    return markup.read_attachment(content, kind, charset)
