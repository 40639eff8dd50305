"""From messages to verdicts: read them, get the counts that they need, and judge.

SpamAssassin's report is read as the original that it encloses. An imitation could hide its own
text that way, so a report is also spam if it is spam when it is read whole.
"""

from collections import deque
from collections.abc import Iterable, Iterator

from spamnb.features.columns import weigh
from spamnb.features.messages import Message, as_raw, batches
from spamnb.filtering.batch import Batch
from spamnb.filtering.judging import judge
from spamnb.filtering.parallel import ordered_map
from spamnb.filtering.verdict import Verdict
from spamnb.mail.mime import whole_report
from spamnb.raw import Raw
from spamnb.replica.follower import Replica
from spamnb.rows import Array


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
    raws: list[Raw] = []
    for batch in map(Batch, batches(messages)):
        raws += batch.messages
        rows = weigh(*batch.vectors())
        names = users[len(verdicts) : len(verdicts) + len(batch.messages)]
        views = [replica.known_view(name) for name in names]
        with replica.lock:
            if all(view == views[0] for view in views):
                verdicts += judge(views[0], rows, batch)
                continue
            for i, view in enumerate(views):
                verdicts += judge(view, rows.row(i), batch.only(i))
    for i, whole in unjudged_reports(raws, verdicts):
        if (verdict := classify_for_users(replica, [whole], [users[i]])[0]).is_spam:
            verdicts[i] = verdict
    return verdicts


def unjudged_reports(messages: list[Raw], verdicts: list[Verdict]) -> list[tuple[int, bytes]]:
    """The place and the whole of each report whose original is not spam."""
    return [
        (i, whole)
        for i, raw in enumerate(messages)
        if isinstance(raw, bytes) and not verdicts[i].is_spam and (whole := whole_report(raw))
    ]


def _verdicts(
    replica: Replica, user: str, batch: Batch, indptr: Array, columns: Array
) -> list[Verdict]:
    view = replica.view(user, columns if len(batch.messages) == 1 else None, batch.sender_keys)
    rows = weigh(indptr, columns)
    with replica.lock:
        verdicts = judge(view, rows, batch)
    for i, whole in unjudged_reports(batch.messages, verdicts):
        if (verdict := classify(replica, user, whole)).is_spam:
            verdicts[i] = verdict
    return verdicts
