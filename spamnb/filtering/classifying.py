"""From messages to verdicts: read them, get the counts that they need, and judge.

SpamAssassin's report is read as the original that it encloses. An imitation could hide its own
text that way, so a report is also spam if it is spam when it is read whole. A rescue has the
last word, since a report is learned as its original and no lesson could change that second verdict.
"""

from collections import deque
from collections.abc import Iterable, Iterator

from spamnb.features.columns import weigh
from spamnb.features.messages import Message, as_raw, batches
from spamnb.filtering.batch import Batch
from spamnb.filtering.judging import judge
from spamnb.filtering.parallel import ordered_map
from spamnb.filtering.verdict import Verdict
from spamnb.learning.copies import Reach, sketches
from spamnb.mail.mime import whole_report
from spamnb.replica.follower import Replica
from spamnb.replica.view import View
from spamnb.rows import HAM, Array, Rows


def classify(replica: Replica, user: str, message: Message) -> Verdict:
    batch = Batch([as_raw(message)])
    return _verdicts(replica, user, batch, *batch.vectors())[0]


def classify_batches(
    replica: Replica, user: str, messages: Iterable[Message], jobs: int
) -> Iterator[list[Verdict]]:
    waiting: deque[Batch] = deque()

    def noted() -> Iterator[Batch]:
        for batch in map(Batch, batches(messages)):
            waiting.append(batch)
            yield batch

    for vectors in ordered_map(Batch.vectors, noted(), jobs):
        yield _verdicts(replica, user, waiting.popleft(), *vectors)


def classify_for_users(
    replica: Replica, messages: list[Message], users: list[str]
) -> list[Verdict]:
    replica.refresh()
    verdicts: list[Verdict] = []
    reports: list[tuple[int, bytes]] = []
    for batch in map(Batch, batches(messages)):
        rows = weigh(*batch.vectors())
        names = users[len(verdicts) : len(verdicts) + len(batch.messages)]
        views = [replica.known_view(name) for name in names]
        with replica.lock:
            if all(view == views[0] for view in views):
                groups = [(views[0], rows, batch)]
            else:
                groups = [(view, rows.row(i), batch.only(i)) for i, view in enumerate(views)]
            for group in groups:
                found = judge(*group)
                reports += [(len(verdicts) + i, raw) for i, raw in unjudged_reports(*group, found)]
                verdicts += found
    for i, whole in reports:
        if (verdict := classify_for_users(replica, [whole], [users[i]])[0]).is_spam:
            verdicts[i] = verdict
    return verdicts


def unjudged_reports(
    view: View, rows: Rows, batch: Batch, verdicts: list[Verdict]
) -> list[tuple[int, bytes]]:
    """The place and the whole of each report whose original is neither spam nor rescued."""
    return [
        (i, whole)
        for i, raw in enumerate(batch.messages)
        if isinstance(raw, bytes) and not verdicts[i].is_spam and (whole := whole_report(raw))
        if not _is_rescued(view, rows.row(i), batch.only(i))
    ]


def _is_rescued(view: View, row: Rows, message: Batch) -> bool:
    """Whether it was taught alone as ham, or a rescue reaches it."""
    sketch = sketches(row.indptr, row.indices).tobytes()
    for index in (part.corrections for part in (view.own, view.shared) if part):
        itself = index.of_itself(sketch, lambda: message.digest(0))
        if found := itself or index.of_near_copy(sketch, row, 0):
            return found.label == HAM and found.reach != Reach.ORIGINAL
    return False


def _verdicts(
    replica: Replica, user: str, batch: Batch, indptr: Array, columns: Array
) -> list[Verdict]:
    view = replica.view(user, columns if len(batch.messages) == 1 else None, batch.sender_keys)
    rows = weigh(indptr, columns)
    with replica.lock:
        verdicts = judge(view, rows, batch)
        reports = unjudged_reports(view, rows, batch, verdicts)
    for i, whole in reports:
        if (verdict := classify(replica, user, whole)).is_spam:
            verdicts[i] = verdict
    return verdicts
