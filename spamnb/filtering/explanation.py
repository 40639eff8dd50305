"""Why a message got its score."""

from typing import NamedTuple

import numpy as np

from spamnb.counts.scorer import Scorer
from spamnb.errors import printable
from spamnb.features.columns import distinct, group_numbers, weigh
from spamnb.features.groups import GROUPS
from spamnb.features.messages import Message, as_raw, features_of
from spamnb.filtering.batch import Batch
from spamnb.filtering.classifying import unjudged_reports
from spamnb.filtering.judging import judge
from spamnb.filtering.verdict import Verdict
from spamnb.replica.follower import Replica
from spamnb.rows import Rows

_REASONS = {
    "allowed": "its sender is allowed",
    "blocked": "its sender is blocked",
    "correspondent": "you have written to its sender",
    "rescued": "you rescued mail from its sender",
    "reply": "it answers a message that you sent",
}


class Clue(NamedTuple):
    text: str
    share: float  # of the score: above 0 speaks for spam


class _Parts(NamedTuple):
    verdict: Verdict
    clues: list[Clue]
    remainder: float


class Explanation(_Parts):
    """The clues' shares and the remainder add up to the verdict's score. So do the `groups`."""

    groups: dict[str, float]  # not a field, since programs unpack the other three


def explain(replica: Replica, user: str, message: Message, top: int) -> Explanation:
    batch = Batch([as_raw(message)])
    features = features_of(batch.messages, is_spelled=True)
    row, spellings = weigh(*distinct(features)), features.spellings()
    view = replica.view(user, row.indices, batch.sender_keys)
    with replica.lock:
        (verdict,) = judge(view, row, batch)
        explanation = _explanation(verdict, view.scorer(), row, spellings, top)
        reports = unjudged_reports(view, row, batch, [verdict])
    for _, whole in reports:
        if (of_whole := explain(replica, user, whole, top)).verdict.is_spam:
            return of_whole
    return explanation


def _explanation(
    verdict: Verdict, scorer: Scorer, row: Rows, spellings: dict[int, str], top: int
) -> Explanation:
    counted, shares = scorer.scores(row).item(), scorer.shares(row)
    is_known = scorer.cells(row.indices).any(axis=0) & (shares != 0)
    known = zip(row.indices[is_known].tolist(), shares[is_known].tolist(), strict=True)
    clues = [Clue(printable(spellings[column]), share) for column, share in known]
    clues.sort(key=lambda clue: -abs(clue.share))
    by_group = np.bincount(group_numbers(row.indices), shares, len(GROUPS)).tolist()
    groups = {group.name: share for group, share in zip(GROUPS, by_group, strict=True) if share}
    if scorer.kind.counts_absence:
        groups["absent"] = counted - sum(by_group)
    moved = verdict.score - counted
    if verdict.reason:
        clues.insert(0, Clue(f"({_REASONS[verdict.reason]})", moved))
        groups["known sender"] = moved
    elif moved:
        clues.insert(0, Clue(f"(it or a near copy was taught as {verdict.label})", moved))
        groups["taught"] = moved
    remainder = verdict.score - sum(clue.share for clue in clues[:top])
    explanation = Explanation(verdict, clues[:top], remainder)
    explanation.groups = groups
    return explanation
