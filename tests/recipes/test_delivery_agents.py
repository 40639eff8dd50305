"""The procmail and maildrop recipes, run by those programs."""

import shutil
import subprocess

import pytest

from tests.recipes.pages import block
from tests.servers import HAM, SPAM, serving, train_on_sample
from tests.support import HANG_SECONDS, SPAMNB, program

ENVELOPE = b"From sender@example.org  Thu Apr  3 16:11:25 2025\n"
RULES = {"procmail": ".procmailrc", "maildrop": ".mailfilter"}
FORGED_SPAM = b"X-Spamnb: spam; probability=1.0000\n"
FORGED_HAM = b"X-Spamnb: ham; probability=0.0000\n"


class Account:
    def __init__(self, home, agent):
        self.home, self.agent = home, agent
        self.model = home / ".local/share/spamnb/model.db"
        self.model.parent.mkdir(parents=True)
        self.install(SPAMNB)
        self.run("sh", "-ec", block(agent, "Set up"))

    def install(self, spamnb):
        name = RULES[self.agent]
        (self.home / name).write_text(block(self.agent, name, spamnb=spamnb))

    def run(self, *command, input=b""):
        env = {"HOME": str(self.home), "PATH": "/usr/bin:/bin"}
        subprocess.run(command, input=input, env=env, check=True, timeout=HANG_SECONDS)

    def deliver(self, message):
        """The folder in which the message lands, and its file."""
        before = set(self.home.glob("Maildir/**/new/*"))
        getattr(self, f"_{self.agent}")(message)
        [path] = set(self.home.glob("Maildir/**/new/*")) - before
        return path.parent.parent.name, path

    def _procmail(self, message):
        # -m keeps procmail away from the system's configuration and mail spool.
        command = [program("procmail"), "-m", f"HOME={self.home}", self.home / ".procmailrc"]
        self.run(*command, input=ENVELOPE + message)

    def _maildrop(self, message):
        # maildrop takes HOME from the password file, so a file of ours sets it first.
        start = self.home / "start"
        start.write_text(f'HOME="{self.home}"\ninclude "$HOME/.mailfilter"\n')
        start.chmod(0o600)
        self.run(program("maildrop"), start, input=message)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    model = tmp_path_factory.mktemp("trained") / "model.db"
    train_on_sample(model)
    return model


@pytest.fixture(params=RULES)
def account(request, tmp_path, trained):
    account = Account(tmp_path / "home", request.param)
    shutil.copy(trained, account.model)
    return account


def assert_marked(path, verdict, original):
    header, _, rest = path.read_bytes().partition(b"\n")
    assert header.startswith(b"X-Spamnb: " + verdict)
    assert rest == original


@pytest.mark.parametrize(
    ("forgery", "message", "folder", "verdict"),
    [
        (b"", HAM, "Maildir", b"ham"),
        (b"", SPAM, ".Junk", b"spam"),
        (FORGED_SPAM, HAM + FORGED_SPAM, "Maildir", b"ham"),
        (FORGED_HAM, SPAM, ".Junk", b"spam"),
    ],
    ids=["ham", "spam", "forged-ham", "forged-spam"],
)
def test_mail_is_filed_intact_without_a_server(account, forgery, message, folder, verdict):
    landed, path = account.deliver(forgery + message)
    assert landed == folder
    assert_marked(path, verdict, message)


def test_a_running_server_is_used(account, tmp_path):
    log = tmp_path / "server.log"
    with serving(account.model, log, "--workers", 1):
        landed, path = account.deliver(SPAM)
    assert landed == ".Junk"
    assert_marked(path, b"spam", SPAM)
    assert "CHECK spam" in log.read_text()


def test_moved_mail_is_learned(account):
    _, path = account.deliver(SPAM)
    path.rename(account.home / "Maildir" / "cur" / f"{path.name}:2,S")
    account.run("sh", "-ec", block(account.agent, "Teach", spamnb=SPAMNB))
    assert account.deliver(SPAM)[0] == "Maildir"


def test_a_broken_model_delivers_to_the_inbox(account):
    account.model.write_bytes(b"not a model" * 1000)
    landed, path = account.deliver(FORGED_SPAM + HAM)
    assert landed == "Maildir"
    assert_marked(path, b"unsure; error=model-unreadable", HAM)


@pytest.mark.parametrize("padding", [0, 20_000], ids=["small", "larger-than-a-pipe"])
def test_a_missing_program_delivers_to_the_inbox(account, padding):
    account.install(account.home / "missing")
    message = FORGED_SPAM + HAM + b"one more line\n" * padding
    landed, path = account.deliver(message)
    assert landed == "Maildir"
    assert path.read_bytes() == message
