"""Whatever goes wrong around it, mail is passed on whole or deferred, and the cause is named."""

import os
import re
import sqlite3
import subprocess
from contextlib import closing, suppress

import pytest

from tests.faults.storm import Storm
from tests.server.wire import exchange, request, started
from tests.servers import HAM, SPAM, train_on_sample, wait_until
from tests.support import HANG_SECONDS, SPAMNB, run_spamnb

TEMPFAIL, IOERR = 75, 74
TELL = request("TELL", SPAM, "Message-class: ham", "Set: local")


@pytest.fixture
def db(tmp_path):
    train_on_sample(tmp_path / "model.db")
    return tmp_path / "model.db"


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    mount = subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", disk])
    if mount.returncode:
        pytest.skip("this account cannot mount a small disk")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def verdict(result, message=SPAM):
    """The header's value, after checking that nothing else was changed."""
    assert result.returncode == 0
    line = re.search(rb"X-Spamnb: (.*)\n", result.stdout)
    assert result.stdout.replace(line[0], b"") == message
    return line[1].decode()


def filtered(db):
    return run_spamnb("filter", "--db", db, input=SPAM)


def assert_fails(result, status, cause):
    assert result.returncode == status
    assert re.fullmatch(f"spamnb: .*{cause}.*\n", result.stderr.decode())


def test_random_kills_lose_nothing_that_was_acknowledged(tmp_path):
    storm = Storm(tmp_path, kills=12, seed=0)
    storm.run()
    assert storm.kills.total() >= 12


def test_a_full_disk_stops_only_learning_and_only_until_there_is_room(small_disk):
    train_on_sample(db := small_disk / "model.db")
    with started(db) as server:
        with suppress(OSError):
            (small_disk / "filler").write_bytes(bytes(4 << 20))
        assert_fails(run_spamnb("train", "--db", db, "--ham", input=SPAM), TEMPFAIL, "is full")
        assert b" 75 " in exchange(server.path, TELL)
        assert verdict(filtered(db)).startswith("spam")
    assert verdict(filtered(db)).startswith("spam")
    assert_fails(run_spamnb("dump", "--db", db, small_disk / "dump"), IOERR, "No space")
    assert not (small_disk / "dump").exists()

    (small_disk / "filler").unlink()
    assert run_spamnb("train", "--db", db, "--ham", input=SPAM).returncode == 0
    assert verdict(filtered(db)).startswith("ham")


def test_a_read_only_model_filters_and_refuses_to_learn(small_disk):
    train_on_sample(db := small_disk / "model.db")
    subprocess.run(["mount", "-o", "remount,ro", small_disk], check=True)
    assert verdict(filtered(db)).startswith("spam")
    assert_fails(run_spamnb("train", "--db", db, "--ham", input=SPAM), IOERR, "readonly")


@pytest.mark.parametrize("kept", [1, 100, 16_384, 50_000, -16_384, -1])
def test_a_truncated_model_is_named(db, kept):
    os.truncate(db, kept % db.stat().st_size)
    result = filtered(db)
    assert verdict(result) == "unsure; error=model-unreadable"
    assert_fails(result, 0, "model.db is corrupt")
    deferred = run_spamnb("filter", "--db", db, "--on-error", "defer", input=SPAM)
    assert deferred.returncode == TEMPFAIL


def test_a_locked_model_is_named(db):
    with closing(sqlite3.connect(db)) as other:
        other.execute("BEGIN EXCLUSIVE")
        result = filtered(db)
    assert verdict(result) == "unsure; error=model-busy"
    assert_fails(result, 0, "locked")


def test_a_server_goes_on_with_a_damaged_model_and_says_so(db):
    whole = db.read_bytes()
    with started(db) as server:
        before = exchange(server.path, request())
        os.truncate(db, 20_000)
        wait_until(lambda: "corrupt" in server.log.read_text())
        assert exchange(server.path, request()) == before
        assert b" 75 " in exchange(server.path, TELL)
        db.write_bytes(whole)
        wait_until(lambda: "can be read again" in server.log.read_text())
        assert b"DidSet" in exchange(server.path, TELL)


def test_a_server_on_a_locked_model_judges_and_refuses_lessons(db):
    limits = {"WRITE_WAIT_SECONDS": 1, "READ_WAIT_SECONDS": 1}
    with started(db, limits=limits) as server, closing(sqlite3.connect(db)) as other:
        before = exchange(server.path, request(body=HAM))
        other.execute("BEGIN EXCLUSIVE")
        assert b" 75 " in exchange(server.path, TELL)
        assert exchange(server.path, request(body=HAM)) == before


@pytest.mark.parametrize("sink", ["closed pipe", "full disk"])
def test_mail_that_cannot_be_written_is_deferred(db, sink):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe, open("/dev/full", "wb") as full:
        result = subprocess.run(
            [SPAMNB, "filter", "--db", db],
            input=SPAM,
            stdout=pipe if sink == "closed pipe" else full,
            stderr=subprocess.PIPE,
            timeout=HANG_SECONDS,
        )
    assert_fails(result, TEMPFAIL, "Broken pipe" if sink == "closed pipe" else "No space")


def test_no_home_path_or_locale_is_needed(tmp_path):
    def bare(*arguments, input=b""):
        command = [SPAMNB, *arguments, "--db", tmp_path / "modèle.db"]
        return subprocess.run(command, input=input, env={}, cwd="/", capture_output=True)

    train_on_sample(tmp_path / "modèle.db")
    mail = SPAM + "发票 é\n".encode()
    assert verdict(bare("filter", input=mail), mail).startswith("spam")
    for command in ["train", "--spam"], ["explain"], ["tokens"], ["classify"], ["stats"]:
        assert bare(*command, input=mail).returncode == 0
