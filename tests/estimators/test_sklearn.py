import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import naive_bayes
from sklearn.datasets import load_digits
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from spamnb import BernoulliNB, ComplementNB, GaussianNB, MixedNB, MultinomialNB

X, Y = load_digits(return_X_y=True)
WEIGHTS = np.random.default_rng(0).lognormal(size=len(Y))
ATTRIBUTES = ["classes_", "class_count_", "class_log_prior_", "feature_count_", "feature_log_prob_"]
METHODS = ["predict", "predict_proba", "predict_log_proba", "predict_joint_log_proba"]
EXCUSED_CHECKS: dict[str, str] = {}  # name: reason


def assert_agree(ours, theirs, rows):
    for method in METHODS:
        assert_allclose(getattr(ours, method)(rows), getattr(theirs, method)(rows), 0, 1e-9)


@pytest.mark.parametrize("container", [np.array, sparse.csr_matrix, sparse.coo_array, pd.DataFrame])
@pytest.mark.parametrize(
    "params",
    [{}, {"alpha": 0.01, "fit_prior": False}, {"class_prior": np.arange(1, 11) / 55}],
)
def test_results_match(counting_kind, container, params):
    kind = counting_kind
    ours = kind(**params).fit(container(X), Y, WEIGHTS)
    theirs = getattr(naive_bayes, kind.__name__)(**params).fit(container(X), Y, WEIGHTS)
    for name in ATTRIBUTES:
        assert_allclose(getattr(ours, name), getattr(theirs, name), 0, 1e-9)
    for n_rows in 1, 5, 200:
        assert_agree(ours, theirs, container(X[:n_rows]))
    assert ours.score(X, Y, WEIGHTS) == pytest.approx(theirs.score(X, Y, WEIGHTS))
    assert ours.get_params().keys() == theirs.get_params().keys() | {"vocabulary"}


@pytest.mark.parametrize("norm", [False, True])
@pytest.mark.parametrize("n_classes", [1, 2, 10])
def test_complement_matches_with_classes_that_have_no_rows_yet(norm, n_classes):
    ours, theirs = ComplementNB(norm=norm), naive_bayes.ComplementNB(norm=norm)
    for rows in slice(0, 3), slice(3, None):
        for estimator in ours, theirs:
            estimator.partial_fit(X[rows], Y[rows] % n_classes, classes=range(n_classes))
        for name in [*ATTRIBUTES, "feature_all_"]:
            assert_allclose(getattr(ours, name), getattr(theirs, name), 0, 1e-9)
        assert_agree(ours, theirs, X[:50])


def test_results_match_while_streaming_a_wide_vocabulary(counting_kind):
    kind = counting_kind
    rows = sparse.random_array(
        (60, 5000), density=0.01, format="csr", random_state=np.random.default_rng(0)
    )
    ours, theirs = kind(), getattr(naive_bayes, kind.__name__)()
    for model in ours, theirs:
        model.partial_fit(rows[:20], Y[:20] % 2, classes=[0, 1])
    for i in range(20, 60):
        assert_agree(ours, theirs, rows[i : i + 1])
        for model in ours, theirs:
            model.partial_fit(rows[i : i + 1], [i % 2], sample_weight=[WEIGHTS[i]])


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
def test_results_match_on_integers_in_two_classes(kind, container):
    rows = container(X.astype(np.int32))
    theirs = getattr(naive_bayes, kind.__name__)().fit(rows, Y % 2)
    assert_agree(kind().fit(rows, Y % 2), theirs, rows)


def test_unforced_alpha_has_the_same_floor(kind):
    theirs = getattr(naive_bayes, kind.__name__)(alpha=1e-10).fit(X, Y)
    ours = kind(alpha=0, force_alpha=False).fit(X, Y)
    assert_allclose(ours.feature_log_prob_, theirs.feature_log_prob_, 0, 1e-9)


@pytest.mark.filterwarnings("ignore:Estimator .* does not inherit")
@pytest.mark.parametrize(
    "estimator", [BernoulliNB, ComplementNB, GaussianNB, MixedNB, MultinomialNB]
)
def test_check_estimator(estimator):
    """CategoricalNB is checked beside its other tests."""
    results = check_estimator(
        estimator(), expected_failed_checks=EXCUSED_CHECKS, on_fail=None, on_skip=None
    )
    assert len(results) > 40
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}


def test_grid_search_over_a_pipeline(kind):
    grid = {f"{kind.__name__.lower()}__alpha": [0.1, 1000]}
    ours, theirs = (
        GridSearchCV(make_pipeline(model), grid, cv=2, scoring="neg_log_loss").fit(X, Y)
        for model in (kind(), getattr(naive_bayes, kind.__name__)())
    )
    assert ours.best_params_ == theirs.best_params_
    assert_array_equal(ours.predict(X), theirs.predict(X))


def test_parameters(kind):
    model = kind().set_params(alpha=2)
    with pytest.raises(ValueError, match="Invalid parameter 'beta'"):
        model.set_params(alpha=3, beta=1)
    assert repr(model) == f"{kind.__name__}(alpha=2)"


def test_scikit_learn_and_pandas_are_not_imported():
    code = """
import sys
from spamnb import BernoulliNB, ComplementNB, CategoricalNB, GaussianNB, MixedNB, MultinomialNB
for model in BernoulliNB(), CategoricalNB(), GaussianNB(), MixedNB(), MultinomialNB():
    assert not hasattr(model, "classes_")
    model.fit([[1]], [0]).predict([[1]])
assert not {"sklearn", "pandas"} & sys.modules.keys()
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("n_classes", [1, 2, 4, 5])
@pytest.mark.parametrize("dtype", [int, float])
def test_many_dense_rows_match_scikit_learn(counting_kind, n_classes, dtype):
    rng = np.random.default_rng(0)
    X, y = rng.integers(4, size=(4000, 40)).astype(dtype), np.arange(4000) % n_classes
    X[::7] = 0  # Where the priors are equal these tie, and the first class wins.
    ours = counting_kind().fit(X, y)
    theirs = getattr(naive_bayes, counting_kind.__name__)().fit(X, y)
    assert_array_equal(ours.predict(X), ours.predict_joint_log_proba(X).argmax(axis=1))
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), 1e-9)
