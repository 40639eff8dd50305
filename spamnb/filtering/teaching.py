"""A run of lessons, one transaction at a time, and what it means for personal models."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Self

from spamnb.filtering.replica import Replica
from spamnb.filtering.training import Lesson, Tally, Trainer
from spamnb.filtering.update import updating
from spamnb.store.records import State

# A class with more messages than this hardly changes the scores by growing.
_GROWN = 4096
_MANY_TAKEN_OUT = 10


class Teaching:
    """Users' weights and cut-offs answer the shared model, so they follow if it changes much."""

    def __init__(self, replica: Replica, user: str) -> None:
        self._replica, self._user = replica, user
        self._has_grown = False
        self._taken_out = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        is_changed = self._has_grown or self._taken_out >= _MANY_TAKEN_OUT
        if is_changed and not self._user and not exception[0]:
            _weigh_users_afresh(self._replica)

    def learn(self, lessons: Sequence[Lesson]) -> Tally:
        with self._trainer() as trainer:
            tally = trainer.learn(lessons)
        self._taken_out += tally.moved
        return tally

    def forget(self, digests: Sequence[bytes]) -> int:
        with self._trainer() as trainer:
            forgotten = trainer.forget(digests)
        self._taken_out += forgotten
        return forgotten

    @contextmanager
    def _trainer(self) -> Iterator[Trainer]:
        with self._replica.writing() as shared, updating(shared, self._user) as update:
            yield Trainer(update)
            self._has_grown |= _doublings(update.state) > _doublings(update.first_state)


def _weigh_users_afresh(replica: Replica) -> None:
    """Each in a transaction of its own, so that nobody waits long for the model."""
    with replica.reading() as state:
        names = list(replica.ledger.users()) if state.version else []
    for name in names:
        with replica.writing() as shared, updating(shared, name) as update:
            if update.state.ham or update.state.spam:
                Trainer(update).weigh_afresh()


def _doublings(state: State) -> int:
    return sum(min(count, _GROWN).bit_length() for count in (state.ham, state.spam))
