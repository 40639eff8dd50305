"""Learn and forget one owner's messages, within one transaction."""

import math
import time
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spamnb.counts.hashed import Counts, SortedCounts, TableCounts
from spamnb.counts.scorer import Scorer
from spamnb.features.groups import FEATURES_VERSION
from spamnb.filtering import authserv_tally, correcting, cutoff_fitting, originals, refitting
from spamnb.filtering.ballots import Ballots, origin_of
from spamnb.filtering.judging import judge
from spamnb.filtering.sender_changes import SenderChanges
from spamnb.learning import schedule, weights
from spamnb.learning.copies import WITHOUT_WEIGHT, Reach
from spamnb.mail.headers import Headers
from spamnb.replica.corrections import remembered, sender_of
from spamnb.replica.stored import count, examples_of, rows_of
from spamnb.replica.view import View
from spamnb.replica.writer import Transaction
from spamnb.rows import HAM, LABELS, SPAM
from spamnb.store.ledger import COUNTED, WITH_FEATURES, learned_before
from spamnb.store.records import Change, Correction, Entry, Lesson, Origin

# For more messages than this, a draft with room for every column is worth setting up.
_FEW = 16
_MAX_REHEARSED = 1000
_LESSONS_BETWEEN_THINNINGS = 256


class _Outcomes(NamedTuple):
    learned: int = 0
    moved: int = 0  # known before under the other label
    known: int = 0


class Tally(_Outcomes):
    """What became of the messages given to `learn_many`."""

    # How many agreed lessons the shared model gained by them, or below 0, lost. It is not a field,
    # since programs unpack the other three.
    shared: int = 0


class _Taught(NamedTuple):
    """A lesson, as `judge` needs it."""

    lesson: Lesson

    def digest(self, i: int) -> bytes:
        return self.lesson.digest

    def headers(self, i: int) -> Headers:
        return Headers(self.lesson.fields)


