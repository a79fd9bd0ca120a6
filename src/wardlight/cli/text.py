"""The commands around language models of a hospital's own."""

from pathlib import Path
from typing import Annotated

import typer

import wardlight
from wardlight.cli.commands import app, given
from wardlight.cli.options import Data, Encoding, Keep, Seed, Sheet, option
from wardlight.cli.terminal import say, show_entity_scores, working

tagger = typer.Typer(help="Find concepts in text.", no_args_is_help=True, rich_markup_mode=None)
app.add_typer(tagger, name="tagger")

NewFolder = Annotated[Path, option("DIR", "A new folder. The same command resumes a killed run.")]
Rate = Annotated[float | None, option("RATE", "By default, one that suits the model's width.")]
Tagger = Annotated[Path, typer.Argument(metavar="MODEL", help="A tagger's folder.")]
Tagged = Annotated[Path, typer.Argument(metavar="FILE", help="Tokens with BIO tags.")]


@app.command()
def pretrain(
    context: typer.Context,
    notes: Annotated[
        Path,
        typer.Argument(metavar="NOTES", help="A table, a health record's folder or a study file."),
    ],
    out: NewFolder,
    size: Annotated[
        str | None, option("SIZE", "tiny, mini, small or base.  [default: tiny]")
    ] = None,
    start: Annotated[
        str | None, option("MODEL", "Go on from this encoder: a name or a folder.")
    ] = None,
    text: Annotated[str | None, option("COL", "A table's notes.  [default: text]")] = None,
    patient: Annotated[str | None, option("COL", "Identifies a table's patients.")] = None,
    format: Annotated[
        str | None, option("NAME", "A health record's format.  [default: omop]")
    ] = None,
    leave_out: Annotated[
        list[Path] | None,
        option("STUDY", "Read nothing of this study's test patients. Repeatable."),
    ] = None,
    vocabulary: Annotated[int | None, option("N", "Tokens; by default, by the size.")] = None,
    epochs: Annotated[float | None, option("N", "Passes over the notes.  [default: 10]")] = None,
    batch: Annotated[int | None, option("N", "Windows in a step, for each device.")] = None,
    learning_rate: Rate = None,
    seed: Seed = None,
    encoding: Encoding = None,
) -> None:
    """Train a BERT on a hospital's notes."""
    with working():
        done = wardlight.pretrain(notes, **given(context))
    say(f"Learnt from {done.notes:,} notes, and left out {done.notes_left_out:,} of test patients.")
    say(f"Held-out perplexity: {done.perplexity[-1]:,.1f}")
    say(f"Wrote {out}. It was learnt from patients' text, so keep it private.")


@app.command()
def export(
    context: typer.Context,
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A saved encoder.")],
    out: Annotated[Path, option("DIR", "A new folder, for Triton's model repository.")],
    notes: Annotated[
        Path | None, option("FILE", "Notes to check on; by default, its run's.")
    ] = None,
    quantise: Annotated[bool, typer.Option("--quantise", help="Store weights in 8 bits.")] = False,
) -> None:
    """Write a fine-tuned encoder as ONNX, and check that its scores are unchanged."""
    with working():
        done = wardlight.export(model, **given(context))
    say(f"On {done.notes} notes, no probability moved by over {done.largest_change:.1g}.")
    say(f"Wrote {out}. It was learnt from patients' text, so keep it private.")


@tagger.command()
def train(
    context: typer.Context,
    data: Tagged,
    dev: Annotated[Path, option("FILE", "Other tagged tokens, by which to stop early.")],
    pretrained: Annotated[str, option("MODEL", "The encoder to start from: a name or a folder.")],
    out: NewFolder,
    weights: Annotated[str | None, option("random", "Take only the encoder's layout.")] = None,
    epochs: Annotated[float | None, option("N", "The most passes.  [default: 5]")] = None,
    batch: Annotated[int | None, option("N", "Sentences in a step.  [default: 16]")] = None,
    learning_rate: Rate = None,
    seed: Seed = None,
) -> None:
    """Fine-tune an encoder to tag concepts."""
    with working():
        scores = wardlight.train_tagger(data, **given(context))
    show_entity_scores(scores)
    say(f"These are for {dev}, which chose the model. Wrote {out}")


@tagger.command()
def score(model: Tagger, data: Tagged) -> None:
    """Give precision, recall and F1 for whole entities."""
    with working():
        scores = wardlight.score_tagger(model, data)
    show_entity_scores(scores)


@tagger.command()
def apply(
    context: typer.Context,
    model: Tagger,
    data: Data,
    out: Annotated[Path, option("FILE", "The concepts, as .csv or .parquet.")],
    text: Annotated[str | None, option("COL", "The text.  [default: text]")] = None,
    keep: Keep = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
) -> None:
    """Find the concepts in a table's text."""
    with working():
        found = wardlight.extract_concepts(model, data, **given(context))
    say(f"Wrote {found.height:,} concepts to {out}")
