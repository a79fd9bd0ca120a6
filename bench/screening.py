"""Screening 100,000 reports, beside medspaCy's default pipeline with the same synonyms."""

import json
import subprocess
import sys
import tempfile
import time
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl

import wardlight
from bench.models import DATA
from bench.notes import STUDIES
from wardlight.cohort.phrases import GAP, steps
from wardlight.models.text.sentences import sentences
from wardlight.models.text.words import LONGEST_GAP
from wardlight.study.loading import load_graph

PEER = Path(__file__).parent.parent / ".venv-medspacy" / "bin" / "python"
CRITERIA = 'effusion and not "medical device"'
SIZES = (1000, 10_000, 100_000)
PEER_SIZE = 2000


def made_up(count: int) -> pl.DataFrame:
    """Real sentences, drawn anew for each report. Each is made unique, so none is read once for
    many reports."""
    real = pl.read_csv(DATA / "iu_rr/iu_rr_20labels.csv.gz")["text"]
    pool = sentences(real)["sentence"].str.strip_chars_end(".")
    each = round(len(pool) / len(real))
    drawn = pool[np.random.default_rng(count).integers(len(pool), size=count * each)]
    place = pl.int_range(pl.len())
    said = drawn.to_frame().select(row=place // each, text=pl.format("{} ({}).", "sentence", place))
    reports = said.group_by("row", maintain_order=True).agg(pl.col("text").str.join(" "))
    return reports.select("text", mrn=pl.format("P{}", pl.col("row") // 2))


def peer_rules() -> list[tuple[str, list[dict[str, object]]]]:
    """The graph's synonyms as spaCy's token patterns, which is how medspaCy takes them."""

    def token(step: str) -> list[dict[str, object]]:
        if step == GAP:
            return [{"OP": f"{{0,{LONGEST_GAP}}}"}]
        if "*" in step:
            return [{"LOWER": {"REGEX": f"^({step.replace('*', '.*')})$"}}]
        return [{"LOWER": {"IN": [a + b for a, b in product(step.split("|"), ("", "s"))]}}]

    labels = load_graph("chest-20").labels
    return [
        (name, [each for step in steps(phrase) for each in token(step)])
        for name, label in labels.items()
        for phrase in label.synonyms
    ]


def peer_rate(rules: list[tuple[str, object]], texts: pl.Series) -> float:
    job = json.dumps({"rules": rules, "texts": texts.to_list()})
    script = Path(__file__).with_name("medspacy_peer.py")
    done = subprocess.run([PEER, script], input=job, capture_output=True, text=True, check=True)
    return len(texts) / float(done.stdout.split()[-1])


def main() -> None:
    study = STUDIES["iu_rr"] | {"models": {"rules": {"kind": "rules"}, "tfidf": {"kind": "tfidf"}}}
    study["task"] = study["task"] | {"graph": "chest-20"}
    with tempfile.TemporaryDirectory() as scratch:
        work, models = Path(scratch), wardlight.run(study).models
        print(f"{'model':<8}{'reports':>9}{'Python, s':>11}{'reports/s':>11}{'command, s':>12}")
        for (name, model), size in product(models.items(), SIZES):
            model.save(work / name)
            made_up(size).write_csv(work / "reports.csv")
            started = time.perf_counter()
            wardlight.screen(
                work / name, work / "reports.csv", CRITERIA, patient="mrn", out=work / "out"
            )
            seconds = time.perf_counter() - started
            options = ["--criteria", CRITERIA, "--patient", "mrn", "--out", work / "out"]
            command = [
                sys.executable,
                "-m",
                "wardlight",
                "screen",
                work / name,
                work / "reports.csv",
            ]
            subprocess.run([*command, *options], stdout=subprocess.DEVNULL, check=True)
            whole = time.perf_counter() - started - seconds
            print(f"{name:<8}{size:>9,}{seconds:>11.2f}{size / seconds:>11,.0f}{whole:>12.2f}")
    texts = made_up(PEER_SIZE)["text"]
    names = [(name, None) for name in load_graph("chest-20").labels]
    for what, rules in ("the same synonyms", peer_rules()), ("only the labels' names", names):
        print(f"medspaCy with {what}: {peer_rate(rules, texts):,.0f} reports/s")
