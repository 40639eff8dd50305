"""Split a message or a MIME part into header fields and a body."""

import re
from itertools import islice

from spamnb import limits
from spamnb.mail.charsets import decode, decode_unlabelled, named_charset
from spamnb.memo import Memo

_BLANK_LINE = re.compile(rb"\n\r?\n")
_FIELD_NAME = re.compile(r"\n([!-9;-~]++[ \t]*+:|(?![ \t]))")
_VALUE = rb".*+(?:\n[ \t].*+)*+"
_ESSENTIAL = (b"subject", b"from", b"content-type", b"content-transfer-encoding")
_MIME_FIELD = re.compile(
    rb"\n(?i:content-(?:type|disposition|transfer-encoding))[ \t\r]*+:" + _VALUE
)
_LINES_DECODED_ALONE = 200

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
    """Parallel lists, and the `first` value by name. A name is in lower case, with its colon.

    A line without a name is kept under "", since a client may show it. Fields that were added
    after the message arrived are all named ADDED_LATER.
    """

    __slots__ = ("first", "is_plain", "names", "values")

    def __init__(self, block: str) -> None:
        if "\r" in block:
            block = block.replace("\r", "")
        pieces = _FIELD_NAME.split("\n" + block) if block else []
        if block and pieces[0]:  # an indented first line, which has no field to continue
            pieces[:1] = "", "", pieces[0]
        self.names = list(map(_NAMES.__getitem__, pieces[1::2]))
        self.values: list[str] = pieces[2::2]
        self.is_plain = block.isascii() and ("?" not in block or "=?" not in block)
        self.first = dict(zip(self.names[::-1], self.values[::-1]))  # noqa: B905 (strict is slow)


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
    stop, body = _blank_line(message, start, end)
    block = message[start:stop]
    if stop - start > limits.HEADER_BYTES:
        block = _abridged(block)
    return Headers(block.decode() if block.isascii() else _decoded(block, message)), body


def split_part(message: bytes, start: int, end: int, field_bytes: int) -> tuple[Headers, int]:
    """Like `split`, with only the start of each field that describes the content."""
    stop, body = _blank_line(message, start, end)
    fields = islice(_MIME_FIELD.finditer(message, start - 1, stop), limits.PART_FIELDS)
    block = b"".join([field[0][:field_bytes] for field in fields])[1:]
    return Headers(block.decode() if block.isascii() else decode(block, "", message)), body


def _blank_line(message: bytes, start: int, end: int) -> tuple[int, int]:
    if message.startswith((b"\n", b"\r\n"), start, end):
        return start, message.index(b"\n", start) + 1
    blank = _BLANK_LINE.search(message, start, end)
    return blank.span() if blank else (end, end)


def _decoded(block: bytes, message: bytes) -> str:
    try:
        return block.decode()
    except UnicodeDecodeError:
        # Line by line, so that a field added in another charset does not garble the subject.
        label = named_charset(message)
        lines = block.split(b"\n", _LINES_DECODED_ALONE)
        return "\n".join(decode_unlabelled(line, label) for line in lines)


def _abridged(block: bytes) -> bytes:
    """Both ends and the essential fields between. No value is parted from its name."""
    block = b"\n" + block
    half = limits.HEADER_BYTES // 2
    head, head_end = _field_around(block, half)
    tail_start, tail = _field_around(block, len(block) - half)
    fields = [block[head:head_end]]
    if tail_start > head:
        for name in _ESSENTIAL:
            pattern = re.compile(rb"\n(?i:%s):%s" % (name, _VALUE))
            if field := pattern.search(block, head_end, tail_start):
                fields.append(field[0])
        fields.append(block[tail_start:tail])
    cut = half // 8
    fields = [f if len(f) <= 2 * cut else f[:cut] + b" " + f[-cut:] for f in fields]
    return b"".join([block[:head], *fields, block[tail:]])[1:]


def _field_around(block: bytes, position: int) -> tuple[int, int]:
    """The span of the field that covers a position, from the line break in front of it."""
    before = re.compile(rb"(?s).*\n(?=[^ \t])").match(block, 0, position + 2)
    after = re.compile(rb"\n[^ \t]").search(block, position + 1)
    return before.end() - 1 if before else 0, after.start() if after else len(block)
