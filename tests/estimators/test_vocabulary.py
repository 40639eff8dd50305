"""Smoothing over the columns seen so far, and the tables that hold only those."""

import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import naive_bayes
from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer

from spamnb import ComplementNB, GaussianNB, MixedNB, MultinomialNB, Tokenizer
from spamnb.counts.places import Places

rng = np.random.default_rng(0)
TEXTS = [" ".join(f"w{n}x" for n in (3000 ** rng.random(30)).astype(int)) for _ in range(90)]
X, Y = Tokenizer().transform(TEXTS), np.arange(90) % 3
OLD, NEW = slice(0, 60), slice(60, None)


def peer(kind, **params):
    return getattr(naive_bayes, kind.__name__)(**params)


def assert_textbook(estimator, rows, labels, new, **params):
    """It scores as scikit-learn does when given only the columns that occur in `rows`."""
    seen = np.unique(rows.indices)
    theirs = peer(type(estimator), **{"alpha": 0.03} | params).fit(rows[:, seen], labels)
    for batch in new[:1], new[:2], new:
        expected = theirs.predict_joint_log_proba(batch[:, seen])
        assert_allclose(estimator.predict_joint_log_proba(batch), expected, 1e-10)


@pytest.mark.parametrize(
    "passed_on",
    [
        lambda X: X,
        lambda X: sparse.vstack([X[:10], X[10:]]),
        lambda X: sparse.hstack([sparse.csr_matrix(np.ones((90, 2))), X]).tocsr(),
        lambda X: TfidfTransformer().fit_transform(X),
    ],
)
def test_tokenizer_columns_are_smoothed_only_once_seen(counting_kind, passed_on):
    rows = passed_on(X)
    assert_textbook(counting_kind().fit(rows[OLD], Y[OLD]), rows[OLD], Y[OLD], rows[NEW])


def test_the_vocabulary_follows_every_update(counting_kind, tmp_path):
    estimator = counting_kind()
    for i in range(20):
        estimator.partial_fit(X[i], Y[i : i + 1]).predict(X[NEW])
    estimator.merge(counting_kind().fit(X[20:], Y[20:]))
    assert_textbook(estimator, X, Y, X[NEW])
    estimator.unlearn(X[NEW], Y[NEW]).partial_fit(X[NEW], Y[NEW], sample_weight=0)
    estimator.save(tmp_path / "saved")
    copies = counting_kind.load(tmp_path / "saved"), pickle.loads(pickle.dumps(estimator))
    for each in estimator, *copies:
        assert_textbook(each, X[OLD], Y[OLD], X[NEW])
        assert_textbook(each.partial_fit(X[NEW], Y[NEW]), X, Y, X[NEW])
    assert_allclose(estimator.unlearn(X, Y).predict_proba(X), 1 / 3)


def test_a_column_with_nothing_in_it_stays_unseen(counting_kind):
    zeros = X[60].copy()
    zeros.data[:] = 0
    for row, weight in (zeros, 1), (X[60], 0):
        estimator = counting_kind().fit(X[OLD], Y[OLD]).partial_fit(row, [0], sample_weight=weight)
        estimator.unlearn(zeros, [0], weight).partial_fit(X[61], Y[61:62])
        rows = [*range(60), 61]
        assert_textbook(estimator, X[rows], Y[rows], X[NEW])


def test_unlearning_an_unseen_column_is_refused(counting_kind):
    estimator = counting_kind().fit(X[OLD], Y[OLD])
    with pytest.raises(ValueError, match="not learned"):
        estimator.unlearn(X[60], Y[60:61])
    assert_textbook(estimator, X[OLD], Y[OLD], X[NEW])


def test_all_columns_give_scikit_learns_numbers(counting_kind):
    ours = counting_kind(vocabulary="all").fit(X[OLD], Y[OLD] % 2)
    theirs = peer(counting_kind).fit(X[OLD], Y[OLD] % 2)
    assert_allclose(ours.predict_joint_log_proba(X), theirs.predict_joint_log_proba(X), 1e-9)
    assert np.abs(ours.feature_log_prob_ - theirs.feature_log_prob_).max() < 1e-9


def test_complement_norm_in_both_vocabularies():
    ours = ComplementNB(norm=True).fit(X[OLD], Y[OLD])
    assert_textbook(ours, X[OLD], Y[OLD], X[NEW], norm=True)
    expected = peer(ComplementNB, norm=True).fit(X[OLD], Y[OLD]).predict_joint_log_proba(X)
    assert_allclose(ours.set_params(vocabulary="all").predict_joint_log_proba(X), expected, 1e-9)


