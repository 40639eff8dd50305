"""Ranking, calibration and padded spam, against other filters on the same public corpora."""

import random
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import islice
from statistics import fmean

from benchmarks import padding, regimes
from benchmarks.harness import Row, Run
from benchmarks.histories import NOISES, OLDER, RECENT, Trial
from benchmarks.peers import (
    PEERS,
    Bogofilter,
    Program,
    Spamnb,
    Stream,
    results,
    train_then_judge,
)
from benchmarks.regimes import Outcomes, stream

# The most (1-ROCA)% allowed with full feedback.
RANKING_TARGETS = {
    "spamassassin": 0.070,
    "enron1": 0.130,
    "enron3": 0.055,
    "enron5": 0.048,
    "sms": 0.80,
}
# The further goal is half the best peer's error, and no more than this where a figure is set.
RANKING_GOALS = {"spamassassin": 0.046}

SEED = 0
PADDING_WORDS = 300
# A word of the general list is in this many messages, which keeps out most names and typing slips.
GENERAL_WORD_MESSAGES = 10


def rows(run: Run) -> Iterator[Row]:
    for job, measure in jobs().items():
        if run.wants(job):
            yield measure(job)


def jobs() -> dict[str, Callable[[str], Row]]:
    table = {}
    for title, measure in (
        ("full feedback", ranking),
        ("full feedback, goal", ranking_goal),
        ("mistakes only", ranking_on_mistakes),
    ):
        for corpus in RANKING_TARGETS:
            table[f"(1-ROCA)%, {title}: {corpus}"] = partial(measure, corpus)
    for name, corpora in {"older corpora": OLDER, "recent lists": RECENT}.items():
        for labels in ("clean", "3% flipped"):
            job = f"ham junked / spam missed, {labels}: {name}"
            table[job] = partial(mistakes, corpora, NOISES[labels])
    table |= {
        "Brier score, full feedback": partial(calibration, False),
        "Brier score, mistakes only": partial(calibration, True),
    }
    for case in ("none, all spam", "none, HTML spam", *padded_cases()):
        table[f"spam caught, padding: {case}"] = partial(caught, case)
    return table


def ranking(corpus: str, job: str) -> Row:
    target = RANKING_TARGETS[corpus]
    return _ranking_row(job, corpus, False, lambda best_peer: target)


def ranking_goal(corpus: str, job: str) -> Row:
    goal = RANKING_GOALS.get(corpus, float("inf"))
    return _ranking_row(job, corpus, False, lambda best_peer: min(best_peer / 2, goal))


def ranking_on_mistakes(corpus: str, job: str) -> Row:
    return _ranking_row(job, corpus, True, lambda best_peer: best_peer)


def _ranking_row(
    job: str, corpus: str, mistakes_only: bool, limit_given: Callable[[float], float]
) -> Row:
    def error(program: type[Program]) -> float:
        return regimes.ranking_error(online(program, corpus, mistakes_only))

    ours, peers = error(Spamnb), {peer.name: error(peer) for peer in PEERS}
    best_peer = min(peers.values())
    limit = limit_given(best_peer)
    ratio = f"{ours / best_peer:.2f}x the best peer's"
    met = ours <= limit and ours < best_peer
    return Row(job, f"{ours:.3f}", _listed(peers, ".3f"), ratio, f"at most {limit:.3f}", met)


def mistakes(corpora: Sequence[str], noise: regimes.Noise, job: str) -> Row:
    """After (1-ROCA)%, with full feedback."""
    trial = Trial(regimes.online, corpora, noise)
    peers = ", ".join(f"{peer.name} {trial.figures(peer)}" for peer in PEERS)
    return Row(job, str(trial.figures(Spamnb)), peers)


def calibration(mistakes_only: bool, job: str) -> Row:
    def brier(program: type[Program]) -> float:
        outcomes = all_online(program, mistakes_only)
        return fmean((said.probability - (label == "spam")) ** 2 for label, said in outcomes)

    peers = {peer.name: brier(peer) for peer in PEERS}
    return Row(job, f"{brier(Spamnb):.4f}", _listed(peers, ".4f"))


def _listed(figures: dict[str, float], form: str) -> str:
    return "; ".join(f"{name} {figure:{form}}" for name, figure in figures.items())


@cache
def online(program: type[Program], corpus: str, mistakes_only: bool) -> Outcomes:
    return regimes.online(program, stream(corpus), regimes.CLEAN, mistakes_only)


def all_online(program: type[Program], mistakes_only: bool) -> Outcomes:
    return [each for corpus in RANKING_TARGETS for each in online(program, corpus, mistakes_only)]


def caught(case: str, job: str) -> Row:
    ours, peer = shares_caught(Spamnb)[case], shares_caught(Bogofilter)[case]
    shown = f"{ours:.1%} of {len(held_out_spam()[case])}"
    return Row(job, shown, f"bogofilter {peer:.1%}", "", "at least the peer's", ours >= peer)


@cache
def shares_caught(program: type[Program]) -> dict[str, float]:
    """For each case, the share that is marked as spam. One training serves them all."""
    cases = held_out_spam()
    messages = [message for spam in cases.values() for message in spam]
    judgements = iter(results(program, train_then_judge, split()[0], messages))
    return {
        case: fmean(judgement.label == "spam" for judgement in islice(judgements, len(spam)))
        for case, spam in cases.items()
    }


def split() -> tuple[Stream, Stream]:
    return regimes.split(stream("spamassassin"))


@cache
def held_out_spam() -> dict[str, list[bytes]]:
    """The messages of each case. Only HTML can hide words, so HTML spam has its own baseline."""
    spam = [message for label, message in split()[1] if label == "spam"]
    suited = {
        part_types: [message for message in spam if padding.has_part(message, part_types)]
        for part_types in (padding.ANY_TEXT, padding.HTML)
    }
    cases = {"none, all spam": suited[padding.ANY_TEXT], "none, HTML spam": suited[padding.HTML]}
    for case, (words, style) in padded_cases().items():
        draw = partial(random.Random(SEED).sample, words(), PADDING_WORDS)
        cases[case] = [padding.pad(message, draw(), style) for message in suited[style.part_types]]
    return cases


def padded_cases() -> dict[str, tuple[Callable[[], list[bytes]], padding.Style]]:
    return {
        f"{source}, {name}": (words, style)
        for source, words in (("own ham's words", own_words), ("general words", general_words))
        for name, style in padding.STYLES.items()
    }


@cache
def own_words() -> list[bytes]:
    """Every word of the training ham, with repeats: the spammer has read the victim's mail."""
    ham = (message for label, message in split()[0] if label == "ham")
    return [word for message in ham for word in padding.body_words(message)]


@cache
def general_words() -> list[bytes]:
    """A word list from other people's ham."""
    ham = (message for label, message in stream("enron1") if label == "ham")
    messages_with = Counter(word for message in ham for word in set(padding.body_words(message)))
    return sorted(word for word, seen in messages_with.items() if seen >= GENERAL_WORD_MESSAGES)
