"""A prediction in words, for a clinician."""

import re
from collections.abc import Callable

from wardlight.serve.case import Prediction
from wardlight.serve.log import Version

_ISSUE_DESCRIPTIONS = {
    "imputed": "Missing inputs that were imputed",
    "out_of_range": "Inputs outside the training range",
    "unseen": "Inputs with a category that training lacked",
}


def risks(prediction: Prediction, about: Version) -> dict[str, float]:
    """By the name of what is predicted."""
    if prediction.score is None:
        return {}
    if prediction.scores is None:
        return {about.outcome.name: prediction.score}
    names = (f"{about.outcome.name}: {label}" for label in about.labels)
    return dict(zip(names, prediction.scores, strict=True))


def headline(prediction: Prediction, about: Version, room: int = 100) -> str:
    """The risk that the threshold applies to, or else the largest."""
    assert prediction.score is not None
    by_name = risks(prediction, about)
    chosen = about.label and f"{about.outcome.name}: {about.label}"
    name = " ".join((chosen or max(by_name, key=by_name.__getitem__)).split())
    name = name if len(name) <= room else f"{name[: room - 3]}..."
    return f"{name}: {shown(prediction.score, about)}"


def shown(score: float, about: Version) -> str:
    if about.scale != "risk":
        return f"{0 - score if about.scale == 'reversed points' else score:g} points"
    if not 0.001 <= score <= 0.999:
        return "under 0.1% risk" if score < 0.5 else "over 99.9% risk"
    return f"{score:.1%} risk"


def describe_input_issues(
    prediction: Prediction, format_name: Callable[[str], str] = str
) -> list[str]:
    """Return a sentence for each kind of issue that the prediction's inputs had."""
    return [
        f"{_ISSUE_DESCRIPTIONS[kind]}: {', '.join(map(format_name, names))}."
        for kind, names in prediction.input_issues.items()
    ]


def escape_markdown(text: str) -> str:
    return re.sub(r"([^\w\s]|_)", r"\\\1", " ".join(text.split()))


def when(prediction: Prediction) -> str:
    return prediction.subject.written_time.isoformat(" ", "minutes")
