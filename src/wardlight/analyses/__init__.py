"""The questions asked of a cohort and its predictions, a module each."""

from wardlight.analyses.curves import exact_curves
from wardlight.analyses.registry import analyse, check
from wardlight.analyses.results import RESULTS
from wardlight.analyses.settings import AuditSettings

__all__ = ["RESULTS", "AuditSettings", "analyse", "check", "exact_curves"]
