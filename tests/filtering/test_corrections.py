"""What a message that is taught alone decides, and which labels are doubted."""

import io
import json
import random
import re
from functools import cache

import pytest

from spamnb import SpamFilter, limits
from spamnb.filtering.lessons import prepare
from tests.support import labelled, run_spamnb


@cache
def mail(label):
    found = [m for given, m in labelled("spamassassin") if given == label and len(m) > 3000]
    return random.Random(0).sample(found, 700)


@cache
def dump_of_model():
    model = SpamFilter()
    model.learn_many((m, label) for label in ("ham", "spam") for m in mail(label)[:400])
    model.dump(sink := io.BytesIO())
    return sink.getvalue()


@pytest.fixture(params=[None, "ann"], ids=["shared", "personal"])
def model(request):
    model = SpamFilter()
    model.restore(io.BytesIO(dump_of_model()))
    return model.for_user(request.param)


def copy(message, number):
    head, _, body = message.partition(b"\n\n")
    head = re.sub(rb"(?im)^(Message-ID: *<)", rb"\g<1>%d." % number, head)
    words = body.split(b" ")
    words[number::40] = [b"word%d" % number] * len(words[number::40])
    return head + b"\n\n" + b" ".join(words)


def labels(model, messages):
    return [verdict.label for verdict in model.classify_many(messages)]


def surely(model, label):
    """Unseen mail of a class, from the middle of those that the model is right about."""
    unseen = mail(label)[400:]
    scores = [abs(verdict.score) for verdict in model.classify_many(unseen)]
    return [message for _, message in sorted(zip(scores, unseen, strict=True))[140:146]]


@pytest.mark.parametrize(("was", "taught"), [("ham", "spam"), ("spam", "ham")])
def test_a_correction_carries_to_near_copies_until_it_is_forgotten(model, was, taught):
    message = surely(model, was)[0]
    model.learn(message, taught)
    assert labels(model, [message, copy(message, 1), copy(message, 2)]) == [taught] * 3
    verdict, clues, remainder = model.explain(copy(message, 1))
    assert verdict.label == taught
    assert (verdict.points >= 5) == (taught == "spam")
    assert sum(clue.share for clue in clues) + remainder == pytest.approx(verdict.score)
    model.forget(message)
    assert labels(model, [message, copy(message, 1)]) == [was] * 2


def test_a_rescue_carries_although_stored_copies_are_spam(model):
    message = surely(model, "spam")[0]
    model.learn_many([copy(message, n) for n in range(5)], "spam")
    model.learn(message, "ham")
    assert labels(model, [message, copy(message, 9)]) == ["ham"] * 2


def test_a_disputed_report_moves_nothing_else_and_a_second_one_carries(model):
    message = surely(model, "ham")[0]
    model.for_user(None).learn_many([copy(message, n) for n in range(5)], "ham")
    others = [copy(message, 9), *mail("ham")[600:], *mail("spam")[600:]]
    before = labels(model, others)
    model.learn(copy(message, 6), "spam")
    assert labels(model, [copy(message, 6), *others]) == ["spam", *before]
    assert before[0] == "ham"
    model.learn(copy(message, 7), "spam")
    assert labels(model, [copy(message, 9)]) == ["spam"]


def test_a_message_keeps_its_label_whatever_is_learned_later(model):
    message = surely(model, "ham")[0]
    # Were it a user's only ham, its spam copies would raise their cut-off to about their own score.
    model.learn_many([each for each in mail("ham")[600:] if each != message], "ham")
    model.learn(message, "ham")
    model.learn_many([copy(message, n) for n in range(30)] + mail("spam")[400:], "spam")
    delivered = b"Received: from relay.example.org\n" + message.partition(b"\n")[2]
    assert labels(model, [message, delivered, copy(message, 35)]) == ["ham", "ham", "spam"]
    assert "taught as ham" in model.explain(message).clues[0].text
    model.for_user(None).dump(sink := io.BytesIO())
    (restored := SpamFilter()).restore(io.BytesIO(sink.getvalue()))
    assert restored.for_user(model._user or None).classify(message).label == "ham"


def test_past_the_limit_a_correction_outlasts_plain_lessons(model, monkeypatch):
    monkeypatch.setattr(limits, "CORRECTIONS", 4)
    message = surely(model, "spam")[0]
    model.learn_many([copy(message, n) for n in range(9)], "spam")
    model.learn(message, "ham")
    for plain in surely(model, "ham"):
        model.learn(plain, "ham")
    assert len(model._replica.follow(model._user).top.corrections.by_digest) == 4
    assert labels(model, [message]) == ["ham"]


def test_wrong_labels_are_counted_and_listed(tmp_path):
    folders = {label: tmp_path / label for label in ("ham", "spam")}
    wrong = set()
    for label, other in (("ham", "spam"), ("spam", "ham")):
        folders[label].mkdir()
        for number, message in enumerate(mail(label)[:400] + mail(other)[400:410]):
            (path := folders[label] / str(number)).write_bytes(message)
            wrong |= {(label, str(path))} if number >= 400 else set()
        assert run_spamnb("train", f"--{label}", folders[label]).returncode == 0
    lines = run_spamnb("doubts", *folders.values()).stdout.decode().splitlines()
    listed = {(label, source) for label, _, source in map(str.split, lines)}
    assert len(listed & wrong) >= 15
    assert len(listed - wrong) <= 4
    assert 15 <= json.loads(run_spamnb("stats", "--json").stdout)["doubted_labels"] <= 24
    found = list(
        map(json.loads, run_spamnb("doubts", "--json", folders["ham"]).stdout.splitlines())
    )
    assert [each["score"] for each in found] == sorted((e["score"] for e in found), reverse=True)
    assert {each["label"] for each in found} == {"ham"}


def test_a_lesson_outlives_the_features_that_it_was_read_with(tmp_path, monkeypatch):
    with SpamFilter(db := tmp_path / "model.db") as model:
        model.restore(io.BytesIO(dump_of_model()))
        message = surely(model, "spam")[0]
        model.learn_many([copy(message, n) for n in range(9)], "spam")
        lesson, other = prepare([(message, "ham"), (mail("spam")[0], "ham")], 1)
        with monkeypatch.context() as earlier:  # a release that gave it quite other features
            earlier.setattr("spamnb.filtering.trainer.FEATURES_VERSION", 1)
            model.correct_prepared(lesson._replace(features=other.features))
        assert labels(model, [message]) == ["ham"] != labels(model, [copy(message, 20)])
        model.dump(sink := io.BytesIO())
        (restored := SpamFilter()).restore(io.BytesIO(sink.getvalue()))
        assert labels(restored, [message]) == ["ham"]
        with SpamFilter(db) as cold:
            assert cold.classify(message).label == "ham"
        model.learn_many([message, mail("ham")[0]], "ham")
        assert labels(model, [message, copy(message, 20)]) == ["ham", "ham"]
        assert not model._replica.follow().shared.corrections.stale
