import pytest

from spamnb import SpamFilter
from tests.dovecot import PASSWORD, running_dovecot
from tests.syncing.accounts import ImapAccount, MaildirAccount


@pytest.fixture(scope="package")
def dovecot():
    users = [f"user{number}" for number in range(100)]
    with running_dovecot(users) as server:
        yield server, users


@pytest.fixture
def server(dovecot):
    return dovecot[0]


@pytest.fixture
def imap(dovecot, monkeypatch):
    monkeypatch.setenv("SPAMNB_IMAP_PASSWORD", PASSWORD)
    server, unused = dovecot
    account = ImapAccount(server, unused.pop())
    yield account
    account.client.shutdown()


@pytest.fixture
def maildir(tmp_path):
    return MaildirAccount(tmp_path / "Maildir")


@pytest.fixture(params=["maildir", "imap"])
def account(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def model(tmp_path):
    with SpamFilter(tmp_path / "model.db") as spam_filter:
        yield spam_filter
