from itertools import pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

alphas = st.sampled_from([0, 0.1, 1])


@st.composite
def batches(draw):
    """All the rows as (X, y, weights), and the same rows cut into dense and sparse batches."""
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    n_rows, width = draw(st.integers(2, 12)), draw(st.sampled_from([1, 4, 1500]))
    X = rng.poisson(min(0.7, 20 / width), (n_rows, width))
    y, weights = rng.choice(["a", "bb", "ccc"], n_rows), rng.uniform(0.1, 5, n_rows)
    cuts = sorted(draw(st.sets(st.integers(1, n_rows - 1), min_size=1)))
    containers = st.sampled_from([np.array, sparse.csr_array])
    pieces = [
        (draw(containers)(X[start:end]), y[start:end], weights[start:end])
        for start, end in pairwise([0, *cuts, n_rows])
    ]
    return (X, y, weights), pieces


def assert_same(model, expected, X):
    assert_array_equal(model.classes_, expected.classes_)
    assert_allclose(model.class_count_, expected.class_count_, atol=1e-9)
    assert_allclose(model.feature_count_, expected.feature_count_, atol=1e-9)
    assert_allclose(model.predict_proba(X), expected.predict_proba(X), atol=1e-9, equal_nan=False)


@given(batches(), alphas)
def test_any_split_equals_one_fit_whatever_is_predicted_in_between(kind, data, alpha):
    whole, pieces = data
    model = kind(alpha=alpha)
    for X, y, weights in pieces:
        model.partial_fit(X, y, sample_weight=weights).predict(X)
    assert_same(model, kind(alpha=alpha).fit(*whole), whole[0])


@given(batches(), alphas)
def test_merged_shards_equal_one_fit(kind, data, alpha):
    whole, pieces = data
    model = kind(alpha=alpha)
    for piece in pieces:
        model.merge(kind(alpha=alpha).fit(*piece))
    assert_same(model, kind(alpha=alpha).fit(*whole), whole[0])


@given(batches(), alphas)
def test_unlearning_restores_the_model(kind, data, alpha):
    whole, ((X, y, weights), *others) = data
    model = kind(alpha=alpha).fit(*whole)
    for piece in others:
        model.predict(piece[0])
        model.unlearn(*piece)
    assert_same(model, kind(alpha=alpha).partial_fit(X, y, whole[1], weights), whole[0])


@given(batches(), alphas)
def test_predicting_changes_nothing(kind, data, alpha):
    whole, pieces = data
    model, untouched = kind(alpha=alpha).fit(*whole), kind(alpha=alpha).fit(*whole)
    for X, _, _ in pieces:
        model.predict_log_proba(X)
    assert_array_equal(model.feature_count_, untouched.feature_count_)
    assert_array_equal(model.predict_proba(whole[0]), untouched.predict_proba(whole[0]))
