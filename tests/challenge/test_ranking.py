import numpy as np
import pytest
from scipy import stats
from scipy.special import expit
from sklearn.metrics import average_precision_score, roc_auc_score

from tests.audits import analysed
from wardlight.challenge.evidence import Answers, Evidence
from wardlight.challenge.ranking import standings
from wardlight.stats.resampling import Resampler


def ranked(truth, scores, ties="share", resamples=256):
    n = len(truth)
    answers = Answers(np.arange(n), truth, np.ones(n), np.arange(n))
    resampler = Resampler(resamples)
    return standings({t: Evidence.of(s, answers, resampler) for t, s in scores.items()}, ties)


def teams(random, n, **skills):
    truth = random.random(n) < 0.3
    return truth, {team: skill * truth + random.normal(size=n) for team, skill in skills.items()}


def test_figures_agree_with_plain_implementations():
    random = np.random.default_rng(0)
    truth, scores = teams(random, 400, a=1.2, b=1.0)
    first, second = ranked(truth, scores, resamples=10_000).rows(named=True)
    a, b = scores[first["team"]], scores[second["team"]]
    assert first["auroc"] == pytest.approx(roc_auc_score(truth, a))
    assert second["auprc"] == pytest.approx(average_precision_score(truth, b))

    def right(score):
        return 1.0 * (score[truth, None] > score[~truth])

    lead = right(a) - right(b)
    variance = sum(lead.mean(axis).var(ddof=1) / lead.shape[1 - axis] for axis in (0, 1))
    assert first["delong_p"] == pytest.approx(2 * stats.norm.sf(lead.mean() / variance**0.5), 1e-4)

    # The challenge's own recipe: patients drawn with replacement, the same for both entries.
    drawn = random.multinomial(400, np.full(400, 1 / 400), 10_000)
    won = (((drawn[:, truth] @ lead) * drawn[:, ~truth]).sum(axis=1) >= 0).mean()
    assert first["bayes_factor"] / (1 + first["bayes_factor"]) == pytest.approx(won, abs=0.015)
    assert (second["bayes_factor"], second["delong_p"]) == (None, None)


def test_entries_that_cannot_be_told_apart_share_a_rank():
    truth, scores = teams(np.random.default_rng(1), 2000, a=2, b=2, c=1, d=0)
    table = ranked(truth, scores | {"copy": scores["c"]})
    assert dict(table["team", "rank"].rows()) == {"a": 1, "b": 1, "c": 3, "copy": 3, "d": 5}
    assert table.filter(team="c")["bayes_factor", "delong_p"].row(0) == (1, 1)


def test_a_chain_of_near_ties_does_not_make_the_ends_equal():
    random = np.random.default_rng(2)
    truth, scores = teams(random, 600, **{f"t{k}": 0.1 * k for k in range(14)})
    table = ranked(truth, scores)
    assert table["delong_p"].min() > 0.05
    assert table["rank"].max() > 1


def test_equal_entries_are_seldom_ranked_apart():
    random = np.random.default_rng(3)
    alike = dict.fromkeys("abcde", 1.0)
    apart = [
        ranked(*teams(random, 300, **alike), resamples=50)["rank"].max() > 1 for _ in range(200)
    ]
    assert np.mean(apart) <= 0.07


def test_by_the_challenges_rule_average_precision_breaks_a_tie():
    truth, scores = teams(np.random.default_rng(4), 800, even=1.1, weak=0.1)
    surest = truth & (np.arange(800) % 2 == 0)
    scores["sharp"] = np.where(surest, 9, np.random.default_rng(5).normal(size=800))
    shared, broken = (ranked(truth, scores, ties, 2000) for ties in ("share", "auprc"))
    assert shared["team", "rank"].rows() == [("even", 1), ("sharp", 1), ("weak", 3)]
    assert 1 < shared["bayes_factor"][0] < 19
    assert broken["team", "rank"].rows() == [("sharp", 1), ("even", 2), ("weak", 3)]


def test_too_few_events_for_a_test_rank_nobody_apart():
    truth = np.arange(40) < 3
    table = ranked(truth, {"right": -np.arange(40.0), "wrong": np.arange(40.0)})
    assert table["rank", "auroc", "delong_p"].rows() == [(1, pytest.approx(1), None), (1, 0, None)]


def test_the_papers_bayes_factors_between_groups_run_on_request():
    random = np.random.default_rng(6)
    truth, scores = teams(random, 3000, model=1.5)
    group = random.choice(["clear", "noisy", "same", "tiny"], 3000, p=[0.4, 0.3, 0.297, 0.003])
    scores["model"] = expit(scores["model"] + (group == "noisy") * random.normal(0, 2, 3000))
    results = analysed(truth, scores, {"g": group}, as_published=True)
    ratios = results.filter(analysis="as_published", metric="bayes_factor")
    assert ratios.filter(group="clear", reference="noisy")["estimate"].item() == 256
    assert 1 / 19 < ratios.filter(group="clear", reference="same")["estimate"].item() < 19
    assert ratios.filter(reference="tiny")["withheld"].to_list() == [True] * 3
