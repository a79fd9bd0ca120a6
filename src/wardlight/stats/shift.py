"""Whether the share of rows that have each of many traits differs between two sets of rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import chdtrc, rel_entr

from wardlight.base.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Shares:
    """What the tests need to know of one set of rows, for each trait."""

    rows: int
    counts: Floats
    holders: Ints  # patients
    share: Floats  # weighted
    _squares: tuple[Floats, Floats, float]  # of the patients' parts in the share and in the whole

    @classmethod
    def of(cls, has: sparse.csr_array, weight: Floats, patients: Ints) -> Self:
        """`has[row, trait]` is 1, or else has no cell."""
        part, rows = weight / weight.sum(), len(weight)
        held = sparse.csr_array((part, (patients, np.arange(rows)))) @ has
        whole, width = np.bincount(patients, part), has.shape[1]
        squares = np.bincount(held.indices, held.data**2, width)
        return cls(
            rows,
            np.bincount(has.indices, minlength=width).astype(np.float64),
            np.bincount(held.indices, minlength=width),
            np.bincount(held.indices, held.data, width).astype(np.float64).clip(0, 1),
            (squares.astype(np.float64), whole @ held, float(whole @ whole)),
        )

    def design_effect(self, centre: Floats) -> Floats:
        """How many rows are worth one, given repeated patients and weights."""
        own, crossed, whole = self._squares
        clustered = own - 2 * centre * crossed + centre**2 * whole
        plain = self.counts * (1 - centre) ** 2 + (self.rows - self.counts) * centre**2
        return np.asarray(np.maximum(clustered * self.rows**2 / np.maximum(plain, 1e-9), 1))


@dataclass(frozen=True, eq=False)
class Shift:
    size: Floats  # Cohen's h, which is near a difference in standard deviations
    p_value: Floats
    effective: tuple[Floats, Floats]  # rows before and after


def shift(before: Shares, after: Shares) -> Shift:
    """A likelihood ratio test on effective counts, whose far tails hold for rare traits too."""
    pooled = (before.rows * before.share + after.rows * after.share) / (before.rows + after.rows)
    usual = before.design_effect(pooled)
    # Rows that happen to lack a trait cannot show that it comes in clusters.
    sizes = before.rows / usual, after.rows / np.maximum(after.design_effect(pooled), usual)
    shares = before.share, after.share
    common = ((sizes[0] * shares[0] + sizes[1] * shares[1]) / sum(sizes)).clip(1e-12, 1 - 1e-12)
    deviance = sum(
        2 * size * (rel_entr(share, common) + rel_entr(1 - share, 1 - common))
        for size, share in zip(sizes, shares, strict=True)
    )
    angles = [2 * np.arcsin(np.sqrt(share)) for share in shares]
    return Shift(angles[1] - angles[0], chdtrc(1, np.maximum(deviance, 0)), sizes)
