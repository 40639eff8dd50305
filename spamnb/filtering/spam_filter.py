"""The filter that the command line, the server and other programs all use."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice, repeat
from typing import TYPE_CHECKING, Any, BinaryIO, Self, TypeVar

from spamnb.errors import InputError, printable
from spamnb.features.hashing import Batch
from spamnb.features.messages import Message, as_raw, batches, fields_of, require_several, spell
from spamnb.filtering import thresholds
from spamnb.filtering.explanation import Clue, Explanation, explain
from spamnb.filtering.parallel import ordered_map
from spamnb.filtering.personal import check_name, combined_state, score_each
from spamnb.filtering.replica import Replica
from spamnb.filtering.settings import change_settings, check_settings
from spamnb.filtering.teaching import Teaching
from spamnb.filtering.training import Tally
from spamnb.filtering.verdict import Verdict, judge
from spamnb.store.ledger import open_ledger
from spamnb.store.records import LABELS, SHARED, State

if TYPE_CHECKING:
    from datetime import timedelta

    from spamnb.filtering.care import Existing
    from spamnb.rows import Array

T = TypeVar("T")

# Messages in one transaction: enough to make its cost small, and few enough that other learners
# wait well under a second.
_TRANSACTION = 4500


class SpamFilter:
    """A spam filter on the model `db`: a file, a PostgreSQL URL, or None for one in memory.

    With a `user`, it judges by that user's counts on top of the shared ones, and teaches only
    theirs. A message is bytes or an `email.message.Message`; a str is plain text. Threads can
    share a filter.
    """

    def __init__(self, db: str | os.PathLike[str] | None = None, user: str | None = None) -> None:
        self._user = SHARED if user is None else check_name(user)
        self._replica = Replica(open_ledger(None if db is None else os.fspath(db)))

    def for_user(self, user: str | None) -> Self:
        """The same filter, in the same memory, for another user. Closing one closes both."""
        other = object.__new__(type(self))
        other._user = SHARED if user is None else check_name(user)
        other._replica = self._replica
        return other

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._replica.close()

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

    def classify_for_users(
        self, messages: Sequence[Message], users: Sequence[str]
    ) -> list[Verdict]:
        """Each message by its own user's model, or by the shared one if that user has none."""
        shared, _ = self._replica.scoring()
        verdicts: list[Verdict] = []
        for batch in batches(messages):
            rows = shared.kind.rows(*_vectorise(batch))
            names = users[len(verdicts) : len(verdicts) + len(batch)]
            scorers, states = zip(*map(self._replica.loaded, names), strict=True)
            with self._replica.table_lock:
                verdicts += map(judge, score_each(shared, scorers, rows).tolist(), states)
        return verdicts

    def _judge(self, indptr: Array, columns: Array) -> list[Verdict]:
        scorer, state = self._replica.scoring(self._user, columns if len(indptr) == 2 else None)
        rows = scorer.kind.rows(indptr, columns)
        with self._replica.table_lock:
            scores = scorer.scores(rows)
        return [judge(score, state) for score in scores.tolist()]

    def explain(self, message: Message, top: int = 15) -> Explanation:
        """The verdict and its `top` strongest clues."""
        raw = as_raw(message)
        indptr, columns = _vectorise([raw])
        scorer, state = self._replica.scoring(self._user, columns)
        row = scorer.kind.rows(indptr, columns)
        with self._replica.table_lock:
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
        with Teaching(self._replica, self._user) as teaching:
            for lessons in _chunks(prepare(messages, jobs)):
                tally = Tally(*map(int.__add__, tally, teaching.learn(lessons)))
        return tally

    def forget(self, message: Message) -> bool:
        """Take out all that a message added. False means that it was not known."""
        return self.forget_many([message]) == 1

    def forget_many(self, messages: Iterable[Message]) -> int:
        from spamnb.filtering.lessons import identity

        require_several(messages)
        digests = (identity(as_raw(message)) for message in messages)
        with Teaching(self._replica, self._user) as teaching:
            return sum(teaching.forget(some) for some in _chunks(digests) if self._exists())

    def learned_as(self, message: Message) -> str | None:
        """The label that a message was learned under, if any."""
        from spamnb.filtering.lessons import identity

        digest = identity(as_raw(message))
        with self._replica.reading() as state:
            found = self._replica.ledger.of(self._user).find([digest]) if state.version else {}
        return LABELS[found[digest].label] if found else None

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
        if self._user:
            raise InputError("settings belong to the whole model, not to one user")
        check_settings(model, false_positive_rate)
        with self._replica.writing() as update:
            change_settings(update, model, false_positive_rate)

    def stats(self) -> dict[str, Any]:
        """How much is learned, the settings, and the scores at which verdicts change."""
        with self._replica.reading() as shared:
            own = self._replica.ledger.of(self._user).state() if shared.version else shared
        state = combined_state(shared, own)
        counts = {"ham": state.ham, "spam": state.spam}
        return {**counts, "model": state.model, **thresholds.describe(state)}

    def users(self) -> dict[str, dict[str, int]]:
        """The numbers of ham and spam of everyone who has a personal model."""
        with self._replica.reading() as state:
            states = self._replica.ledger.users() if state.version else {}
        return {name: {"ham": own.ham, "spam": own.spam} for name, own in sorted(states.items())}

    def delete_user(self, user: str) -> bool:
        """Delete a personal model. False means that there was none."""
        if not self.for_user(user).has_own_model():
            return False
        with self._replica.writing() as update:
            update.delete_user(user)
        return True

    def has_own_model(self) -> bool:
        with self._replica.reading() as state:
            return bool(state.version and self._replica.ledger.of(self._user).state().version)

    def dump(self, file: BinaryIO) -> None:
        """Write the whole model, or just this filter's user, as of one moment."""
        from spamnb.filtering import care

        care.dump(self._replica, self._user, file)

    def restore(self, file: BinaryIO, *, existing: Existing = "refuse") -> None:
        """Read a dump. If mail is learned already: "refuse", "overwrite" it, or "merge"."""
        from spamnb.filtering import care

        care.restore(self._replica, self._user, file, existing)

    def expire(self, older_than: timedelta) -> int:
        """Forget what was learned longer ago: this user's mail, or else everyone's."""
        from spamnb.filtering import care

        cutoff = int(time.time() - older_than.total_seconds()) + 1
        return care.expire(self._replica, self._user, cutoff) if self._exists() else 0

    def bookmarks(self, source: str) -> dict[str, str]:
        """Notes that a program keeps in the model on how far it has read a source of mail."""
        with self._replica.reading() as state:
            return self._replica.ledger.of(self._user).bookmarks(source) if state.version else {}

    def save_bookmarks(self, source: str, changes: Mapping[str, str | None]) -> None:
        """Set bookmarks, and delete those whose value is None."""
        with self._replica.writing() as shared:
            shared.ledger.of(self._user).save_bookmarks(source, changes)
            if self._user and not shared.ledger.of(self._user).state().version:
                shared.users[self._user] = State()  # so that the user is dumped and can be deleted

    def _exists(self) -> bool:
        """Writing creates the model, which only learning should do."""
        return self.for_user(None).has_own_model()


def _vectorise(batch: list[bytes | str]) -> tuple[Array, Array]:
    return Batch(list(map(fields_of, batch))).distinct()


async def _in_thread(call: Callable[..., T], *arguments: object) -> T:
    import asyncio  # whoever awaits has imported it, and nobody else should pay for it

    return await asyncio.to_thread(call, *arguments)


def _chunks(stream: Iterator[T]) -> Iterator[list[T]]:
    while chunk := list(islice(stream, _TRANSACTION)):
        yield chunk
