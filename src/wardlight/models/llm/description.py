"""A prompted model, in the words of a report's methods."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from wardlight.base.addresses import is_loopback
from wardlight.models import hub

if TYPE_CHECKING:
    from wardlight.models.llm.kind import LLM

_EXAMPLES = {
    "random": "drawn at random",
    "nearest": "the nearest to the patient",
    "closest-within-cluster": "the nearest in the patient's k-means cluster",
}


def describe(model: LLM) -> str:
    who = hub.public_name(model.local or model.model or "")
    who += ", run in this process" * bool(model.local)
    if model.precision == "weights":
        who += " in its weights' own precision, in which scores may tie or depend on their batch"
    for address in model.addresses:
        who += f", served {'on this machine' if is_loopback(address) else f'at {address}'}"
    sentences = [f"A prompted language model ({who}), shown each row as JSON."]
    sentences += _labelling(model) if model.score == "labels" else _estimating(model)
    if model.request:
        sentences.append(
            f"The study changed these fields of a request: {', '.join(model.request)}."
        )
    if model.sample:
        sentences.append(f"It was asked about a seeded sample of up to {model.sample:,} rows.")
    return " ".join(sentences)


def _estimating(model: LLM) -> Iterator[str]:
    if model.history:
        yield (
            f"Of a patient's history it saw up to {model.history} codes, those most associated "
            "with the outcome in the training rows."
        )
    if model.examples != "none":
        yield f"It saw up to {model.shots} training rows as examples, {_EXAMPLES[model.examples]}."
    if model.method == "stated":
        yield "Its score is the probability that it stated, as JSON."
    else:
        yield "Its score is its probability for the answer's first token, among the options."


def _labelling(model: LLM) -> Iterator[str]:
    shown = {"none": "the labels' names", "tree": "the label graph as a tree"}
    yield f"It was given {shown.get(model.graph, f'the label graph as {model.graph}')}."
    if model.examples != "none":
        pool = "a pool that the study gave"
        if model.pool is None:
            written = ", whose reasoning is model-written" * model.reasoning
            pool = f"up to {model.drafts} training reports{written}"
        by = f"the frozen encoder {hub.public_name(model.encoder)}" if model.encoder else "words"
        chosen = {
            "random": "drawn at random",
            "nearest": f"the most similar by {by}",
            "learned": f"chosen by a layer over {by}, learnt by REINFORCE in up to "
            f"{model.budget:,} calls",
        }
        yield f"Out of {pool}, it saw up to {model.shots} as examples, {chosen[model.examples]}."
    after = " after its reasoning" * model.reasoning
    yield f"It listed labels{after}, and these were made to agree with the graph."
