"""Finding the patients whose reports fit a study's criteria."""

from wardlight.screening.running import screen
from wardlight.screening.screening import Screening

__all__ = ["Screening", "screen"]
