"""Split a message or a MIME part into header fields and a body."""

import re
from itertools import islice
from typing import Final

from mypy_extensions import i64

from spamnb import limits
from spamnb.mail.charsets import as_utf8, charset_of, decode
from spamnb.mail.parameters import parameters
from spamnb.mail.spans import break_before

_VALUE: Final = rb".*+(?:\n[ \t].*+)*+"
_ESSENTIAL: Final = (b"subject", b"from", b"content-type", b"content-transfer-encoding")
_PART_FIELD: Final = (
    rb"\n(?i:content-(?:type|disposition|transfer-encoding)|subject)[ \t\r]*+:" + _VALUE
)
_MAX_KNOWN_NAMES: Final = 20_000
_NAME_CHARS: Final = 60
_BOM: Final = b"\xef\xbb\xbf"
_FROM_LINES_BYTES: Final = 1000  # a message gains one such line each time that it is exported

# Fields that say what happened to a message after it arrived. A filter that learned them would
# learn its own verdicts, or the folder that a message was in.
# A star stands for any ending. Compiling a regular expression instead would delay every start.
_VERDICT_WORDS: Final = ("spam", "junk", "virus", "phish", "scann", "amavis", "bayes")  # after "x-"
_VERDICT_ENDS: Final = ("-scl", "-bcl", "-pcl")  # likewise
_VERDICTS: Final = """
    spam* x-bogosity x-crm114* x-barracuda* x-proofpoint* x-mimecast* x-pmx* x-razor* x-pyzor*
    x-dcc* x-assp* x-cmae* x-halon* x-popfile* x-text-classification x-hammie-disposition
    x-ymailisg x-ms-exchange-organization-* x-icl-* x-klms-* x-kse-* x-vade-*
"""
_BOOKKEEPING: Final = """
    status x-status x-keywords x-uid x-uidl x-imap x-imapbase x-label x-tuid content-length lines
    return-path delivered-to x-delivered-to x-original-to envelope-* x-envelope-* delivery-date
    x-mozilla* x-evolution* x-kmail* x-sieve* x-gmail* x-getmail* x-fetchmail* x-offlineimap*
    x-claws* x-gm-thrid x-account-key x-from x-from_ x-folder x-apple-uuid x-local-date
"""
_LATER_NAMES: Final = frozenset((_VERDICTS + _BOOKKEEPING).split())
_LATER_STARTS: Final = tuple([name[:-1] for name in _LATER_NAMES if name.endswith("*")])
_SUBJECT_TAG: Final = r"(?i)\s*+(?:[\[{*]++ ?(?:spam|junk)\b[^\]}*]{0,20}[\]}*]++\s*+)++"

ADDED_LATER: Final = "-"
_NAMES: Final[dict[str, str]] = {}


class Headers:
    """Parallel lists, and the `first` value by name. A name is in lower case, with its colon.

    A line without a name is kept under "", since a client may show it. Fields that were added
    after the message arrived are all named ADDED_LATER.
    """

    def __init__(self, block: str) -> None:
        if "\r" in block:
            block = block.replace("\r", "")
        self.names: list[str] = []
        self.values: list[str] = []
        self.first: dict[str, str] = {}
        self.is_plain = block.isascii() and not has_encoded_word(block)  # nothing to decode
        self.is_utf8 = True  # no value needed another charset
        start: i64 = 0
        while block and start <= len(block):
            end = _field_end(block, start)
            colon = _name_end(block, start, end)
            name = _standard_name(block[start:colon]) if colon > start else ""
            value = block[colon + 1 if colon > start else start : end]
            self.names.append(name)
            self.values.append(value)
            self.first.setdefault(name, value)
            start = end + 1

    def decode_legacy_values(self) -> None:
        """Value by value, so that a field added in another charset does not garble the subject."""
        raw = [value.encode(errors="surrogateescape") for value in self.values]
        legacy = [i for i, data in enumerate(raw) if as_utf8(data) is None]
        charset = "windows-1252"
        if own := b"\n".join([raw[i] for i in legacy if self.names[i] != ADDED_LATER]):
            hint = parameters(self.first.get("content-type:", "")).get("charset", "")
            charset = charset_of(own, hint)
        for i in legacy:
            self.values[i] = decode(raw[i], charset)
        self.first = dict(zip(self.names[::-1], self.values[::-1], strict=True))
        self.is_plain = self.is_utf8 = False


