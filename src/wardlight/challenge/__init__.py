"""Model to data: outsiders' models run on private records, and only their scores come back."""

from wardlight.challenge.challenge import Challenge
from wardlight.challenge.rules import Rules

__all__ = ["Challenge", "Rules"]
