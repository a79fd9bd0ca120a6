import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import wardlight
from wardlight.base.errors import InputError

ROW_COUNT = 1500


def audit_scores(tmp_path, scores, risks, **options):
    died = np.random.default_rng(1).random(ROW_COUNT) < risks
    frame = pl.DataFrame({"died": died, "risk": scores})
    return wardlight.audit(frame, outcome="died", score="risk", out=tmp_path / "out", **options)


def draw_risks(mean_logit, spread):
    return expit(np.random.default_rng(0).normal(mean_logit, spread, ROW_COUNT))


@pytest.mark.parametrize("options", [{}, {"percent": "risk"}])
@pytest.mark.parametrize(
    ("mean_logit", "spread", "percent_share"),
    [(-1, 1, 0.5), (-1, 1, 0.005), (0, 1, 0.9), (-4, 0.8, 0.3), (-3, 2, 0.2)],
)
def test_audit_refuses_fractions_mixed_with_percentages(
    tmp_path, options, mean_logit, spread, percent_share
):
    risks = draw_risks(mean_logit, spread)
    scores = risks * np.where(np.arange(ROW_COUNT) < percent_share * ROW_COUNT, 100, 1)
    scores[-1] = -1
    with pytest.raises(InputError, match="'risk' mixes two scales"):
        audit_scores(tmp_path, scores, risks, **options)


@pytest.mark.parametrize("decimals", [0, 1, 15])
@pytest.mark.parametrize(("mean_logit", "spread"), [(-5, 1), (-4, 2), (-2, 3), (0, 1)])
def test_percentages_on_one_scale_are_not_mixed(mean_logit, spread, decimals):
    from wardlight.models.mixed_scales import has_mixed_scales

    risks = draw_risks(mean_logit, spread)
    events = np.random.default_rng(1).random(ROW_COUNT) < risks
    assert not has_mixed_scales((100 * risks).round(decimals), events)


@pytest.mark.parametrize("median", [0.05, 0.3, 1, 3])
def test_biomarker_that_passes_through_one_is_not_mixed(median):
    from wardlight.models.mixed_scales import has_mixed_scales

    logs = np.random.default_rng(0).normal(size=ROW_COUNT)
    events = np.random.default_rng(1).random(ROW_COUNT) < expit(logs - 1)
    assert not has_mixed_scales((median * np.exp(logs)).round(2), events)


def test_overlapping_scales_are_detected_from_the_outcome():
    from wardlight.models.mixed_scales import has_mixed_scales

    risks = draw_risks(-3, 1.5)
    events = np.random.default_rng(1).random(ROW_COUNT) < risks
    scores = risks * np.where(np.arange(ROW_COUNT) % 5, 100, 1)
    assert has_mixed_scales(scores, events)
    assert has_mixed_scales(scores, ~events)
