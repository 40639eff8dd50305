import numpy as np
import pytest
from sklearn import metrics as reference

from spamnb.evaluation.metrics import roc_curve, roc_error, roc_error_interval
from spamnb.evaluation.replay import Scored
from spamnb.evaluation.summary import figures
from spamnb.filtering.verdict import Verdict


def tied_scores(seed):
    random = np.random.default_rng(seed)
    is_spam = random.random(300) < 0.3
    return is_spam, (random.normal(size=300) + 2 * is_spam - 1).round(1)


@pytest.mark.parametrize("seed", range(3))
def test_figures_match_scikit_learn(seed):
    is_spam, scores = tied_scores(seed)
    labels = np.select([scores > 0.5, scores < -0.5], ["spam", "ham"], "unsure")
    probabilities = 1 / (1 + np.exp(-scores))
    verdicts = list(map(Verdict, labels, probabilities, scores, scores, strict=True))
    facts = figures(Scored(is_spam.tolist(), verdicts))
    marked = labels == "spam"
    _, junked, missed, _ = reference.confusion_matrix(is_spam, marked).ravel()
    expected = {
        "roc_error_percent": 100 * (1 - reference.roc_auc_score(is_spam, scores)),
        "ham_junked": junked,
        "spam_missed": missed,
        "unsure": (labels == "unsure").sum(),
        "accuracy": reference.accuracy_score(is_spam, marked),
        "precision": reference.precision_score(is_spam, marked),
        "recall": reference.recall_score(is_spam, marked),
        "f1": reference.f1_score(is_spam, marked),
        "brier_score": reference.brier_score_loss(is_spam, probabilities),
    }
    assert {key: facts[key] for key in expected} == pytest.approx(expected)


def test_curve_matches_scikit_learn():
    junked, caught, _ = reference.roc_curve(*tied_scores(0), drop_intermediate=False)
    np.testing.assert_allclose(roc_curve(*tied_scores(0)), [junked, 1 - caught], atol=1e-12)


def test_interval_covers_the_true_error_95_times_in_100():
    truth = 7.865  # of two unit normals that lie 2 apart
    intervals = [roc_error_interval(*tied_scores(seed)) for seed in range(500)]
    assert 0.92 < np.mean([low < truth < high for low, high in intervals]) < 0.98


@pytest.mark.parametrize(
    ("scores", "error"), [([0, 1, 2, 3], 0), ([3, 2, 1, 0], 100), ([1, 1, 1, 1], 50)]
)
def test_scores_without_variance_have_no_interval(scores, error):
    assert roc_error([0, 0, 1, 1], scores) == error
    assert roc_error_interval([0, 0, 1, 1], scores) is None


def test_ranking_needs_both_classes():
    with pytest.raises(ValueError, match="both"):
        roc_error([True, True], [1, 2])
