"""Phishing that copies good mail does not take that mail to Junk. The mail is model-written."""

import io
import time
from datetime import timedelta
from unittest.mock import patch

import pytest

from spamnb import SpamFilter, limits
from spamnb.filtering.lessons import identity
from spamnb.filtering.refitting import refit_with_users, thin
from spamnb.rows import HAM
from tests.filtering.test_senders import BAD, LESSONS, MX, STATEMENT

BANK = "bank.example"


def notice(number, sender=BANK, host=None, result="pass"):
    """From `sender`'s address by way of `host`. Its wording is like that of the other spam."""
    checked = f"Authentication-Results: {MX}; dmarc={result} header.from={sender}\n"
    return (
        f"{checked if result else ''}DKIM-Signature: v=1; d={host or sender}\n"
        f"From: alerts@{sender}\nMessage-ID: <{number}@{host or sender}>\nSubject: Statement\n\n"
        f"{STATEMENT.format(1000 + number)} {' '.join(BAD)}\n"
    ).encode()


IMITATIONS = {
    "one look-alike domain": lambda n: notice(n, "bank-secure.example"),
    "many look-alike domains": lambda n: notice(n, f"bank-secure{n}.example"),
    "a forged From, unchecked": lambda n: notice(n, host=f"relay{n}.example", result=None),
}
imitation = IMITATIONS["one look-alike domain"]
PAIR = [(notice(0), "ham"), LESSONS[0]]  # so that it is taught in bulk


@pytest.fixture(params=[None, "ann"], ids=["shared", "personal"])
def model(db, request):
    with SpamFilter(db) as model:
        model.learn_many(LESSONS)
        yield model.for_user(request.param)


@pytest.fixture
def imitated(model):
    model.learn_many(PAIR)
    model.learn_many(map(imitation, range(20, 40)), "spam")
    assert verdicts(model) == ["ham", "spam"]
    return model


def verdicts(model, imitation=imitation):
    """Of a new real notice and a new imitation."""
    return [model.classify(message).label for message in (notice(50), imitation(60))]


def refit(model):
    refit_with_users(model._writer, model._user)


@pytest.mark.parametrize("imitation", IMITATIONS.values(), ids=IMITATIONS)
def test_reports_of_imitations_spare_the_real_mail(model, imitation):
    model.learn_many(PAIR)
    for number in range(20, 32):
        model.learn(imitation(number), "spam")
        assert verdicts(model, imitation)[0] == "ham"
    refit(model)
    assert verdicts(model, imitation) == ["ham", "spam"]


@pytest.mark.parametrize("imitation", IMITATIONS.values(), ids=IMITATIONS)
@pytest.mark.parametrize("order", [1, -1])
def test_a_folder_of_imitations_spares_the_real_mail(model, imitation, order):
    for lessons in [PAIR, [(imitation(n), "spam") for n in range(20, 40)]][::order]:
        model.learn_many(lessons)
    assert verdicts(model, imitation)[0] == "ham"
    refit(model)
    assert verdicts(model, imitation) == ["ham", "spam"]


def test_a_rescue_outlasts_later_reports_of_imitations(model):
    model.learn(notice(0), "ham")
    for number in range(20, 32):
        model.learn(IMITATIONS["a forged From, unchecked"](number), "spam")
    assert verdicts(model)[0] == "ham"


def test_an_exact_forgery_that_fails_is_not_spared(imitated):
    assert imitated.classify(notice(70, result="fail")).label != "ham"


def test_a_second_report_of_the_real_mail_ends_it(imitated):
    imitated.learn(notice(1), "spam")
    assert verdicts(imitated)[0] == "ham"
    imitated.learn(notice(2), "spam")
    assert verdicts(imitated)[0] == "spam"


def test_a_second_spam_from_its_sender_ends_it_even_without_weight(imitated):
    imitated.learn(notice(1), "spam")
    assert verdicts(imitated)[0] == "ham"
    header = notice(3).partition(b"Subject")[0]
    spam = next(message for message, label in LESSONS if label == "spam")
    imitated.learn(header + spam[spam.index(b"Subject") :], "spam")
    assert verdicts(imitated)[0] != "ham"


@pytest.mark.parametrize("is_alone", [True, False])
def test_reports_of_exact_forgeries_that_fail_do_not_end_it(imitated, is_alone):
    forgeries = [notice(number, result="fail") for number in (70, 71)]
    for batch in [[each] for each in forgeries] if is_alone else [forgeries]:
        imitated.learn_many(batch, "spam")
    refit(imitated)
    assert verdicts(imitated) == ["ham", "spam"]


def test_originals_take_no_room_from_corrections(imitated, monkeypatch):
    monkeypatch.setattr(limits, "CORRECTIONS", 1)
    imitated.learn(b"Subject: soon\n\nlunch\n", "ham")
    assert verdicts(imitated) == ["ham", "spam"]


def test_it_outlasts_the_thinning_of_the_ledger(imitated):
    """A refit takes the weight of old mail whose label looks wrong, as an original's does."""
    imitated.learn(b"Subject: newer\n\nlunch\n", "ham")
    with (
        patch.multiple("spamnb.learning.schedule", NEWEST_KEPT=1, SAMPLE_KEPT=0),
        imitated._writer.transaction() as transaction,
    ):
        ledger = transaction.ledger.of(imitated._user)
        ledger.reweigh(entry._replace(weight=0) for entry in ledger.newest(HAM, 1000))
        thin(ledger, ledger.owner(), transaction.settings)
        assert ledger.find([identity(notice(0))])[identity(notice(0))].features


def test_it_ends_when_the_real_mail_is_forgotten(imitated):
    imitated.forget(notice(0))
    assert verdicts(imitated) == ["spam", "spam"]


def test_it_outlasts_the_expiry_of_other_mail_and_a_restore(imitated):
    with patch("time.time", return_value=time.time() - 9e6):
        imitated.learn(b"Subject: long ago\n\nlunch\n", "ham")
    assert imitated.expire(timedelta(days=50)) == 1
    imitated.for_user(None).dump(dump := io.BytesIO())
    with SpamFilter() as restored:
        restored.restore(io.BytesIO(dump.getvalue()))
        for model in (imitated, restored.for_user(imitated._user or None)):
            assert verdicts(model) == ["ham", "spam"]


def test_a_process_that_reads_one_message_agrees(imitated, db):
    with SpamFilter(db, user=imitated._user or None) as cold:
        assert cold.classify(notice(50)) == imitated.classify(notice(50))
