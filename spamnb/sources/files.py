"""The messages in one file, whatever its format. Every command reads files through this."""

import os
import re
import stat
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from spamnb import limits
from spamnb.errors import InputError, MissingInputError
from spamnb.sources import apple, thunderbird
from spamnb.sources.compression import unpacked
from spamnb.sources.mbox import BLOCK_BYTES, Readable, check_size, is_mbox, split_mbox
from spamnb.sources.refusals import refuse_other_formats, refuse_plain_text, starts_like_mail

STDIN = "-"
# Enough to recognise a format, and to hold the first line of an index.
_HEAD_BYTES = 8192
# A header field, perhaps after a From_ line. What starts so is neither packed nor another format.
_USUAL_START = re.compile(rb"(?:From [^\r\n]*+\r?\n)?[A-Za-z][\w-]*+:")


def read_messages(path: str, *, any_text: bool = False) -> Iterator[tuple[bytes, bool]]:
    """The messages of an mbox, or the one that another file holds, and whether each is deleted.

    Text with no header is a message only in a pipe or with `any_text`.
    """
    with _open(path) as stream:
        index = thunderbird.index_of(path) if thunderbird.is_message_file(path) else None
        if index is not None:
            yield thunderbird.updated(stream.read_all(), index.get(os.path.basename(path)))
        elif is_mbox(stream.head):
            yield from _read_mbox(path, stream)
        elif stream.head:
            message, plist = _unwrapped(path, stream.read_all())
            if not (any_text or starts_like_mail(message[:_HEAD_BYTES]) or _is_pipe(path)):
                refuse_plain_text(message)
            yield message, bool(plist) and apple.is_deleted(plist)


def _read_mbox(path: str, stream: Readable) -> Iterator[tuple[bytes, bool]]:
    index = None if path == STDIN else thunderbird.index_of(path)
    if index is not None:
        return thunderbird.updated_mbox(path, split_mbox(stream), index)
    return ((message, is_deleted) for message, is_deleted, _ in split_mbox(stream))


def read_message(path: str) -> bytes:
    """Read a file that is one message, whatever `From ` lines it has."""
    if (message := _read_small_plain(path)) is not None:
        return message
    with _open(path) as stream:
        return _unwrapped(path, stream.read_all())[0]


def head_of(path: str) -> bytes:
    """The start of a file's content, or nothing if it cannot be mail."""
    try:
        with _open(path) as stream:
            return stream.head
    except InputError, MissingInputError:
        return b""  # reading it in earnest will say what is wrong


def plist_of(path: str) -> bytes:
    """What Apple Mail has noted about the message in a file, if it is one of its own."""
    with _open(path) as stream:
        return apple.split_emlx(stream.read_all())[1] if apple.is_emlx(stream.head) else b""


def _unwrapped(path: str, content: bytes) -> tuple[bytes, bytes]:
    """The message in a file, and Apple Mail's property list if it has one."""
    if not apple.is_emlx(content):
        return content, b""
    message, plist = apple.split_emlx(content)
    return apple.with_attachments(message, path), plist


def _is_pipe(path: str) -> bool:
    return path == STDIN or not os.path.isfile(path)


def _read_small_plain(path: str) -> bytes | None:
    """The usual file, without the layers that `_open` sets up. None leaves it to `_open`."""
    try:
        if path == STDIN or not stat.S_ISREG((found := os.stat(path)).st_mode):
            return None
        if found.st_size > min(BLOCK_BYTES, limits.MESSAGE_BYTES):
            return None
        descriptor = os.open(path, os.O_RDONLY)
        try:
            data = os.read(descriptor, found.st_size + 1)
        finally:
            os.close(descriptor)
    except OSError:
        return None
    return data if len(data) == found.st_size and _USUAL_START.match(data) else None


class _PeekedStream:
    """A stream whose first bytes can be looked at without seeking."""

    def __init__(self, stream: Readable) -> None:
        self._stream = stream
        self.head = self._unread = stream.read(_HEAD_BYTES)
        # A terminal would wait for a second end of file.
        self._has_more = len(self.head) == _HEAD_BYTES

    def read(self, size: int, /) -> bytes:
        data, self._unread = self._unread[:size], self._unread[size:]
        if len(data) < size and self._has_more:
            data += self._stream.read(size - len(data))
        return data

    def read_all(self) -> bytes:
        data = bytearray()
        while block := self.read(BLOCK_BYTES):
            data += block
            check_size(len(data))
        return bytes(data)


@contextmanager
def _open(path: str) -> Iterator[_PeekedStream]:
    """Open a file that may be compressed, and refuse one that is clearly not mail."""
    with errors_naming(path), ExitStack() as stack:
        if path == STDIN and sys.stdin is None:
            raise OSError("standard input is closed")
        file = sys.stdin.buffer if path == STDIN else stack.enter_context(open(path, "rb"))
        stream = _PeekedStream(file)
        if not _USUAL_START.match(stream.head) and (content := unpacked(stream, stream.head)):
            stream = _PeekedStream(content)
        if not _USUAL_START.match(stream.head):
            refuse_other_formats(stream.head)
        yield stream


@contextmanager
def errors_naming(path: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise type(error)(f"{shown(path)}: {error}") from error
    except OSError as error:
        raise MissingInputError(f"{shown(path)}: {error.strerror or error}") from error


def shown(path: str) -> str:
    return path if path and path.isprintable() else repr(path)
