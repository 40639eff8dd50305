"""How the model grows with ten times the mail, and how it follows a change in the mail."""

import io
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path

from benchmarks import inputs
from benchmarks.harness import Row, Run, best_of
from spamnb import SpamFilter

HOLD_OUT_ONE_IN = 5
WINDOW = 1000
TAUGHT_TOGETHER = 100

Mail = Sequence[tuple[str, bytes]]


def rows(run: Run) -> Iterator[Row]:
    for times in (1, 10):
        if run.wants(job := f"spamassassin x{times}"):
            yield from _growth(run, job, times)
    if run.wants(job := "enron1, then enron5"):
        yield from _change(job)


def _growth(run: Run, job: str, times: int) -> Iterator[Row]:
    # Split first, so that no variation of a held-out message is learned.
    originals = list(inputs.spamassassin())
    held_out = originals[::HOLD_OUT_ONE_IN]
    del originals[::HOLD_OUT_ONE_IN]
    db = run.scratch / f"x{times}.db"
    with SpamFilter(db) as spam_filter:
        bulk = 0.0
        for number in range(times):
            lessons = [(inputs.variation(message, number), label) for label, message in originals]
            start = time.perf_counter()
            spam_filter.learn_many(lessons)
            bulk += time.perf_counter() - start
        yield Row(f"{job}: learn {times * len(originals):,} messages", f"{bulk:.1f} s", "")
        yield Row(f"{job}: file", _sizes(db), "")
        yield Row(f"{job}: {len(held_out):,} held out", _errors(spam_filter, held_out), "")
        unlearned = iter(held_out)

        def learn_one() -> float:
            label, message = next(unlearned)
            start = time.perf_counter()
            spam_filter.learn(message, label)
            return time.perf_counter() - start

        (one,) = best_of(run.repeat, learn_one)
        yield Row(f"{job}: learn one more", f"{one * 1000:.1f} ms", "")


def _sizes(db: Path) -> str:
    """The file's size, and how much of it the rows need."""
    packed = db.with_suffix(".packed")
    with closing(sqlite3.connect(db)) as connection:
        connection.execute("VACUUM INTO ?", (str(packed),))
        (kept,) = connection.execute("SELECT count(features) FROM messages").fetchone()
    size, needed = (path.stat().st_size / 1e6 for path in (db, packed))
    return f"{size:.1f} MB ({needed:.1f} MB packed; {kept:,} messages keep their features)"


def _change(job: str) -> Iterator[Row]:
    """Each message is judged before it is learned. The peer is a copy that learns no more."""
    with SpamFilter() as learning, SpamFilter() as frozen:
        learning.learn_many((message, label) for label, message in inputs.corpus("enron1"))
        dump = io.BytesIO()
        learning.dump(dump)
        frozen.restore(io.BytesIO(dump.getvalue()))
        stream, seen = inputs.corpus("enron5"), 0
        while window := list(islice(stream, WINDOW)):
            verdicts = []
            for start in range(0, len(window), TAUGHT_TOGETHER):
                some = window[start : start + TAUGHT_TOGETHER]
                verdicts += _verdicts(learning, some)
                learning.learn_many((message, label) for label, message in some)
            name = f"{job}: messages {seen + 1:,} to {seen + len(window):,}"
            yield Row(name, _describe(window, verdicts), f"frozen: {_errors(frozen, window)}")
            seen += len(window)


def _verdicts(spam_filter: SpamFilter, mail: Mail) -> list[str]:
    return [verdict.label for verdict in spam_filter.classify_many(m for _, m in mail)]


def _errors(spam_filter: SpamFilter, mail: Mail) -> str:
    return _describe(mail, _verdicts(spam_filter, mail))


def _describe(mail: Mail, verdicts: list[str]) -> str:
    labels = [label for label, _ in mail]
    marked = [label for label, verdict in zip(labels, verdicts, strict=True) if verdict == "spam"]
    ham, spam = map(labels.count, inputs.LABELS)
    missed = spam - marked.count("spam")
    return f"{marked.count('ham')} of {ham} ham marked spam, {missed} of {spam} spam missed"
