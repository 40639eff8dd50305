"""The rules of a page's style sheets.

Simple rules, such as `p`, `.a`, `#b` and `p.a`, apply as in a browser. Any other rule, and any
inside @media, is doubtful: it may show the elements that its selector ends in, and hides nothing.
"""

from typing import Final

from mypy_extensions import i64

from spamnb.mail.colours import TRANSPARENT, WHITE
from spamnb.mail.css import (
    BACKGROUND,
    NO_STYLE,
    PICTURED,
    UNSET,
    YES,
    Style,
    next_mark,
    style_of,
    without_comments,
)
from spamnb.mail.spans import SpanCache, find

# A rule's rank is its specificity and then its place. A doubtful rule outranks the others.
_PLACE_BITS: Final = 24
_LAST_PLACE: Final = (1 << 24) - 1
_ELEMENT: Final = 1
_CLASS: Final = 2
_ID: Final = 4
_DOUBTFUL: Final = 8
_ANY: Final = "*"
_BLOCKS: Final = SpanCache[Style]()


class Sheet:
    def __init__(self) -> None:
        self.rules: i64 = 0
        self._styles: dict[str, Style] = {}
        self._matched: dict[str, Style] = {}

    def add(self, css: bytes, is_doubtful: bool) -> None:
        css = without_comments(css)
        depth: i64 = 0
        start: i64 = 0
        follows_junk = False
        while start < len(css):
            stop = next_mark(css, start)
            mark: i64 = css[stop] if stop < len(css) else 0
            prelude = css[start:stop].decode().strip().removeprefix("<!--").lstrip()
            if mark == ord("}") and depth:
                depth -= 1
            elif prelude.startswith("@"):
                depth += i64(mark == ord("{"))
            elif mark == ord("{"):
                style, stop = _block(css, stop + 1)
                if not style.is_empty:
                    self._add_rule(prelude, style, is_doubtful or depth > 0 or follows_junk)
                follows_junk = False
            else:
                follows_junk = not depth
            start = stop + 1

    def _add_rule(self, selectors: str, style: Style, is_doubtful: bool) -> None:
        self.rules += 1
        self._matched.clear()
        place = min(self.rules, _LAST_PLACE)
        # Browsers drop the whole rule for one selector that they do not know.
        is_doubtful = is_doubtful or ":" in selectors
        for selector in selectors.split(","):
            selector = selector.strip()
            key = _simple(selector)
            is_unsure = is_doubtful or not key
            key = key or _subject(selector)
            merged = self._styles.get(key)
            if merged is None:
                merged = self._styles[key] = Style()
            specificity = i64(_DOUBTFUL) if is_unsure else _specificity(key)
            merged.merge(style, specificity << _PLACE_BITS | place, is_unsure)

    def match(self, name: str, classes: str, identifier: str) -> Style:
        """What the rules say of an element. The result is shared, and must not be changed."""
        key = f"{name}\0{classes}\0{identifier}" if classes or identifier else name
        style = self._matched.get(key)
        if style is None:
            style = Style()
            marks = ["." + each for each in classes.split()]
            if identifier:
                marks.append("#" + identifier)
            style.merge(self._styles.get(_ANY, NO_STYLE))
            style.merge(self._styles.get(name, NO_STYLE))
            for mark in marks:
                style.merge(self._styles.get(mark, NO_STYLE))
                style.merge(self._styles.get(name + mark, NO_STYLE))
            self._matched[key] = style
        return style

    def paints(self, name: str) -> bool:
        """Whether the rules give a bare element a background, other than a white one."""
        style = self._styles.get(name)
        return style is not None and (
            style.get(PICTURED) == YES or style.get(BACKGROUND) not in (UNSET, TRANSPARENT, WHITE)
        )


def _block(css: bytes, start: i64) -> tuple[Style, i64]:
    """What the block from here declares, and where it ends. One seen before is not read again."""
    end = i64(len(css))
    stop = find(css, ord("}"), start, end)
    style = _BLOCKS.get(css, start, stop)
    if style is None:
        stop = next_mark(css, start, is_block=True)
        style = style_of(css, start, stop)
        if stop < end:
            _BLOCKS.put(css[start:stop], style)
    return style, stop


def _name_end(selector: str, start: i64) -> i64:
    i = start
    while i < len(selector):
        code: i64 = ord(selector[i])
        is_letter = ord("a") <= code | 0x20 <= ord("z") or code == ord("_") or code > 0x7F
        if not (is_letter or code == ord("-") or (i > start and ord("0") <= code <= ord("9"))):
            break
        i += 1
    return i


def _simple(selector: str) -> str:
    """A simple selector with its element in lower case, or else nothing."""
    if selector == _ANY:
        return selector
    i = _name_end(selector, 0)
    if i == len(selector):
        # These two are the steps of an animation, which may apply to anything.
        return "" if selector in ("from", "to") else selector.lower()
    has_mark = ord(selector[i]) == ord(".") or ord(selector[i]) == ord("#")
    if has_mark and i + 1 < _name_end(selector, i + 1) == len(selector):
        return selector[:i].lower() + selector[i:] if i else selector
    return ""


def _subject(selector: str) -> str:
    """A simple selector for all that this one matches, and perhaps more."""
    if "\\" in selector or selector.count("(") != selector.count(")"):
        return _ANY
    depth: i64 = 0
    start: i64 = 0
    for i in range(i64(len(selector))):
        code: i64 = ord(selector[i])
        if code == ord("[") or code == ord("("):
            depth += 1
        elif code == ord("]") or code == ord(")"):
            depth -= 1
        elif not depth and (code <= ord(" ") or chr(code) in ">+~"):
            start = i + 1
    stop = _name_end(selector, start)
    if selector[stop : stop + 1] in (".", "#"):
        stop = _name_end(selector, stop + 1)
    return _simple(selector[start:stop]) or _ANY


def _specificity(key: str) -> i64:
    if key == _ANY:
        return 0
    own: i64 = _ID if "#" in key else _CLASS if "." in key else 0
    return own if key.startswith((".", "#")) else own + _ELEMENT
