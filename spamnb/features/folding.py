"""Make characters that read alike hash alike. Part of the model file's format."""

import unicodedata
from functools import cache, lru_cache
from typing import TYPE_CHECKING

import numpy as np

from spamnb.rows import Array

if TYPE_CHECKING:
    import regex

# The two low bits of a folded character give its kind. A token is a run of one kind, except that
# each character of a script without spaces stands alone.
SPACE, LETTER, PUNCTUATION, STANDALONE = range(4)
KIND_BITS = 3
# Headers and markup have only words, which are runs of characters with this bit.
IN_LABEL_WORD = 4

# Cyrillic and Greek letters that pass for Latin ones in either case.
_LOOKALIKES = dict(
    zip("авекмнорстухіјѕԁԛԝαβεζηικμνορτυχıɡ", "abekmhopctyxijsdqwabezhikmnoptyxig", strict=True)
)

_ASCII = bytes(range(128))
# Invisible characters, stray accents, and the controls beyond ASCII except its line break.
_DROPPED = r"\p{DI}\p{Cf}\u0300-\u036f\x80-\x84\x86-\x9f"
_INVISIBLE = rf"[{_DROPPED}\x00-\x08\x0e-\x1b\x7f]+"
_BLANKS = bytes([*range(33), 127])
_REWRITTEN = rf"[\P{{NFKC_QC=Y}}{_DROPPED}]"

# Filled as characters turn up, since classifying all of Unicode takes seconds. 0 is "not yet".
_FOLDED = np.zeros(0x110000, np.uint32)


@cache
def _pattern(source: str) -> "regex.Pattern[str]":
    import regex  # slow to import, and ASCII mail does without it

    return regex.compile(source)


def normalise(text: str) -> str:
    """Apply NFKC, and drop invisible characters and stray accents."""
    # CPython's NFKC takes ten times as long on Chinese, where only the punctuation needs it.
    beyond_ascii = text.encode(errors="replace").translate(None, _ASCII).decode()
    for char in set(_pattern(_REWRITTEN).findall(beyond_ascii)):
        text = text.replace(char, _rewrite(char))
    return unicodedata.normalize("NFC", text)


def is_mostly_blank(text: str, length: int) -> bool:
    """Whether normalised text shows less than a quarter of the `length` that it was cut to."""
    return 4 * len(text.encode(errors="replace").translate(None, _BLANKS)) < length


def squeezed(text: str) -> str:
    """The text with one space for each run of white space, and nothing invisible."""
    return " ".join(_pattern(_INVISIBLE).sub("", text).replace("\u2800", " ").split())


@lru_cache(maxsize=4096)
def _rewrite(char: str) -> str:
    return _pattern(f"[{_DROPPED}]").sub("", unicodedata.normalize("NFKC", char))


def fold(text: str) -> Array:
    """One number for each character, the same for those that differ only in case or accent."""
    codes = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)
    folded = _FOLDED.take(codes, mode="wrap")
    if not text.isascii() and not folded.all():
        for code in set(codes[folded == 0].tolist()):
            _FOLDED[code] = _fold_one(chr(code))
        folded = _FOLDED.take(codes, mode="wrap")
    return folded


def _fold_one(char: str) -> int:
    kind = _kind(char)
    if kind == SPACE:
        char = " "
    elif kind == LETTER:
        base, *marks = list(unicodedata.normalize("NFD", char.lower()))
        if not all("\u0300" <= mark <= "\u036f" for mark in marks):
            base = char  # a Hangul syllable, say, whose other parts are not accents
        char = _LOOKALIKES.get(base, base)
    in_word = kind in (LETTER, STANDALONE) or char == "="  # keeps "spf=fail" together
    return ord(char) << 3 | IN_LABEL_WORD * in_word | kind


def _kind(char: str) -> int:
    category = unicodedata.category(char)
    if category[0] == "Z" or category in ("Cc", "Cs") or char == "\u2800":
        return SPACE
    unspaced = r"[\p{Han}\p{Hira}\p{Kana}\p{Thai}\p{Lao}\p{Khmr}\p{Mymr}\p{Tibt}\p{Yi}\p{So}ー]"
    if not char.isascii() and _pattern(unspaced).match(char):
        return STANDALONE
    return LETTER if category[0] in "LMN" else PUNCTUATION


_FOLDED[:128] = [_fold_one(chr(code)) for code in range(128)]
# ASCII's control characters show as nothing, so they must not split a word.
WITHOUT_CONTROLS = dict.fromkeys(code for code in (*range(32), 127) if not chr(code).isspace())
CONTROL = np.array(1 << 3, np.uint32)
_FOLDED[list(WITHOUT_CONTROLS)] = CONTROL
FIRST_DIGIT = _FOLDED[ord("0")]
DIGIT_SPAN = _FOLDED[ord("9")] - FIRST_DIGIT
