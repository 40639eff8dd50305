"""The dump format: JSON Lines, closed by a checksum. docs/operating.md describes it."""

import gzip
import hashlib
import json
import math
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import batched, groupby, islice
from typing import Any, BinaryIO, NamedTuple

from librt.base64 import b64decode, b64encode

from spamnb.errors import InputError
from spamnb.rows import LABELS
from spamnb.store import format1, packing
from spamnb.store.ledger import Ledger
from spamnb.store.records import (
    RULES,
    SHARED,
    Correction,
    Entry,
    Fact,
    Origin,
    Owner,
    Sender,
    Settings,
)
from spamnb.store.schema import FORMAT
from spamnb.store.senders import SenderTable

_NAME = "spamnb-dump"
_MAX_LINE_BYTES = 16 << 20
_PAGE = 500
_parse_json = json.JSONDecoder().decode
_DIGEST_BYTES, _SKETCH_BYTES = 16, 48
_REACHES = range(1, 6)
_ORIGINS = len(Origin)
_MEASURES = "change", "change_at_refit", "next_refit_after", "shared_change_at_refit", "noise"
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
    version: int
    user: str  # the only user in the dump, or SHARED if it holds a whole model
    settings: Settings


class Bookmarks(NamedTuple):
    source: str
    values: dict[str, str]


class SenderPage(NamedTuple):
    senders: list[Sender]


class Piece(NamedTuple):
    """Some of what an owner has. Each owner's first piece is its `Owner` record."""

    name: str
    content: Owner | list[Entry] | Correction | Bookmarks | SenderPage


def write_dump(ledger: Ledger, settings: Settings, sink: BinaryIO) -> None:
    """Write the ledger's owner, which for the shared model means everyone."""
    checksum = hashlib.sha256()
    for record in _records(ledger, settings):
        lines = list(map(_entry_line, record)) if isinstance(record, list) else [json.dumps(record)]
        checksum.update("".join(lines).encode())
        sink.write("\n".join([*lines, ""]).encode())
    sink.write(json.dumps({"sha256": checksum.hexdigest()}).encode() + b"\n")


def starts_a_dump(head: bytes) -> bool:
    return head.startswith(f'{{"format": "{_NAME}"'.encode())


def _records(ledger: Ledger, settings: Settings) -> Iterator[dict[str, object] | list[Entry]]:
    # A model that has not been migrated is dumped as its own format, and migrated when restored.
    version = ledger.format or FORMAT
    yield {"format": _NAME, "version": version, "user": ledger.name, **settings.as_options()}
    if not ledger.format:
        return
    for name in [ledger.name] if ledger.name else [SHARED, *sorted(ledger.users())]:
        own = ledger.of(name)
        yield _owner_record(name, own.owner()) | ({"recent_ham": ""} if version == 1 else {})
        for page in own.pages():
            _check_features(page)  # or the damage would show only when the backup is needed
            yield page
        for each in own.corrections():
            if each.reach:
                yield {
                    "correction": each.digest.hex(),
                    "label": LABELS[each.label],
                    "reach": each.reach,
                    "sketch": _base64(each.sketch),
                    "features": _base64(each.features),
                    "features_version": each.features_version,
                }
        for senders in SenderTable(own).pages():
            yield {"senders": list(map(_sender_record, senders))}
        for source in sorted(own.bookmark_sources()):
            for pairs in batched(sorted(own.bookmarks(source).items()), _PAGE, strict=False):
                yield {"source": source, "bookmarks": dict(pairs)}


def _entry_line(entry: Entry) -> str:
    """Nothing in it needs escaping, and `json.dumps` takes five times as long."""
    digest, label, weight, learned, features, version, is_doubted, domain, origin = entry
    return (
        f'{{"digest": "{digest.hex()}", "label": "{LABELS[label]}", "weight": {weight:d}, '
        f'"learned": {learned:d}, "features": "{_base64(features) if features else ""}", '
        f'"features_version": {version:d}, "is_doubted": {is_doubted:d}, "domain": {domain:d}, '
        f'"origin": {origin:d}}}'
    )


def _sender_record(sender: Sender) -> list[object]:
    key, fact, message, learned, detail = sender
    return [key, Fact(fact).name.lower(), message.hex(), learned, _base64(detail)]


