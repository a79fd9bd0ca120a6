"""Fine-tuning and scoring on notes of mixed length, against the stock transformers routes."""

import tempfile
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import polars as pl
import torch
import transformers

from bench.models import DATA
from wardlight.cohort import Cohort, Outcome, Source
from wardlight.models import Cases, Training
from wardlight.models.text.encoder import Encoder
from wardlight.models.text.team import accelerator

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
TRAINED, CHECKED, SCORED, BATCH = 192, 32, 256, 16


def notes(count: int, seed: int) -> pl.DataFrame:
    """Half are short reports and half are abstracts. None is over one window."""
    reports = pl.read_csv(DATA / "iu_rr/iu_rr_20labels.csv.gz").filter(split="train")["text"]
    abstracts = pl.read_csv(DATA / "medical_abstracts/medical_tc_test.csv.gz")["medical_abstract"]
    halves = [
        each.filter(each.str.len_chars() < 1800).sample(count // 2, seed=seed)
        for each in (reports, abstracts)
    ]
    table = pl.DataFrame({"text": pl.concat(halves), "label": np.arange(count) % 2})
    return table.sample(fraction=1, shuffle=True, seed=seed)


def cohort_of(table: pl.DataFrame) -> Cohort:
    return Cohort.assemble(
        rows=table.select(row=pl.int_range(pl.len())),
        truth=table.select(pl.col("label") == 1),
        texts=table.select("text"),
        outcome=Outcome("label"),
        source=Source("notes", ""),
    )


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    started = time.perf_counter()
    result = work()
    return time.perf_counter() - started, result


def stock_trainer(learning: pl.DataFrame, checking: pl.DataFrame) -> None:
    """In the same precision as ours, with the same batches and checks."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
    train, check = (
        [
            {
                **tokenizer(text, padding="max_length", truncation=True, max_length=512),
                "labels": label,
            }
            for text, label in table.rows()
        ]
        for table in (learning, checking)
    )
    with tempfile.TemporaryDirectory() as folder:
        arguments = transformers.TrainingArguments(
            folder,
            per_device_train_batch_size=BATCH,
            num_train_epochs=1,
            eval_strategy="steps",
            eval_steps=0.5,
            save_strategy="no",
            bf16=accelerator().mixed_precision == "bf16",
            use_cpu=not torch.cuda.is_available(),
            disable_tqdm=True,
        )
        model = transformers.AutoModelForSequenceClassification.from_pretrained(MODEL)
        trainer = transformers.Trainer(model, arguments, train_dataset=train, eval_dataset=check)
        trainer.remove_callback(transformers.PrinterCallback)
        trainer.train()


@torch.inference_mode()
def stock_scoring(model: Any, tokenizer: Any, texts: list[str], size: int, padding: str) -> None:
    for start in range(0, len(texts), size):
        batch = texts[start : start + size]
        model(
            **tokenizer(
                batch, padding=padding, truncation=True, max_length=512, return_tensors="pt"
            ).to(model.device)
        )


def main() -> None:
    if not DATA.is_dir():
        print("Skipped: the text benchmarks need the open data in ../shared.")
        return
    learning, checking, scored = notes(TRAINED, 1), notes(CHECKED, 2), notes(SCORED, 3)
    settings = Encoder(pretrained=MODEL, epochs=1, batch=BATCH)
    training = Training(cohort_of(learning), cohort_of(checking), 0)
    settings.fit(Training(training.validation, training.validation, 0))  # imports and downloads
    ours, fitted = timed(partial(settings.fit, training))
    theirs, _ = timed(partial(stock_trainer, learning, checking))
    print(
        f"Fine-tuning | Trainer {theirs:.1f} s | ours {ours:.1f} s | {theirs / ours:.1f}x",
        flush=True,
    )

    tokenizer, texts = transformers.AutoTokenizer.from_pretrained(MODEL), scored["text"].to_list()
    model = transformers.AutoModelForSequenceClassification.from_pretrained(MODEL)
    stock = partial(stock_scoring, model.to(accelerator().device), tokenizer)
    cases = Cases.of(cohort_of(scored))
    ours, risks = timed(partial(fitted.predict, cases))
    alone = [fitted.predict(cases.take(np.array([row]))).values for row in range(32)]
    apart = np.abs(np.vstack(alone) - risks.values[:32]).max()
    print(f"Scoring | ours {ours:.1f} s | {apart:.0e} from one at a time")
    for name, route in {
        "padded to 512": partial(stock, texts, BATCH, "max_length"),
        "sorted batches of 16": partial(stock, sorted(texts, key=len), BATCH, "longest"),
        "sorted batches of 4": partial(stock, sorted(texts, key=len), 4, "longest"),
        "one at a time": partial(stock, texts, 1, "longest"),
    }.items():
        theirs, _ = timed(route)
        print(f"Scoring | {name} {theirs:.1f} s | {theirs / ours:.1f}x", flush=True)
