"""Made-up chest reports whose labels are known."""

import numpy as np
import polars as pl

GRAPH = {
    "groups": {"chest": {}, "pleura": {"group": "chest"}},
    "labels": {
        "normal": {"excludes": "all", "default": True},
        "effusion": {"group": "pleura", "definition": "Fluid.", "synonyms": ["effusion"]},
        "cardiomegaly": {"group": "chest", "synonyms": ["cardiomegaly", "heart ... enlarged"]},
        "medical device": {"synonyms": ["catheter|pacemaker"], "values": ["device"]},
    },
}
# The last way to say each is one that the graph lacks.
STATED = {
    "effusion": ["There is a {side} pleural effusion.", "Fluid layers on the {side}."],
    "cardiomegaly": ["Cardiomegaly is stable.", "The heart is mildly enlarged.", "A big heart."],
    "medical device": ["A {side} catheter is in place.", "Pacemaker noted.", "A {side} drain."],
}
DENIED = {
    "effusion": ["No pleural effusion.", "The {side} effusion has resolved."],
    "cardiomegaly": ["The heart is not enlarged.", "Normal heart size."],
    "medical device": ["", "The catheter was removed."],
}


def reports(count=400, seed=0, noise=0.0, rate=0.25):
    """Each has its own number of days, so no two are the same."""
    random, rows = np.random.default_rng(seed), []
    for row in range(count):
        has = [label for label in STATED if random.random() < rate]
        said = [
            random.choice(
                (STATED if (label in has) != (random.random() < noise) else DENIED)[label]
            )
            for label in STATED
        ]
        text = " ".join(filter(None, random.permutation(said)))
        text = text.format(side=random.choice(["left", "right"]))
        rows.append(
            {
                "mrn": f"P{row // 2:05}",
                "day": f"2024-01-{1 + row % 2:02}",
                "sex": "FM"[row // 2 % 2],
                "report": f"Compared with {row + 2} days ago. {text}",
                "labels": "|".join(has or ["normal"]),
            }
        )
    return pl.DataFrame(rows)


def study(table, models=None, task=(), **more):
    usual = {"outcome": "labels", "label_separator": "|", "text": "report", "graph": GRAPH}
    return {
        "data": table,
        "task": {
            k: v for k, v in (usual | {"patient": "mrn"} | dict(task)).items() if v is not None
        },
        "split": {"kind": "random", "test": 0.5},
        "models": models or {"rules": {"kind": "rules"}},
        "audit": {"resamples": 200},
        **more,
    }
