"""Weigh all of an owner's mail from zero. It is computed aside, with no lock, and swapped in."""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from spamnb.counts.hashed import Counts, TableCounts
from spamnb.counts.kinds import KINDS
from spamnb.filtering import cutoff_fitting, originals
from spamnb.learning import schedule, traces, weights
from spamnb.learning.copies import WITHOUT_WEIGHT
from spamnb.learning.examples import Examples
from spamnb.replica.stored import examples_of, rows_of
from spamnb.replica.view import ModelPart, View
from spamnb.replica.writer import Transaction, Writer
from spamnb.rows import HAM, SPAM, Array
from spamnb.store.ledger import WEIGHED, WITH_FEATURES, Ledger
from spamnb.store.records import Entry, Head, Owner, Settings


class _Summed(NamedTuple):
    """The table that a refit has built. It is the ledger's sum until the head changes."""

    head: Head
    counts: Counts


class _Fitted(NamedTuple):
    owner: Owner
    weighed: dict[bytes, Entry]  # without their features, whose memory the swap needs
    summed: _Summed | None


def is_due(owner: Owner, view: View) -> bool:
    """A user's weights make up for what the shared ones lack, so they follow each shared refit."""
    is_stale = view.own and owner.shared_change_at_refit != view.shared.owner.change_at_refit
    return bool(is_stale) or owner.change - owner.change_at_refit >= schedule.REFIT_CHANGE


def refit_with_users(writer: Writer, name: str) -> None:
    """Refit one owner. If that is the shared part, refit every user after it."""
    refit(writer, name)
    if not name:
        refit_users(writer)


def refit_users(writer: Writer) -> None:
    """Each in a transaction of its own, so that nobody waits long for the model."""
    with writer.store.transaction() as (ledger, head):
        users = ledger.users()
    for name, owner in users.items():
        if owner.shared_change_at_refit != head.shared.change_at_refit:
            refit(writer, name)


def refit(writer: Writer, name: str) -> None:
    fitted = _fit(writer, name)
    with writer.transaction() as transaction:
        _swap_in(writer, transaction, name, fitted)
        del fitted  # its table must go before the replica loads the new one


def _fit(writer: Writer, name: str) -> _Fitted:
    with writer.store.transaction() as (ledger, head):
        started = ledger.of(name).owner()
        disputed = {c.digest for c in ledger.of(name).corrections() if c.reach in WITHOUT_WEIGHT}
        borrowed = ledger.sample(HAM, b"", traces.SAMPLE) if name else []
    if name:
        view = writer.replica.follow()._replace(own=ModelPart(TableCounts()))
    else:
        view = View(head.settings, ModelPart(TableCounts(KINDS[head.settings.kind].empty_sums)))
    # Most people teach all their good mail first. Weighing it before there is spam is wasted time.
    sizes = cutoff_fitting.totals(started, view)
    stored = _read(writer, name, WITH_FEATURES if sizes[SPAM] else WEIGHED)
    with writer.store.transaction() as (ledger, _):
        disputed |= ledger.of(name).imitations(stored)
    fit = started._replace(
        change_at_refit=started.change,
        shared_change_at_refit=view.shared.owner.change_at_refit,
        ignored=_traces(stored, borrowed),
    )
    chosen = _worth_weighing(stored, disputed) if sizes[SPAM] else []
    examples, orders = examples_of(chosen), (shuffled(chosen, 1), shuffled(chosen, 2))
    doubts, noise = weights.refit(view.scorer(fit), examples, sizes, *orders)
    weighed = {entry.digest: entry for entry in reweighed(chosen, examples, doubts)}
    weighed |= {e.digest: e._replace(weight=0) for e in stored if e.digest not in weighed}
    bare = {digest: entry._replace(features=b"") for digest, entry in weighed.items()}
    summed = None if name else _Summed(head, view.shared.counts)
    return _Fitted(fit._replace(noise=noise), bare, summed)


def _read(writer: Writer, name: str, condition: str) -> list[Entry]:
    """A page at a time: a long read would keep SQLite's writers, and so its readers, waiting."""
    stored: dict[bytes, Entry] = {}
    after = 0
    while True:
        with writer.store.transaction() as (ledger, _):
            page, after = ledger.of(name).page(after, condition)
        if not page:
            return list(stored.values())
        stored |= {entry.digest: entry for entry in page}


