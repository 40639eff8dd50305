"""The training policy: how much each message counts."""

import math
import time
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spamnb.filtering import thresholds
from spamnb.filtering.update import Update
from spamnb.rows import Array, Rows
from spamnb.store.ledger import HAM, LABELS, SPAM, Change, Entry

# A message is counted RATE * P(wrong label) times, and not at all below MIN_SURPRISE.
RATE = 80
MIN_SURPRISE = 0.03
_SURE_MARGIN = math.log(1 / MIN_SURPRISE - 1)
# Messages that are scored together. Only those that surprise are then taken one by one.
_STEP = 64


class Lesson(NamedTuple):
    digest: bytes
    label: int
    features: bytes


class Tally(NamedTuple):
    """What became of the messages given to `learn_many`."""

    learned: int = 0
    moved: int = 0  # known before under the other label
    known: int = 0


class Trainer:
    """Learns and forgets within one update."""

    def __init__(self, update: Update) -> None:
        self._update = update
        self._ledger = update.ledger

    def learn(self, lessons: Sequence[Lesson]) -> Tally:
        outcomes: Counter[str] = Counter()
        taught: dict[bytes, Entry] = {}
        for start in range(0, len(lessons), _STEP):
            fresh = self._admit(lessons[start : start + _STEP], outcomes)
            if fresh:
                rehearsed = self._rehearsal(fresh)
                self._ledger.insert(fresh)
                self._weigh(_interleave(rehearsed, fresh))
                taught.update((entry.digest, entry) for entry in fresh)
        self._retune(len(taught))
        if len(taught) <= _STEP:
            self._insist(list(taught.values()))
        return Tally(**outcomes)

    def forget(self, digests: Sequence[bytes]) -> int:
        forgotten = 0
        for start in range(0, len(digests), _STEP):
            for entry in self._ledger.find(digests[start : start + _STEP]).values():
                self._remove(entry)
                forgotten += 1
        self._retune(forgotten)
        return forgotten

    def _admit(self, lessons: Sequence[Lesson], outcomes: Counter[str]) -> list[Entry]:
        """Drop what is known already, and take out what is known under the other label."""
        known = self._ledger.find([lesson.digest for lesson in lessons])
        fresh: dict[bytes, Entry] = {}
        now = int(time.time())
        for digest, label, features in lessons:
            before = fresh.get(digest) or known.get(digest)
            if before and before.label == label:
                outcomes["known"] += 1
                continue
            if before and digest not in fresh:
                self._remove(before)
            outcomes["moved" if before else "learned"] += 1
            fresh[digest] = Entry(digest, label, 0, now, features)
        for label, count in Counter(entry.label for entry in fresh.values()).items():
            self._count(label, count)
        return list(fresh.values())

    def _remove(self, entry: Entry) -> None:
        self._ledger.delete(entry.digest)
        self._count(entry.label, -1)
        if entry.weight:
            change = Change(entry.label, -entry.weight, entry.features)
            self._update.scorer.apply([change])
            self._update.changes.append(change)

    def _count(self, label: int, messages: int) -> None:
        state, name = self._update.state, LABELS[label]
        self._update.state = state._replace(**{name: getattr(state, name) + messages})

    def _rehearsal(self, fresh: list[Entry]) -> list[Entry]:
        """Old messages to check again, or "all ham, then all spam" would end with all spam."""
        state = self._update.state
        if not (state.ham and state.spam):
            return []
        seed = fresh[0].digest[::-1]
        spam = sum(entry.label for entry in fresh)
        ham = len(fresh) - spam
        return [
            *self._ledger.sample(HAM, seed, spam + math.ceil(ham * OWN)),
            *self._ledger.sample(SPAM, seed, ham + math.ceil(spam * OWN)),
        ]

    def _weigh(self, entries: list[Entry]) -> None:
        """Count each message by how much it surprises the model."""
        rows = self._update.scorer.stored_rows(entries)
        for i in (self._margins(rows, entries) < _SURE_MARGIN).nonzero()[0].tolist():
            row, entry = rows.row(i), entries[i]
            margin = self._margins(row, [entry]).item()
            if margin < _SURE_MARGIN:
                self._add(row, entry, round(RATE / (1 + math.exp(margin))))

    def _insist(self, entries: list[Entry]) -> None:
        """Make corrections take: add weight until each message is well on its own side."""
        state = self._update.state
        if not entries or math.isinf(state.spam_above):
            return
        rows = self._update.scorer.stored_rows(entries)
        goals = -state.ham_below, state.spam_above
        for i, entry in enumerate(entries):
            row, goal = rows.row(i), goals[entry.label]
            shortfall = goal - self._margins(row, [entry]).item()
            weight = RATE // 8
            # Near copies share only part of the new counts, so a long way needs a wider margin.
            goal += EXTRA + max(shortfall, 0) / 4
            while self._margins(row, [entry]).item() < goal and weight < 1 << 24:
                self._add(row, entry, weight)
                weight += weight // 2

    def _margins(self, rows: Rows, entries: Sequence[Entry]) -> Array:
        """The log-odds of each message's own label."""
        scores = self._update.scorer.scores(rows)
        margins: Array = scores * np.array([2 * entry.label - 1 for entry in entries])
        return margins

    def _add(self, row: Rows, entry: Entry, weight: int) -> None:
        self._update.scorer.add(row, np.array([entry.label]), np.array([float(weight)]))
        self._update.changes.append(Change(entry.label, weight, entry.features))
        self._ledger.add_weight(entry.digest, weight)

    def _retune(self, messages: int) -> None:
        state = self._update.state
        self._update.state = state._replace(
            learned_since_tuning=state.learned_since_tuning + messages
        )
        if messages and thresholds.is_due(self._update.state):
            thresholds.tune(self._update)


OWN = 0.5
EXTRA = 1.0


def _interleave(first: list[Entry], second: list[Entry]) -> list[Entry]:
    """Spread two lists evenly through each other. The last of `second` ends the result."""
    placed = [((i + 1) / len(each), e) for each in (first, second) for i, e in enumerate(each)]
    return [entry for _, entry in sorted(placed, key=lambda pair: pair[0])]
