"""Does any one input nearly give the outcome away, and was a judged text also learnt from?"""

from collections.abc import Iterator

import numpy as np

from wardlight.analyses.judged import Judged
from wardlight.analyses.results import Row
from wardlight.cohort.copies import copies, repeated
from wardlight.cohort.leakage import screen

SUSPICIOUS_AUROC = 0.9
_SURELY_ABOVE = 0.7
_ALSO_SHOWN = 3


def leakage(judged: Judged) -> Iterator[Row]:
    """Every suspicious input, and the strongest few others."""
    ranked = sorted(screen(judged.whole), key=lambda found: (-found.auroc.value, found.feature))
    for place, found in enumerate(ranked):
        lower, upper = found.auroc.interval
        suspicious = found.auroc.value >= SUSPICIOUS_AUROC and lower >= _SURELY_ABOVE
        if not suspicious and place >= _ALSO_SHOWN:
            continue
        label = None if judged.labels == [None] else found.label
        yield {
            "analysis": "leakage",
            "feature": found.feature,
            "label": label,
            "metric": "missingness_auroc" if found.by_absence else "single_input_auroc",
            # Rounded, since a yes-or-no input's exact AUROC would reveal its few mistakes.
            "estimate": round(found.auroc.value, 2),
            "lower": round(lower, 2),
            "upper": round(upper, 2),
            "method": found.auroc.method,
            "margin": SUSPICIOUS_AUROC,
            "verdict": "beyond"
            if suspicious
            else "within"
            if upper < SUSPICIOUS_AUROC
            else "inconclusive",
            "withheld": judged.hides_label(label),
        }


def shared_texts(judged: Judged) -> Iterator[Row]:
    """Only a split that the user made can have any."""
    tested, others = np.flatnonzero(judged.is_judged), np.flatnonzero(~judged.is_held_out)
    if len(others) and (count := int(repeated(copies(judged.whole), tested, others).sum())):
        yield {
            "analysis": "copies",
            "metric": "texts_seen_in_development",
            "estimate": count,
            "n": len(tested),
            "events": count,
            "note": "an exact count",
        }
