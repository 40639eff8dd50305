"""What callers may pass as a message, and its way to features in batches."""

from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING

from spamnb import limits
from spamnb.features.hashing import MAX_ROWS, Features
from spamnb.features.reading import add_mail, add_text
from spamnb.features.several import each_message
from spamnb.mail.mime import parse
from spamnb.raw import Fields, Raw

if TYPE_CHECKING:
    import email.message

type Message = bytes | bytearray | memoryview | str | email.message.Message | Mapping[str, object]

# Enough text to spread NumPy's cost per call thin, and little enough to stay in the CPU's cache.
_BATCH_CHARS = 160 << 10


def as_raw(message: object) -> Raw:
    """Mail as bytes, plain text as it is, or named fields as a dict."""
    if isinstance(message, bytes | str):
        return message
    if isinstance(message, bytearray | memoryview):
        return bytes(message)
    import email.message

    if isinstance(message, email.message.Message):
        return _serialised(message)
    # A row of a database or a DataFrame is no Mapping, but it has keys.
    if hasattr(message, "keys") and not hasattr(type(message), "columns"):
        from spamnb.features.fields import tidy_fields  # mail must not wait for this

        return tidy_fields(message)
    raise TypeError(
        "a message is bytes, str, email.message.Message or a mapping of named fields, "
        f"not {type(message).__name__}"
    )


def _serialised(message: email.message.Message) -> bytes:
    from email.errors import CloseBoundaryNotFoundDefect

    # Parsed headers are written back as they came: refolding could re-encode them.
    policy = message.policy.clone(max_line_length=None)
    # The generator would encode raw 8-bit fields. Those that a program set, as objects, should be.
    values = [value for part in message.walk() for _, value in part.raw_items()]
    if hasattr(policy, "utf8") and any(type(v) is str and not v.isascii() for v in values):
        policy = policy.clone(utf8=True)  # type: ignore[call-arg]
    try:
        raw = message.as_bytes(policy=policy)
    except UnicodeEncodeError:  # it was parsed from a str
        raw = message.as_string(policy=policy).encode(errors="surrogateescape")
    # The generator closes a boundary that the sender left open, which would change the identity.
    for part in message.walk():
        if any(isinstance(defect, CloseBoundaryNotFoundDefect) for defect in part.defects):
            closing = f"\n--{part.get_boundary()}--".encode(errors="replace")
            before, _, after = raw.rpartition(closing)
            raw = before + after
    return raw


def features_of(
    batch: Iterable[Raw], limit: int = limits.TEXT_CHARS, *, is_spelled: bool = False
) -> Features:
    features = Features(is_spelled)
    for raw in batch:
        if isinstance(raw, bytes):
            add_mail(features, parse(raw), limit)
        else:
            add_text_or_fields(features, raw, limit)
    return features


def add_text_or_fields(features: Features, raw: str | Fields, limit: int) -> None:
    if isinstance(raw, str):
        add_text(features, raw, limit)
    else:
        from spamnb.features.field_features import add_fields

        add_fields(features, raw, limit)


def batches(messages: Iterable[Message]) -> Iterator[list[Raw]]:
    """Group a stream of messages into lists that suit one `Features`."""
    batch: list[Raw] = []
    chars = 0
    for message in each_message(messages):
        batch.append(raw := as_raw(message))
        size = sum(map(len, raw.values())) if isinstance(raw, dict) else len(raw)
        # Little of a big message becomes text, but a batch of them must still fit in memory.
        chars += min(size, 2 * limits.TEXT_CHARS + size // 64)
        if chars >= _BATCH_CHARS or len(batch) == MAX_ROWS:
            yield batch
            batch, chars = [], 0
    if batch:
        yield batch


def spell(message: Message, limit: int = limits.TEXT_CHARS) -> dict[int, str]:
    """The readable form of each of a message's features, by column."""
    return features_of([as_raw(message)], limit, is_spelled=True).spellings()
