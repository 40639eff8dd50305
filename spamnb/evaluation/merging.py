"""Merge mailboxes into the order in which their mail arrived."""

import pickle
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC
from email.utils import parsedate_to_datetime

from spamnb.mail.headers import content_start, split
from spamnb.raw import Raw
from spamnb.sources.mailboxes import Item


def merge_by_date(mailboxes: Iterable[Iterable[Item]]) -> Iterator[Item]:
    """Oldest first. The mail waits in a private, nameless file, as it may not fit in memory."""
    with tempfile.TemporaryFile() as spool:
        folders: dict[tuple[int, str | None], list[tuple[int, float | None]]] = defaultdict(list)
        for number, mailbox in enumerate(mailboxes):
            for item in mailbox:
                folders[number, item.folder].append((spool.tell(), arrival_time(item.message)))
                pickle.dump(item, spool)
        dated: list[tuple[float, float, int]] = []
        undated: list[Sequence[int]] = []
        for arrivals in folders.values():
            offsets, times = zip(*arrivals, strict=True)
            if filled := _filled_from_neighbours(times):
                # The place within its folder breaks ties, so that one label does not go first.
                dated += zip(filled, _places(len(offsets)), offsets, strict=True)
            else:
                undated.append(offsets)
        for offset in _spread_evenly([[offset for *_, offset in sorted(dated)], *undated]):
            spool.seek(offset)
            yield pickle.load(spool)


def arrival_time(message: Raw) -> float | None:
    """The time of the last delivery hop, else of the Date field, which spam often forges."""
    if not isinstance(message, bytes):
        return None
    headers, _ = split(message, content_start(message), len(message))
    fields = zip(headers.names, headers.values, strict=True)
    # Each server adds its field on top. The lower ones may be the sender's invention.
    hops = [value.rpartition(";")[2] for name, value in fields if name == "received:"]
    for text in [*hops, headers.first.get("date:", "")]:
        try:
            moment = parsedate_to_datetime(text)
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        except ValueError, OverflowError:
            continue
    return None


def _filled_from_neighbours(times: Sequence[float | None]) -> list[float]:
    """Each gap takes the time before it, or else the first one. Empty if there is none at all."""
    last = next((time for time in times if time is not None), None)
    if last is None:
        return []
    filled = []
    for time in times:
        last = last if time is None else time
        filled.append(last)
    return filled


def _spread_evenly(sequences: list[Sequence[int]]) -> list[int]:
    """Interleave the sequences so that each spans the whole result."""
    placed = (pair for one in sequences for pair in zip(_places(len(one)), one, strict=True))
    return [offset for _, offset in sorted(placed)]


def _places(count: int) -> list[float]:
    """Evenly spaced fractions between 0 and 1."""
    return [(index + 0.5) / count for index in range(count)]
