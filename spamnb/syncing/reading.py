"""Parse each message once, in several processes, into all that a pass needs of it."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple, cast

from spamnb.errors import InputError, cause
from spamnb.features.messages import batches
from spamnb.filtering.lessons import read_lessons
from spamnb.filtering.parallel import ordered_map
from spamnb.raw import Raw
from spamnb.sources.source import Copy
from spamnb.syncing.marks import Mark, mark_of


class Parsed(NamedTuple):
    digest: bytes
    features: bytes
    fields: str
    mark: Mark


def parse_all(
    messages: Iterable[tuple[Copy, bytes]], jobs: int
) -> Iterator[tuple[Copy, Parsed | InputError]]:
    waiting: deque[Copy] = deque()

    def noted() -> Iterator[bytes]:
        for copy, message in messages:
            waiting.append(copy)
            yield message

    for results in ordered_map(_parse, batches(noted()), jobs):
        for result in results:
            yield waiting.popleft(), result


def _parse(batch: list[Raw]) -> list[Parsed | InputError]:
    try:
        marks = map(mark_of, cast(list[bytes], batch))
        return list(map(Parsed, *read_lessons(batch), marks, strict=True))
    except Exception as error:  # whatever is wrong with one message, the others must go on
        if len(batch) == 1:
            return [InputError(cause(error))]
        return [result for message in batch for result in _parse([message])]
