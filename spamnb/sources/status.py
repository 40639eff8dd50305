"""The flags that mail clients keep in the header of a message in an mbox."""

import re

from spamnb.mail.header_editing import header_length

# Thunderbird and Gmail put their fields above all that came with the message. One further down
# is the sender's, or an earlier client's.
_LEADING_FIELDS = re.compile(rb"(?:[Xx]-[^\n]*+\n(?:[ \t][^\n]*+\n)*+)*+")
_MOZILLA_STATUS = re.compile(rb"(?m)^X-Mozilla-Status: ([0-9a-fA-F]{4})\b")
_MOZILLA_STATUS2 = re.compile(rb"(?m)^X-Mozilla-Status2: ([0-9a-fA-F]{8})\b")
_MOZILLA_READ, _MOZILLA_EXPUNGED, _MOZILLA_IMAP_DELETED = 0x1, 0x8, 0x200000
# mutt, Alpine and Dovecot. X-IMAP marks the stub in which the last two keep a folder's state.
_DELETED_OR_BLANK_LINE = re.compile(rb"(?m)^(?:\r?\n|X-(Status: [AFT ]*+D[AFT ]*+\r?\n|IMAP: \d))")
_READ = re.compile(rb"(?m)^Status: O?R")
_KEYWORDS = re.compile(rb"(?m)^X-(?:Mozilla-Keys|Keywords):(.*)")
_STATUS_FIELD = re.compile(
    rb"(?mi)^(?:(?:x-)?status|x-mozilla-[\w-]+|x-keywords|x-uid|x-imapbase|x-label"
    rb"|content-length|lines):.*\n?(?:[ \t].*\n?)*"
)
# Unlike Date, the topmost Received is not the sender's to choose.
_DATES = (
    re.compile(rb"(?mi)^received:(?:[^;\n]|\n[ \t])*+;\s*+(.*)"),
    re.compile(rb"(?mi)^date:(.*)"),
)
_NAME_CHARS = 20  # models store these names, so a change has every mbox read again


def leading_fields(message: bytes) -> bytes:
    found = _LEADING_FIELDS.match(message)
    return found[0] if found else b""


def is_deleted(message: bytes) -> bool:
    if message.startswith(b"X-"):
        fields = leading_fields(message)
        if (flags := _bits(_MOZILLA_STATUS, fields)) is not None:
            more_flags = _bits(_MOZILLA_STATUS2, fields) or 0
            return bool(flags & _MOZILLA_EXPUNGED or more_flags & _MOZILLA_IMAP_DELETED)
    found = _DELETED_OR_BLANK_LINE.search(message)
    return bool(found and found[1])


def is_read(message: bytes) -> bool:
    if (flags := _bits(_MOZILLA_STATUS, leading_fields(message))) is not None:
        return bool(flags & _MOZILLA_READ)
    return _READ.search(message, 0, header_length(message)) is not None


def keywords(message: bytes) -> list[str]:
    found = _KEYWORDS.search(message, 0, header_length(message))
    return found[1].decode("latin-1").replace(",", " ").split() if found else []


def mozilla_fields(flags: int, its_keywords: str) -> bytes:
    """The fields in which Thunderbird keeps these. The first has the lower half of the flags."""
    lower, upper = flags & 0xFFFF, flags & 0xFFFF_0000
    fields = f"X-Mozilla-Status: {lower:04x}\nX-Mozilla-Status2: {upper:08x}\n"
    return f"{fields}X-Mozilla-Keys: {' '.join(its_keywords.split())}\n".encode()


def arrival(message: bytes) -> float | None:
    from email.utils import mktime_tz, parsedate_tz

    for field in _DATES:
        found = field.search(message, 0, header_length(message))
        if found and (date := parsedate_tz(found[1].decode("latin-1"))):
            try:
                return float(mktime_tz(date))
            except ValueError, OverflowError:
                continue
    return None


def lasting_name(message: bytes) -> str:
    """A name that outlives a change of flags and the compacting of the mbox, unlike a number."""
    import hashlib

    body = header_length(message)
    digest = hashlib.sha256(_STATUS_FIELD.sub(b"", message[:body]))
    digest.update(message[body:].rstrip())
    return digest.hexdigest()[:_NAME_CHARS]


def _bits(field: re.Pattern[bytes], fields: bytes) -> int | None:
    found = field.search(fields)
    return int(found[1], 16) if found else None
