"""Personal models: their accuracy on three people's mail, and a server with a thousand of them."""

import os
import random
import shutil
from collections.abc import Iterator
from functools import partial

from benchmarks import inputs, load
from benchmarks.harness import Row, Run, best_of, cost_row, size_row
from benchmarks.main_job import MODEL, new_folder
from benchmarks.server import THROUGHPUT_CLIENTS, shared_model, spamnb, worker_sizes
from spamnb import SpamFilter
from spamnb.evaluation.metrics import roc_error

PEOPLE = ("enron1", "enron3", "enron5")
EARLY = 200
USERS, MESSAGES_EACH = 1000, 200
REQUESTS = 6000


def rows(run: Run) -> Iterator[Row]:
    for person in PEOPLE:
        if run.wants(person):
            yield from _accuracy(person)
    if run.wants(job := f"{USERS:,} users of {MESSAGES_EACH} messages"):
        yield from _many_users(job, run)


def replay_three_ways(person: str, count: int | None = None) -> dict[str, list]:
    """The labels, and the verdicts of each way. The shared model has the other people's mail."""
    mail = list(inputs.corpus(person))[:count]
    with SpamFilter() as shared, SpamFilter() as alone:
        others = (inputs.corpus(name) for name in PEOPLE if name != person)
        shared.learn_many((message, label) for corpus in others for label, message in corpus)
        results = {
            "labels": [label for label, _ in mail],
            "shared": shared.classify_many(message for _, message in mail),
        }
        for way, spam_filter in (("both", shared.for_user(person)), ("personal", alone)):
            results[way] = []
            for label, message in mail:
                results[way].append(spam_filter.classify(message))
                spam_filter.learn(message, label)
    return results


def _accuracy(person: str) -> Iterator[Row]:
    results = replay_three_ways(person)
    labels = results.pop("labels")
    for stretch, part in ((f"first {EARLY}", slice(EARLY)), ("the rest", slice(EARLY, None))):
        is_spam = [label == "spam" for label in labels[part]]
        errors, shown = {}, {}
        for way, verdicts in results.items():
            errors[way] = roc_error(is_spam, [verdict.score for verdict in verdicts[part]])
            marks = [(s, v.label == "spam") for s, v in zip(is_spam, verdicts[part], strict=True)]
            junked, missed = marks.count((False, True)), marks.count((True, False))
            shown[way] = f"{errors[way]:.3f} ({junked} / {missed})"
        best = min(errors["shared"], errors["personal"])
        yield Row(
            f"{person}, {stretch}: (1-ROCA)% (ham junked / spam missed)",
            shown["both"],
            f"shared {shown['shared']}; personal {shown['personal']}",
            target="below both" if part.stop else "no worse than either",
            met=errors["both"] < best if part.stop else errors["both"] <= best,
        )


def _many_users(job: str, run: Run) -> Iterator[Row]:
    """Every user has mail that the shared model has not seen, so that their counts are large."""
    model = new_folder(run) / MODEL
    shutil.copy(shared_model(run), model)
    chance = random.Random(0)
    unseen = [(message, label) for name in PEOPLE for label, message in inputs.corpus(name)]
    with SpamFilter(model) as shared:
        for user in range(USERS):
            shared.for_user(f"user{user}").learn_many(chance.sample(unseen, MESSAGES_EACH))
    mail = [message for _, message in inputs.spamassassin()][:REQUESTS]

    def timer(users: int, name: str = "user") -> float:
        requests = [load.request("CHECK", m, user=f"{name}{i % users}") for i, m in enumerate(mail)]
        result = load.send(server.socket, requests, THROUGHPUT_CLIENTS)
        assert not result.failures, result.failures
        return result.seconds / len(mail)

    with spamnb(model, workers=1, one_core=True) as server:
        first = timer(USERS)
        timers = partial(timer, USERS), partial(timer, 1), partial(timer, 1, "stranger")
        times = best_of(run.repeat, *timers)
    with spamnb(model, workers=len(os.sched_getaffinity(0))) as server:
        for _ in range(3):  # until every worker has met nearly every user
            timer(USERS)
        size = sum(worker_sizes(server).values())
    yield cost_row(f"{job}: a message, against one user", *times[:2], at_most=1.5)
    yield cost_row(f"{job}: a message, against the shared model", *times[::2], at_most=1.5)
    load_ms = 1000 * (first - times[0]) * len(mail) / USERS
    yield Row(f"{job}: loading a user, once", f"{load_ms:.1f} ms", "")
    yield size_row(f"{job}: all workers' memory", size, under_mb=1000)
    yield Row(f"{job}: file", f"{model.stat().st_size / 1e6:.0f} MB", "")
