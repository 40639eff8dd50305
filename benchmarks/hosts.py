"""A model of 100,000 messages in PostgreSQL, on loopback and with fsync on, against SQLite."""

import io
import os
import shutil
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from unittest.mock import patch

import psycopg

from benchmarks import inputs, load
from benchmarks.harness import SPAMNB, Row, Run, best_of, cost_row, seconds, time_row
from benchmarks.main_job import MODEL, new_folder, train_spamnb
from spamnb import SpamFilter
from tests.postgres import Postgres, running_postgres
from tests.server.wire import started

LEARNS = 300
IDLE_HOSTS = 20
IDLE_SECONDS = 10


def rows(run: Run) -> Iterator[Row]:
    folder = new_folder(run)
    train_spamnb(inputs.hundred_thousand, folder)
    with running_postgres(durable=True) as database:
        url = database.new_database()
        with SpamFilter(folder / MODEL) as source, SpamFilter(url) as copy:
            source.dump(dump := io.BytesIO())
            copy.restore(io.BytesIO(dump.getvalue()))
        yield from _classifying(url, folder / MODEL, run)
        yield from _learning(database, url, shutil.copy(folder / MODEL, folder / "copy.db"))
        yield from _three_servers(url, folder)
        yield _idle_hosts(database)


def _classifying(url: str, file: Path, run: Run) -> Iterator[Row]:
    mail = [message for _, message in inputs.spamassassin()]

    def one_at_a_time(model: SpamFilter) -> float:
        start = time.perf_counter()
        for message in mail:
            model.classify(message)
        return (time.perf_counter() - start) / len(mail)

    with SpamFilter(url) as remote, SpamFilter(file) as local:
        times = best_of(run.repeat, partial(one_at_a_time, remote), partial(one_at_a_time, local))
    yield cost_row("library, per message, against SQLite", *times, at_most=1.1)
    mbox = inputs.mbox(inputs.spamassassin)
    timers = (partial(seconds, [SPAMNB, "--db", db, "classify", mbox]) for db in (url, file))
    yield time_row(
        "`classify` an mbox, whole process, against SQLite", *best_of(run.repeat, *timers)
    )


def _learning(database: Postgres, url: str, file: Path) -> Iterator[Row]:
    """Other people's mail, so that a fair share of it surprises the model."""
    mail = list(inputs.corpus("enron3"))[::15][:LEARNS]

    def learn(db: str | Path) -> float:
        with SpamFilter(db) as model:
            model.classify_many(["", ""])
            start = time.perf_counter()
            for label, message in mail:
                model.learn(message, label)
            return (time.perf_counter() - start) / len(mail)

    with psycopg.connect(url, autocommit=True) as watcher:
        (position,) = watcher.execute("SELECT pg_current_wal_lsn()").fetchone()
        before = _cpu_seconds(database)
        yield time_row("one learn, against SQLite", learn(url), learn(file))
        used = (_cpu_seconds(database) - before) / len(mail)
        (written,) = watcher.execute("SELECT pg_current_wal_lsn() - %s", [position]).fetchone()
    cost = f"{1000 * used:.1f} ms of CPU, {written / len(mail) / 1000:.0f} KB of WAL"
    yield Row("one learn's cost to the database", cost, "")


def _three_servers(url: str, folder: Path) -> Iterator[Row]:
    with ExitStack() as stack:
        sockets, waits = [], []
        for name in "abc":
            start = time.perf_counter()
            with patch.dict(os.environ, XDG_DATA_HOME=str(folder / name)):
                sockets.append(stack.enter_context(started(url, log=folder / f"{name}.log")).path)
            _is_spam(sockets[-1], b"\nhello")
            waits.append(time.perf_counter() - start)
        yield Row(
            "a new host's first verdict", f"{max(waits):.2f} s", "", "", "5 s", max(waits) < 5
        )

        waits = []
        for number in range(10):
            message = b"Subject: zq%d\n\n" % number + b" ".join(
                b"w%dx%d" % (number, word) for word in range(50)
            )
            label = "ham" if _is_spam(sockets[0], message) else "spam"
            assert not load.send(sockets[0], [load.lesson(label, message)]).failures
            start = time.perf_counter()
            while any(_is_spam(each, message) != (label == "spam") for each in sockets):
                assert time.perf_counter() - start < load.PATIENCE_SECONDS
                time.sleep(0.005)
            waits.append(time.perf_counter() - start)
        job = "until two other hosts use a correction, worst of 10"
        yield Row(job, f"{max(waits):.2f} s", "", "", "1 s", max(waits) < 1)

        lessons = [
            [load.lesson(*each) for each in inputs.unseen(LEARNS, 200 + n)] for n in range(3)
        ]
        with ThreadPoolExecutor(3) as pool:
            results = list(pool.map(load.send, sockets, lessons))
        assert not any(result.failures for result in results)
        rate = 3 * LEARNS / max(result.seconds for result in results)
        yield Row("three hosts learning at once", f"{rate:.0f} learns/s", "")


def _idle_hosts(database: Postgres) -> Row:
    url = database.new_database()
    with ExitStack() as stack:
        for _ in range(IDLE_HOSTS):
            stack.enter_context(SpamFilter(url)).learn("lunch", "ham")
        before = _cpu_seconds(database)
        time.sleep(IDLE_SECONDS)
        share = (_cpu_seconds(database) - before) / IDLE_SECONDS / IDLE_HOSTS
    return Row("an idle worker's cost to the database", f"{share:.2%} of a core", "")


def _is_spam(socket: Path, message: bytes) -> bool:
    result = load.send(socket, [load.request("CHECK", message)], keep_replies=True)
    assert not result.failures
    return b"Spam: True" in result.replies[0]


def _cpu_seconds(database: Postgres) -> float:
    """Of all its processes, with those that have ended."""
    stats = (Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2] for pid in database.pids())
    return sum(sum(map(int, stat.split()[11:15])) for stat in stats) / os.sysconf("SC_CLK_TCK")
