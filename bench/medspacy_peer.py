"""Runs in medspaCy's own environment, and prints the seconds that its pipeline takes."""

import json
import sys
import time

import medspacy
from loguru import logger
from medspacy.ner import TargetRule

logger.remove()  # its sentence splitter logs every token
job, pipeline = json.load(sys.stdin), medspacy.load()
rules = [TargetRule(name, name, pattern=pattern) for name, pattern in job["rules"]]
pipeline.get_pipe("medspacy_target_matcher").add(rules)
started = time.perf_counter()
found = [
    [each.label_ for each in report.ents if not each._.is_negated]
    for report in pipeline.pipe(job["texts"])
]
assert any(found)
print(time.perf_counter() - started)
