"""Runs of letters in scripts that join their words, and the estimators that learned none."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.feature_extraction.text import HashingVectorizer

import spamnb
from spamnb import MultinomialNB, Tokenizer
from spamnb.estimators.run_columns import RUNS
from spamnb.features.groups import MARKUP

FORMAT_1 = Path(__file__).parent / "format1"
# Release 0.1.0 wrote this file and the estimators that it names.
OLD = json.loads((FORMAT_1 / "scripts.json").read_bytes())
TEXTS, LABELS = OLD["texts"], ["spam", "ham", "spam", "new"]


def runs(message, **params):
    added = set(Tokenizer(**params).tokens(message)) - set(Tokenizer(run_chars=0).tokens(message))
    return {token[1:-1] for token in added}


@pytest.mark.parametrize("word", ["รางวัล", "ສະບາຍດ", "សួស្តី", "မင်္ဂလ", "བཀྲ་ཤི", "بالعمل"])
def test_each_alphabet_has_runs(word):
    assert runs(f"a {word} b") == {word[:5], word[1:]}
    assert runs({"text": word, "author": "ann"}) == {word[:5], word[1:]}
    assert runs(word, run_chars=6) == {word}


def test_a_run_ends_at_a_space_but_not_at_an_invisible_one():
    assert runs("ราง วัล") == set()
    assert runs("ราง\u200bวัล") == runs("รางวัล")


@pytest.mark.parametrize(
    "message", ["plain words", "выигрыш", "恭喜您获得大奖", "Subject: x\n\nรางวัล".encode()]
)
def test_other_scripts_and_mail_have_none(message):
    assert runs(message) == set()


def test_runs_are_counted_in_their_own_rows_and_columns():
    texts = ["รางวัล รางวัล", "prize", "ก" * 10_000]
    added = Tokenizer(max_chars=300).transform(texts) - Tokenizer(300, 0).transform(texts)
    assert [row.data.tolist() for row in added] == [[2, 2], [], [196 + 96]]
    assert all(column in RUNS for column in added.indices.tolist())
    assert MARKUP.start <= RUNS.start < RUNS.stop <= MARKUP.start + MARKUP.size


def test_runs_tell_apart_texts_with_the_same_pairs():
    tokenizer, texts = Tokenizer(), ["กขกคกงก", "กงกคกขก"]
    assert not np.diff(Tokenizer(run_chars=0).transform(texts).toarray(), axis=0).any()
    estimator = MultinomialNB().fit(tokenizer.transform(texts), [0, 1])
    assert estimator.predict(tokenizer.transform(texts)).tolist() == [0, 1]
    assert tokenizer.strongest_words(estimator, texts, n=1)[1][0][0][1:-1] in runs(texts[1])


def test_a_negative_length_is_refused():
    with pytest.raises(ValueError, match="run_chars must be 0 or more"):
        Tokenizer(run_chars=-1).transform(TEXTS)


@pytest.fixture(params=OLD["estimators"])
def old(request):
    """A loaded estimator, the way from texts to its rows, and what it made of TEXTS."""
    case = OLD["estimators"][request.param]

    def rows(texts, **params):
        front = sparse.csr_matrix(np.ones((len(texts), case["columns_in_front"])))
        return sparse.hstack([front, Tokenizer(**params).transform(texts)], format="csr")

    return getattr(spamnb, case["kind"]).load(FORMAT_1 / request.param), rows, case["joint"]


def test_format_1_predicts_as_it_did_however_it_is_stored_again(old, tmp_path):
    estimator, rows, joint = old
    estimator.save(tmp_path / "again")
    copies = type(estimator).load(tmp_path / "again"), pickle.loads(pickle.dumps(estimator))
    for each in estimator, *copies:
        assert_allclose(each.predict_joint_log_proba(rows(TEXTS)), joint, 1e-13)
        assert_allclose(each.predict_joint_log_proba(rows(TEXTS[:1])), joint[:1], 1e-13)


@pytest.mark.parametrize("update", ["learn", "merge", "be merged"])
def test_format_1_goes_on_without_runs(old, update):
    estimator, rows, _ = old
    fresh = type(estimator)(**estimator.get_params())
    if update == "learn":
        estimator.partial_fit(rows(TEXTS), LABELS)
    else:
        shard = type(estimator)(**estimator.get_params()).fit(rows(TEXTS), LABELS)
        estimator = estimator.merge(shard) if update == "merge" else shard.merge(estimator)
    fresh.fit(rows(OLD["learned"] + TEXTS, run_chars=0), OLD["labels"] + LABELS)
    expected = fresh.predict_joint_log_proba(rows(TEXTS, run_chars=0))
    assert_allclose(estimator.predict_joint_log_proba(rows(TEXTS)), expected, 1e-13)
    estimator.unlearn(rows(OLD["learned"] + TEXTS), OLD["labels"] + LABELS)
    assert not estimator.class_count_.any()


def test_the_boundary_of_format_1_leaves_runs_out_too():
    name = "MultinomialNB-scripts-0.npz"
    estimator = MultinomialNB.load(FORMAT_1 / name)
    log_odds = Tokenizer().transform(TEXTS) @ estimator.coef_.T + estimator.intercept_
    assert_allclose(log_odds, np.diff(OLD["estimators"][name]["joint"]))


def test_fitting_again_brings_runs_in_and_saving_keeps_them(tmp_path):
    X = Tokenizer().transform(TEXTS)
    estimator = MultinomialNB.load(FORMAT_1 / "MultinomialNB-scripts-0.npz")
    estimator.fit(Tokenizer().transform(["no runs yet"]), ["ham"]).save(tmp_path / "new")
    estimator = MultinomialNB.load(tmp_path / "new").partial_fit(X, ["spam"] * 4)
    assert_array_equal(estimator.feature_count_[1], X.sum(axis=0).A1)


def test_an_older_file_of_other_columns_keeps_them_all(tmp_path):
    words = [" ".join(f"w{n}" for n in range(start, start + 100)) for start in (0, 100)]
    X = HashingVectorizer(n_features=2**22, alternate_sign=False).transform(words)
    MultinomialNB().fit(X[0], [0]).save(tmp_path / "new.npz")
    with np.load(tmp_path / "new.npz") as arrays:
        np.savez(tmp_path / "old.npz", **{k: v for k, v in arrays.items() if k != "lacks_runs"})
    estimator = MultinomialNB.load(tmp_path / "old.npz").partial_fit(X[1], [1])
    assert_array_equal(estimator.feature_count_, X.toarray())


def test_a_tokenizer_that_the_release_pickled_has_no_runs():
    tokenizer = pickle.loads(OLD["pickled_tokenizer"].encode())
    assert (tokenizer.transform(TEXTS) != Tokenizer(run_chars=0).transform(TEXTS)).nnz == 0