def _worth_weighing(stored: list[Entry], disputed: set[bytes]) -> list[Entry]:
    # Wrong labels have weight, so thinning keeps them, and in time they would outnumber the rest.
    labels = np.array([entry.label for entry in stored])
    is_unsampled = schedule.unsampled(labels, [entry.digest for entry in stored]).tolist()
    return [
        entry
        for entry, is_extra in zip(stored, is_unsampled, strict=True)
        if not (is_extra and entry.is_doubted) and entry.digest not in disputed
    ]


def _traces(stored: list[Entry], borrowed_ham: list[Entry]) -> bytes:
    ordered = sorted(stored)  # by digest, which is by chance
    ham, spam = ([entry for entry in ordered if entry.label == label] for label in (HAM, SPAM))
    samples = spam, ham if len(ham) >= traces.MIN_MESSAGES else borrowed_ham
    if min(map(len, samples)) < traces.MIN_MESSAGES:
        return b""
    rows = (rows_of([entry.features for entry in each[: traces.SAMPLE]]) for each in samples)
    return traces.traces(*rows).astype("<u4").tobytes()


def _swap_in(writer: Writer, transaction: Transaction, name: str, fitted: _Fitted) -> None:
    """What was learned meanwhile keeps the weight that it got then."""
    fit, weighed, summed = fitted
    ledger = transaction.ledger.of(name)
    owner = ledger.owner()
    is_replaced = not owner.version or owner.change < fit.change
    if is_replaced or _fitted_to(owner) >= _fitted_to(fit):
        return
    view = writer.view(name) if name else None
    ledger.reweigh(
        entry
        for label in {entry.label for entry in weighed.values()}
        for digest, weight, is_doubted, _ in ledger.kept(label)
        if (entry := weighed.get(digest))
        and (entry.weight != weight or entry.is_doubted != is_doubted)
    )
    owner = owner._replace(
        change_at_refit=fit.change_at_refit,
        shared_change_at_refit=fit.shared_change_at_refit,
        next_refit_after=0.0,
        noise=fit.noise,
        ignored=fit.ignored,
    )
    counts = summed.counts if summed and summed.head == ledger.head() else None
    part = transaction.recount(name, owner, counts)
    part.corrections.apply(ledger.corrections())
    view = view._replace(own=part) if view else View(transaction.settings, part)
    owner = cutoff_fitting.with_cutoffs(part.owner, view, view.scorer(), ledger)
    transaction.log(name, owner, corrections=originals.review(ledger, part.corrections))
    if owner.change - owner.change_at_refit < schedule.REFIT_CHANGE:
        thin(ledger, owner, transaction.settings)


def _fitted_to(owner: Owner) -> tuple[float, float]:
    return owner.change_at_refit, owner.shared_change_at_refit


def thin(ledger: Ledger, owner: Owner, settings: Settings) -> None:
    """Keep the store small: most messages have no weight, and need keep only their digest.

    Where users share lessons, what was taught alone is a vote, and needs its features to count.
    So does an original, to stay one.
    """
    for label, size in ((HAM, owner.ham), (SPAM, owner.spam)):
        if size > schedule.SAMPLE_KEPT:
            kept = ledger.kept(label)
            is_unsampled = schedule.unsampled(np.full(len(kept), label), [row[0] for row in kept])
            extra = compress(kept, is_unsampled.tolist())
            spared = originals.message_digests(ledger) if label == HAM else set()
            ids = [id_ for digest, weight, _, id_ in extra if not (weight or digest in spared)]
            ledger.drop_features(ids, only_bulk=bool(settings.shared_after))


def shuffled(entries: Sequence[Entry], turn: int) -> Array:
    """An order that is random, and the same whatever order the mail was learned in."""
    return np.array([entry.digest[turn * 4 :] for entry in entries], "S12").argsort()


def reweighed(entries: Sequence[Entry], examples: Examples, doubts: Array) -> list[Entry]:
    found = zip(entries, examples.weights.astype(int).tolist(), doubts.tolist(), strict=True)
    return [
        entry._replace(weight=weight, is_doubted=int(doubt))
        if weight != entry.weight or doubt != entry.is_doubted
        else entry
        for entry, weight, doubt in found
    ]
