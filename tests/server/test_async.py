import asyncio
import smtplib
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager

import pytest

from spamnb import SpamFilter
from tests.servers import HAM, SPAM, free_port, running
from tests.support import ROOT


@contextmanager
def example(db, maildir):
    port = free_port()
    command = [sys.executable, ROOT / "examples" / "aiosmtpd_server.py", db, maildir, str(port)]
    with running(command, stdout=subprocess.PIPE) as server, server.stdout:
        assert server.stdout.readline().startswith(b"listening")
        with smtplib.SMTP("127.0.0.1", port, "localhost") as smtp:
            yield lambda mail: smtp.sendmail("a@localhost", "b@localhost", mail)


def test_the_example_files_ham_and_spam(db, tmp_path):
    with example(db, tmp_path / "mail") as send:
        for mail in HAM, SPAM:
            send(mail.replace(b"\n", b"\r\n"))
    for folder, mail, label in ("new", HAM, b"ham"), (".Junk/new", SPAM, b"spam"):
        (delivered,) = (path.read_bytes() for path in (tmp_path / "mail" / folder).iterdir())
        assert b"X-Spamnb: " + label in delivered
        assert delivered.endswith(mail.partition(b"\n\n")[2])


def test_the_example_defers_when_the_model_is_broken(db, tmp_path):
    db.write_bytes(b"broken" * 1000)
    with example(db, tmp_path / "mail") as send, pytest.raises(smtplib.SMTPDataError) as refused:
        send(b"Subject: hi\r\n\r\nhi\r\n")
    assert refused.value.smtp_code == 451


@pytest.mark.parametrize("call", [["classify_async", SPAM], ["learn_async", SPAM, "spam"]])
def test_the_event_loop_runs_while_the_model_is_locked(db, call):
    async def unlock_from_the_loop(spam_filter, holder):
        holder.execute("BEGIN EXCLUSIVE")
        task = asyncio.create_task(getattr(spam_filter, call[0])(*call[1:]))
        await asyncio.sleep(0.1)
        assert not task.done()
        holder.rollback()
        return await task

    with SpamFilter(db) as spam_filter, closing(sqlite3.connect(db)) as holder:
        assert asyncio.run(unlock_from_the_loop(spam_filter, holder))
