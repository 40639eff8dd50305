"""Every command, library call and server verb, on a model of 100,000 messages."""

import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks import inputs, load
from benchmarks.harness import SPAMNB, Command, Row, Run, best_of, seconds, time_row
from benchmarks.main_job import MODEL, new_folder, train_bogofilter, train_spamnb, typical_message
from benchmarks.server import spamnb
from spamnb import SpamFilter

CALLS = 200
JUDGING_VERBS = ("CHECK", "SYMBOLS", "REPORT", "REPORT_IFSPAM", "HEADERS", "PROCESS")


def rows(run: Run) -> Iterator[Row]:
    groups = [group for group in (_commands, _library, _verbs) if run.wants(group.__name__)]
    if not groups:
        return
    folder = new_folder(run)
    ours = train_spamnb(inputs.hundred_thousand, folder)
    yield time_row("train the model", ours, train_bogofilter(inputs.hundred_thousand, folder))
    sizes = (f"{(folder / name).stat().st_size / 1e6:.0f} MB" for name in (MODEL, "wordlist.db"))
    yield Row("its file", *sizes)
    for group in groups:
        yield from group(folder, run)


def _commands(folder: Path, run: Run) -> Iterator[Row]:
    message = typical_message(inputs.spamassassin, run)
    ours, peer = [SPAMNB, "--db", folder / MODEL], ["bogofilter", "-C", "-e", "-d", folder]
    words = folder / "wordlist.db"

    def compare(job: str, *commands: Command, stdin: Path = message, repeat: int = 0) -> Row:
        timers = (partial(seconds, command, stdin=stdin) for command in commands)
        return time_row(job, *best_of(repeat or run.repeat, *timers))

    yield compare("`filter` (`bogofilter -p`)", [*ours, "filter"], [*peer, "-p"])
    yield compare("`classify`, one message (`-T`)", [*ours, "classify"], [*peer, "-T"])
    yield compare("`explain` (`-vvv`)", [*ours, "explain"], [*peer, "-vvv"])
    yield compare("`tokens` (`bogolexer`)", [*ours, "tokens"], ["bogolexer", "-C", "-p"])
    yield compare(
        "`stats` (`bogoutil -w`)", [*ours, "stats"], ["bogoutil", "-w", words, ".MSG_COUNT"]
    )
    yield compare("`users`", [*ours, "users"])
    pairs = [*ours, "train", "--spam"], [*peer, "-s"], [*ours, "forget"], [*peer, "-S"]
    times = best_of(run.repeat, *(partial(seconds, each, stdin=message) for each in pairs))
    yield time_row("`train`, one message (`-s`)", *times[:2])
    yield time_row("`forget`, one message (`-S`)", *times[2:])

    dumps = {folder / "ours.dump": [*ours, "dump"], folder / "peer.dump": ["bogoutil", "-d", words]}
    yield compare("`dump` (`bogoutil -d`)", *dumps.values(), repeat=1)
    for path, command in dumps.items():
        with path.open("wb") as file:
            subprocess.run(command, stdout=file, check=True)
    copy = [SPAMNB, "--db", folder / "copy.db"]
    loaders = [*copy, "restore"], ["bogoutil", "-l", folder / "words.db"]
    yield time_row("`restore` (`bogoutil -l`)", *map(seconds, loaders, dumps, strict=True))
    yield compare("`expire`, everything", [*copy, "expire", "--older-than", "0d"], repeat=1)
    index = inputs.ROOT / "corpora" / "data" / "spamassassin" / "full" / "index"
    yield compare("`evaluate`, spamassassin", [SPAMNB, "evaluate", index], repeat=1)


def _library(folder: Path, run: Run) -> Iterator[Row]:
    mail = inputs.unseen(CALLS, 100)
    shutil.copy(folder / MODEL, copy := new_folder(run) / MODEL)
    with SpamFilter(copy) as model:
        yield time_row("library: load the model", _time(lambda: model.classify_many([""] * 2)))
        user = model.for_user("ann")
        calls = {
            "`classify`": lambda: [model.classify(message) for _, message in mail],
            "`classify_many`": lambda: model.classify_many(message for _, message in mail),
            "`explain`": lambda: [model.explain(message) for _, message in mail],
            "`learn`": lambda: [model.learn(message, label) for label, message in mail],
            "`learned_as`": lambda: [model.learned_as(message) for _, message in mail],
            "`forget`": lambda: [model.forget(message) for _, message in mail],
            "`learn_many`": lambda: model.learn_many((message, label) for label, message in mail),
            "`forget_many`": lambda: model.forget_many(message for _, message in mail),
            "`learn` for a user": lambda: [user.learn(message, label) for label, message in mail],
            "`classify` for a user": lambda: [user.classify(message) for _, message in mail],
        }
        for name, call in calls.items():
            yield time_row(f"library, per message: {name}", _time(call) / len(mail))


def _verbs(folder: Path, run: Run) -> Iterator[Row]:
    mail = inputs.unseen(CALLS, 101)
    verbs = {
        "PING": [b"PING SPAMC/1.5\r\n\r\n"] * len(mail),
        **{verb: [load.request(verb, message) for _, message in mail] for verb in JUDGING_VERBS},
        "TELL": [load.lesson(label, message) for label, message in mail],
    }
    with spamnb(folder / MODEL, workers=1) as server:
        for verb, requests in verbs.items():
            result = load.send(server.socket, requests, accept=lambda reply: b" 0 " in reply[:14])
            assert not result.failures, result.failures
            yield time_row(f"server, one client: `{verb}`", result.seconds / len(requests))


def _time(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start
