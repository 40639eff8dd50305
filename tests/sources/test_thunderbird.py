"""IMAP folders as the real Thunderbird wrote them. thunderbird/README.md tells their story."""

import re
import shutil
from pathlib import Path

import pytest

from spamnb import SpamFilter
from spamnb.errors import MissingInputError
from spamnb.sources import mbox
from spamnb.sources.folders import Role
from spamnb.sources.mailboxes import read_numbered, read_path
from spamnb.sources.mork import read_tables
from spamnb.sources.stores import open_store
from spamnb.syncing import policy, runner
from tests.sources import layouts

SAMPLES = Path(__file__).parent / "thunderbird"
AFTER = {"ham": "archived kept rescued returned", "spam": "keyword reported spam"}


@pytest.fixture(autouse=True)
def unread_mail_stays_recent(monkeypatch):
    monkeypatch.setattr(policy, "FRESH_SECONDS", float("inf"))


@pytest.fixture
def account(tmp_path):
    return tmp_path / "profile" / "ImapMail" / "mail.example.org"


@pytest.fixture
def model():
    with SpamFilter() as spam_filter:
        yield spam_filter


def put(state, account):
    return shutil.copytree(SAMPLES / state, account, dirs_exist_ok=True)


def subject(message):
    return re.search(rb"Subject: (\w+)", message)[1].decode()


def subjects(path, **options):
    return " ".join(sorted(subject(item.message) for item in read_path(str(path), **options)))


def learned(model):
    """The mail is asked about as the server has it, without Thunderbird's fields."""
    labels = {"ham": set(), "spam": set()}
    for path in [*SAMPLES.glob("after/*"), *SAMPLES.glob("files/*/cur")]:
        for item in read_path(str(path)) if not path.suffix else ():
            message = re.sub(rb"X-Mozilla.*\n", b"", item.message)
            if label := model.learned_as(message):
                labels[label].add(subject(message))
    return {label: " ".join(sorted(names)) for label, names in labels.items()}


def sync(model, source):
    outcome = runner.sync(model, source, runner.Options())
    assert not outcome.problems
    return outcome


@pytest.mark.parametrize("state", ["after", "files"])
def test_a_first_sync_goes_by_the_index(state, account, model):
    put(state, account)
    outcome = sync(model, open_store(str(account.parents[1])))
    assert outcome.actions == {"ham": 4, "spam": 3}
    assert learned(model) == AFTER
    assert outcome.folders["ImapMail/mail.example.org/INBOX"].role is Role.INBOX


def test_message_files_may_start_with_a_from_line(account, model):
    """Older versions of Thunderbird write one."""
    for path in put("files", account).glob("*/cur/*"):
        path.write_bytes(b"From - Mon Jan  1 10:00:00 2024\r\n" + path.read_bytes())
    sync(model, open_store(str(account)))
    assert learned(model) == AFTER


def test_moves_are_followed_in_both_directions(account, model):
    source = open_store(str(put("before", account)))
    assert sync(model, source).actions == {"ham": 5, "spam": 3}
    put("after", account)
    assert sync(model, source).actions == {"ham": 2, "spam": 2}
    assert learned(model) == {**AFTER, "ham": "archived deleted kept rescued returned"}


def test_a_watch_notices_a_change_of_the_index_alone(account, model):
    index = put("after", account) / "INBOX.msf"
    shutil.copy(SAMPLES / "before" / "INBOX.msf", index)
    source = open_store(str(account))
    sync(model, source)
    assert "keyword" not in learned(model)["spam"]
    shutil.copy(SAMPLES / "after" / "INBOX.msf", index)
    sync(model, source)
    assert "keyword" in learned(model)["spam"]


@pytest.mark.parametrize("block_bytes", [100, mbox.BLOCK_BYTES])
def test_train_takes_each_message_from_where_it_is_now(block_bytes, account, monkeypatch):
    monkeypatch.setattr(mbox, "BLOCK_BYTES", block_bytes)
    put("after", account)
    assert subjects(account, taken_for="spam") == "reported spam"
    assert subjects(account / "INBOX") == "kept keyword rescued returned unread"
    assert subject(read_numbered(str(account / "Junk"), [2])[2].message) == "rescued"


@pytest.mark.parametrize(
    ("name", "damage", "cause"),
    [
        ("Junk.msf", lambda data: b"", "Junk.msf is missing or damaged"),
        ("Junk.msf", lambda data: data[:1500], "Junk.msf is missing or damaged"),
        ("Junk", lambda data: b"\n" + data, "Junk: .* not where its .msf index says"),
    ],
)
def test_nothing_is_learned_without_a_fitting_index(name, damage, cause, account, model):
    path = put("after", account) / name
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(MissingInputError, match=f"{cause}.*Repair Folder"):
        sync(model, open_store(str(account)))
    assert (model.stats()["ham"], model.stats()["spam"]) == (0, 0)


def test_an_mbox_that_was_copied_out_alone_is_read_whole(tmp_path):
    copy = shutil.copy(SAMPLES / "after" / "Junk", tmp_path)
    assert subjects(copy) == "archived reported rescued returned spam"


def test_all_of_a_small_junk_folder_may_be_rescued_to_an_inbox(tmp_path, model):
    mail = [b"Subject: %d\n\nword%d\n" % (n, n) for n in range(3)]
    root = layouts.thunderbird(tmp_path / "store", {"INBOX": [], "Junk": mail})
    sync(model, open_store(str(root)))
    layouts.thunderbird(root, {"INBOX": mail, "Junk": []})
    assert sync(model, open_store(str(root))).actions == {"ham": 3}


MORK = rb"""// <!-- <mdb:mork:z v="1.4"/> -->
< <(a=c)> // (f=iso-8859-1)
  (80=rows)(81=name)(82=other)>
<(A0
  =a\)\$ > $41\
b)>
{1:^80 {(k^96:c)(s=9)2:m } [1(^81^A0)(^82=x)] [2(^81=} 3 [)]}
"""
FIRST, SECOND = {"name": "a)$ > Ab"}, {"name": "} 3 ["}


@pytest.mark.parametrize(
    ("changes", "rows"),
    [
        (b"", [FIRST, SECOND]),
        (b"@$${2{@ {1:^80 {(s=9)} -1 } @$$}2}@", [SECOND]),
        (b"@$${2{@ {1:^80 {(s=9)} -\n  [-2]} @$$}2}@", [FIRST]),
        (b"@$${2{@ {-1:^80 {(s=9)} 2 } @$$}2}@", [SECOND]),
        (b"@$${2{@ {1:^80 {(s=9)} 1 ! 0 } @$$}2}@", [FIRST, SECOND]),
        (b"@$${2{@ [1:^80(^81=new)] [-2:^80] [1:m(^81=no)] @$$}2}@", [{"name": "new"}, {}]),
        (b"@$${2{@ {-1:^80 {(s=9)} }", [FIRST, SECOND]),
        (b"@$${2{@ {-1:^80 {(s=9)} } @$$}~~}@", [FIRST, SECOND]),
    ],
)
def test_changes_to_an_index_count_once_they_are_closed(changes, rows):
    assert read_tables(MORK + changes, {"name"}) == {("rows", 1): rows}
