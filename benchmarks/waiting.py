"""How long verdicts and lessons wait while the shared model and a thousand users' are refitted."""

import random
import shutil
import statistics
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import timedelta
from functools import cache, partial
from itertools import cycle, islice
from os import sched_getaffinity
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

from benchmarks import inputs, load
from benchmarks.harness import SPAMNB, Row, Run, seconds
from benchmarks.main_job import MODEL, new_folder, train_spamnb
from benchmarks.peers import Stream
from benchmarks.regimes import shuffled, stream
from benchmarks.server import spamnb
from benchmarks.users import MESSAGES_EACH, PEOPLE, USERS
from spamnb import SpamFilter, SpamnbError

MOST_VERDICT_DELAY, MOST_LESSON_SECONDS, MOST_MEDIAN_LEARN = 0.05, 1, 0.005

SHARED_MESSAGES = 4000
OLD_ONE_IN = 4  # of everyone's mail; `expire` takes these out
OLD_AGE, EXPIRY_AGE = timedelta(days=200), timedelta(days=100)
QUIET_SECONDS = 10
# A refit may go on, or only begin, after the call that caused it has returned.
AFTERMATH_SECONDS = 20
VERDICT_PAUSE, LESSON_PAUSE = 0.005, 0.1
WARMING_ROUNDS = 3  # until every worker has met nearly every user
TIMED_LEARNS = 500


class Refused(Exception):
    """The server gave an error, or no answer."""


class Library:
    """Threads that share one filter."""

    def __init__(self, spam_filter: SpamFilter) -> None:
        self._filter = spam_filter

    @classmethod
    @contextmanager
    def on(cls, model: Path) -> Iterator[Library]:
        with SpamFilter(model) as spam_filter:
            yield cls(spam_filter)

    def judge(self, message: bytes, user: str | None) -> None:
        self._filter.for_user(user).classify(message)

    def learn(self, message: bytes, label: str, user: str | None) -> None:
        self._filter.for_user(user).learn(message, label)

    def train(self, mail: Stream) -> None:
        self._filter.learn_many((message, label) for label, message in mail)

    def expire(self) -> None:
        self._filter.expire(EXPIRY_AGE)


class Served:
    """Clients of `spamnb serve`, and commands that work on its model."""

    def __init__(self, model: Path, socket: Path) -> None:
        self._model, self._socket = model, socket

    @classmethod
    @contextmanager
    def on(cls, model: Path) -> Iterator[Served]:
        with spamnb(model, workers=len(sched_getaffinity(0))) as server:
            yield cls(model, server.socket)

    def judge(self, message: bytes, user: str | None) -> None:
        self._send(load.request("CHECK", message, user=user))

    def learn(self, message: bytes, label: str, user: str | None) -> None:
        self._send(load.lesson(label, message, user=user))

    def train(self, mail: Stream) -> None:
        for label in inputs.LABELS:
            folder = self._model.with_name(label)
            folder.mkdir()
            for number, message in enumerate(m for given, m in mail if given == label):
                (folder / f"{number}.eml").write_bytes(message)
            seconds([SPAMNB, "--db", self._model, "train", "--jobs", "1", f"--{label}", folder])

    def expire(self) -> None:
        seconds([SPAMNB, "--db", self._model, "expire", "--older-than", f"{EXPIRY_AGE.days}d"])

    def _send(self, request: bytes) -> None:
        if failures := load.send(self._socket, [request]).failures:
            raise Refused(*failures)


Client = Library | Served
Call = Callable[[], None]


class Waits(NamedTuple):
    longest: float
    calls: int
    failed: int

    def __str__(self) -> str:
        failures = f", {self.failed:,} failed" if self.failed else ""
        return f"{self.longest * 1000:,.0f} ms ({self.calls:,} calls{failures})"


def rows(run: Run) -> Iterator[Row]:
    triggers = {"growth by half": _growth, "expire": _expiry, "single lessons": _single_lessons}
    for way, kind in (("server", Served), ("library", Library)):
        for name, trigger in triggers.items():
            if run.wants(job := f"{way}, {name}"):
                folder = new_folder(run)
                with kind.on(Path(shutil.copy(_model(run), folder))) as client:
                    yield from _refit_rows(job, client, trigger(client))
                shutil.rmtree(folder)
    if run.wants(job := "median learn on 100,000 messages"):
        yield _median_learn(job, run)


