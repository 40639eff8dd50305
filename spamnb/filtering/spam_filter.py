"""The filter that the command line, the server and other programs all use."""

# Or inspect.signature would fail on the names that only the type checker imports.
from __future__ import annotations

import os
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, repeat
from typing import TYPE_CHECKING, Any, BinaryIO, Self

from spamnb.errors import InputError
from spamnb.features.messages import Message, as_raw
from spamnb.features.several import each_message
from spamnb.filtering import classifying
from spamnb.filtering.names import check_name
from spamnb.filtering.verdict import Verdict
from spamnb.replica.follower import Replica
from spamnb.rows import LABELS
from spamnb.store.records import SHARED, Fact, Lesson
from spamnb.store.store import Store

# What only learning needs is imported where it is used, since it would slow a cold `filter`.
if TYPE_CHECKING:
    from datetime import timedelta

    from spamnb.filtering.backups import Existing
    from spamnb.filtering.doubts import Doubt
    from spamnb.filtering.explanation import Explanation
    from spamnb.filtering.trainer import Tally
    from spamnb.replica.writer import Writer

Label = str | int  # "spam", 1 or True; "ham", 0 or False


class SpamFilter:
    """A spam filter on the model `db`: a file, a PostgreSQL URL, or None for one in memory.

    With a `user`, it judges by that user's counts on top of the shared ones, and teaches only
    theirs. Mail is bytes or an `email.message.Message`, a str is plain text, and a mapping is named
    fields. Threads can share a filter. With `refit_in_background`, no single lesson or verdict
    waits for a refit.
    """

    def __init__(
        self,
        db: str | os.PathLike[str] | None = None,
        user: str | None = None,
        *,
        refit_in_background: bool = False,
    ) -> None:
        self._user = SHARED if user is None else check_name(user)
        self._waits = not refit_in_background
        self._store = Store(None if db is None else os.fspath(db))
        # A model in memory can have only one connection.
        reader = self._store if db is None else Store(os.fspath(db))
        self._replica = Replica(reader, reloads_aside=refit_in_background)

    def for_user(self, user: str | None) -> Self:
        """The same filter, in the same memory, for another user. Closing one closes both."""
        other = object.__new__(type(self))
        vars(other).update(vars(self), _user=SHARED if user is None else check_name(user))
        return other

    @property
    def _writer(self) -> Writer:
        from spamnb.replica.writer import Writer

        return Writer(self._store, self._replica)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._store.close()
        self._replica.close()

    def classify(self, message: Message) -> Verdict:
        return classifying.classify(self._replica, self._user, message)

    def classify_many(self, messages: Iterable[Message], *, jobs: int = 1) -> list[Verdict]:
        return list(chain.from_iterable(self.classify_batches(messages, jobs=jobs)))

    def classify_batches(
        self, messages: Iterable[Message], *, jobs: int = 1
    ) -> Iterator[list[Verdict]]:
        """Verdicts in input order, reading only a little ahead. `jobs` processes tokenize."""
        return classifying.classify_batches(self._replica, self._user, messages, jobs)

    def classify_for_users(
        self, messages: Iterable[Message], users: Iterable[str | None]
    ) -> list[Verdict]:
        """Each message by its own user's model, or by the shared one if that user has none."""
        from spamnb.filtering.pairing import with_users

        return classifying.classify_for_users(self._replica, *with_users(messages, users))

    def explain(self, message: Message, top: int = 15) -> Explanation:
        """The verdict and its `top` strongest clues."""
        from spamnb.filtering.explanation import explain

        return explain(self._replica, self._user, message, top)

    def learn(self, message: Message, label: Label) -> bool:
        """Learn a message as spam or ham. False means that it was known as such already."""
        return not self.learn_many([(message, label)]).known

    def learn_many(
        self,
        messages: Iterable[Any],
        labels: Label | Iterable[Label] | None = None,
        *,
        jobs: int = 1,
    ) -> Tally:
        """Learn messages under one label, under a label each, or as (message, label) pairs."""
        from spamnb.filtering import lessons, pairing, training_runs

        prepared = lessons.prepare(pairing.with_labels(messages, labels), jobs)
        if not (isinstance(messages, Iterator) and pairing.is_one_label(labels)):
            prepared = iter(list(prepared))  # a mistake must raise before anything is learned
        return training_runs.learn(self._writer, self._user, prepared, wait=self._waits)

    def learn_prepared(self, chunks: Iterable[Sequence[Lesson]]) -> Tally:
        """`learn_many` for parsed mail. Each chunk is stored before the next is asked for."""
        from spamnb.filtering import training_runs

        return training_runs.learn_chunks(self._writer, self._user, chunks)

    def correct_prepared(self, lesson: Lesson) -> Tally:
        """`learn` for a parsed message."""
        from spamnb.filtering import training_runs

        return training_runs.learn(self._writer, self._user, iter([lesson]), wait=self._waits)

    def learn_sent(self, messages: Iterable[Message]) -> int:
        """Learn from the user's own mail whom to trust. The result is how many of them were new."""
        from spamnb.filtering.sent import learn_sent

        return learn_sent(self._writer, self._user, each_message(messages))

    def allow(self, pattern: str, remove: bool = False) -> bool:
        """Trust an address or "@domain", or `remove` that rule. False if nothing changed."""
        from spamnb.filtering.rules import set_rule

        return set_rule(self._writer, self._user, pattern, Fact.ALLOWED, remove=remove)

    def block(self, pattern: str, remove: bool = False) -> bool:
        """Like `allow`, for a sender all of whose mail is spam."""
        from spamnb.filtering.rules import set_rule

        return set_rule(self._writer, self._user, pattern, Fact.BLOCKED, remove=remove)

    def allowed(self) -> list[str]:
        """This user's rules, or else the shared ones."""
        from spamnb.filtering.rules import patterns

        return patterns(self._writer, self._user, Fact.ALLOWED)

    def blocked(self) -> list[str]:
        from spamnb.filtering.rules import patterns

        return patterns(self._writer, self._user, Fact.BLOCKED)

    def forget(self, message: Message) -> bool:
        """Take out all that a message added. False means that it was not known."""
        return self.forget_many([message]) == 1

    def forget_many(self, messages: Iterable[Message]) -> int:
        from spamnb.filtering import lessons

        digests = map(lessons.identity, map(as_raw, each_message(messages)))
        return self.forget_digests(digests if isinstance(messages, Iterator) else list(digests))

    def forget_digests(self, digests: Iterable[bytes]) -> int:
        from spamnb.filtering import training_runs

        digests = iter(digests)
        if not self._exists():
            deque(digests, 0)  # bad input is an error all the same
        return training_runs.forget(self._writer, self._user, digests, wait=self._waits)

    def learned_as(self, message: Message) -> str | None:
        """The label that a message was learned under, if any."""
        from spamnb.filtering.lessons import identity

        digest = identity(as_raw(message))
        return self.labels_of([digest]).get(digest)

    def labels_of(self, digests: Sequence[bytes]) -> dict[bytes, str]:
        with self._store.transaction() as (ledger, _):
            found = ledger.of(self._user).find(digests)
        return {digest: LABELS[entry.label] for digest, entry in found.items()}

    def doubts(self, messages: Iterable[Message], *, jobs: int = 1) -> list[Doubt]:
        """Those of the messages that were learned under a label that looks wrong, worst first."""
        from spamnb.filtering import doubts, lessons

        prepared = lessons.prepare(zip(each_message(messages), repeat("ham")), jobs)
        return doubts.find_doubts(self._replica, self._user, prepared)

    async def classify_async(self, message: Message) -> Verdict:
        """`classify` in a thread, so that the event loop goes on."""
        return await _in_thread(self.classify, message)

    async def learn_async(self, message: Message, label: Label) -> bool:
        return await _in_thread(self.learn, message, label)

    async def forget_async(self, message: Message) -> bool:
        return await _in_thread(self.forget, message)

    def configure(
        self,
        *,
        model: str | None = None,
        false_positive_rate: float | None = None,
        authserv_id: str | None = None,
        shared_after: int | None = None,
    ) -> None:
        """Change settings that are kept with the model. No mail needs to be learned again.

        A lesson reaches the shared model once `shared_after` users agree on it, or at 0, never.
        """
        from spamnb.filtering.settings import change_settings

        if self._user:
            raise InputError("settings belong to the whole model, not to one user")
        change_settings(self._writer, model, false_positive_rate, authserv_id, shared_after)

    def stats(self) -> dict[str, Any]:
        """How much is learned, the settings, and the scores at which verdicts change."""
        from spamnb.filtering.stats import stats

        with self._store.transaction() as (ledger, head):
            return stats(ledger.of(self._user), head)

    def users(self) -> dict[str, dict[str, int]]:
        """The numbers of ham and spam of everyone who has a personal model."""
        with self._store.transaction() as (ledger, _):
            users = ledger.users()
        return {name: {"ham": own.ham, "spam": own.spam} for name, own in sorted(users.items())}

    def user_names(self) -> list[str]:
        """The names in `users`, from memory, so that a verdict can afford to ask."""
        self._replica.refresh()
        return self._replica.user_names()

    def delete_user(self, user: str) -> bool:
        """Delete a personal model. False means that there was none."""
        from spamnb.filtering import training_runs

        if not self.for_user(user).has_own_model():
            return False
        training_runs.delete_user(self._writer, user)
        return True

    def has_own_model(self) -> bool:
        with self._store.transaction() as (ledger, head):
            return bool((ledger.of(self._user).owner() if self._user else head.state).version)

    def follow(self) -> None:
        """Take in now what others have learned, or raise if the model cannot be read."""
        self._replica.follow()
        self._replica.refresh()  # or the next verdict would have to ask a remote ledger itself

    def is_at_hand(self, user: str) -> bool:
        """Whether a verdict for this user needs nothing but memory."""
        return self._replica.is_loaded and self._replica.has_at_hand(user)

    def dump(self, file: BinaryIO) -> None:
        """Write the whole model, or just this filter's user, as of one moment."""
        from spamnb.filtering import backups

        backups.dump(self._writer, self._user, file)

    def restore(self, file: BinaryIO, *, existing: Existing = "refuse") -> None:
        """Read a dump. If mail is learned already: "refuse", "overwrite" it, or "merge"."""
        from spamnb.filtering import backups

        backups.restore(self._writer, self._user, file, existing)

    def expire(self, older_than: timedelta) -> int:
        """Forget what was learned longer ago: this user's mail, or else everyone's."""
        from spamnb.filtering import training_runs

        cutoff = int(time.time() - older_than.total_seconds()) + 1
        return training_runs.expire(self._writer, self._user, cutoff)

    def bookmarks(self, source: str) -> dict[str, str]:
        """Notes that a program keeps in the model on how far it has read a source of mail."""
        with self._store.transaction() as (ledger, _):
            return ledger.of(self._user).bookmarks(source)

    def save_bookmarks(self, source: str, changes: Mapping[str, str | None]) -> None:
        """Set bookmarks, and delete those whose value is None."""
        with self._writer.transaction() as transaction:
            ledger = transaction.ledger.of(self._user)
            ledger.save_bookmarks(source, changes)
            if self._user and not (owner := ledger.owner()).version:
                transaction.log(self._user, owner)  # so that the user is dumped and can be deleted

    def _exists(self) -> bool:
        """Writing creates the model, which only learning should do."""
        return self.for_user(None).has_own_model()


async def _in_thread[T](call: Callable[..., T], *arguments: object) -> T:
    import asyncio  # whoever awaits has imported it, and nobody else should pay for it

    return await asyncio.to_thread(call, *arguments)
