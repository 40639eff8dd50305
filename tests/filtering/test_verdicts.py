"""Accuracy and safety on real mail, with default settings."""

import random
import re
from functools import cache

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from spamnb import SpamFilter
from tests.support import labelled

MAX_RANKING_ERROR = {
    "spamassassin": 0.070,
    "enron1": 0.130,
    "enron3": 0.055,
    "enron5": 0.048,
    "sms": 0.80,
}
CORPORA = list(MAX_RANKING_ERROR)


@cache
def online(name):
    spam_filter = SpamFilter()
    verdicts = []
    for label, message in labelled(name):
        verdicts.append(spam_filter.classify(message)[:3])
        spam_filter.learn(message, label)
    is_spam = np.array([label == "spam" for label, _ in labelled(name)])
    return is_spam, *map(np.array, zip(*verdicts, strict=True))


@cache
def split(name):
    """Messages by label: a random 70% to learn, and the rest unseen."""
    mail = list(labelled(name))
    random.Random(0).shuffle(mail)
    cut = len(mail) * 7 // 10
    return tuple(
        {wanted: [m for label, m in part if label == wanted] for wanted in ("ham", "spam")}
        for part in (mail[:cut], mail[cut:])
    )


def trained(name, history, **settings):
    spam_filter = SpamFilter()
    spam_filter.configure(**settings)
    for label, count in history:
        spam_filter.learn_many(split(name)[0][label][:count], label)
    return spam_filter


def share_junked(spam_filter, name, label):
    verdicts = spam_filter.classify_many(split(name)[1][label])
    return np.mean([verdict.label == "spam" for verdict in verdicts])


@pytest.mark.parametrize("name", CORPORA)
def test_ranking(name):
    is_spam, _, _, scores = online(name)
    assert 100 * (1 - roc_auc_score(is_spam, scores)) <= MAX_RANKING_ERROR[name]


def test_verdicts_over_all_online_runs():
    is_spam, labels, _, _ = map(np.concatenate, zip(*map(online, CORPORA), strict=True))
    assert np.sum((labels == "spam") & ~is_spam) <= 31
    assert np.sum((labels != "spam") & is_spam) <= 1275


@pytest.mark.parametrize("name", CORPORA)
def test_probability_is_calibrated(name):
    is_spam, _, probabilities, _ = online(name)
    assert np.mean((probabilities - is_spam) ** 2) < 0.02
    assert np.mean((probabilities > 1e-6) & (probabilities < 1 - 1e-6)) > 0.95


@pytest.mark.parametrize("name", CORPORA)
@pytest.mark.parametrize("spam_first", [False, True])
@pytest.mark.parametrize(
    ("ham", "spam"),
    [(None, None), (0, None), (20, 20), (200, 200), (1000, 25), (13, 520), (25, 1000)],
)
def test_no_history_junks_good_mail(name, spam_first, ham, spam):
    history = [("ham", ham), ("spam", spam)][:: -1 if spam_first else 1]
    assert share_junked(trained(name, history), name, "ham") <= 0.01


@pytest.mark.parametrize("order", [("ham", "spam"), ("spam", "ham")])
def test_one_class_after_the_other_one_by_one(order):
    spam_filter = SpamFilter()
    for label in order:
        for message in split("spamassassin")[0][label][:1000]:
            spam_filter.learn(message, label)
    assert share_junked(spam_filter, "spamassassin", "ham") <= 0.01
    assert share_junked(spam_filter, "spamassassin", "spam") >= 0.9


def test_200_of_each_catch_most_spam():
    spam_filter = trained("spamassassin", [("ham", 200), ("spam", 200)])
    assert share_junked(spam_filter, "spamassassin", "spam") >= 0.7


@pytest.mark.parametrize("model", ["multinomial", "bernoulli"])
def test_either_model_filters_well(model):
    spam_filter = trained("spamassassin", [("ham", None), ("spam", None)], model=model)
    assert share_junked(spam_filter, "spamassassin", "ham") <= 0.005
    assert share_junked(spam_filter, "spamassassin", "spam") >= 0.9


def test_the_tolerance_holds_on_average_and_a_lower_one_junks_less():
    rates = 0.01, 0.001, 0.0001
    junked = []
    for name in CORPORA:
        for ham, spam in (200, 200), (500, 500), (1000, 400):
            spam_filter = trained(name, [("ham", ham), ("spam", spam)])
            for rate in rates:
                spam_filter.configure(false_positive_rate=rate)
                junked += [share_junked(spam_filter, name, label) for label in ("ham", "spam")]
    ham_junked, spam_junked = np.reshape(junked, (-1, len(rates), 2)).mean(axis=0).T
    assert np.all(ham_junked <= 2 * np.array(rates)), ham_junked
    assert spam_junked[0] > spam_junked[1] > spam_junked[2]


def test_too_little_evidence_is_unsure_and_stats_says_why():
    spam_filter = trained("enron1", [("ham", 500), ("spam", 4)])
    unseen = split("enron1")[1]
    assert {v.label for v in spam_filter.classify_many(unseen["ham"] + unseen["spam"])} == {
        "unsure"
    }
    assert spam_filter.stats()["lacking"] == "learn 6 more spam"


def near_copy(message):
    head, _, body = message.partition(b"\n\n")
    head = re.sub(rb"(?im)^(Message-ID: *<)", rb"\1resent.", head)
    words = body.split(b" ")
    words[5::25] = [b"changed"] * len(words[5::25])
    return head + b"\n\n" + b" ".join(words) + b"\nref 83741\n"


@pytest.mark.parametrize(("was", "correct"), [("ham", "spam"), ("spam", "ham")])
@pytest.mark.parametrize("part", [0, 1], ids=["learned", "unseen"])
def test_a_correction_takes_however_sure_the_model_was(was, correct, part):
    spam_filter = trained("spamassassin", [("ham", None), ("spam", None)])
    mail = split("spamassassin")[part][was]
    sureness = [abs(verdict.score) for verdict in spam_filter.classify_many(mail)]
    for index in np.argsort(sureness)[-5:]:
        spam_filter.learn(mail[index], correct)
        assert spam_filter.classify(mail[index]).label == correct
        assert spam_filter.classify(near_copy(mail[index])).label == correct
    assert share_junked(spam_filter, "spamassassin", "ham") <= 0.01


def test_teaching_only_mistakes_still_catches_spam():
    spam_filter = SpamFilter()
    outcomes = []
    for label, message in labelled("enron3"):
        verdict = spam_filter.classify(message).label
        outcomes.append((label, verdict))
        if verdict != label:
            spam_filter.learn(message, label)
    assert outcomes.count(("ham", "spam")) <= 8
    assert outcomes.count(("spam", "spam")) >= 0.8 * 1500
