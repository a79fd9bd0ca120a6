"""The values that join the stages, and how a cohort is split and checked."""

from wardlight.cohort.cohort import Cohort, Exclusion, Outcome, Remark, Source
from wardlight.cohort.history import History
from wardlight.cohort.predictions import Importance, ModelInfo, Predictions, Scale, Usage

__all__ = [
    "Cohort",
    "Exclusion",
    "History",
    "Importance",
    "ModelInfo",
    "Outcome",
    "Predictions",
    "Remark",
    "Scale",
    "Source",
    "Usage",
]
