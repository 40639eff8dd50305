"""Taking back a lesson leaves about the model that the remaining mail would give."""

import io
import random

import pytest

from spamnb import SpamFilter
from tests.support import labelled


@pytest.fixture(scope="module")
def mail():
    shuffled = random.Random(1).sample(everything := labelled("spamassassin"), len(everything))
    return [[m for label, m in shuffled if label == wanted] for wanted in ("ham", "spam")]


def taught(ham, spam):
    model = SpamFilter()
    model.learn_many(ham, "ham")
    model.learn_many(spam, "spam")
    return model


def assert_good(model, mail):
    junked, caught = (
        sum(verdict.label == "spam" for verdict in model.classify_many(messages[-500:])) / 500
        for messages in mail
    )
    assert junked <= 0.01
    assert caught >= 0.8


@pytest.mark.parametrize("undo", ["forget", "forget one by one", "relabel"])
@pytest.mark.parametrize(("right", "wrong"), [("ham", "spam"), ("spam", "ham")])
def test_a_wrongly_labelled_batch_can_be_undone(mail, right, wrong, undo):
    model = taught(*(messages[:300] for messages in mail))
    batch = mail[right == "spam"][300 : 310 if undo == "forget one by one" else 500]
    model.learn_many(batch, wrong)
    if undo == "relabel":
        model.learn_many(batch, right)
    elif undo == "forget":
        model.forget_many(batch)
    else:
        assert all(map(model.forget, batch))
    assert_good(model, mail)


@pytest.mark.parametrize("label", ["ham", "spam"])
def test_newer_mail_takes_over_from_what_is_forgotten(mail, label):
    model = taught(*(messages[:300] for messages in mail))
    model.learn_many(mail[label == "spam"][300:600], label)
    model.forget_many(mail[label == "spam"][:300])
    assert_good(model, mail)


def test_models_of_one_class_each_merge_into_a_good_one(mail):
    model = taught(mail[0][:300], [])
    taught([], mail[1][:300]).dump(dump := io.BytesIO())
    model.restore(io.BytesIO(dump.getvalue()), existing="merge")
    assert_good(model, mail)


@pytest.mark.parametrize("user", [None, "ann"])
def test_other_corrections_still_hold(mail, user):
    model = taught(*(messages[:300] for messages in mail)).for_user(user)
    *kept, undone = mail[1][300:304]
    for message in (*kept, undone):
        model.learn(message, "ham")
    model.forget(undone)
    assert [verdict.label for verdict in model.classify_many(kept)] == ["ham"] * 3
