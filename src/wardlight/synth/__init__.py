"""A generated hospital, whose true risks and planted faults are written down."""

from wardlight.synth.hospital import write_hospital
from wardlight.synth.likeness import Likeness

__all__ = ["Likeness", "write_hospital"]
