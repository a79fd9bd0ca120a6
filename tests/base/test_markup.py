import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wardlight.base.markup import extract_text, extract_texts

HEADER = r"{\rtf1\ansi\ansicpg1252\deff0{\fonttbl{\f0\fnil\fcharset0 Arial;}}\pard\f0\fs20 "


def make_rtf(body):
    return HEADER + body + "}"


@pytest.mark.parametrize(
    ("note", "expected"),
    [
        (make_rtf(r"No edema.\par Left \b effusion\b0 .\par"), "No edema.\nLeft effusion."),
        ("\ufeff \r\n" + make_rtf(r"caf\'e9 \u8805? 5") + "\r\n\0", "café ≥ 5"),
        (make_rtf(r"pneumo\-thorax"), "pneumothorax"),
        (make_rtf("Clear.") + make_rtf("Addendum: mass."), "Clear.\n\nAddendum: mass."),
        ("CXR\n" + make_rtf("Clear.") + "\nAddendum: mass.", "CXR\n\nClear.\n\nAddendum: mass."),
        (make_rtf(r"{\strike No }effusion"), "effusion"),
        (make_rtf(r"\strike No \u233?\strike0 effusion\v  hidden\plain ."), "effusion."),
        (make_rtf(r"{\b{\deleted No }}effusion"), "effusion"),
        (make_rtf(r"\{a\} {\pict\bin3 }}}}b"), "{a} b"),
        (make_rtf(r"a\par b").replace("\\", "\\\\"), "a\nb"),
        (make_rtf(r"a\par b").replace("\\", "\\E\\"), "a\nb"),
        (HEADER + "Truncated effus", "Truncated effus"),
        (HEADER[:50], ""),
        (make_rtf(r"undefined byte \'81 in cp1252"), ""),
        ("<p>No edema</p><p>Effusion &lt; 1 cm</p>", "No edema\nEffusion < 1 cm"),
        ("<!DOCTYPE html><title>x</title><s>No</s> effusion", "effusion"),
        ("<html>" + "<font>a" * 5000, ""),
        ("%PDF-1.7\n1 0 obj", ""),
    ],
)
def test_markup_is_converted_to_its_visible_text(note, expected):
    assert extract_text(note) == expected
    assert extract_texts(pl.Series([note, None, "x"])).to_list() == [expected or None, None, "x"]


@pytest.mark.parametrize(
    "note",
    ["K <3.5 and Na >150\nStable", r"Saved as C:\rtf1\note {draft}", "<p> is a tag", "<b 12 low>"],
)
def test_plain_text_is_unchanged(note):
    assert extract_text(note) == note
    assert extract_texts(pl.Series([note])).to_list() == [note]


RTF_FRAGMENTS = st.sampled_from(
    [*"{}\\ a\n", r"\u-10179", r"\'e9", r"\'zz", r"\bin9", r"\v", r"\uc-1", r"\ansicpg0", HEADER]
)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(RTF_FRAGMENTS, max_size=12).map("".join))
def test_malformed_rtf_never_raises_or_leaks_its_header(body):
    (text,) = extract_texts(pl.Series([HEADER + body]))
    assert "fonttbl" not in (text or "")