def has_encoded_word(block: str) -> bool:
    """Whether it has "=?". One character is found many times as fast as two."""
    mark: i64 = block.find("?", 1)
    while mark >= 0 and ord(block[mark - 1]) != ord("="):
        mark = block.find("?", mark + 1)
    return mark >= 0


def _field_end(block: str, start: i64) -> i64:
    """The first line break that no indented line follows."""
    end: i64 = block.find("\n", start)
    while 0 <= end < len(block) - 1:
        following: i64 = ord(block[end + 1])
        if following != ord(" ") and following != ord("\t"):
            break
        end = block.find("\n", end + 1)
    return len(block) if end < 0 else end


def _name_end(block: str, start: i64, end: i64) -> i64:
    """Where the colon is, or `start` if the line begins with no name."""
    i = start
    while i < end and ord("!") <= (code := ord(block[i])) <= ord("~") and code != ord(":"):
        i += 1
    while start < i < end and (ord(block[i]) == ord(" ") or ord(block[i]) == ord("\t")):
        i += 1
    return i if i < end and ord(block[i]) == ord(":") else start


def _standard_name(spelled: str) -> str:
    name = _NAMES.get(spelled)
    if name is None:
        name = spelled.rstrip()[:_NAME_CHARS].lower()
        name = ADDED_LATER if _is_added_later(name) else name + ":"
        if len(_NAMES) >= _MAX_KNOWN_NAMES:
            _NAMES.clear()
        if len(spelled) <= _NAME_CHARS:
            _NAMES[spelled] = name
    return name


def _is_added_later(name: str) -> bool:
    if name in _LATER_NAMES or name.startswith(_LATER_STARTS):
        return True
    return name.startswith("x-") and (
        name.endswith(_VERDICT_ENDS) or any(word in name for word in _VERDICT_WORDS)
    )


def untagged(subject: str) -> str:
    """A subject without the "***SPAM***" that another filter put in front."""
    if not subject.lstrip().startswith(("[", "{", "*")):
        return subject
    tag = re.match(_SUBJECT_TAG, subject)
    return subject[tag.end() :] if tag else subject


def content_start(message: bytes) -> int:
    """Where a saved message really starts: after a byte order mark and mbox `From ` lines."""
    start = len(_BOM) if message.startswith(_BOM) else 0
    while _is_from_line(message, start):
        is_field = message[start + 5 : start + 20].lstrip().startswith(b":")  # "From : a@b"
        if is_field or start > _FROM_LINES_BYTES:
            break
        start = message.find(b"\n", start) + 1 or len(message)
    return start


def _is_from_line(message: bytes, start: i64) -> bool:
    if start < len(message) and message[start] == ord(">"):
        start += 1
    is_possible = start < len(message) and message[start] == ord("F")
    return is_possible and message[start : start + 5] == b"From "


def split(message: bytes, start: int, end: int) -> tuple[Headers, int]:
    """The fields of `message[start:end]`, and where its body starts."""
    block, body = header_block(message, start, end)
    text = block.decode("utf-8", "surrogateescape")
    headers = Headers(text)
    if not (text.isascii() and "\x1b" not in text) and as_utf8(block) is None:
        headers.decode_legacy_values()
    return headers, body


def header_block(message: bytes, start: int, end: int) -> tuple[bytes, int]:
    """Like `split`, with the fields as bytes."""
    stop, body = _blank_line(message, start, end)
    block = message[start:stop]
    return _abridged(block) if len(block) > limits.HEADER_BYTES else block, body


def split_part(message: bytes, start: int, end: int, most: int) -> tuple[Headers, int]:
    """Like `split`, but bytes that are not UTF-8 stay escaped, since few will be needed.

    Past `most` bytes, only that much of each field that describes the content is read.
    """
    stop, body = _blank_line(message, start, end)
    if stop - start <= most:
        block = message[start:stop]
    else:
        fields = re.finditer(_PART_FIELD, b"\n" + message[start:stop])
        block = b"".join([field[0][:most] for field in islice(fields, limits.PART_FIELDS)])[1:]
    return Headers(block.decode("utf-8", "surrogateescape")), body


def _blank_line(message: bytes, start: i64, end: i64) -> tuple[int, int]:
    """Where the fields stop, and where the body starts."""
    stop, line = start, start
    while stop >= 0:
        if line < end and message[line] == ord("\r"):
            line += 1
        if line < end and message[line] == ord("\n"):
            return stop, line + 1
        stop = break_before(message, line, end, ord("\n"), ord("\r"))
        line = stop + 1
    return end, end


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
