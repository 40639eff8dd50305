"""The dump format: JSON Lines, closed by a checksum. docs/operating.md describes it."""

import base64
import gzip
import hashlib
import json
import math
import zlib
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, BinaryIO, NamedTuple

from spamnb.errors import InputError
from spamnb.store import packing
from spamnb.store.ledger import Ledger
from spamnb.store.records import LABELS, SHARED, Entry, State

_NAME, _VERSION = "spamnb-dump", 1
_MAX_LINE_BYTES = 16 << 20
_PAGE = 500
_SIGNS_OF_DAMAGE = (
    ValueError,
    TypeError,
    KeyError,
    OverflowError,
    RecursionError,
    EOFError,
    gzip.BadGzipFile,
    zlib.error,
    packing.Damaged,
)


class Header(NamedTuple):
    user: str  # the only user in the dump, or SHARED if it holds a whole model
    model: str
    false_positive_rate: float


class Owner(NamedTuple):
    """What follows belongs to this owner."""

    name: str
    state: State


class Bookmarks(NamedTuple):
    source: str
    values: dict[str, str]


Record = Header | Owner | Bookmarks | list[Entry]


def write_dump(ledger: Ledger, shared: State, sink: BinaryIO) -> None:
    """Write the ledger's owner, which for the shared model means everyone."""
    checksum = hashlib.sha256()
    for record in _records(ledger, shared):
        line = json.dumps(record).encode()
        checksum.update(line)
        sink.write(line + b"\n")
    sink.write(json.dumps({"sha256": checksum.hexdigest()}).encode() + b"\n")


def _records(ledger: Ledger, shared: State) -> Iterator[dict[str, object]]:
    header = Header(ledger.owner, shared.model, shared.false_positive_rate)
    yield {"format": _NAME, "version": _VERSION, **header._asdict()}
    if not shared.version:
        return
    for name in [ledger.owner] if ledger.owner else [SHARED, *sorted(ledger.users())]:
        own = ledger.of(name)
        state = own.state()
        is_ready = math.isfinite(state.spam_above)
        yield {
            "owner": name,
            "cutoffs": [state.ham_below, state.spam_above] if is_ready else None,
            "learned_since_tuning": state.learned_since_tuning,
            "recent_ham": _text(state.recent_ham),
        }
        for page in own.pages():
            for entry in page:
                yield entry._asdict() | {
                    "digest": entry.digest.hex(),
                    "label": LABELS[entry.label],
                    "features": _text(entry.features),
                }
        for source in sorted(own.bookmark_sources()):
            pairs = iter(sorted(own.bookmarks(source).items()))
            while values := dict(islice(pairs, _PAGE)):
                yield {"source": source, "bookmarks": values}


def read_dump(source: BinaryIO) -> Iterator[Record]:
    """From a file's start: the header, then each owner's records. Only the end proves it whole."""
    source.seek(0)
    is_gzipped = source.read(2) == b"\x1f\x8b"
    source.seek(0)
    stream = gzip.GzipFile(fileobj=source, mode="rb") if is_gzipped else source
    lines = iter(lambda: stream.readline(_MAX_LINE_BYTES), b"")
    try:
        yield from _parse(lines)
    except InputError:
        raise
    except _SIGNS_OF_DAMAGE as error:
        raise InputError("the dump is cut short or damaged") from error


def _parse(raw_lines: Iterable[bytes]) -> Iterator[Record]:
    # An editor or a Windows copy may have added a byte order mark, CRs or blank lines.
    lines = filter(None, (line.removeprefix(b"\xef\xbb\xbf").strip() for line in raw_lines))
    first = next(lines, b"")
    yield _header(first)
    checksum = hashlib.sha256(first)
    page: list[Entry] = []
    for number, line in enumerate(lines):
        record = _typed(json.loads(line), dict)
        if page and ("digest" not in record or len(page) == _PAGE):
            packing.check_columns([entry.features for entry in page if entry.features])
            yield page
            page = []
        if "sha256" in record:
            if record["sha256"] != checksum.hexdigest() or next(lines, None):
                raise InputError("the dump is damaged: its checksum is wrong")
            return
        checksum.update(line)
        if "owner" in record or not number:
            yield _owner(record)
        elif "digest" in record:
            page.append(_entry(record))
        else:
            values = {key: _typed(v, str) for key, v in _typed(record["bookmarks"], dict).items()}
            yield Bookmarks(_typed(record["source"], str), values)
    raise InputError("the dump is cut short: its last line is missing")


def _header(line: bytes) -> Header:
    if _NAME.encode() not in line[:100] or (record := json.loads(line))["format"] != _NAME:
        raise InputError("this is not a dump made by 'spamnb dump'")
    if record["version"] != _VERSION:
        raise InputError("the dump is from a newer release; upgrade spamnb to restore it")
    rate = _typed(record["false_positive_rate"], float)
    return Header(_typed(record["user"], str), _typed(record["model"], str), rate)


def _owner(record: dict[str, Any]) -> Owner:
    ham_below, spam_above = map(float, record["cutoffs"] or (-math.inf, math.inf))
    recent_ham = base64.b64decode(record["recent_ham"], validate=True)
    if len(recent_ham) % 4 or not ham_below <= spam_above:
        raise ValueError
    state = State(
        ham_below=ham_below,
        spam_above=spam_above,
        learned_since_tuning=_count(record["learned_since_tuning"]),
        recent_ham=recent_ham,
    )
    return Owner(_typed(record["owner"], str), state)


def _entry(record: dict[str, Any]) -> Entry:
    entry = Entry(
        bytes.fromhex(record["digest"]),
        LABELS.index(record["label"]),
        _count(record["weight"]),
        _count(record["learned"]),
        base64.b64decode(record["features"], validate=True),
    )
    if entry.weight and not entry.features:
        raise ValueError
    return entry


def _typed(value: Any, kind: type) -> Any:
    if not isinstance(value, kind):
        raise TypeError
    return value


def _count(value: Any) -> int:
    if not 0 <= _typed(value, int) < 1 << 40:
        raise ValueError
    return int(value)


def _text(data: bytes) -> str:
    return base64.b64encode(data).decode()
