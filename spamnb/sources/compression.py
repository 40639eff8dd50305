"""Unpack a compressed file as a stream, so that no file can expand beyond what is asked of it."""

import re
from collections.abc import Callable
from io import BufferedReader, BytesIO, RawIOBase
from typing import Any

from spamnb.errors import InputError
from spamnb.sources.mbox import Readable

SUFFIX = r"\.(?:gz|bz2|xz|zst)"  # a pattern for the end of a compressed file's name

_DOVECOT_LZ4 = b"Dovecot-LZ4\x0d\x2a\x9b\xc5"
_LZ4_CHUNK_BYTES = 1 << 20  # Dovecot writes 64 KiB, and reads no more than this
_LZ4_SIZE_BYTES = 4

# A stream of the content, and what it raises for damaged data. Each library loads when needed.
_Opened = tuple[Readable, type[Exception]]


def _gzip(stream: Any) -> _Opened:
    import gzip
    import zlib

    return gzip.GzipFile(fileobj=stream, mode="rb"), zlib.error


def _bzip2(stream: Any) -> _Opened:
    import bz2

    return bz2.BZ2File(stream), OSError


def _xz(stream: Any) -> _Opened:
    import lzma

    return lzma.LZMAFile(stream), lzma.LZMAError


def _zstd(stream: Any) -> _Opened:
    from compression import zstd

    return zstd.ZstdFile(stream), zstd.ZstdError


def _lz4(stream: Any) -> _Opened:
    import lz4.block

    return _DovecotLz4(stream, lz4.block.decompress), lz4.block.LZ4BlockError


_FORMATS = (
    ("gzip", re.compile(rb"\x1f\x8b"), _gzip),
    ("bzip2", re.compile(rb"BZh[1-9](?:1AY&SY|\x17rE8P)"), _bzip2),
    ("xz", re.compile(rb"\xfd7zXZ\x00"), _xz),
    ("zstd", re.compile(rb"\x28\xb5\x2f\xfd"), _zstd),
    ("LZ4", re.compile(re.escape(_DOVECOT_LZ4)), _lz4),
)


def unpacked(stream: Readable, head: bytes) -> BufferedReader | None:
    """The content of a stream that starts with `head`, or None if it is not compressed."""
    for name, magic, open_stream in _FORMATS:
        if magic.match(head):
            return BufferedReader(_Unpacked(name, *open_stream(stream)))
    return None


class _Unpacked(RawIOBase):
    def __init__(self, name: str, stream: Readable, damage: type[Exception]) -> None:
        self._name, self._stream, self._damage = name, stream, damage

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any, /) -> int:
        data = self._read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def _read(self, size: int) -> bytes:
        try:
            return self._stream.read(size)
        except EOFError as error:
            raise InputError(f"the {self._name} data is truncated") from error
        except (self._damage, OSError) as error:
            if getattr(error, "errno", None):  # the disk's fault, not the data's
                raise
            raise InputError(f"the {self._name} data is damaged ({error})") from error


class _DovecotLz4:
    """Dovecot's own framing: a header, then LZ4 blocks, each after its big-endian length."""

    def __init__(self, stream: Readable, decompress: Callable[[bytes, int], bytes]) -> None:
        self._stream, self._decompress = stream, decompress
        self._chunk = BytesIO()
        stream.read(len(_DOVECOT_LZ4) + _LZ4_SIZE_BYTES)

    def read(self, size: int, /) -> bytes:
        data = self._chunk.read(size)
        while len(data) < size and (prefix := self._stream.read(_LZ4_SIZE_BYTES)):
            length = int.from_bytes(prefix)
            if length > _LZ4_CHUNK_BYTES:
                raise InputError("the LZ4 data is damaged (a block is too long)")
            block = self._stream.read(length)
            if len(prefix) + len(block) < _LZ4_SIZE_BYTES + length:
                raise EOFError
            self._chunk = BytesIO(self._decompress(block, _LZ4_CHUNK_BYTES))
            data += self._chunk.read(size - len(data))
        return data