def _owner_record(name: str, owner: Owner) -> dict[str, object]:
    is_ready = math.isfinite(owner.spam_above)
    return {
        "owner": name,
        "cutoffs": [owner.ham_below, owner.spam_above] if is_ready else None,
        "learned_since_tuning": owner.lessons_since_cutoffs,
        **{measure: getattr(owner, measure) for measure in _MEASURES},
        "ignored": _base64(owner.ignored),
        "authserv_tally": json.loads(owner.authserv_tally or "{}"),
    }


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
        record = _typed(_parse_json(line.decode()), dict)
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
    name = None
    with _refusing_damage():
        for is_message, run in groupby(records, lambda record: "digest" in record):
            while is_message and (page := [_entry(r, header) for r in islice(run, _PAGE)]):
                _check_features(page)
                yield Piece(_string(name), page)
            for record in run:
                if "bookmarks" in record:
                    yield Piece(_string(name), _bookmarks(record))
                elif "senders" in record:
                    senders = list(map(_sender, _typed(record["senders"], list)))
                    yield Piece(_string(name), SenderPage(senders))
                elif "correction" in record:
                    yield Piece(_string(name), _correction(record))
                else:
                    name = _string(record["owner"])
                    if header.user and name != header.user:
                        raise ValueError
                    yield Piece(name, _owner(record, header))


def _header(line: bytes) -> Header:
    if _NAME.encode() not in line[:100] or (record := json.loads(line))["format"] != _NAME:
        raise InputError("this is not a dump made by 'spamnb dump'")
    if (version := _count(record["version"])) > FORMAT:
        raise InputError("the dump is from a newer release; upgrade spamnb to restore it")
    if not version:
        raise ValueError
    rate = _typed(record["false_positive_rate"], float)
    authserv_id = "" if version == 1 else _string(record["authserv_id"])
    shared_after = 0 if version == 1 else _count(record["shared_after"])
    settings = Settings(_string(record["model"]), rate, authserv_id, shared_after)
    return Header(version, _string(record["user"]), settings)


def _owner(record: dict[str, Any], header: Header) -> Owner:
    owner = Owner(lessons_since_cutoffs=_count(record["learned_since_tuning"]))
    if record["cutoffs"] is not None:
        ham_below, spam_above = map(float, _typed(record["cutoffs"], list))
        if not (math.isfinite(ham_below + spam_above) and ham_below <= 0):
            raise ValueError
        owner = owner._replace(ham_below=ham_below, spam_above=spam_above)
    if header.version == 1:
        return owner._replace(change=format1.CHANGE)
    measures = {name: _typed(record[name], float) for name in _MEASURES}
    ignored = _bytes(record["ignored"])
    if len(ignored) % 4 or not all(0 <= each < math.inf for each in measures.values()):
        raise ValueError
    tally = {_string(k): _count(n) for k, n in _typed(record["authserv_tally"], dict).items()}
    return owner._replace(ignored=ignored, authserv_tally=json.dumps(tally), **measures)


def _sender(record: Any) -> Sender:
    key, name, message, learned, detail = _typed(record, list)
    fact, detail = Fact[_string(name).upper()], _bytes(detail)
    if fact & RULES:
        detail.decode()  # it will be listed
    return Sender(_key(key), fact, _digest(message) if message else b"", _count(learned), detail)


def _key(value: Any) -> int:
    return _count(value + (1 << 63), below=1 << 64) - (1 << 63)


def _correction(record: dict[str, Any]) -> Correction:
    correction = Correction(
        _digest(record["correction"]),
        LABELS.index(record["label"]),
        _count(record["reach"]),
        _bytes(record["sketch"]),
        _bytes(record["features"]),
        _count(record["features_version"], below=1 << 16),
    )
    if correction.reach not in _REACHES or len(correction.sketch) != _SKETCH_BYTES:
        raise ValueError
    packing.check_columns([correction.features] if correction.features else [])
    return correction


def _bookmarks(record: dict[str, Any]) -> Bookmarks:
    pairs = _typed(record["bookmarks"], dict).items()
    return Bookmarks(_string(record["source"]), {_string(k): _string(v) for k, v in pairs})


def _entry(record: dict[str, Any], header: Header) -> Entry:
    is_old = header.version == 1
    return Entry(
        _digest(record["digest"]),
        LABELS.index(record["label"]),
        _count(record["weight"]),
        _count(record["learned"]),
        _bytes(record["features"]),
        1 if is_old else _count(record["features_version"], below=1 << 16),
        0 if is_old else _count(record["is_doubted"], below=2),
        0 if is_old else _key(record["domain"]),
        0 if is_old else _count(record["origin"], below=_ORIGINS),
    )


def _digest(value: Any) -> bytes:
    if len(digest := bytes.fromhex(value)) != _DIGEST_BYTES:
        raise ValueError
    return digest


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


def _count(value: Any, below: int = 1 << 40) -> int:
    if not (isinstance(value, int) and 0 <= value < below):
        raise ValueError
    return int(value)


def _base64(data: bytes) -> str:
    return b64encode(data).decode()


def _bytes(value: Any) -> bytes:
    data = b64decode(value)
    if _base64(data) != value:  # decoding skips what it does not know
        raise ValueError
    return data
