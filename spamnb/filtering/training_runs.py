"""A run of lessons, one transaction at a time, and the refits that it makes due."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import batched, chain, islice
from typing import NamedTuple

from spamnb.errors import SpamnbError, cause, complain
from spamnb.filtering import refitting
from spamnb.filtering.agreeing import Agreement
from spamnb.filtering.ballots import Ballots
from spamnb.filtering.trainer import Tally, Trainer
from spamnb.replica.writer import Transaction, Writer
from spamnb.store.ledger import learned_before
from spamnb.store.records import SHARED, Lesson
from spamnb.store.senders import SenderTable

# Messages in one transaction: enough to make its cost small, and few enough that other learners
# wait well under a second.
_TRANSACTION = 2500
# Messages that await a refit keep their features, and it holds them all in memory.
_MAX_AWAITING_REFIT = 20_000


class _Step[Result](NamedTuple):
    result: Result
    due: set[str]  # the owners that need a refit
    shared: int  # see `Tally.shared`


def learn(writer: Writer, name: str, lessons: Iterator[Lesson], *, wait: bool) -> Tally:
    """Unless told to `wait`, a single lesson leaves its refit to a thread."""
    first = list(islice(lessons, 2))
    if len(first) == 1:
        return _summed([_alone(writer, name, Trainer.learn_alone, first[0], wait)])
    return learn_chunks(writer, name, _chunks(chain(first, lessons)))


def learn_chunks(writer: Writer, name: str, chunks: Iterable[Sequence[Lesson]]) -> Tally:
    """Learn evidence, however little. Each chunk is stored before the next is asked for."""
    return _summed(_in_bulk(writer, name, chunks, Trainer.learn))


def forget(writer: Writer, name: str, digests: Iterator[bytes], *, wait: bool) -> int:
    first = list(islice(digests, 2))
    if len(first) == 1:
        return _alone(writer, name, Trainer.forget, first, wait).result
    steps = _in_bulk(writer, name, _chunks(chain(first, digests)), Trainer.forget)
    return sum(step.result for step in steps)


def expire(writer: Writer, user: str, before: int) -> int:
    """Forget one user's old mail and senders or, for the shared model, everyone's.

    What is old is decided in the transaction that removes it, since it may be taught anew.
    """
    with writer.store.transaction() as (ledger, _):
        names = [user] if user else [*ledger.users(), SHARED]
    forgotten = 0
    for name in names:
        with writer.store.transaction() as (ledger, _):  # writing would load the user's counts
            own = ledger.of(name)
            if not (own.has_any(learned_before(before)) or SenderTable(own).learned_before(before)):
                continue
        step = _step(writer, name, Trainer.expire, before, _TRANSACTION)
        forgotten += step.result
        if step.due:
            refitting.refit_with_users(writer, SHARED if SHARED in step.due else name)
    return forgotten


def delete_user(writer: Writer, user: str) -> None:
    with reviewed_transaction(writer) as (transaction, ballots):
        ballots.remove_all(transaction.ledger.of(user))
        transaction.erase(user)


@contextmanager
def reviewed_transaction(writer: Writer) -> Iterator[tuple[Transaction, Ballots]]:
    """A transaction that changes messages without a `Trainer`, and tells the ballots so."""
    with writer.transaction() as transaction:
        ballots = Ballots(transaction)
        agreement = Agreement(transaction, writer.view(SHARED)) if ballots.is_on else None
        yield transaction, ballots
        if not agreement:
            return
        agreement.review(ballots)
        must_refit = agreement.finish()
    if must_refit:
        refitting.refit_with_users(writer, SHARED)


def _summed(steps: Sequence[_Step[Tally]]) -> Tally:
    tally = Tally(*map(sum, zip(*(step.result for step in steps), strict=True)))
    tally.shared = sum(step.shared for step in steps)
    return tally


def _step[T, Result](
    writer: Writer, name: str, teach: Callable[[Trainer, T], Result], given: T, size: int | None
) -> _Step[Result]:
    """One transaction, on so many messages, or for None on one that is taught alone."""
    with writer.transaction() as transaction:
        view = writer.view(name)
        trainer = Trainer(transaction, view, name, size or 1)
        result = teach(trainer, given)
        agreement = Agreement(transaction, view, None if name else trainer)
        if not name:
            agreement.review(trainer.ballots)
        due = {name} if trainer.finish(is_alone=size is None) else set()
        if name:  # only now, since the user's cut-offs are set by the shared mail as it was
            agreement.review(trainer.ballots)
            due |= {SHARED} if agreement.finish() else set()
    return _Step(result, due, agreement.adopted - agreement.withdrawn)


def _alone[T, Result](
    writer: Writer, name: str, teach: Callable[[Trainer, T], Result], given: T, wait: bool
) -> _Step[Result]:
    step = _step(writer, name, teach, given, None)
    name = SHARED if SHARED in step.due else name  # its refit is followed by every user's
    if step.due and wait:
        _refit_or_put_off(writer, name)
    elif step.due:
        threading.Thread(target=_refit_or_put_off, args=(writer, name), daemon=True).start()
    return step


def _refit_or_put_off(writer: Writer, name: str) -> None:
    """The lesson itself is learned and stored, so it must not be reported as failed."""
    try:
        refitting.refit_with_users(writer, name)
    except SpamnbError as error:
        if not writer.store.is_closed:
            complain(f"a refit is put off: {cause(error)}")


def _chunks[T](items: Iterator[T]) -> Iterator[Sequence[T]]:
    return batched(items, _TRANSACTION, strict=False)


def _in_bulk[T, Result](
    writer: Writer,
    name: str,
    chunks: Iterable[Sequence[T]],
    teach: Callable[[Trainer, Sequence[T]], Result],
) -> list[_Step[Result]]:
    steps, awaiting = [], 0
    for chunk in chunks:
        if awaiting >= _MAX_AWAITING_REFIT:
            refitting.refit(writer, name)
            awaiting = 0
        steps.append(step := _step(writer, name, teach, chunk, len(chunk)))
        awaiting = awaiting + len(chunk) if name in step.due else 0
    if awaiting:
        refitting.refit(writer, name)
    if steps and not name:  # this also takes up where an interrupted call left off
        refitting.refit_users(writer)
    elif any(SHARED in step.due for step in steps):
        refitting.refit_with_users(writer, SHARED)
    return steps