class Trainer:
    """Learn, forget or expire once, have the `ballots` reviewed, and `finish`."""

    def __init__(self, transaction: Transaction, view: View, name: str, size: int) -> None:
        self._transaction, self._view = transaction, view
        self._ledger = transaction.ledger.of(name)
        self._owner = view.top.owner
        self._remembered = view.top.corrections.by_digest
        self._size = size
        self._draft: Counts | None = None  # made when something is counted
        self._changes: list[Change] = []
        self._corrections: dict[bytes, Correction] = {}
        self._originals_may_change = False
        self._senders = SenderChanges(transaction, view, name)
        self.ballots = Ballots(transaction)

    def learn(self, lessons: Sequence[Lesson]) -> Tally:
        outcomes: Counter[str] = Counter()
        stored = self._ledger.find([lesson.digest for lesson in lessons])
        fresh: dict[bytes, Lesson] = {}
        for lesson in lessons:
            before = fresh.get(lesson.digest) or stored.get(lesson.digest)
            if before and before.label == lesson.label:
                outcomes["known"] += 1
            else:
                outcomes["moved" if before else "learned"] += 1
                fresh[lesson.digest] = lesson
        self._remove([stored.pop(digest) for digest in fresh if digest in stored])
        self._refresh(stored, lessons)
        added = self._add(list(fresh.values()))
        self._originals_may_change |= any(e.weight and sender_of(e.features) for e in added)
        return Tally(**outcomes)

    def learn_alone(self, lesson: Lesson) -> Tally:
        """Also remember the message, so that it gets this label at once and keeps it."""
        view, digest = self._view, lesson.digest
        (verdict,) = judge(view, rows_of([lesson.features]), _Taught(lesson), by_sender=False)
        stored = self._ledger.find([digest])
        is_known = digest in stored and stored[digest].label == lesson.label
        is_settled = verdict.label == LABELS[lesson.label] or not view.is_ready
        is_needless = is_known and is_settled and not self._is_overruled(lesson)
        if is_needless and not self._is_first_vote(stored[digest]):
            self._refresh(stored, [lesson])
            if lesson.label == SPAM:  # its sender may have gained trust since
                self._senders.learn([lesson])
            return Tally(known=1)
        has_failed = self._senders.has_failed(lesson)
        reach = correcting.reach_of(lesson, verdict, view, self._ledger, has_failed=has_failed)
        correction = remembered(lesson, reach, FEATURES_VERSION)
        self._remove(list(stored.values()))
        if lesson.label == HAM and (stored or not is_settled) and not is_needless:
            self._senders.rescue(lesson)
        is_new = digest not in self._remembered
        room = correcting.to_make_room(view.top.corrections, self._ledger) if is_new else []
        self._corrections |= {each.digest: each for each in (*room, correction)}
        self._add([lesson], origin_of(lesson, has_failed=has_failed))
        is_report = lesson.label == SPAM and not is_settled
        self._originals_may_change |= is_report and bool(sender_of(lesson.features))
        if is_known:  # it is news only if the model had turned against it
            return Tally(known=1) if is_needless or verdict.label == "unsure" else Tally(learned=1)
        return Tally(moved=1) if stored else Tally(learned=1)

    def adopt(self, vote: Entry) -> None:
        """Learn what users agree on. It has no header, so it teaches nothing about its sender."""
        lesson = Lesson(vote.digest, vote.label, vote.features)
        has_failed = vote.origin == Origin.FAILED_VOTE
        reach = Reach.FAILED_COPIES if has_failed else Reach.NEAR_COPIES
        self._corrections[lesson.digest] = remembered(lesson, reach, vote.features_version)
        origin = Origin.AGREED_FAILED if has_failed else Origin.AGREED
        self._add([lesson], origin, vote.features_version)

    def forget(self, digests: Sequence[bytes]) -> int:
        self._remove(stored := list(self._ledger.find(digests).values()))
        return len(stored)

    def expire(self, before: int) -> int:
        """Forget all mail and senders from before a time. Most such mail need not be read."""
        ledger, is_old = self._ledger, learned_before(before)
        self._senders.expire(before)
        # What has weight or is indexed must be taken out of more than the ledger.
        is_counted = WITH_FEATURES if self.ballots.is_on else COUNTED
        counted = [entry for page in ledger.pages(f"{is_old} AND {is_counted}") for entry in page]
        self.ballots.remove(ledger.name, counted)
        self._count(counted, -1)
        ham, spam = ledger.count(is_old)
        ledger.delete_all(is_old)
        self._note_numbers(ham, spam, -1)
        taught = self._remembered.keys() - self._view.top.corrections.originals
        gone = taught - ledger.ids([*taught]).keys()
        self._corrections |= {digest: correcting.forgotten(digest) for digest in sorted(gone)}
        return ham + spam

    def finish(self, *, is_alone: bool) -> bool:
        """Store all this. True means that the caller must now see to a refit."""
        must_refit = self._store_counts(is_alone)
        self._senders.store()
        return must_refit

    def _store_counts(self, is_alone: bool) -> bool:
        first, owner = self._view.top.owner, self._owner
        is_due = refitting.is_due(owner, self._view)
        must_refit = is_due and not (is_alone and owner.change < owner.next_refit_after)
        if owner == first and not (self._corrections or self._changes):
            return must_refit
        if must_refit:
            owner = owner._replace(next_refit_after=owner.change + schedule.RETRY_CHANGE)
        scorer = self._scorer()
        # Without new counts, the old cut-offs hold until the refit.
        can_wait = must_refit and not (self._changes or is_alone)
        between = schedule.lessons_between_cutoffs(owner.ham, owner.spam)
        is_upset = any(c.weight < 0 or math.isinf(owner.spam_above) for c in self._changes)
        if (owner.lessons_since_cutoffs >= between or is_upset) and not can_wait:
            owner = cutoff_fitting.with_cutoffs(owner, self._view, scorer, self._ledger)
        then, now = (
            (each.ham + each.spam) // _LESSONS_BETWEEN_THINNINGS for each in (first, owner)
        )
        if now > then and not is_due:
            refitting.thin(self._ledger, owner, self._transaction.settings)
        corrections = list(self._corrections.values())
        if self._originals_may_change:
            corrections += originals.review(self._ledger, self._view.top.corrections)
        self._transaction.log(self._ledger.name, owner, self._changes, corrections)
        return must_refit

    def _scorer(self) -> Scorer:
        return self._view.scorer(self._owner)._replace(draft=self._draft)

    def _open_draft(self) -> Counts:
        self._draft = self._draft or (SortedCounts() if self._size <= _FEW else TableCounts())
        return self._draft

    def _add(
        self, lessons: Sequence[Lesson], origin: int = Origin.BULK, features_version: int = 0
    ) -> list[Entry]:
        """The lessons were read just now, unless a `features_version` is given."""
        now, origin, version = int(time.time()), int(origin), features_version or FEATURES_VERSION
        domain_of = self._senders.domain_of
        fresh = [
            Entry(e.digest, e.label, 0, now, e.features, version, 0, domain_of(e), origin)
            for e in lessons
        ]
        self._senders.learn(lessons)
        tally = authserv_tally.tallied(self._owner.authserv_tally, lessons)
        self._owner = self._owner._replace(authserv_tally=tally)
        self._note(fresh, +1)
        awaits_refit = len(fresh) > 1 and refitting.is_due(self._owner, self._view)
        if fresh and cutoff_fitting.totals(self._owner, self._view)[SPAM] and not awaits_refit:
            fresh = self._weighed(fresh)
        self._ledger.insert(fresh)
        self.ballots.add(self._ledger.name, fresh)
        self._originals_may_change |= originals.may_end(self._view.top.corrections, fresh)
        return fresh

    def _weighed(self, fresh: list[Entry]) -> list[Entry]:
        """Weigh new messages among stored ones, or a run of one class would tilt the model."""
        seed, size = fresh[0].digest[::-1], min(weights.REHEARSED * len(fresh), _MAX_REHEARSED)
        old = [entry for label in (HAM, SPAM) for entry in self._ledger.sample(label, seed, size)]
        before = old + fresh
        order = refitting.shuffled(before, 1) if len(fresh) > 1 else np.arange(len(before))
        imitations = self._ledger.imitations(before, fresh)
        digests = [before[i].digest for i in order.tolist()]
        order = order[[not (self._is_disputed(each) or each in imitations) for each in digests]]
        examples = examples_of(before)
        rule = weights.rule_for(self._owner.noise, cutoff_fitting.totals(self._owner, self._view))
        self._open_draft()
        doubts = weights.visit(self._scorer(), examples, order, rule)
        after = refitting.reweighed(before, examples, doubts)
        for was, entry in zip(before, after, strict=True):
            if entry.weight > was.weight:
                self._changes.append(Change(entry.label, entry.weight - was.weight, entry.features))
        self._ledger.reweigh(new for was, new in zip(old, after, strict=False) if new != was)
        return after[len(old) :]

    def _is_overruled(self, lesson: Lesson) -> bool:
        if not self._view.senders():
            return False
        (verdict,) = judge(self._view, rows_of([lesson.features]), _Taught(lesson))
        return bool(verdict.reason) and verdict.label != LABELS[lesson.label]

    def _is_first_vote(self, stored: Entry) -> bool:
        """Whether teaching it alone says more than was said, though its label stays."""
        return self.ballots.is_on and stored.origin == Origin.BULK

    def _is_disputed(self, digest: bytes) -> bool:
        correction = self._corrections.get(digest) or self._remembered.get(digest)
        return bool(correction and correction.reach in WITHOUT_WEIGHT)

    def _remove(self, stored: Sequence[Entry]) -> None:
        if not stored:
            return
        self.ballots.remove(self._ledger.name, stored)
        self._ledger.delete(entry.digest for entry in stored)
        self._senders.forget(stored)
        self._note(stored, -1)
        self._count(stored, -1)
        for entry in stored:
            if entry.digest in self._remembered or entry.digest in self._corrections:
                self._corrections[entry.digest] = correcting.forgotten(entry.digest)

    def _refresh(self, stored: dict[bytes, Entry], lessons: Sequence[Lesson]) -> None:
        """Replace the features that another version read."""
        for lesson in lessons:
            if lesson.digest in stored and lesson.digest in self._view.top.corrections.stale:
                reach = self._remembered[lesson.digest].reach
                self._corrections[lesson.digest] = remembered(lesson, reach, FEATURES_VERSION)
        stale = [
            e for e in stored.values() if e.features and e.features_version != FEATURES_VERSION
        ]
        if not stale:
            return
        features = {lesson.digest: lesson.features for lesson in lessons}
        current = [
            entry._replace(features=features[entry.digest], features_version=FEATURES_VERSION)
            for entry in stale
        ]
        self.ballots.remove(self._ledger.name, stale)
        self._ledger.replace_features(current)
        self.ballots.add(self._ledger.name, current)
        self._count(stale, -1)
        self._count(current, +1)
        self._note(current, 0)

    def _count(self, stored: Sequence[Entry], sign: int) -> None:
        changes = [Change(e.label, sign * e.weight, e.features) for e in stored if e.weight]
        count(self._scorer().kind, self._open_draft(), changes)
        self._changes += changes

    def _note(self, entries: Sequence[Entry], sign: int) -> None:
        spam = sum(entry.label for entry in entries)
        self._note_numbers(len(entries) - spam, spam, sign)

    def _note_numbers(self, ham: int, spam: int, sign: int) -> None:
        """Record that messages were added (+1), removed (-1) or read again (0)."""
        owner = self._owner
        self._originals_may_change |= sign <= 0 and bool(self._view.top.corrections.originals)
        change_of = schedule.change_by_adding if sign > 0 else schedule.change_by_removing
        self._owner = owner._replace(
            ham=owner.ham + sign * ham,
            spam=owner.spam + sign * spam,
            change=owner.change + change_of(owner.ham, ham) + change_of(owner.spam, spam),
            lessons_since_cutoffs=owner.lessons_since_cutoffs + ham + spam,
        )
