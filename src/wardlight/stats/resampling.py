"""The patient bootstrap: one set of weights for all models, groups and metrics."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numba import config
from numpy.typing import NDArray

from wardlight.base.arrays import Floats, Ints, Singles
from wardlight.stats import kernels
from wardlight.stats.sample import Sample

_ROWS_WORTH_THREADS = 2000


@dataclass(frozen=True)
class Ranking:
    """What depends on the order of the scores. The last axis is the resample."""

    auroc: Floats
    auprc: Floats
    cells: Floats  # [threshold, cell]: flagged non-events and events, then unflagged ones


@dataclass(frozen=True)
class Resampler:
    resamples: int = 2000
    seed: int = 0

    def deviations(self, patients: Ints, values: Singles) -> Singles:
        """How far each resample moves the total of each column of `values[row, column]`."""
        return self._run(
            lambda stream, out: kernels.deviations(stream, patients, values, out),
            np.zeros((len(self._streams), values.shape[1], kernels.LANES), np.float32),
            len(patients),
        )

    def ranking(self, sample: Sample, thresholds: Floats) -> Ranking:
        """Sweep each fold once. AUROC pools the folds' pairs; `auprc` needs a single fold."""
        sweeps = [_Sweep(fold, thresholds) for fold in sample.fold_samples]

        def sweep_folds(stream: np.uint64, totals: Floats) -> None:
            for sweep in sweeps:
                totals += sweep.run(stream)

        shape = len(self._streams), 3 + 2 * (len(thresholds) + 1), kernels.LANES
        totals = self._run(sweep_folds, np.zeros(shape), len(sample))
        concordant, precision, pairs = totals[:3]
        cumulative = totals[3:].reshape(len(thresholds) + 1, 2, -1)
        flagged = cumulative[:-1]
        everyone = cumulative[-1]
        cells = np.concatenate([flagged, everyone - flagged], axis=1)
        with np.errstate(invalid="ignore"):  # a resample of a small group may lack a class
            return Ranking(concordant / pairs, precision / everyone[1], cells)

    @cached_property
    def _streams(self) -> NDArray[np.uint64]:
        """A random start for each block of resamples."""
        blocks = -(-self.resamples // kernels.LANES)
        return np.random.SeedSequence(self.seed).generate_state(blocks, np.uint64).astype(np.uint64)

    def _run[Number: (np.float32, np.float64)](
        self, kernel: Callable[[np.uint64, NDArray[Number]], None], out: NDArray[Number], rows: int
    ) -> NDArray[Number]:
        """Blocks share nothing, so the number of threads cannot change a result."""
        if rows < _ROWS_WORTH_THREADS:
            list(map(kernel, self._streams, out, strict=True))
        else:
            with ThreadPoolExecutor(config.NUMBA_NUM_THREADS) as pool:  # type: ignore[attr-defined]
                list(pool.map(kernel, self._streams, out))
        return np.concatenate(out, axis=1)[:, : self.resamples]


class _Sweep:
    """The arguments of `kernels.sweep` for one fold."""

    def __init__(self, sample: Sample, thresholds: Floats) -> None:
        flagged_counts = np.append(sample.flagged(thresholds), len(sample))
        self._cuts, cut_indices = np.unique(flagged_counts, return_inverse=True)
        self._steps = np.union1d(roc_corners(sample), self._cuts)
        self._columns = sample.patients, sample.truth, sample.weight
        self._cell_rows = (2 + 2 * cut_indices[:, None] + np.arange(2)).ravel()

    def run(self, stream: np.uint64) -> Floats:
        """Return, for each lane, the concordant pairs, the summed precision, all pairs, and
        then the flagged non-events and events at each threshold and in total."""
        out = np.zeros((2 + 2 * len(self._cuts), kernels.LANES))
        kernels.sweep(stream, *self._columns, self._steps, self._cuts, out)
        return np.vstack([out[:2], out[-2] * out[-1], out[self._cell_rows]])


def roc_corners(sample: Sample) -> Ints:
    """The ends of the runs of equal scores, where neighbouring runs without an event are one."""
    ends = sample.tie_ends()
    has_event = np.diff(np.cumsum(sample.truth)[ends - 1], prepend=0) > 0
    return np.asarray(ends[has_event | np.append(has_event[1:], True)])
