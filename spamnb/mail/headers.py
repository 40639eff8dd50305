"""Split a message or a MIME part into header fields and a body."""

import re
from itertools import islice

from spamnb import limits
from spamnb.mail.charsets import decode
from spamnb.memo import Memo

_BLANK_LINE = re.compile(rb"\n\r?\n")
_FIELD_NAME = re.compile(r"\n([!-9;-~]++[ \t]*+:|(?![ \t]))")
_ESSENTIAL = re.compile(rb"\n(?i:subject|from|content-t[a-z-]++):.*+(?:\n[ \t].*+)*+")

# Fields that say what happened to a message after it arrived. A filter that learned them would
# learn its own verdicts, or the folder that a message was in.
_VERDICTS = r"""
    x-.*(spam|junk|virus|phish|scann|amavis|bayes).* | spam.* | x-bogosity
    | x-(crm114|barracuda|proofpoint|mimecast|pmx|razor|pyzor|dcc|assp|cmae|halon|popfile).*
    | x-(.*-)?(scl|bcl|pcl) | x-text-classification | x-hammie-disposition | x-ymailisg
    | x-ms-exchange-organization-.* | x-icl-.* | x-klms-.* | x-kse-.* | x-vade-.*
"""
_BOOKKEEPING = r"""
    (x-)?status | x-keywords | x-uidl? | x-imap(base)? | x-label | x-tuid | content-length | lines
    | return-path | (x-)?delivered-to | x-original-to | (x-)?envelope-.* | delivery-date
    | x-(mozilla|evolution|kmail|sieve|gmail|getmail|fetchmail|offlineimap|claws).* | x-gm-thrid
    | x-account-key | x-from_? | x-folder | x-apple-uuid | x-local-date
"""
_ADDED_LATER = re.compile(f"{_VERDICTS}|{_BOOKKEEPING}", re.I | re.X)
_SUBJECT_TAG = re.compile(r"\s*+(?:[\[{*]++ ?(?:spam|junk)\b[^\]}*]{0,20}[\]}*]++\s*+)++", re.I)


class Headers:
    """Parallel lists. A name is in lower case and ends in its colon.

    A line without a name is kept under "", since a client may show it. Fields that were added
    after the message arrived are all named ADDED_LATER.
    """

    __slots__ = ("is_plain", "names", "values")

    def __init__(self, block: str) -> None:
        pieces = _FIELD_NAME.split("\n" + block) if block else []
        self.names = list(map(_NAMES.__getitem__, pieces[1::2]))
        self.values: list[str] = pieces[2::2]
        self.is_plain = block.isascii() and ("?" not in block or "=?" not in block)

    def get(self, name: str) -> str:
        return self.values[self.names.index(name)] if name in self.names else ""


ADDED_LATER = "-"


def _standard_name(spelled: str) -> str:
    name = spelled[:-1].rstrip()[:60].lower()
    return ADDED_LATER if _ADDED_LATER.fullmatch(name) else name and name + ":"


_NAMES = Memo(_standard_name)


def untagged(subject: str) -> str:
    """A subject without the "***SPAM***" that another filter put in front."""
    tag = _SUBJECT_TAG.match(subject)
    return subject[tag.end() :] if tag else subject


def content_start(message: bytes) -> int:
    """Where a saved message really starts: after a byte order mark and an mbox `From ` line."""
    start = 3 if message.startswith(b"\xef\xbb\xbf") else 0
    while message.startswith((b"From ", b">From "), start):
        if message[start + 5 : start + 20].lstrip().startswith(b":") or start > 1000:
            break
        start = message.find(b"\n", start) + 1 or len(message)
    return start


def split(message: bytes, start: int, end: int) -> tuple[Headers, int]:
    """The fields of `message[start:end]`, and where its body starts."""
    if message.startswith((b"\n", b"\r\n"), start, end):
        return Headers(""), message.index(b"\n", start) + 1
    blank = _BLANK_LINE.search(message, start, end)
    stop, body = blank.span() if blank else (end, end)
    if stop - start <= limits.HEADER_BYTES:
        block = message[start:stop]
    else:
        block = _abridged(message, start, stop)
    text = block.decode() if block.isascii() else decode(block, message=message)
    if "\r" in text:
        text = text.replace("\r", "")
    return Headers(text), body


def _abridged(message: bytes, start: int, stop: int) -> bytes:
    half = limits.HEADER_BYTES // 2
    middle = message.rfind(b"\n", start, start + half) + 1 or start
    essential = islice(_ESSENTIAL.finditer(message, max(middle - 1, start), stop - half), 20)
    fields = b"".join(field[0][:half] for field in essential)
    return message[start : start + half] + fields + b"\n" + message[stop - half : stop]
