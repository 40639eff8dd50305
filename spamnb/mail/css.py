"""What CSS declarations say about whether text shows. What is not understood hides nothing."""

from typing import Final

from librt.vecs import vec
from mypy_extensions import i64

from spamnb.mail.colours import TRANSPARENT, UNKNOWN, css_colour
from spamnb.mail.entities import decoded
from spamnb.mail.spans import SpanCache, find

# The properties that a Style holds.
DISPLAY: Final = 0
FONT_SIZE: Final = 1
COLOUR: Final = 2
BACKGROUND: Final = 3
# Each of these is YES or NO, and YES hides.
INVISIBLE: Final = 4
FADED: Final = 5
CLIPS: Final = 6
NO_HEIGHT: Final = 7
NO_MAX_HEIGHT: Final = 8
NO_WIDTH: Final = 9
NO_MAX_WIDTH: Final = 10
# For these, YES shows.
PICTURED: Final = 11  # it has a background image
PADDED: Final = 12  # it has room whatever its size
OUTLINED: Final = 13  # its text shows whatever its colour
MOVED: Final = 14  # it may lie outside its parent
# With both of these, its letters run backwards.
RIGHT_TO_LEFT: Final = 15
OVERRIDES: Final = 16
_PROPERTIES: Final = 17

UNSET: Final = -1
NO: Final = 0
YES: Final = 1
INHERIT: Final = 1 << 30

# Values of DISPLAY.
NONE: Final = 0
INLINE: Final = 1
BOX: Final = 2  # in a line, but with a size of its own
BLOCK: Final = 3
SHOWN: Final = 4  # in some other way

# A font size is in hundredths of a pixel or, with this bit, in hundredths of the parent's size.
RELATIVE: Final = 1 << 29
NORMAL_SIZE: Final = 1600
MAX_SIZE: Final = 1_000_000
_UNITS: Final = {"px": 100, "pt": 133, "pc": 1600, "in": 9600, "cm": 3780, "mm": 378, "rem": 1600}
_RELATIVE_UNITS: Final = {"%": 1, "em": 100, "ex": 50, "ch": 50}
_RELATIVE_SIZES: Final = {"inherit": 100, "unset": 100, "smaller": 83, "larger": 120}
_DISPLAYS: Final = {"none": NONE, "inline": INLINE, "inline-block": BOX, "block": BLOCK}
_SIZES: Final = {
    "height": NO_HEIGHT,
    "max-height": NO_MAX_HEIGHT,
    "width": NO_WIDTH,
    "max-width": NO_MAX_WIDTH,
}
_OUTLINES: Final = (
    "text-shadow",
    "-webkit-text-stroke",
    "-webkit-text-fill",
    "filter",
    "mix-blend",
)
_FADED_BELOW: Final = 0.02

# A declaration is one number, in which the weightier has the higher bits: !important, the rank of
# its rule, and its value plus one.
_RANK_SHIFT: Final = 32
_VALUE_MASK: Final = (1 << 32) - 1
_IMPORTANT: Final = 1 << 61
INLINE_RANK: Final = 1 << 28

_SYNTAX: Final = bytes([code in b"\\\n\"'(){};" for code in range(0x100)])
_NOTHING_DECLARED: Final = vec[i64]([0] * _PROPERTIES)


class Style:
    def __init__(self) -> None:
        self._declared = _NOTHING_DECLARED[:]
        self.is_empty = True

    def get(self, name: i64) -> i64:
        return (self._declared[name] & _VALUE_MASK) - 1

    def declare(self, name: i64, value: i64, importance: i64) -> None:
        if importance >= self._declared[name] & _IMPORTANT:
            self._declared[name] = importance | (value + 1)
            self.is_empty = False

    def merge(self, other: Style, rank: i64 = 0, is_doubtful: bool = False) -> None:
        """A style that may or may not apply can show text, but cannot hide it."""
        for name in range(i64(_PROPERTIES)):
            declared = other._declared[name]
            if declared and is_doubtful:
                value = _showing(name, other.get(name))
                declared = i64(0) if value == UNSET else declared & _IMPORTANT | (value + 1)
            if declared and declared | rank << _RANK_SHIFT > self._declared[name]:
                self._declared[name] = declared | rank << _RANK_SHIFT
                self.is_empty = False


def _showing(name: i64, value: i64) -> i64:
    """What is left of a declaration that must hide nothing."""
    if name == DISPLAY:
        return UNSET if value == NONE else SHOWN
    if name == FONT_SIZE:
        return NORMAL_SIZE if value & ~RELATIVE else UNSET
    if name <= BACKGROUND:
        return UNKNOWN
    if name < PICTURED:
        return UNSET if value == YES else NO
    return YES if value == YES and name < RIGHT_TO_LEFT else UNSET


NO_STYLE: Final = Style()
_STYLES: Final = SpanCache[Style]()


def style_of(source: bytes, start: i64, end: i64) -> Style:
    """Mail repeats a few styles many times. The result is shared, and must not be changed."""
    style = _STYLES.get(source, start, end)
    if style is None:
        declarations = source[start:end]
        style = _parsed(without_comments(decoded(declarations)).decode().lower().encode())
        _STYLES.put(declarations, style)
    return style


def without_comments(css: bytes) -> bytes:
    pieces: list[bytes] = []
    end = i64(len(css))
    done: i64 = 0
    star = find(css, ord("*"), 1, end)
    while star < end:
        if css[star - 1] == ord("/"):
            pieces.append(css[done : star - 1])
            stop: i64 = css.find(b"*/", star + 1)
            star = done = end if stop < 0 else stop + 2
        star = find(css, ord("*"), star + 1, end)
    return b" ".join(pieces) + b" " + css[done:] if done else css


