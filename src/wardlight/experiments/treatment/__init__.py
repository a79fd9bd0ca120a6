"""The treatment audit: who is treated, what it does for them, and what a system recommends."""

from wardlight.experiments.treatment.audit import audit_treatment, describe
from wardlight.experiments.treatment.settings import Treatment

__all__ = ["Treatment", "audit_treatment", "describe"]
