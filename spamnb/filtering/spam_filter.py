"""The filter that the command line, the server and other programs all use."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice, repeat
from typing import TYPE_CHECKING, Any, Self, TypeVar

from spamnb.errors import InputError, SpamnbError, printable
from spamnb.features.hashing import Batch
from spamnb.features.messages import Message, as_raw, batches, fields_of, require_several, spell
from spamnb.filtering import thresholds
from spamnb.filtering.explanation import Clue, Explanation, explain
from spamnb.filtering.parallel import ordered_map
from spamnb.filtering.replica import Replica
from spamnb.filtering.scorer import SCORERS
from spamnb.filtering.training import Tally, Trainer
from spamnb.filtering.verdict import Verdict, judge
from spamnb.store.ledger import Ledger

if TYPE_CHECKING:
    from spamnb.rows import Array

T = TypeVar("T")

# Messages in one transaction: enough to make its cost small, and few enough that other learners
# wait well under a second.
_TRANSACTION = 4500


class SpamFilter:
    """A spam filter on the model file `db`, or in memory. Threads can share one.

    A message is bytes or an `email.message.Message`. A str is plain text.
    """

    def __init__(self, db: str | os.PathLike[str] | None = None) -> None:
        self._open: Replica | None = Replica(Ledger(None if db is None else os.fspath(db)))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        if self._open:
            self._open.close()
            self._open = None

    @property
    def _replica(self) -> Replica:
        if not self._open:
            raise SpamnbError("this SpamFilter is closed")
        return self._open

    def classify(self, message: Message) -> Verdict:
        return self._judge(*_vectorise([as_raw(message)]))[0]

    def classify_many(self, messages: Iterable[Message], *, jobs: int = 1) -> list[Verdict]:
        return list(chain.from_iterable(self.classify_batches(messages, jobs=jobs)))

    def classify_batches(
        self, messages: Iterable[Message], *, jobs: int = 1
    ) -> Iterator[list[Verdict]]:
        """Verdicts in input order, reading only a little ahead. `jobs` processes tokenize."""
        for vectors in ordered_map(_vectorise, batches(messages), jobs):
            yield self._judge(*vectors)

    def _judge(self, indptr: Array, columns: Array) -> list[Verdict]:
        lock, scorer, state = self._replica.scoring(columns if len(indptr) == 2 else None)
        rows = scorer.rows(indptr, columns)
        with lock:
            scores = scorer.scores(rows)
        return [judge(score, state) for score in scores.tolist()]

    def explain(self, message: Message, top: int = 15) -> Explanation:
        """The verdict and its `top` strongest clues."""
        raw = as_raw(message)
        indptr, columns = _vectorise([raw])
        lock, scorer, state = self._replica.scoring(columns)
        row = scorer.rows(indptr, columns)
        with lock:
            score, shares = scorer.scores(row).item(), scorer.shares(row)
            is_known = scorer.cells(row).any(axis=0)
        spellings = spell(raw)
        known = zip(columns[is_known].tolist(), shares[is_known].tolist(), strict=True)
        clues = [Clue(printable(spellings[column]), share) for column, share in known]
        return explain(judge(score, state), clues, top)

    def learn(self, message: Message, label: str) -> bool:
        """Learn a message as "spam" or "ham". False means that it was known as such already."""
        return not self.learn_many([(message, label)]).known

    def learn_many(
        self,
        messages: Iterable[Any],
        labels: str | Iterable[str] | None = None,
        *,
        jobs: int = 1,
    ) -> Tally:
        """Learn messages under one label, under a label each, or as (message, label) pairs."""
        from spamnb.filtering.lessons import prepare  # hashlib would slow a cold filter

        require_several(messages)
        if isinstance(labels, str):
            messages = zip(messages, repeat(labels))
        elif labels is not None:
            messages = zip(messages, labels, strict=True)
        tally = Tally()
        for lessons in _chunks(prepare(messages, jobs)):
            with self._replica.writing() as update:
                done = Trainer(update).learn(lessons)
            tally = Tally(*map(int.__add__, tally, done))
        return tally

    def forget(self, message: Message) -> bool:
        """Take out all that a message added. False means that it was not known."""
        return self.forget_many([message]) == 1

    def forget_many(self, messages: Iterable[Message]) -> int:
        from spamnb.filtering.lessons import identity

        require_several(messages)
        forgotten = 0
        for digests in _chunks(identity(as_raw(message)) for message in messages):
            with self._replica.reading() as state:
                if not state.version:
                    continue  # writing would create the model
            with self._replica.writing() as update:
                forgotten += Trainer(update).forget(digests)
        return forgotten

    async def classify_async(self, message: Message) -> Verdict:
        """`classify` in a thread, so that the event loop goes on."""
        return await _in_thread(self.classify, message)

    async def learn_async(self, message: Message, label: str) -> bool:
        return await _in_thread(self.learn, message, label)

    async def forget_async(self, message: Message) -> bool:
        return await _in_thread(self.forget, message)

    def configure(
        self, *, model: str | None = None, false_positive_rate: float | None = None
    ) -> None:
        """Change settings that are kept with the model. No mail needs to be learned again."""
        if model is not None and model not in SCORERS:
            raise InputError(f"the model is {' or '.join(SCORERS)}, not {model!r}")
        if false_positive_rate is not None and not 0 < false_positive_rate <= 0.1:
            raise InputError("the false-positive rate is a fraction above 0 and at most 0.1")
        with self._replica.writing() as update:
            before = update.state
            update.state = before._replace(
                model=model or before.model,
                false_positive_rate=false_positive_rate or before.false_positive_rate,
            )
            if update.state.model != before.model:
                update.recount()
            if update.state != before:
                thresholds.tune(update)

    def stats(self) -> dict[str, Any]:
        """How much is learned, the settings, and the scores at which verdicts change."""
        with self._replica.reading() as state:
            return {
                "ham": state.ham,
                "spam": state.spam,
                "model": state.model,
                **thresholds.describe(state),
            }


def _vectorise(batch: list[bytes | str]) -> tuple[Array, Array]:
    return Batch(list(map(fields_of, batch))).distinct()


async def _in_thread(call: Callable[..., T], *arguments: object) -> T:
    import asyncio  # whoever awaits has imported it, and nobody else should pay for it

    return await asyncio.to_thread(call, *arguments)


def _chunks(stream: Iterator[T]) -> Iterator[list[T]]:
    while chunk := list(islice(stream, _TRANSACTION)):
        yield chunk
