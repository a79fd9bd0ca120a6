"""Whether a model in use still works: its scores joined to outcomes as they arrive."""

from wardlight.monitoring.watching import Monitored, monitor

__all__ = ["Monitored", "monitor"]
