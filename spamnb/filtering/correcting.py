"""What is remembered of a message that is taught alone."""

import numpy as np

from spamnb import limits
from spamnb.filtering.verdict import Verdict
from spamnb.learning import copies
from spamnb.learning.copies import Reach
from spamnb.replica.corrections import Corrections, sender_of
from spamnb.replica.stored import rows_of
from spamnb.replica.view import View
from spamnb.rows import HAM, LABELS, SPAM, Rows
from spamnb.store.ledger import WITH_FEATURES, Ledger
from spamnb.store.packing import unpack_columns
from spamnb.store.records import SHARED, Correction, Entry, Lesson


def reach_of(
    lesson: Lesson, before: Verdict, view: View, ledger: Ledger, *, has_failed: bool
) -> Reach:
    """`before` is the message's verdict before this lesson."""
    if has_failed and lesson.label == SPAM and view.is_ready:
        # A result that may be another server's is believed only where it spares mail.
        may_be_disputed = not view.settings.authserv_id and before.label != "spam"
        if may_be_disputed and _reach_of_report(lesson, before, view, ledger) == Reach.DISPUTED:
            return Reach.DISPUTED
        return Reach.FAILED_COPIES
    if before.label == LABELS[lesson.label] or not view.is_ready:
        return Reach.ITSELF
    if lesson.label == HAM:
        return Reach.NEAR_COPIES
    return _reach_of_report(lesson, before, view, ledger)


def forgotten(digest: bytes) -> Correction:
    return Correction(digest, HAM, Reach.FORGOTTEN)


def to_make_room(corrections: Corrections, ledger: Ledger) -> list[Correction]:
    """What must be forgotten so that one more fits. Agreed lessons and originals do not count."""
    known = corrections.by_digest
    if len(known) >= limits.CORRECTIONS and (apart := ledger.agreed() | corrections.originals):
        known = {digest: each for digest, each in known.items() if digest not in apart}
    if len(known) < limits.CORRECTIONS:
        return []
    oldest = zip(known.values(), range(limits.CORRECTIONS // 2), strict=False)
    plain = (each.digest for each, _ in oldest if each.reach == Reach.ITSELF)
    return [forgotten(next(plain, next(iter(known))))]


def _reach_of_report(lesson: Lesson, before: Verdict, view: View, ledger: Ledger) -> Reach:
    row = rows_of([lesson.features])
    own = [each for each in _near_copies(row, ledger) if each.digest != lesson.digest]
    shared = _near_copies(row, ledger.of(SHARED)) if view.own else []
    # Imitations of a sender's good mail are no reason to believe a report of the real thing.
    sender = sender_of(lesson.features)
    if any(each.label == HAM and sender_of(each.features) == sender for each in own):
        own = [each for each in own if sender_of(each.features) == sender]
    taught_alone = [each.label for each in own if each.digest in view.top.corrections.by_digest]
    stored = [each.label for each in shared + own]
    return copies.reach_of_report(stored, taught_alone, before.score, view.top.owner.noise)


def _near_copies(row: Rows, ledger: Ledger) -> list[Entry]:
    sketched = copies.sketched_columns(copies.sketches(row.indptr, row.indices).tobytes())
    found = []
    for page in ledger.pages(WITH_FEATURES):
        sketches = copies.sketches(*unpack_columns([entry.features for entry in page]))
        shared = np.isin(sketches, sketched, kind="sort").sum(axis=1)
        for i in np.flatnonzero(shared >= copies.shared_needed(len(sketched))).tolist():
            if copies.cosine(row, rows_of([page[i].features])) >= copies.NEAR:
                found.append(page[i])
    return found
