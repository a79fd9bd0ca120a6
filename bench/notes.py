"""What pretraining is worth on open text: no pretraining, ours, a general encoder's, and TF-IDF."""

import tempfile
from pathlib import Path

import polars as pl

import wardlight
from bench.models import DATA
from wardlight.models.text.bio import read_bio

SAME_SIZE = "google/bert_uncased_L-2_H-128_A-2"
LARGER = "sentence-transformers/all-MiniLM-L6-v2"
PRETRAINING_EPOCHS = {"medical_abstracts": 12, "iu_rr": 30, "ncbi_disease": 25}
STUDIES = {
    "medical_abstracts": {
        "data": DATA / "medical_abstracts/medical_tc_test.csv.gz",
        "task": {
            "outcome": "condition_label",
            "classes": [1, 2, 3, 4, 5],
            "text": "medical_abstract",
        },
        "split": {"kind": "column", "column": "part"},
    },
    "iu_rr": {
        "data": DATA / "iu_rr/iu_rr_20labels.csv.gz",
        "task": {
            "outcome": "labels",
            "label_separator": "|",
            "text": "text",
            "ignore": ["id", "fold", "mesh"],
        },
        "split": {"kind": "column", "column": "split", "test": "val"},
    },
}


def starts(own: Path) -> dict[str, dict[str, object]]:
    return {
        "random weights": {"pretrained": own, "weights": "random"},
        "our pretraining": {"pretrained": own},
        "BERT-Tiny": {"pretrained": SAME_SIZE},
    }


def classify(name: str, work: Path) -> None:
    study, own = dict(STUDIES[name]), work / f"{name}-encoder"
    table, text = pl.read_csv(study["data"]), study["task"]["text"]
    if "split" in table.columns:
        learnt = table.filter(split="train")
    else:  # by text, since some abstracts are there twice
        is_test = pl.col(text).rank("dense") % 4 == 0
        table = table.with_columns(
            part=pl.when(is_test).then(pl.lit("test")).otherwise(pl.lit("train"))
        )
        learnt = table.filter(part="train")
    study["data"] = table
    if not (own / "config.json").exists():
        wardlight.pretrain(learnt, text=text, epochs=PRETRAINING_EPOCHS[name], out=own)
    models = {
        each: {"kind": "encoder", "epochs": 6, **start} for each, start in starts(own).items()
    }
    results = wardlight.run(
        study | {"models": models | {"tfidf": {"kind": "tfidf"}}}, out=work / name
    ).results
    means = results.filter(pl.col("label").is_null(), analysis="performance", metric="auroc")
    for model, *figures in means["model", "estimate", "lower", "upper"].rows():
        print(
            name,
            model,
            "mean AUROC {:.3f} ({:.3f} to {:.3f})".format(*figures),
            sep=" | ",
            flush=True,
        )


def tag(work: Path, part: str = "test") -> None:
    train, dev, scored = (DATA / f"ncbi_disease/{each}.tsv.gz" for each in ("train", "dev", part))
    if not ((own := work / "ncbi-encoder") / "config.json").exists():
        sentences = pl.DataFrame({"text": [" ".join(each.words) for each in read_bio(train)]})
        wardlight.pretrain(sentences, epochs=PRETRAINING_EPOCHS["ncbi_disease"], out=own)
    for name, start in (starts(own) | {"MiniLM": {"pretrained": LARGER}}).items():
        if not ((out := work / f"ncbi {name}") / "config.json").exists():
            wardlight.train_tagger(train, dev=dev, out=out, **start)
        figures = wardlight.score_tagger(out, scored).filter(metric="f1")[
            "estimate", "lower", "upper"
        ]
        print(
            f"ncbi_disease, {part}",
            name,
            "F1 {:.3f} ({:.3f} to {:.3f})".format(*figures.row(0)),
            sep=" | ",
            flush=True,
        )


def main() -> None:
    with tempfile.TemporaryDirectory() as work:
        for name in STUDIES:
            classify(name, Path(work))
        tag(Path(work))
