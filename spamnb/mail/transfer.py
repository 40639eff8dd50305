"""Undo base64 and quoted-printable, forgiving what mail programs do to them."""

import binascii
import re
from itertools import islice
from typing import Final

from librt.base64 import b64decode
from mypy_extensions import i64

from spamnb import limits
from spamnb.mail.spans import WORD, marks_of, repeated, word_at

_PADDED_SOFT_BREAK: Final = rb"=[ \t]++(?=\r?\n)"  # rare, so it is compiled when first used
_BLANK_BITS: Final = 0x20 | 0x09  # of a space and a tab
_LAST_BYTE: Final = 1 << 56  # of a word: what follows it is in the next one

_ALPHABET: Final = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/="
_NOT_BASE64: Final = bytes(range(256)).translate(None, _ALPHABET)
_IS_BASE64: Final = bytes([code in _ALPHABET for code in range(256)])
_LONGER_THAN_WORDS: Final = 40
_FOOTER_BYTES: Final = 400  # so much of any footer has a space between words, or punctuation
ENCODINGS: Final = ("base64", "quoted-printable")


def decoded(data: bytes, encoding: str) -> bytes:
    if encoding == "quoted-printable":
        if _may_have_padded_break(data):
            data = re.sub(_PADDED_SOFT_BREAK, b"=", data)
        return binascii.a2b_qp(data)
    if encoding != "base64":
        return data
    # Lists add a plain footer to base64, and some mail is not base64 at all.
    size = i64(len(data))
    if _lines_end(data, max(size - _FOOTER_BYTES, 0)) == size:
        return _from_lines(data)
    end = _lines_end(data, 0)
    if _letters_end(data, end) - end >= _LONGER_THAN_WORDS:  # stray characters, which are skipped
        return _from_lines(data)
    return _from_lines(data[:end]) + data[end:]


def _may_have_padded_break(data: bytes) -> bool:
    """Whether a space, a tab or the like follows "=". `in` is slow where "=" is so common."""
    i: i64 = 0
    while i < i64(len(data)):
        word = word_at(data, i)
        following = word >> 8 & ~repeated(_BLANK_BITS) | _LAST_BYTE
        if marks_of(word ^ repeated(ord("=")) | following, 0):
            return True
        i += WORD - 1
    return False


def _lines_end(data: bytes, start: i64) -> i64:
    """Where the first line from here begins that has more than a run of base64 and white space."""
    size = i64(len(data))
    while True:
        while start < size and (data[start] == ord(" ") or ord("\t") <= data[start] <= ord("\r")):
            start += 1
        i = _letters_end(data, start)
        while i < size and (data[i] == ord(" ") or data[i] == ord("\t")):
            i += 1
        if i == size:
            return size
        if data[i] != ord("\n") and data[i] != ord("\r"):
            return start
        start = i


def _letters_end(data: bytes, start: i64) -> i64:
    is_base64 = _IS_BASE64
    while start < i64(len(data)) and is_base64[i64(data[start])]:
        start += 1
    return start


def _from_lines(data: bytes) -> bytes:
    """The vectorised decoder is only fast without line ends, and needs the padding to be right."""
    joined = data.replace(b"\n", b"").replace(b"\r", b"")
    padding: i64 = joined.find(b"=")
    if padding < 0 or not joined[padding:].strip(b"="):
        try:
            return b64decode(joined)
        except ValueError:
            pass
    return from_base64(data)


def from_base64(data: bytes) -> bytes:
    """Decode base64 whose padding may be missing, or repeated after every line."""
    if data.find(b"=", 0, len(data.rstrip()) - 2) < 0:
        try:
            return binascii.a2b_base64(data + b"==")
        except binascii.Error:
            pass
    runs = re.finditer(rb"[^=]+", data.translate(None, _NOT_BASE64))
    return b"".join(
        [
            binascii.a2b_base64(run[0] + (b"A==" if len(run[0]) % 4 == 1 else b"=="))
            for run in islice(runs, limits.BASE64_RUNS)
        ]
    )
