"""Model-written sentences, in which X is denied and Y is asserted."""

import polars as pl
import pytest

from wardlight.models.text.mentions import strengths
from wardlight.study.loading import load_graph

CHEST = load_graph("chest-20")
FINDING_PAIRS = [("edema", "pneumonia"), ("hiatal hernia", "fracture"), ("atelectasis", "effusion")]
LABELS = {"hiatal hernia": "hernia"}

FORM_FIELDS = [
    "{X}: No {Y}: Yes",
    "{Y}: Yes {X}: No",
    "{x}: no {y}: yes",
    "{XX}: NO {YY}: YES",
    "{YY}: SMALL {XX}: NO",
    "{X}: no, {Y}: yes",
    "{X}: no, {y} on the left",
    "Smoker: No {X}: No Fever: No {Y}: Yes Pain: No",
    "Smoker: No {Y}: small, left {X}: None",
    "{X}: No {Y}: small, on the left",
    "{X}: absent {Y}: present",
    "{X}: negative {Y}: positive",
    "{X}: not seen {Y}: seen",
    "{X}: denied {Y}: reported",
    "{X}: N {Y}: Y",
    "{X}: false {Y}: true",
    "{X}: 0, {Y}: 1",
    "{X}:no {Y}:yes",
    "{X} - no. {Y} - yes.",
    "{X} - no {Y} - yes",
    "{X}-No, {Y}-Yes",
    "{X} \u2013 none; {Y} \u2013 moderate",
    "{X} - negative\n{Y} - positive",
    "{X} = no {Y} = yes",
    "{X} (no) {Y} (yes)",
    "{X}? No. {Y}? Yes.",
    "{X}? No {Y}? Yes",
    "Is there {x}? No\nIs there {y}? Yes",
    "{X}?\nNo\n{Y}?\nYes",
    "{X}|No|\n{Y}|Yes|",
    "| {X} | No |\n| {Y} | Yes |",
    "{X}\tNo\n{Y}\tYes",
    "{X} No\n{Y} Yes",
    "{X}: No / {Y}: Yes",
    "{X}: No\nLarge {y}",
    "{X}: none {y} on the right",
    "{X} present: no {Y} present: yes",
    "Left: no {x} Right: {y}",
    "No {x} Right side: {y}",
    "Pleura: no {x} {Y}: yes",
    "LEFT: NO {XX} RIGHT: {YY}",
    "[ ] {X} [x] {Y}",
    "\u2612 {Y} \u2610 {X}",
    "{X} [ ] {Y} [X]",
    "{X}: [ ] Yes [x] No {Y}: [x] Yes [ ] No",
    "{X}: Yes [ ] No [x]\n{Y}: Yes [x] No [ ]",
    "(-) {x}, (+) {y}",
]
SECTIONS = [
    "No {x}. COMPLICATIONS: None DIAGNOSIS: {Y}",
    "No {x}. COMPLICATIONS: No DIAGNOSIS: {Y}",
    "No {x}. DIAGNOSIS: {Y} COMPLICATIONS: None",
    "NO {XX}. DIAGNOSIS: {YY} COMPLICATIONS: NONE",
    "No {x}. Diagnosis: {y} Blood loss: none",
    "No {x}. POSTOPERATIVE DIAGNOSIS: {Y} ESTIMATED BLOOD LOSS: None",
    "INDICATION: {X} DIAGNOSIS: {Y}",
    "ALLERGIES: No known drug allergies PROBLEMS: {Y}. No {x}",
    "No {x}<br>{Y} on the left",
]
LISTS = [
    "1.No {x}.2.Left {y}.",
    "1.No {x} 2.Left {y}",
    "1.no {x}\n2.{y}",
    "1) no {x} 2) {y}",
    "1)No {x}.2){Y}.",
    "IMPRESSION: (1) no {x}, (2) {y}",
    "a) no {x} b) {y}",
    "#1 no {x} #2 {y}",
    "1- No {x} 2- {Y}",
    "1: No {x} 2: {Y}",
    "\u2022 no {x} \u2022 {y}",
    "-no {x}\n-{y}",
    "no {x}.{y} on the left.",
    "No {x}.A {y} is seen.",
    "No {x} at T4.Left {y}.",
    "No {x}.3 cm {y}.",
]
CLAUSES = [
    "A man with no history of {x} who presents with {y}.",
    "Woman without {x} presenting with {y}.",
    "No prior {x}, admitted for {y}.",
    "She is not intubated and has a large {y}, without {x}.",
    "He has no {x} and has {y}.",
    "He denies {x} and reports {y}.",
    "Denies {x}, complains of {y}.",
    "No {x} on admission, now with {y}.",
    "No {x} on admission and then developed {y}.",
    "No {x} and she has {y}.",
    "No {x} and CT shows {y}.",
    "Negative for {x}, positive for {y}.",
    "Negative for {x} and notable for {y}.",
    "No {x}, {y} persists.",
    "No {x} and {y} is unchanged.",
    "No {x}, yet {y} is seen.",
    "No {x} despite the {y}.",
    "No {x} after drainage of the {y}.",
    "No {x} since the {y}.",
    "No {x} in a patient with a {y}.",
    "No {x} in the setting of {y}.",
    "Not short of breath, {y} on the film. No {x}.",
    "Not febrile and {y} noted. No {x}.",
    "Not responding to treatment for {y}. No {x}.",
    "{X} absent, {y} present.",
    "{X} is absent and {y} noted.",
    "{X} was ruled out and {y} found.",
    "{Y} instead of {x}.",
    "Small {y} - no {x}.",
    "Small {y} no {x}",
    "The man with {y} is negative for {x}.",
    "The side of the {y} was negative for {x}.",
    "{Y}: negative for {x}.",
    "The woman with {y} was ruled out for {x}.",
    "There is {y} and {x} is not seen.",
    "{Y} persists now that the {x} has resolved.",
    "{Y} cultures negative. No {x}.",
]
BOTH_DENIED = [
    "No {x}, {y} or pneumothorax.",
    "No {x} and {y}.",
    "Denies {x} after meals, {y}, fever.",
    "No {x} with the tube in place or {y}.",
    "Denies chest symptoms: {x}, {y}.",
    "ROS: denies any symptoms: {x}, {y}.",
    "No {x}, {y} is seen.",
    "No {x}, nodule, or {y} is again seen.",
    "No {x} (series 2, image 14) or {y}.",
    "1) No {x} (image 4) or {y}.",
    "No evidence of (1) {x} or (2) {y}.",
    "No evidence of: 1) {x} 2) {y}",
    "No evidence of the following: {x}, {y}.",
    "Negative for: {x}, {y}",
    "Denies: {x}, {y}.",
    "He does not have {x}, {y}.",
    "Not {x}, nodule or {y}.",
    "It is not consistent with {x} or {y}.",
    "No {x} or shadow compatible with a {y}.",
    "Chest - no {x} - no {y}",
    "CHEST - NO {XX} - NO {YY}",
    "no {x} no {y}",
    "LEFT: NO {XX} RIGHT: NO {YY}",
    "Impression: No {x}: no {y} either.",
    "Left: No {X} Right: No {Y}",
    "Lungs: no\n{x} or {y}",
    "{X} and {y} have resolved.",
    "{X} or {y}: none",
    "The {x} seen after surgery has resolved, and the {y} was treated and has cleared.",
    "She has not yet had {x} or {y}.",
    "No {x} or {y} is present.",
]


def score_findings(template):
    """Return the scores of X and Y for each pair of findings."""
    texts = [
        template.format(x=x, X=x.capitalize(), XX=x.upper(), y=y, Y=y.capitalize(), YY=y.upper())
        for x, y in FINDING_PAIRS
    ]
    scores = pl.DataFrame(strengths(CHEST, pl.Series(texts), 0.4), list(CHEST.labels), orient="row")
    return [
        tuple(row[LABELS.get(finding, finding)] for finding in pair)
        for pair, row in zip(FINDING_PAIRS, scores.rows(named=True), strict=True)
    ]


@pytest.mark.parametrize("template", [*FORM_FIELDS, *SECTIONS, *LISTS, *CLAUSES])
def test_negation_does_not_reach_another_field_item_or_clause(template):
    assert score_findings(template) == [(0, 1)] * len(FINDING_PAIRS)


@pytest.mark.parametrize("template", BOTH_DENIED)
def test_negation_reaches_every_finding_in_its_scope(template):
    assert score_findings(template) == [(0, 0)] * len(FINDING_PAIRS)