def next_mark(css: bytes, start: i64, is_block: bool = False) -> i64:
    """The next "{", "}" or ";" outside strings and brackets, or the "}" that ends a block."""
    end = i64(len(css))
    matters = _SYNTAX
    depth: i64 = 0
    quote: i64 = 0
    i = start
    while i < end:
        code: i64 = css[i]
        if not matters[code]:
            pass
        elif code == ord("\\"):
            i += 1
        elif quote:
            if code == quote or code == ord("\n"):
                quote = 0
        elif code == ord('"') or code == ord("'"):
            quote = code
        elif code == ord("(") or (is_block and code == ord("{")):
            depth += 1
        elif depth:
            if code == ord(")") or (is_block and code == ord("}")):
                depth -= 1
        elif code == ord("}") or (not is_block and (code == ord("{") or code == ord(";"))):
            return i
        i += 1
    return end


def _parsed(css: bytes) -> Style:
    style = Style()
    start: i64 = 0
    while start < len(css):
        stop = next_mark(css, start)
        name, _, value = css[start:stop].decode().partition(":")
        name = name.strip()
        # Nested rules, escapes and `all` may undo anything.
        if name == "all" or "\\" in name or (stop < len(css) and css[stop] != ord(";")):
            return NO_STYLE
        value, mark, flag = value.partition("!")
        value = value.strip()
        if value and (not mark or flag.strip() == "important"):
            _declare(style, name, value, _IMPORTANT if mark else 0)
        start = stop + 1
    return NO_STYLE if style.is_empty else style


def _declare(style: Style, name: str, value: str, importance: i64) -> None:
    if name == "display":
        style.declare(DISPLAY, _DISPLAYS.get(value, SHOWN), importance)
    elif name == "font-size":
        style.declare(FONT_SIZE, _font_size(value), importance)
    elif name == "font":
        style.declare(FONT_SIZE, _shorthand_size(value), importance)
    elif name == "color":
        is_inherited = value in ("inherit", "unset", "currentcolor")
        style.declare(COLOUR, INHERIT if is_inherited else css_colour(value), importance)
    elif name == "background-color":
        style.declare(BACKGROUND, css_colour(value), importance)
    elif name == "background":
        style.declare(BACKGROUND, TRANSPARENT if value == "none" else css_colour(value), importance)
        style.declare(PICTURED, i64("url(" in value or "gradient(" in value), importance)
    elif name == "background-image":
        style.declare(PICTURED, i64(value != "none"), importance)
    elif name == "visibility":
        is_hidden = value in ("hidden", "collapse")
        style.declare(INVISIBLE, INHERIT if value == "inherit" else i64(is_hidden), importance)
    elif name == "opacity":
        style.declare(FADED, i64(0 <= _number(value.removesuffix("%")) < _FADED_BELOW), importance)
    elif name in ("overflow", "overflow-x", "overflow-y"):
        style.declare(CLIPS, i64(value in ("hidden", "auto", "scroll")), importance)
    elif name in _SIZES:
        style.declare(_SIZES[name], i64(_is_zero(value) or value == "1px"), importance)
    elif name.startswith(("padding", "min-height", "min-width")):
        if not all(_is_zero(each) for each in value.split()):
            style.declare(PADDED, YES, importance)
    elif name == "direction":
        style.declare(RIGHT_TO_LEFT, i64(value == "rtl"), importance)
    elif name == "unicode-bidi":
        style.declare(OVERRIDES, i64(value.endswith("override")), importance)
    elif name == "position":
        style.declare(MOVED, i64(value in ("absolute", "fixed")), importance)
    elif name.startswith(_OUTLINES):
        # Text pasted from a browser has a stroke of no width.
        if value not in ("none", "initial") and not _is_zero(value):
            style.declare(OUTLINED, YES, importance)
    elif name.endswith("background-clip") and value == "text":
        style.declare(OUTLINED, YES, importance)
    elif name == "box-shadow" and "inset" in value:
        style.declare(PICTURED, YES, importance)


def _number(text: str) -> float:
    """Negative for anything but a plain number."""
    is_number = text.isascii() and text.replace(".", "", 1).isdigit() and not text.endswith(".")
    return float(text) if is_number else -1.0


def _without_unit(length: str) -> str:
    return length.rstrip("abcdefghijklmnopqrstuvwxyz%")


def _is_zero(length: str) -> bool:
    number = _without_unit(length)
    unit = length[len(number) :]
    return _number(number) == 0 and (not unit or unit in _UNITS or unit in _RELATIVE_UNITS)


def _font_size(value: str) -> i64:
    if value in _RELATIVE_SIZES:
        return RELATIVE | _RELATIVE_SIZES[value]
    digits = _without_unit(value)
    number, unit = _number(digits), value[len(digits) :]
    if number >= 0 and unit in _UNITS:
        return int(min(number * _UNITS[unit], float(MAX_SIZE)))
    if number >= 0 and unit in _RELATIVE_UNITS:
        return RELATIVE | int(min(number * _RELATIVE_UNITS[unit], float(MAX_SIZE)))
    return 0 if _is_zero(value) else NORMAL_SIZE


def _shorthand_size(font: str) -> i64:
    """The size follows any keywords and weight, and a family must follow it."""
    for word in font.split()[:-1]:
        size = word.partition("/")[0]
        if _is_zero(size) or (_number(size) < 0 <= _number(_without_unit(size))):
            return _font_size(size)
    return NORMAL_SIZE
