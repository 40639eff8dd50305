"""SpamAssassin's report stands for the original that it encloses, and a fake one does not."""

import email
from base64 import encodebytes

import pytest

from spamnb import SpamFilter, Tokenizer
from spamnb.filtering.lessons import identity
from spamnb.sources.attached import attached_messages
from spamnb.sources.mailboxes import read_path
from tests.sources.layouts import spamassassin_reports
from tests.support import SAMPLE, run_spamnb

HEADER = b"From: Kim <kim@example.org>\nSubject: Rota\nMessage-ID: <1@example.org>\n"
ORIGINAL = HEADER + b"\nThe greenhouse is fine.\n"
PITCH = b"Claim your prize today. "


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    return spamassassin_reports(tmp_path_factory.mktemp("scanner"), [ORIGINAL])[0]


def reads_as_original(message):
    tokens = Tokenizer().tokens
    return tokens(message) == tokens(ORIGINAL) and identity(message) == identity(ORIGINAL)


@pytest.mark.parametrize(
    "settings",
    ["", "report_safe 2", "rewrite_header Subject *****SPAM*****\nrewrite_header From SPAM"],
)
def test_the_real_report_is_read_as_its_original(settings, tmp_path):
    (report,) = spamassassin_reports(tmp_path, [ORIGINAL], settings)
    assert b"x-spam-type=original" in report
    assert reads_as_original(report)
    assert reads_as_original(report.replace(b"\n", b"\r\n"))


def test_the_library_knows_the_two_as_one(report, tmp_path):
    with SpamFilter(tmp_path / "model.db") as model:
        model.learn(email.message_from_bytes(report), "spam")
        assert model.learned_as(ORIGINAL) == "spam"


def test_filter_passes_the_report_on_whole(report):
    assert run_spamnb("filter", input=report).stdout.partition(b"\n")[2] == report
    assert reads_as_original(run_spamnb("filter", "--spamassassin-headers", input=report).stdout)


def wrapped(*parts, header=HEADER, original=ORIGINAL):
    parts = [*parts, b"Content-Type: message/rfc822; x-spam-type=original\n\n" + original]
    body = b"".join(b"--b%d\n%s\n" % (len(original), part) for part in parts)
    kind = b"Content-Type: multipart/mixed; boundary=b%d\n\n" % len(original)
    return header + b"X-Spam-Flag: YES\n" + kind + body + b"--b%d--\n" % len(original)


RULES = b"\n 3.5 BAYES_99 very high probability\n"


def test_a_report_of_a_report():
    assert reads_as_original(wrapped(RULES, original=wrapped(RULES)))


@pytest.mark.parametrize(
    "fake",
    [
        wrapped(b"\n" + PITCH),
        wrapped(RULES + PITCH * 200),
        wrapped(b"Content-Type: text/html\n" + RULES + PITCH),
        wrapped(RULES, b"\n" + PITCH),
        wrapped(RULES + PITCH, header=HEADER.replace(b"kim@", b"prizes@")),
        wrapped(RULES + PITCH, header=HEADER.replace(b"Rota", b"Fwd: Rota").replace(b"<1", b"<2")),
        wrapped(RULES, header=HEADER.replace(b"Rota", PITCH * 3 + b"Rota")),
    ],
    ids=["no report", "long text", "html", "third part", "sender", "forwarded", "subject"],
)
def test_a_fake_is_judged_by_all_that_it_shows(fake):
    assert identity(fake) != identity(ORIGINAL)
    assert any("prize" in token for token in Tokenizer().tokens(fake))


def test_a_forwarded_report_is_the_forwarders_message(report):
    forward = b"Subject: look\nContent-Type: multipart/mixed; boundary=f\n\n--f\n\nSpamAssassin?\n"
    forward += b"--f\nContent-Type: message/rfc822\n\n" + report + b"\n--f--\n"
    assert identity(forward) != identity(ORIGINAL)
    (attached,) = attached_messages(forward)
    assert reads_as_original(attached)


def test_an_encoded_attachment_of_that_shape_is_read_whole():
    header = b"Content-Type: message/rfc822\nContent-Transfer-Encoding: base64\n\n"
    assert "prize" in Tokenizer().tokens(header + encodebytes(wrapped(RULES + PITCH)))


HAM, SPAM = (
    [item.message for item in read_path(str(SAMPLE / name))] for name in ("ham.mbox", "spam.mbox")
)
OFFER = b" ".join(b" ".join(each.partition(b"\n\n")[2].split()) for each in SPAM)[:2000]


@pytest.fixture(scope="module")
def model():
    with SpamFilter() as model:
        model.learn_many([*((each, "ham") for each in HAM), *((each, "spam") for each in SPAM)])
        yield model


def verdicts(model, message):
    return {
        model.classify(message),
        model.classify_many(["a text", message])[1],
        model.classify_for_users(["a text", message], [None, "ann"])[1],
        model.explain(message).verdict,
    }


@pytest.mark.parametrize(
    "imitation",
    [
        wrapped(RULES + OFFER),
        wrapped(RULES.rstrip() + b" " + OFFER),
        wrapped(RULES, original=wrapped(RULES + OFFER)),
        wrapped(RULES + OFFER).replace(b"x-spam-type", b"X-Spam-Type"),
        wrapped(RULES + OFFER).replace(b"x-spam-type", b"x-spam-type*0"),
    ],
    ids=["prose", "rule", "nested", "capitals", "sections"],
)
def test_an_imitation_is_judged_by_its_own_text(model, imitation):
    assert not model.classify(ORIGINAL).is_spam
    (verdict,) = verdicts(model, imitation)
    assert verdict.is_spam


def test_an_imitation_does_not_hide_a_blocked_sender():
    imitation = wrapped(RULES, header=HEADER.replace(b".org>\nS", b".org.bad>\nS"))
    assert reads_as_original(imitation)
    with SpamFilter() as model:
        model.block("@example.org.bad")
        assert model.classify(imitation).reason == "blocked"


def test_real_reports_get_the_verdicts_of_their_originals(model, tmp_path):
    originals = [ORIGINAL, *HAM[:5], *SPAM[:5]]
    for original, report in zip(originals, spamassassin_reports(tmp_path, originals), strict=True):
        assert verdicts(model, report) == {model.classify(original)}


def test_a_rescue_decides_a_report_and_the_reports_of_near_copies():
    """A report is learned as its original, so nothing else could teach that its text is fine."""
    originals = [HEADER + b"\n%d %s\n" % (number, OFFER) for number in range(2)]
    reports = [wrapped(RULES + OFFER, original=each) for each in originals]
    harmless = wrapped(RULES + OFFER)
    with SpamFilter() as model:
        model.learn_many([*((each, "ham") for each in HAM), *((each, "spam") for each in SPAM)])
        assert all(model.classify(each).is_spam for each in (*reports, harmless))
        model.learn(harmless, "ham")
        assert {each.label for each in verdicts(model, harmless)} == {"ham"}
        model.learn(reports[0], "ham")
        for report in reports:
            assert {each.label for each in verdicts(model, report)} == {"ham"}
