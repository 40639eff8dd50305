"""Good mail that spam imitates, such as a bank's notice and the phishing that copies it.

The two share nearly all of their features, so no weights can keep them apart, and the good mail
would follow the spam into Junk. It is therefore remembered as a rescue is, but it decides only near
copies from its own sender. Originals follow from the ledger, so they are worked out anew each time.
"""

from collections import Counter
from collections.abc import Iterator
from itertools import batched, islice

import numpy as np

from spamnb import limits
from spamnb.learning import copies
from spamnb.learning.copies import Reach
from spamnb.learning.examples import PAGE
from spamnb.replica.corrections import Corrections, remembered, sender_of
from spamnb.replica.stored import rows_of
from spamnb.rows import HAM, SPAM, Array
from spamnb.store.ledger import WITH_FEATURES, Ledger
from spamnb.store.packing import unpack_columns
from spamnb.store.records import Correction, Entry, Origin

# With so much spam, a sender is no longer good. Less may be a slip.
_NO_SLIP = 2


def review(ledger: Ledger, known: Corrections) -> list[Correction]:
    """The changes that bring the originals among an owner's corrections up to date."""
    wanted = {each.digest: each for each in islice(_originals(ledger), limits.ORIGINALS)}
    changes = [each for digest, each in wanted.items() if known.by_digest.get(digest) != each]
    gone = sorted(known.originals - wanted.keys())
    return changes + [Correction(digest, HAM, Reach.FORGOTTEN) for digest in gone]


def may_end(known: Corrections, fresh: list[Entry]) -> bool:
    """Whether any of these is spam from the sender of an original."""
    senders = {sender_of(e.features) for e in fresh if known.originals and e.label == SPAM}
    return bool(senders) and any(
        sender_of(known.by_digest[digest].features) in senders for digest in known.originals
    )


def message_digests(ledger: Ledger) -> set[bytes]:
    """The messages that are originals now."""
    return {each.digest[::-1] for each in ledger.corrections() if each.reach == Reach.ORIGINAL}


def _originals(ledger: Ledger) -> Iterator[Correction]:
    """The newest first, and one for each set of near copies."""
    chosen = Corrections()
    for entry in reversed([*_imitated(ledger)]):
        # Under a digest of its own, so as not to replace what is remembered of the message itself.
        renamed = entry._replace(digest=entry.digest[::-1])
        original = remembered(renamed, Reach.ORIGINAL, entry.features_version)
        if not chosen.of_near_copy(original.sketch, rows_of([entry.features]), 0):
            chosen.apply([original])
            yield original


def _imitated(ledger: Ledger) -> Iterator[Entry]:
    """Ham from good senders of which a near copy counts as spam, the oldest first."""
    reported: Counter[bytes] = Counter()
    counted: list[Entry] = []
    for spam in ledger.pages(f"{WITH_FEATURES} AND label = {SPAM}"):
        reported.update(sender_of(entry.features) for entry in spam if not _is_forged(entry))
        counted += [entry for entry in spam if entry.weight]
    if not counted:
        return
    counted_sketches = _sketches(counted)
    for ham in ledger.pages(f"{WITH_FEATURES} AND label = {HAM}"):
        for i, j in sorted(copies.likeliest(_sketches(ham), counted_sketches).items()):
            sender = sender_of(ham[i].features)
            if sender and reported[sender] < _NO_SLIP:
                pair = rows_of([ham[i].features, counted[j].features])
                if copies.cosine(pair.row(0), pair.row(1)) >= copies.NEAR:
                    yield ham[i]


def _is_forged(spam: Entry) -> bool:
    """Mail that failed authentication says nothing of the sender that it names."""
    return bool(spam.domain) or spam.origin in (Origin.FAILED_VOTE, Origin.AGREED_FAILED)


def _sketches(entries: list[Entry]) -> Array:
    pages = batched((entry.features for entry in entries), PAGE, strict=False)
    return np.concatenate([copies.sketches(*unpack_columns(page)) for page in pages])
