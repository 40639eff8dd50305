"""Split a stream in the mboxo, mboxrd or mboxcl2 format into messages."""

import re
from collections.abc import Iterator
from io import BytesIO
from typing import Protocol

from spamnb import limits
from spamnb.errors import InputError
from spamnb.sources import status

BLOCK_BYTES = 256 << 10
# More than the patterns below need to recognise a separator that a block boundary has cut.
_SEPARATOR_BYTES = 1024
# How far Content-Length may point past the next separator. Senders can forge the field, and
# checking it means holding everything up to that point in memory.
_READ_AHEAD_BYTES = 32 << 20

# "Mon Jan  1 12:00" as asctime writes it, or "Mon, 1 Jan 2001 12:00".
_DATE = rb"[A-Z][a-z]{2},? {1,2}(?:[A-Z][a-z]{2} {1,2}\d\d?|\d\d? [A-Z][a-z]{2} \d{4}) \d\d?:\d\d"
# Some versions of Thunderbird write neither sender nor date.
_SENDER_AND_DATE = rb"(?:[^\n]{0,320}?" + _DATE + rb"[^\n]{0,80}|(?:- ?)?\r?)\n"
_FROM_LINE = rb"From " + _SENDER_AND_DATE
_HEADER_LINE = rb"(?:[!-9;-~]{1,200}[ \t]{0,8}:|>From )"
# Without a date, a line could be prose that was left unquoted. So it needs a blank line before it,
# and after it a field that no prose has. If it names just a sender, any usual field will do.
_DELIVERY_FIELD = rb"(?i:return-path|received|delivered-to|x-[\w-]{1,200}):"
_USUAL_FIELD = rb"(?i:from|to|cc|subject|date|sender|status|references|[a-z]{1,40}-[\w-]{1,99}):"
_SENDER = rb"(?:\S{1,320}(?: {1,2}\d[^\n]{0,40})?|[^\n@]{0,160}@\S{1,160})[ \r]{0,4}\n"
_DATELESS = rb"(?:(?<=\n\nFrom )|(?<=\n\r\nFrom ))(?:%s%s|[^\n]{0,400}\n%s)" % (
    _SENDER,
    _USUAL_FIELD,
    _DELIVERY_FIELD,
)
_PREAMBLE = rb"(?:\xef\xbb\xbf)?\s*+"

# The first line cannot be body text, so either a date or a header after it is proof enough.
_OPENING = re.compile(
    _PREAMBLE + rb"(?=" + _FROM_LINE + rb"|From (?![ \t]*:)[^\n]*\n" + _HEADER_LINE + rb")"
)
# These lead with "From " and look behind: "F" is rarer than a newline, so the search is faster.
_AFTER_FROM = rb"(?<=\nFrom )(?:" + _SENDER_AND_DATE + _HEADER_LINE + rb"|" + _DATELESS + rb")"
_SEPARATOR = re.compile(rb"From " + _AFTER_FROM)
_SEPARATOR_OR_QUOTE = re.compile(rb"From (?:" + _AFTER_FROM + rb"|(?<=>From )(?P<quoted>))")
_LANDS_ON_SEPARATOR = re.compile(rb"[\r\n]{0,8}" + _SEPARATOR.pattern)
_LANDS_ON_END = re.compile(rb"[\r\n]{0,8}\Z")
# Most headers have none of the fields that an mbox's writer adds, and one scan shows that.
_ADDED_OR_BLANK_LINE = re.compile(
    rb"\n(?:\r?\n|[Cc](?i:ontent-length):()|X-(?:Status|IMAP|Mozilla-Status):())"
)
_LENGTH_OR_BLANK_LINE = re.compile(rb"\n(?:\r?\n|(?i:content-length):[ \t]*(\d{1,12})[ \t]*\r?\n)")
_BLANK_LINE = re.compile(rb"\n\r?\n")
_QUOTED_FROM = re.compile(rb"\n>(?=>*From )")


class Readable(Protocol):
    """A binary stream, which need not be able to seek."""

    def read(self, size: int, /) -> bytes: ...


def is_mbox(head: bytes) -> bool:
    """Tell whether a stream that starts with these bytes is an mbox."""
    return _OPENING.match(head) is not None


def check_size(size: int) -> None:
    """Refuse a message that is too long to hold in memory."""
    if size > limits.MESSAGE_BYTES:
        raise InputError(f"a message is larger than the limit of {limits.MESSAGE_BYTES:,} bytes")


def split_mbox(stream: Readable) -> Iterator[tuple[bytes, bool, int]]:
    """Yield each message, whether it is deleted, and the offset of its From_ line.

    The message is unquoted, and without what separates it from the next.
    """
    window = _Window(stream)
    window.skip_preamble()
    while window.has_more():
        offset = window.dropped + window.position
        start, end, is_quoted, has_added_fields = window.next_message()
        check_size(end - start)
        message = window.data[start:end]
        if is_quoted:
            message = _QUOTED_FROM.sub(b"\n", message)
        if message:
            yield message, has_added_fields and status.is_deleted(message), offset


