"""Turn labelled messages into what the ledger stores."""

import hashlib
from collections.abc import Iterable, Iterator

from spamnb import limits
from spamnb.features.columns import distinct
from spamnb.features.hashing import Features
from spamnb.features.messages import Message, add_text_or_fields, batches
from spamnb.features.reading import add_mail
from spamnb.filtering.pairing import label_number
from spamnb.filtering.parallel import ordered_map
from spamnb.mail.headers import ADDED_LATER, Headers
from spamnb.mail.identity import mail_identity, text_identity
from spamnb.mail.mime import parse
from spamnb.raw import Fields, Raw
from spamnb.store.packing import pack_columns
from spamnb.store.records import Lesson

_SENDER_FIELDS = frozenset(
    {
        "from:",
        "to:",
        "cc:",
        "in-reply-to:",
        "references:",
        "list-id:",
        "list-post:",
    }
)
# The order of these among themselves tells which results the user's own server wrote.
_WITH_RESULTS = _SENDER_FIELDS | {"authentication-results:", "received:"}


def identity(raw: Raw) -> bytes:
    if isinstance(raw, bytes):
        return mail_identity(parse(raw))
    return text_identity(raw) if isinstance(raw, str) else _fields_identity(raw)


def _fields_identity(fields: Fields) -> bytes:
    """Ledgers store this. No mail or plain text is hashed with the same first byte."""
    import json

    return hashlib.sha256(b"\xfe" + json.dumps(fields, sort_keys=True).encode()).digest()[:16]


def prepare(labelled: Iterable[tuple[Message, object]], jobs: int) -> Iterator[Lesson]:
    labels: list[int] = []

    def messages() -> Iterator[Message]:
        for message, label in labelled:
            labels.append(label_number(label))
            yield message

    for digests, features, fields in ordered_map(read_lessons, batches(messages()), jobs):
        yield from map(Lesson, digests, labels[: len(digests)], features, fields, strict=True)
        del labels[: len(digests)]


def read_lessons(batch: list[Raw]) -> tuple[list[bytes], list[bytes], list[str]]:
    """Each message's `digest`, `features` and `fields`, as a `Lesson` has them."""
    digests, features, fields = [], Features(), []
    for raw in batch:
        if isinstance(raw, bytes):
            mail = parse(raw)
            digests.append(mail_identity(mail))
            fields.append(_sender_fields(mail.headers) + _own_verdict(mail.headers))
            add_mail(features, mail, limits.TEXT_CHARS)
        else:
            digests.append(identity(raw))
            fields.append("")
            add_text_or_fields(features, raw, limits.TEXT_CHARS)
    return digests, pack_columns(*distinct(features)), fields


def _sender_fields(headers: Headers) -> str:
    wanted = _WITH_RESULTS if "authentication-results:" in headers.first else _SENDER_FIELDS
    pairs = zip(headers.names, headers.values, strict=True)
    return "\n".join([name + value for name, value in pairs if name in wanted])


def _own_verdict(headers: Headers) -> str:
    """The label in X-Spamnb, as one more field. Headers keeps only the value of such a field."""
    for i, name in enumerate(headers.names):
        if name == ADDED_LATER and "; probability=" in headers.values[i]:
            return "\nverdict:" + headers.values[i].partition(";")[0].strip()
    return ""
