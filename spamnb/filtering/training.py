"""The training policy: how much each message counts."""

import math
import time
import zlib
from collections import Counter
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from spamnb.filtering import thresholds
from spamnb.filtering.update import Update
from spamnb.filtering.verdict import judge
from spamnb.rows import Array, Rows
from spamnb.store.ledger import KEPT_PER_CLASS
from spamnb.store.records import HAM, LABELS, SPAM, Change, Entry

# A message is counted RATE * P(wrong label) times, and not at all below MIN_SURPRISE.
RATE = 80
MIN_SURPRISE = 0.03
_SURE_MARGIN = math.log(1 / MIN_SURPRISE - 1)
# New messages are looked up and stored this many at a time.
_STEP = 64
# Messages that are scored together. Only those that surprise are then taken one by one.
_GLANCE = 16
# A model with fewer of either class than this has settled little, and is cheap to review often.
_YOUNG = 1000
# How far past the cut-off a correction must land.
_CORRECTION_MARGIN = 1.0
_CORRECTION_ROUNDS = 4
# A message that gets this much weight was a sure mistake, and may upset the verdicts on its like.
_UPSET = 0.9 * RATE
# Other messages were weighed against those that are taken out. If that was a sure mistake's weight,
# or this share of all weight, they are weighed afresh.
_UNSETTLING_SHARE = 0.01
_FRESH_TURNS = 4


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
        self._added: Counter[bytes] = Counter()  # weight, by digest
        self._removed = 0  # weight

    def learn(self, lessons: Sequence[Lesson]) -> Tally:
        outcomes: Counter[str] = Counter()
        taught: dict[bytes, Entry] = {}
        for start in range(0, len(lessons), _STEP):
            fresh = self._admit(lessons[start : start + _STEP], outcomes, len(lessons) == 1)
            if fresh:
                self._note_ham(fresh)
                rehearsed = self._rehearsal(fresh)
                self._ledger.insert(fresh)
                self._weigh(_interleave(*rehearsed, fresh))
                taught.update((entry.digest, entry) for entry in fresh)
        self._settle(len(taught))
        self._thin(len(taught))
        if len(taught) <= _STEP:
            self._correct(list(taught.values()))
        return Tally(**outcomes)

    def forget(self, digests: Sequence[bytes]) -> int:
        forgotten = 0
        for start in range(0, len(digests), _STEP):
            for entry in self._ledger.find(digests[start : start + _STEP]).values():
                self._remove(entry)
                forgotten += 1
        self._settle(forgotten)
        return forgotten

    def weigh_afresh(self) -> None:
        """Drop every weight, and learn the kept messages again. Corrections still hold after it."""
        update, state = self._update, self._update.state
        kept = [self._ledger.sample(label, b"", state.ham + state.spam) for label in (HAM, SPAM)]
        corrected = [e for e in chain(*kept) if e.weight >= _UPSET and self._is_judged_right(e)]
        self._ledger.clear_weights()
        update.recount()
        for turn in range(_FRESH_TURNS):
            self._weigh(_interleave(*(_shuffled(each, turn) for each in kept)))
        thresholds.tune(update)
        for entry in corrected:
            if not self._is_judged_right(entry):
                self._insist(entry)
        self._added.clear()

    def _is_judged_right(self, entry: Entry) -> bool:
        return self._verdict(entry) == LABELS[entry.label]

    def _verdict(self, entry: Entry) -> str:
        scorer = self._update.scorer
        score = scorer.scores(scorer.stored_rows([entry])).item()
        return judge(score, self._update.state).label

    def _admit(
        self, lessons: Sequence[Lesson], outcomes: Counter[str], is_alone: bool
    ) -> list[Entry]:
        """Drop what is known already, and take out what is known under the other label."""
        known = self._ledger.find([lesson.digest for lesson in lessons])
        fresh: dict[bytes, Entry] = {}
        now = int(time.time())
        for digest, label, features in lessons:
            entry = Entry(digest, label, 0, now, features)
            before = fresh.get(digest) or known.get(digest)
            is_known = before and before.label == label
            # Teaching one message again is a correction, if the model has since turned against it.
            if is_known and not (is_alone and self._verdict(entry) == LABELS[1 - label]):
                outcomes["known"] += 1
                continue
            if before and digest not in fresh:
                self._remove(before)
            outcomes["moved" if before and not is_known else "learned"] += 1
            fresh[digest] = entry
        for label, count in Counter(entry.label for entry in fresh.values()).items():
            self._update.count(label, count)
        return list(fresh.values())

    def _remove(self, entry: Entry) -> None:
        self._ledger.delete(entry.digest)
        self._update.count(entry.label, -1)
        if entry.weight:
            self._removed += entry.weight
            change = Change(entry.label, -entry.weight, entry.features)
            self._update.scorer.apply([change])
            self._update.changes.append(change)

    def _note_ham(self, fresh: list[Entry]) -> None:
        update = self._update
        ham = [entry for entry in fresh if entry.label == HAM]
        if ham and math.isfinite(update.state.spam_above):
            scores = update.scorer.scores(update.scorer.stored_rows(ham[-thresholds.RECENT :]))
            update.state = thresholds.note_ham(update.state, scores)

    def _rehearsal(self, fresh: list[Entry]) -> list[list[Entry]]:
        """Old messages to check again, or "all ham, then all spam" would end with all spam."""
        state = self._update.state
        if not (state.ham and state.spam):
            return []
        seed = fresh[0].digest[::-1]
        spam = sum(entry.label for entry in fresh)
        ham = len(fresh) - spam
        return [
            self._ledger.sample(HAM, seed, spam + (ham + 1) // 2),
            self._ledger.sample(SPAM, seed, ham + (spam + 1) // 2),
        ]

    def _weigh(self, entries: list[Entry]) -> None:
        """Count each message by how much it surprises the model."""
        for start in range(0, len(entries), _GLANCE):
            some = entries[start : start + _GLANCE]
            rows = self._update.scorer.stored_rows(some)
            for i in (self._margins(rows, some) < _SURE_MARGIN).nonzero()[0].tolist():
                row, entry = rows.row(i), some[i]
                margin = self._margins(row, [entry]).item()
                if margin < _SURE_MARGIN:
                    self._add(row, entry, round(RATE / (1 + math.exp(margin))))

    def _correct(self, entries: list[Entry]) -> None:
        """Make corrections take, without dragging other mail across with them."""
        for _ in range(_CORRECTION_ROUNDS):
            for entry in entries:
                self._insist(entry)
            if not any(self._added[entry.digest] >= _UPSET for entry in entries):
                return
            self._added.clear()
            self._review(KEPT_PER_CLASS, turns=1)
            thresholds.tune(self._update)
        for entry in entries:
            self._insist(entry)

    def _insist(self, entry: Entry) -> None:
        """Add weight until a message is well on its own side."""
        state = self._update.state
        if math.isinf(state.spam_above):
            return
        row = self._update.scorer.stored_rows([entry])
        margin = self._margins(row, [entry]).item()
        if margin > _SURE_MARGIN:
            return  # if it is unsure, that is for lack of ham, which more spam would make worse
        goal = state.spam_above if entry.label == SPAM else -state.ham_below
        # Near copies share only part of the new counts, so a long way needs a wider margin.
        goal += _CORRECTION_MARGIN + max(goal - margin, 0) / 4
        added = 0
        while margin < goal and added < 1 << 24:
            weight = RATE // 8 + added // 2
            self._add(row, entry, weight)
            added += weight
            margin = self._margins(row, [entry]).item()

    def _margins(self, rows: Rows, entries: Sequence[Entry]) -> Array:
        """The log-odds of each message's own label."""
        scores = self._update.scorer.scores(rows)
        margins: Array = scores * np.array([2 * entry.label - 1 for entry in entries])
        return margins

    def _add(self, row: Rows, entry: Entry, weight: int) -> None:
        self._update.scorer.add(row, np.array([entry.label]), np.array([float(weight)]))
        self._update.changes.append(Change(entry.label, weight, entry.features))
        self._added[entry.digest] += weight
        self._ledger.add_weight(entry.digest, weight)

    def _settle(self, messages: int) -> None:
        """Review the weights and set the cut-offs, if enough has changed."""
        removed = self._removed
        if removed and removed >= min(_UPSET, _UNSETTLING_SHARE * self._ledger.total_weight()):
            self.weigh_afresh()
            return
        since = self._update.state.learned_since_tuning + messages
        self._update.state = state = self._update.state._replace(learned_since_tuning=since)
        if messages and thresholds.is_due(state):
            turns = 3 if min(state.ham, state.spam) < _YOUNG else 1
            self._review(min(4 * since, KEPT_PER_CLASS), turns)
            thresholds.tune(self._update)

    def _thin(self, messages: int) -> None:
        """Keep the store small, once in every few hundred messages."""
        total = self._update.state.ham + self._update.state.spam
        if total > KEPT_PER_CLASS and total // 256 != (total - messages) // 256:
            self._ledger.drop_idle_features()

    def _review(self, count: int, turns: int) -> None:
        """Go over both classes together, which evens out the order in which they were learned."""
        state = self._update.state
        if not (state.ham and state.spam):
            return
        for turn in range(turns):
            seed = zlib.crc32(b"%d %d %d" % (state.ham, state.spam, turn)).to_bytes(4)
            samples = (self._ledger.sample(label, seed, count) for label in (HAM, SPAM))
            self._weigh(_interleave(*samples))


def _shuffled(entries: list[Entry], turn: int) -> list[Entry]:
    return sorted(entries, key=lambda entry: entry.digest[turn:])


def _interleave(*lists: list[Entry]) -> list[Entry]:
    """Spread lists evenly through each other. The last list has the last word."""
    placed = [((i + 1) / len(each), e) for each in lists for i, e in enumerate(each)]
    return [entry for _, entry in sorted(placed, key=lambda pair: pair[0])]