def _growth(client: Client) -> Call:
    # A little over half, since the other teacher has added some ham by then.
    return partial(client.train, _fresh(_shared_mail()[: SHARED_MESSAGES * 6 // 10]))


def _expiry(client: Client) -> Call:
    return client.expire


def _single_lessons(client: Client) -> Call:
    """The spam doubles one lesson at a time, so one of them must be the one that tips it over."""
    lessons = _fresh([each for each in _shared_mail() if each[0] == "spam"])

    def teach() -> None:
        for label, message in lessons:
            client.learn(message, label, None)
            time.sleep(VERDICT_PAUSE)  # as between any two clients, so that others get a turn

    return teach


def _refit_rows(job: str, client: Client, trigger: Call) -> Iterator[Row]:
    verdicts, lessons = _verdicts(client), _lessons(client)
    for call in islice(verdicts, 2 * WARMING_ROUNDS * USERS):
        call()
    with _watching(verdicts, lessons) as quiet:
        time.sleep(QUIET_SECONDS)
    with _watching(verdicts, lessons) as busy:
        took, has_worked = _timed(trigger)
        time.sleep(AFTERMATH_SECONDS)
    yield Row(f"{job}: the change itself", f"{took:.1f} s", "", "", "succeeds", has_worked)
    for name, calm, waits, limit, target in zip(
        ("verdict", "other lesson"),
        quiet,
        busy,
        (quiet[0].longest + MOST_VERDICT_DELAY, MOST_LESSON_SECONDS),
        (f"{MOST_VERDICT_DELAY * 1000:g} ms over quiet", f"{MOST_LESSON_SECONDS} s"),
        strict=True,
    ):
        met = waits.longest <= limit and not waits.failed and not calm.failed
        cells = str(waits), f"quiet: {calm}", "", f"at most {target}"
        yield Row(f"{job}: longest {name}", *cells, met)


def _verdicts(client: Client) -> Iterator[Call]:
    """For the shared model and for a user, by turns."""
    for number, (_, message) in enumerate(cycle(_shared_mail())):
        for user in (None, _user(number)):
            yield partial(client.judge, message, user)


def _lessons(client: Client) -> Iterator[Call]:
    """New mail for the shared model and for a user, by turns. As ham, it tips no spam count."""
    ham = [message for label, message in _shared_mail() if label == "ham"]
    for number, message in enumerate(cycle(ham)):
        for user in (None, _user(number)):
            yield partial(client.learn, inputs.variation(message, 2 + number), "ham", user)


@contextmanager
def _watching(verdicts: Iterator[Call], lessons: Iterator[Call]) -> Iterator[list[Waits]]:
    """Make both kinds of call while the block runs. Afterwards, the list has how each fared."""
    stop, waits = threading.Event(), []

    def watch(calls: Iterator[Call], pause: float) -> Waits:
        timings = []
        while not stop.wait(pause):
            timings.append(_timed(next(calls)))
        times, has_worked = zip(*timings, strict=True)
        return Waits(max(times), len(times), has_worked.count(False))

    with ThreadPoolExecutor(2) as threads:
        watchers = threads.map(watch, (verdicts, lessons), (VERDICT_PAUSE, LESSON_PAUSE))
        try:
            yield waits
        finally:
            stop.set()
        waits.extend(watchers)


def _timed(call: Call) -> tuple[float, bool]:
    """How long a call took, and whether it worked."""
    start = time.perf_counter()
    try:
        call()
    except SpamnbError, Refused:
        return time.perf_counter() - start, False
    return time.perf_counter() - start, True


@cache
def _model(run: Run) -> Path:
    """A shared model and its users. Everyone learned some of their mail long ago."""
    chance = random.Random(0)
    personal = [lesson for name in PEOPLE for lesson in stream(name)]
    mail = {None: _shared_mail()}
    mail |= {_user(number): chance.sample(personal, MESSAGES_EACH) for number in range(USERS)}
    path = new_folder(run) / MODEL
    now = time.time
    with SpamFilter(path) as shared:
        for user, lessons in mail.items():
            pairs, cut = [(m, label) for label, m in lessons], len(lessons) // OLD_ONE_IN
            with patch("time.time", lambda: now() - OLD_AGE.total_seconds()):
                shared.for_user(user).learn_many(pairs[:cut])
            shared.for_user(user).learn_many(pairs[cut:])
    return path


@cache
def _shared_mail() -> Stream:
    return shuffled(stream("spamassassin"))[:SHARED_MESSAGES]


def _fresh(mail: Stream) -> Stream:
    return [(label, inputs.variation(message, 1)) for label, message in mail]


def _user(number: int) -> str:
    return f"user{number % USERS}"


def _median_learn(job: str, run: Run) -> Row:
    folder = new_folder(run)
    train_spamnb(inputs.hundred_thousand, folder)
    times = []
    with SpamFilter(folder / MODEL) as model:
        for label, message in inputs.unseen(TIMED_LEARNS, 100):
            start = time.perf_counter()
            model.learn(message, label)
            times.append(time.perf_counter() - start)
    median, target = statistics.median(times), f"under {MOST_MEDIAN_LEARN * 1000:g} ms"
    return Row(job, f"{median * 1000:.2f} ms", "", "", target, median < MOST_MEDIAN_LEARN)
