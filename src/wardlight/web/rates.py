"""A limit on how often each caller may do something."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from time import monotonic

_MOST_CALLERS = 10_000  # beyond them, the longest silent is forgotten


class Rate:
    """`count` times in `seconds`, which may all come at once. For one thread."""

    def __init__(
        self, count: float, seconds: float = 1, clock: Callable[[], float] = monotonic
    ) -> None:
        self._step, self._seconds, self._clock = seconds / count, seconds, clock
        self._rested_at: OrderedDict[Hashable, float] = OrderedDict()

    def wait(self, caller: Hashable) -> float:
        """Count one use and give 0, or else the seconds until there is one to be had."""
        now = self._clock()
        owed = max(self._rested_at.get(caller, now) - now, 0)
        if owed and (wait := owed + self._step - self._seconds) > 1e-9:
            return wait
        self._rested_at[caller] = now + owed + self._step
        self._rested_at.move_to_end(caller)
        if len(self._rested_at) > _MOST_CALLERS:
            self._rested_at.popitem(last=False)
        return 0
