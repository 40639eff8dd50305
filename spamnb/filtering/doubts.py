"""Find learned messages whose label looks wrong."""

from collections.abc import Iterator
from itertools import batched
from typing import NamedTuple

from spamnb.filtering.verdict import probability_of
from spamnb.learning.examples import margins
from spamnb.learning.weights import DOUBT
from spamnb.replica.follower import Replica
from spamnb.replica.stored import examples_of
from spamnb.rows import LABELS
from spamnb.store.records import Lesson

_PAGE = 500


class Doubt(NamedTuple):
    position: int  # among the messages that were given, from 0
    label: str  # the one that it was learned under
    probability: float  # of spam, by all the other mail
    score: float  # its log-odds


def find_doubts(replica: Replica, user: str, given: Iterator[Lesson]) -> list[Doubt]:
    doubts: list[Doubt] = []
    for page in batched(enumerate(given), _PAGE, strict=False):
        with replica.store.transaction() as (ledger, _):
            scorer = replica.follow(user).scorer()
            stored = ledger.of(user).find([lesson.digest for _, lesson in page])
            known = {
                position: entry._replace(features=entry.features or lesson.features)
                for position, lesson in page
                if (entry := stored.get(lesson.digest))
            }
            examples = examples_of(list(known.values()))
            scores = examples.left_out_scores(scorer)
        is_doubted = margins(scores, examples.labels) < -DOUBT
        for (position, entry), score, doubted in zip(
            known.items(), scores, is_doubted, strict=True
        ):
            if doubted:
                doubts.append(
                    Doubt(position, LABELS[entry.label], probability_of(score), float(score))
                )
    return sorted(doubts, key=lambda doubt: -abs(doubt.score))
