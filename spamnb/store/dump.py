"""The dump format: JSON Lines, closed by a checksum. docs/operating.md describes it."""

import base64
import gzip
import hashlib
import json
import math
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import groupby, islice
from typing import Any, BinaryIO, NamedTuple

from spamnb.errors import InputError
from spamnb.store import packing
from spamnb.store.ledger import Ledger
from spamnb.store.records import LABELS, SHARED, Entry, State

_NAME, _VERSION = "spamnb-dump", 1
_MAX_LINE_BYTES = 16 << 20
_PAGE = 500
_DIGEST_BYTES = 16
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
    name: str
    state: State


class Bookmarks(NamedTuple):
    source: str
    values: dict[str, str]


class Piece(NamedTuple):
    """Some of what an owner has. Each owner's first piece is empty."""

    owner: Owner
    content: Bookmarks | list[Entry] | None = None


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
            "recent_ham": _base64(state.recent_ham),
        }
        for page in own.pages():
            _check_features(page)  # or the damage would show only when the backup is needed
            for entry in page:
                yield entry._asdict() | {
                    "digest": entry.digest.hex(),
                    "label": LABELS[entry.label],
                    "features": _base64(entry.features),
                }
        for source in sorted(own.bookmark_sources()):
            pairs = iter(sorted(own.bookmarks(source).items()))
            while values := dict(islice(pairs, _PAGE)):
                yield {"source": source, "bookmarks": values}


def read_dump(source: BinaryIO) -> tuple[Header, Iterator[Piece]]:
    """Read from a file's start. Only reaching the last piece proves the dump whole."""
    lines = _lines(source)
    with _refusing_damage():
        first = next(lines, b"")
        header = _header(first)
    return header, _pieces(header, _verified(first, lines))


@contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except _SIGNS_OF_DAMAGE as error:
        raise InputError("the dump is cut short or damaged") from error


def _lines(source: BinaryIO) -> Iterator[bytes]:
    source.seek(0)
    is_gzipped = source.read(2) == b"\x1f\x8b"
    source.seek(0)
    stream = gzip.GzipFile(fileobj=source, mode="rb") if is_gzipped else source
    while raw := stream.readline(_MAX_LINE_BYTES):
        # An editor or a Windows copy may have added a byte order mark, CRs or blank lines.
        if line := raw.removeprefix(b"\xef\xbb\xbf").strip():
            yield line


def _verified(first: bytes, lines: Iterator[bytes]) -> Iterator[dict[str, Any]]:
    """The records between the header and the checksum."""
    checksum = hashlib.sha256(first)
    for line in lines:
        record = _typed(json.loads(line), dict)
        if "sha256" in record:
            if record["sha256"] != checksum.hexdigest():
                raise InputError("the dump is damaged: its checksum is wrong")
            if next(lines, None):
                raise InputError("the dump goes on after its checksum; restore one dump at a time")
            return
        checksum.update(line)
        yield record
    raise InputError("the dump is cut short: its last line is missing")


def _pieces(header: Header, records: Iterable[dict[str, Any]]) -> Iterator[Piece]:
    owner = None
    with _refusing_damage():
        for is_message, run in groupby(records, lambda record: "digest" in record):
            while owner and is_message and (page := list(map(_entry, islice(run, _PAGE)))):
                _check_features(page)
                yield Piece(owner, page)
            for record in run:
                if owner and "bookmarks" in record:
                    yield Piece(owner, _bookmarks(record))
                    continue
                owner = _owner(record)
                if header.user and owner.name != header.user:
                    raise ValueError
                yield Piece(owner)


def _header(line: bytes) -> Header:
    if _NAME.encode() not in line[:100] or (record := json.loads(line))["format"] != _NAME:
        raise InputError("this is not a dump made by 'spamnb dump'")
    if _count(record["version"]) > _VERSION:
        raise InputError("the dump is from a newer release; upgrade spamnb to restore it")
    if record["version"] != _VERSION:
        raise ValueError
    rate = _typed(record["false_positive_rate"], float)
    return Header(_string(record["user"]), _string(record["model"]), rate)


def _owner(record: dict[str, Any]) -> Owner:
    recent_ham = base64.b64decode(record["recent_ham"], validate=True)
    if len(recent_ham) % 4:
        raise ValueError
    state = State(
        learned_since_tuning=_count(record["learned_since_tuning"]), recent_ham=recent_ham
    )
    if record["cutoffs"] is not None:
        ham_below, spam_above = map(float, _typed(record["cutoffs"], list))
        if not -math.inf < ham_below <= spam_above < math.inf:
            raise ValueError
        state = state._replace(ham_below=ham_below, spam_above=spam_above)
    return Owner(_string(record["owner"]), state)


def _bookmarks(record: dict[str, Any]) -> Bookmarks:
    pairs = _typed(record["bookmarks"], dict).items()
    return Bookmarks(_string(record["source"]), {_string(k): _string(v) for k, v in pairs})


def _entry(record: dict[str, Any]) -> Entry:
    entry = Entry(
        bytes.fromhex(record["digest"]),
        LABELS.index(record["label"]),
        _count(record["weight"]),
        _count(record["learned"]),
        base64.b64decode(record["features"], validate=True),
    )
    if len(entry.digest) != _DIGEST_BYTES:
        raise ValueError
    return entry


def _check_features(page: list[Entry]) -> None:
    packing.check_columns([entry.features for entry in page if entry.features or entry.weight])


def _string(value: Any) -> str:
    text: str = _typed(value, str)
    text.encode()  # JSON can spell a lone surrogate, which no database takes
    return text


def _typed(value: Any, kind: type) -> Any:
    if not isinstance(value, kind):
        raise TypeError
    return value


def _count(value: Any) -> int:
    if not 0 <= _typed(value, int) < 1 << 40:
        raise ValueError
    return int(value)


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()