def cut_mbox(mbox: bytes) -> tuple[bytes, list[bytes]]:
    """Cut where `split_mbox` does, but keep every byte: any blank start, and the messages."""
    opening = _OPENING.match(mbox)
    start = opening.end() if opening else 0
    window, pieces = _Window(BytesIO()), []
    window.hold_all(mbox[start:])
    while window.has_more():
        first = window.position
        window.next_message()
        pieces.append(window.data[first : window.position])
    return mbox[:start], pieces


class _Window:
    """The part of the stream that is in memory. The next From_ line is at `position`."""

    def __init__(self, stream: Readable) -> None:
        self._stream = stream
        self._exhausted = False
        self.data = b""
        self.position = 0
        self.dropped = 0  # bytes of the stream before `data`

    def skip_preamble(self) -> None:
        self._fill(max(BLOCK_BYTES, _SEPARATOR_BYTES))
        if opening := _OPENING.match(self.data):
            self.position = opening.end()
        elif re.fullmatch(_PREAMBLE, self.data) and self._exhausted:
            self.data = b""
        else:
            raise InputError('not an mbox: it does not start with a "From " line')

    def hold_all(self, data: bytes) -> None:
        self.data, self._exhausted = data, True

    def has_more(self) -> bool:
        return self.position < len(self.data)

    def next_message(self) -> tuple[int, int, bool, bool]:
        """Its start and end, and if it has quoted lines and fields that the writer added."""
        if 2 * self.position > len(self.data) and not self._exhausted:
            self.dropped += self.position
            self.data, self.position = self.data[self.position :], 0
        separator, quoted = self._find_separator()
        start = self._after_line(self.position, separator)
        # Mail that passed through two mailboxes keeps the older From_ line, quoted.
        if self.data[start : start + 6] == b">From ":
            after = self._after_line(start, separator)
            start = after if self.data[after - 1] == ord("\n") else start
        found = _ADDED_OR_BLANK_LINE.search(self.data, start - 1, separator)
        has_added_fields = found is not None and found.lastindex is not None
        if has_added_fields and (declared := self._declared_end(start, separator)):
            end, self.position = declared
            # A writer that counts the body's length has no need to quote it.
            return start, end, False, True
        self.position = separator
        return start, self._before_blank_line(start, separator), quoted, has_added_fields

    def _after_line(self, start: int, end: int) -> int:
        return self.data.find(b"\n", start, end) + 1 or end

    def _fill(self, size: int) -> None:
        """What is held grows by a share, so that a long message is copied only a few times."""
        blocks, held = [self.data], len(self.data)
        wanted = max(size, held + held // 4) if held < size else 0
        while held < wanted and not self._exhausted:
            blocks.append(self._stream.read(BLOCK_BYTES))
            self._exhausted = not blocks[-1]
            held += len(blocks[-1])
        self.data = b"".join(blocks)

    def _find_separator(self) -> tuple[int, bool]:
        """Return where the next From_ line or the stream's end is, and if ">From " precedes it."""
        position, quoted = self.position + 1, False
        while True:
            found = (_SEPARATOR if quoted else _SEPARATOR_OR_QUOTE).search(self.data, position)
            if found and found.lastgroup == "quoted":
                position, quoted = found.end(), True
            elif found:
                return found.start(), quoted
            elif self._exhausted:
                return len(self.data), quoted
            else:
                position = max(self.position + 1, len(self.data) - _SEPARATOR_BYTES)
                check_size(position - self.position - _SEPARATOR_BYTES)
                self._fill(len(self.data) + 1)

    def _declared_end(self, start: int, separator: int) -> tuple[int, int] | None:
        """Return the message's end and the next one's start, if Content-Length is believable."""
        length = _LENGTH_OR_BLANK_LINE.search(self.data, start - 1, separator)
        if not length or not length[1]:
            return None
        blank_line = _BLANK_LINE.search(self.data, length.end() - 1, separator)
        if not blank_line:
            return None
        end = blank_line.end() + int(length[1])
        if end > separator + _READ_AHEAD_BYTES:
            return None
        self._fill(end + _SEPARATOR_BYTES)
        if end > len(self.data):
            return None
        if landing := _LANDS_ON_SEPARATOR.match(self.data, end):
            return end, self.data.index(b"From ", landing.start())
        return (end, len(self.data)) if _LANDS_ON_END.match(self.data, end) else None

    def _before_blank_line(self, start: int, end: int) -> int:
        last = self.data[max(start - 1, end - 3) : end]
        return end - 1 if last.endswith(b"\n\n") else end - 2 if last == b"\n\r\n" else end
