"""A gap between two groups at equal severity."""

import numpy as np

from wardlight.base.arrays import Floats, Ints
from wardlight.stats.influence import Influenced, kish, linear_fit, mean
from wardlight.stats.logistic import natural_spline

_MOST_OUTSIDE = 0.05  # of a group, beyond the range of the reference
_PATIENTS_A_KNOT = 40


def standardised_gap(
    values: Floats, severity: Floats, group: Floats, reference: Floats, patients: Ints
) -> Influenced | None:
    """The group's mean, less what the reference's curve gives at the group's own severities.

    `group` and `reference` are weights. None if the curve would have to be extrapolated.
    """
    seen = severity[reference > 0]
    if np.average((severity < seen.min()) | (severity > seen.max()), weights=group) > _MOST_OUTSIDE:
        return None
    support = kish(reference, patients)
    count = int(np.clip(support / _PATIENTS_A_KNOT, 2, 7))
    # Knots follow both groups, since the curve matters where the group lies.
    either = np.concatenate(
        [np.quantile(severity[w > 0], np.linspace(0, 1, 200)) for w in (group, reference)]
    )
    knots = np.unique(np.quantile(either, np.linspace(0.03, 0.97, count)))
    centre, spread = seen.mean(), seen.std() or 1.0
    scaled = (severity.clip(seen.min(), seen.max()) - centre) / spread
    design = natural_spline(scaled, (knots - centre) / spread)
    curve, influence = linear_fit(design, values, reference)
    excess = mean(values - curve @ design, group, patients)
    of_curve = np.bincount(patients, (design @ group / group.sum()) @ influence)
    return Influenced(excess.value, excess.influence - of_curve, min(excess.support, support))
