"""Which folders, marks and keywords vote, and with what force."""

from unittest.mock import patch

import pytest

from spamnb.bogofilter.formats import with_header
from spamnb.filtering import refitting
from spamnb.mail.marking import mark
from spamnb.sources.folders import Role, assign_roles, role_of
from spamnb.syncing import reading, runner
from tests.syncing.accounts import note, sync, wrapped

SEEN = "\\Seen"
A, B, C = map(note, "abc")


@pytest.mark.parametrize(
    ("role", "names"),
    [
        (Role.JUNK, "Spam old, Junk 2025, Phishing, junk_2024, Archive/Old Spam, Junk/2020"),
        (Role.ARCHIVE, "Not spam, Lists/spamassassin, Junkers, 2025, Taxes-1, Sentinel 2"),
        (Role.IGNORED, "Junk food, Junk/Not spam, Calendar/Birthdays, Contacts, Trash/Spam"),
        (Role.IGNORED, "Trash-1, Drafts-2, Trash 2024, Deleted Messages (work), Trash-1/Old"),
        (Role.SENT, "Sent Items, Gesendet/2020, Sent-1, sent-mail-2020-01, Sent Messages (work)"),
    ],
)
def test_a_folders_name_gives_its_role(role, names):
    assert {name: role_of(name) for name in names.split(", ")} == dict.fromkeys(
        names.split(", "), role
    )


def test_the_plain_junk_folder_comes_first_so_that_spam_is_moved_there():
    roles = assign_roles({name: [] for name in ("Junk 2025", "Phishing", "INBOX/Spam")}, {})
    assert next(iter(roles)) == "INBOX/Spam"


def test_only_its_own_unread_verdicts_wait_in_junk(model, account):
    others = [
        note(1, "X-Spam-Flag: YES\n"),
        note(2, "X-Spam-Flag: YES\nX-Spam-Status: Yes, score=7.1 required=5.0\n\ttests=A\n"),
        note(3, "X-Bogosity: Spam, tests=bogofilter, spamicity=0.999999, version=1.2.5\n"),
        note(4, "X-Spamnb: unsure; probability=0.5000\nX-Spam-Flag: YES\n"),
        wrapped(note(5)),
    ]
    served = mark(C, "spam; probability=0.9990", 7.1)
    through_milter = b"".join(x for x in served.splitlines(True) if b"X-Spamnb" not in x)
    own = [mark(A, "spam; probability=0.9990"), with_header(B, "spam", 0.999), through_milter]
    for message in others + own:
        account.add("Junk", message)
    sync(model, account)
    assert list(map(model.learned_as, others + own)) == ["spam"] * len(others) + [None] * len(own)


def test_thunderbirds_keywords_are_no_vote_on_unread_mail(model, account):
    cases = [
        ("INBOX", ["Junk"], 0, None),
        ("INBOX", ["Junk"], 20, None),
        ("INBOX", ["NonJunk"], 0, None),
        ("INBOX", ["NonJunk"], 20, "ham"),
        ("Junk", ["NonJunk"], 0, "spam"),
        ("INBOX", ["Junk", SEEN], 0, "spam"),
        ("INBOX", ["Junk", "$Junk"], 0, "spam"),
        ("Junk", ["NonJunk", SEEN], 0, None),
    ]
    for number, (folder, flags, days_old, _) in enumerate(cases):
        account.add(folder, note(number), *flags, days_old=days_old)
    sync(model, account)
    assert [model.learned_as(note(n)) for n in range(len(cases))] == [case[-1] for case in cases]


def test_thunderbirds_keyword_corrects_only_when_it_changes_on_read_mail(model, maildir):
    maildir.add("INBOX", A, "NonJunk")
    maildir.add("INBOX", B, "NonJunk", SEEN)
    maildir.add("Junk", C)
    sync(model, maildir)
    model.learn(A, "spam")
    maildir.move(C, "Junk", "INBOX")
    sync(model, maildir)
    maildir.flag("INBOX", C, "Junk")  # its filter repeats the mistake that the user undid
    sync(model, maildir)
    for message, keyword in ((A, "NonJunk"), (B, "Junk"), (C, "Junk")):
        maildir.flag("INBOX", message, keyword, SEEN)
    sync(model, maildir)
    assert list(map(model.learned_as, (A, B, C))) == ["spam", "spam", "ham"]


def test_gmails_archive_votes_ham_and_a_rescue_is_followed_into_it(model, maildir):
    maildir.create("Everything")
    gmail = {"Everything": Role.ALL}
    spam = [note(number) for number in range(4)]
    maildir.add("Everything", A, SEEN)
    for message in spam:
        maildir.add("Junk", message)
    assert sync(model, maildir, roles=gmail) == {"ham": 1, "spam": 4}
    maildir.move(A, "Everything", "Junk")
    for message in spam:
        maildir.move(message, "Junk", "Everything")
    assert sync(model, maildir, roles=gmail) == {"ham": 4, "spam": 1}


def corrections(model, account):
    with patch.object(model, "correct_prepared", wraps=model.correct_prepared) as correct:
        sync(model, account)
    return correct.call_count


def test_only_a_few_acts_of_the_user_are_corrections(model, maildir, monkeypatch):
    monkeypatch.setattr(runner, "MAX_CORRECTIONS", 2)
    maildir.add("INBOX", note(0), "$Junk")
    assert corrections(model, maildir) == 0
    for folder, message, flag in (("Junk", A, SEEN), ("INBOX", B, SEEN), ("INBOX", C, "$NotJunk")):
        maildir.add(folder, message, flag)
        assert corrections(model, maildir) == 0
    with model._store.transaction() as (ledger, _):
        assert not ledger.corrections()  # although each of those came alone
    maildir.move(A, "Junk", "INBOX")
    maildir.move(B, "INBOX", "Junk")
    assert corrections(model, maildir) == 2
    maildir.move(B, "Junk", "INBOX")
    for message in (A, C):
        maildir.move(message, "INBOX", "Junk")
    assert corrections(model, maildir) == 0
    assert list(map(model.learned_as, (A, B, C))) == ["spam", "ham", "spam"]


@pytest.fixture
def filled(maildir, monkeypatch):
    monkeypatch.setattr(runner, "BATCH_MESSAGES", 10)
    for number in range(80):
        maildir.add("Junk" if number % 2 else "Archive", note(number), SEEN)
    return maildir


def test_a_first_run_parses_each_message_once_and_refits_once(model, filled):
    with (
        patch.object(reading, "read_lessons", wraps=reading.read_lessons) as parse,
        patch.object(refitting, "refit", wraps=refitting.refit) as refit,
    ):
        assert sync(model, filled) == {"ham": 40, "spam": 40}
    assert (sum(len(call.args[0]) for call in parse.call_args_list), refit.call_count) == (80, 1)


def test_the_next_run_takes_up_an_interrupted_refit(model, filled):
    with (
        patch.object(refitting, "refit", side_effect=KeyboardInterrupt),
        pytest.raises(KeyboardInterrupt),
    ):
        sync(model, filled)
    with patch.object(refitting, "refit", wraps=refitting.refit) as refit:
        assert sync(model, filled) == {}
    assert refit.call_count == 1