def test_a_hashing_vectorizer_gets_scikit_learns_numbers_until_told_otherwise(counting_kind):
    rows = HashingVectorizer(alternate_sign=False).transform(TEXTS)
    ours = counting_kind().fit(rows[OLD], Y[OLD])
    expected = peer(counting_kind).fit(rows[OLD], Y[OLD]).predict_joint_log_proba(rows)
    assert_allclose(ours.predict_joint_log_proba(rows), expected, 1e-9)
    assert_textbook(ours.set_params(vocabulary="seen", alpha=1), rows[OLD], Y[OLD], rows, alpha=1)


def test_growing_to_tokenizers_width_equals_starting_with_it(counting_kind):
    grown = counting_kind().fit([[1, 0, 2]], [0]).partial_fit(X, Y)
    first = sparse.csr_matrix(([1, 2], [0, 2], [0, 2]), shape=(1, X.shape[1]))
    assert_textbook(grown, sparse.vstack([first, X]), [0, *Y], X)


def test_an_unseen_column_rules_nothing_out_and_keeps_the_boundary_true(kind):
    estimator = kind(alpha=0, vocabulary="seen").fit([[1, 0, 0], [0, 1, 0]], [0, 1])
    assert_array_equal(estimator.predict_proba([[1, 0, 1]]), [[1, 0]])
    row = np.array([[1, 0, 1]])
    log_odds = np.diff(estimator.set_params(alpha=1).predict_log_proba(row))
    assert_allclose(row @ estimator.coef_.T + estimator.intercept_, log_odds)


def test_a_mixed_block_has_the_same_default():
    rows = sparse.hstack([sparse.csr_matrix(Y[:, None]), X]).tocsr()
    for params in {}, {"vocabulary": "all"}:
        mixed = MixedNB({"multinomial": slice(1, None)}, **params).fit(rows[OLD], Y[OLD])
        expected = MultinomialNB(**params).fit(X[OLD], Y[OLD]).predict_proba(X)
        assert_allclose(mixed.predict_proba(rows), expected)
        assert_allclose(mixed.blocks_[0][0].predict_proba(X), expected)


def test_an_unknown_vocabulary_is_refused():
    with pytest.raises(ValueError, match="vocabulary must be"):
        MultinomialNB(vocabulary="some").fit(X, Y)


@pytest.mark.parametrize("vocabulary", ["auto", "all"])
def test_memory_and_pickles_follow_the_features_seen(counting_kind, vocabulary):
    labels = np.arange(90) % 20
    tracemalloc.start()
    estimator = counting_kind(vocabulary=vocabulary).fit(X, labels)
    estimator.merge(estimator).unlearn(X, labels).predict(X)
    size = len(pickle.dumps(estimator))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert size < 25 * X.nnz
    assert peak < 4_000_000  # a byte for each column would be more


def test_places_stay_with_their_columns():
    places, known = Places(), {}
    for size in [1, 1, 3, 50, 2, 150, 199, 0, 3000, 40, 20_000, 190]:
        columns = np.random.default_rng(size).integers(5000, size=size) * 1024
        assert places.find(columns).tolist() == [known.get(column, 0) for column in columns]
        known |= dict(zip(columns, places.admit(columns), strict=True))
    assert sorted(known.values()) == list(range(1, len(places)))
    assert places.columns[list(known.values())].tolist() == list(known)


def test_strongest_words(counting_kind):
    texts = ["cash cash prize today", "cash offer", "lunch today", "lunch notes", "invoice today"]
    tokenizer = Tokenizer()
    estimator = counting_kind().fit(tokenizer.transform(texts), ["spam"] * 2 + ["ham"] * 2 + ["x"])
    words = tokenizer.strongest_words(estimator, ["cash", "unheard lunch"], n=1)
    assert {name: [word for word, _ in own] for name, own in words.items()} == {
        "ham": ["lunch"],
        "spam": ["cash"],
        "x": [],
    }
    joint = estimator.predict_joint_log_proba(tokenizer.transform(["cash", ""]).sign())
    ham, spam, other = joint[0] - joint[1]
    assert words["spam"][0][1] == pytest.approx(spam - max(ham, other))
    assert tokenizer.strongest_words(estimator, []) == {"ham": [], "spam": [], "x": []}


def test_strongest_words_needs_an_estimator_of_tokenizer_columns():
    with pytest.raises(TypeError, match="got a GaussianNB"):
        Tokenizer().strongest_words(GaussianNB(), TEXTS)
    with pytest.raises(ValueError, match="Tokenizer's columns"):
        Tokenizer().strongest_words(MultinomialNB().fit([[1]], [0]), TEXTS)
