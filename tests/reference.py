"""Each metric written plainly with other libraries, as an independent answer."""

import numpy as np
import statsmodels.api as sm
from scipy.special import logit
from sklearn.metrics import average_precision_score, brier_score_loss, roc_auc_score


def logistic(truth, design, weight=None, offset=None, **fit):
    family = sm.families.Binomial()
    return sm.GLM(truth * 1.0, design, family, offset=offset, var_weights=weight).fit(
        tol=1e-12, **fit
    )


def compute_within_fold_auroc(truth, score, folds, weight=None):
    """Each fold's AUROC, weighted by its number of pairs of an event and a non-event."""
    truth = np.asarray(truth, bool)
    weight = np.ones(len(truth)) if weight is None else weight
    masks = [np.asarray(folds) == fold for fold in np.unique(folds)]
    return np.average(
        [roc_auc_score(truth[m], np.asarray(score)[m], sample_weight=weight[m]) for m in masks],
        weights=[weight[m & truth].sum() * weight[m & ~truth].sum() for m in masks],
    )


def metrics(truth, score, threshold, weight=None):
    def mean(values, among=slice(None)):
        return np.average(values[among], weights=None if weight is None else weight[among])

    flagged, position = score >= threshold, logit(score)
    brier = brier_score_loss(truth, score, sample_weight=weight)
    level = logistic(truth, np.ones(len(truth)), weight, offset=position)
    return {
        "outcome_rate": mean(truth),
        "auroc": roc_auc_score(truth, score, sample_weight=weight),
        "auprc": average_precision_score(truth, score, sample_weight=weight),
        "brier": brier,
        "scaled_brier": 1 - brier / (mean(truth) * (1 - mean(truth))),
        "oe_ratio": mean(truth) / mean(score),
        "calibration_intercept": level.params[0],
        "calibration_slope": logistic(truth, sm.add_constant(position), weight).params[1],
        "sensitivity": mean(flagged, truth),
        "specificity": mean(~flagged, ~truth),
        "ppv": mean(truth, flagged),
        "npv": mean(~truth, ~flagged),
        "flag_rate": mean(flagged),
        "net_benefit": mean(flagged & truth) - mean(flagged & ~truth) * threshold / (1 - threshold),
    }
