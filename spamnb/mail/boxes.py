"""How an open element shows its text: what it inherits, and what its tag and style change."""

from typing import Final

from mypy_extensions import i64

from spamnb.mail import css, tags
from spamnb.mail.colours import TRANSPARENT, UNKNOWN, WHITE, attribute_colour, look_alike
from spamnb.mail.css import INHERIT, NORMAL_SIZE, RELATIVE, UNSET, YES, Style
from spamnb.mail.spans import SpanCache
from spamnb.mail.tags import Element, Tag

# The bits of a state.
REMOVED: Final = 1  # it takes no room, and nothing inside it can show
_CLIPPED: Final = 2  # it is in a box of no size
_FADED: Final = 4
_INVISIBLE: Final = 8
_OUTLINED: Final = 16
DRAWING: Final = 32  # SVG, which scales its text and paints it by other properties
DATA: Final = 64  # what is in it is no text of the page, shown or hidden
_RIGHT_TO_LEFT: Final = 128
BACKWARDS: Final = 256  # its letters show in reverse order

_LEGIBLE_SIZE: Final = 200  # two pixels
_OVERRIDE: Final = tags.element("bdo")
_FONT: Final = tags.element("font")
_LINK: Final = tags.element("a")
_SVG: Final = tags.element("svg")
_SPAN_IN_SVG: Final = tags.element("tspan")
_TEMPLATE: Final = tags.element("template")
BODY: Final = tags.element("body")
HTML: Final = tags.element("html")
_COLOURS: Final = SpanCache[int]()


class Box:
    def __init__(self, element: Element) -> None:
        self.element = element
        self.breaks = element.traits & tags.BREAKS != 0
        self.state: i64 = 0
        self.size: i64 = NORMAL_SIZE
        self.colour: i64 = 0
        self.background: i64 = WHITE
        # Depths of open elements: the next of its family, the nearest block, and the one that
        # takes its text, which is outside a table for text that is in no cell.
        self.outer_kin: i64 = 0
        self.block: i64 = 0
        self.host: i64 = 0

    def reuse(self, element: Element, parent: Box) -> None:
        """Becomes the box of another element, with all that it inherits."""
        self.element = element
        self.breaks = element.traits & tags.BREAKS != 0
        self.state, self.size = parent.state, parent.size
        self.colour, self.background = parent.colour, parent.background

    def takes_room(self) -> bool:
        return not self.state & (REMOVED | _CLIPPED) and (
            self.size >= _LEGIBLE_SIZE or self.state & DRAWING != 0
        )

    def shows_text(self) -> bool:
        if not self.takes_room() or self.state & (_FADED | _INVISIBLE):
            return False
        if self.state & (_OUTLINED | DRAWING):
            return True
        return self.colour != TRANSPARENT and not look_alike(self.colour, self.background)

    def doubt(self) -> None:
        """Clients differ on its colour and size, so that neither hides its text."""
        self.colour, self.size = UNKNOWN, NORMAL_SIZE

    def dress(self, parent: Box, tag: Tag, style: Style) -> None:
        self._apply_tag(tag, style.get(css.DISPLAY) != UNSET)
        if not style.is_empty:
            self._apply_layout(style)
            self._apply_paint(parent, style)
        if not style.is_empty or self.state & BACKWARDS or tag.has(tags.DIRECTION):
            self._apply_direction(tag, style)
        if tag.has(tags.BACKGROUND_IMAGE):
            self.background = UNKNOWN
        if self.element is BODY or self.element is HTML:
            # Webmail drops these tags, and an attached page may show itself by a script.
            self.state &= _OUTLINED

    def _apply_tag(self, tag: Tag, has_display: bool) -> None:
        element = self.element
        if element.traits & tags.OWN_LOOK:
            self.doubt()
        elif element is _LINK and tag.has(tags.LINK):
            self.colour = UNKNOWN
        elif element is _SVG:
            self.state |= DRAWING
        elif element is _SPAN_IN_SVG:
            self.breaks = tag.has(tags.PLACE)
        elif element is _TEMPLATE:
            self.state |= REMOVED
        if tag.has(tags.HIDDEN) and not has_display and not self.state & DRAWING:
            self.state |= REMOVED
        if tag.has(tags.SIZE) and element is _FONT:
            self.size = NORMAL_SIZE
        if tag.has(tags.COLOUR) and (element is _FONT or element is BODY):
            self.colour = _colour(tag, tags.COLOUR)
        if tag.has(tags.BACKGROUND_COLOUR):
            is_heeded = element is BODY or element.traits & (tags.GRID | tags.TABLE_PART) != 0
            self.background = _colour(tag, tags.BACKGROUND_COLOUR) if is_heeded else i64(UNKNOWN)

    def _apply_direction(self, tag: Tag, style: Style) -> None:
        direction = style.get(css.RIGHT_TO_LEFT)
        if direction == UNSET and tag.has(tags.DIRECTION):
            direction = i64(tag.value(tags.DIRECTION).lower() == "rtl")
        if direction != UNSET:
            self.state = self.state & ~_RIGHT_TO_LEFT | _RIGHT_TO_LEFT * direction
        overrides = self.element is _OVERRIDE or style.get(css.OVERRIDES) == YES
        if overrides and self.state & _RIGHT_TO_LEFT:
            self.state |= BACKWARDS
        elif overrides or self.breaks:
            self.state &= ~BACKWARDS

    def _apply_layout(self, style: Style) -> None:
        display = style.get(css.DISPLAY)
        is_padded = style.get(css.PADDED) == YES
        if display == css.NONE:
            self.state |= REMOVED
        elif display == css.INLINE:
            self.breaks = self.element.traits & tags.VOID != 0
        elif display == css.BLOCK or (display == css.BOX and is_padded):
            self.breaks = True
        if style.get(css.MOVED) == YES:
            self.state &= ~_CLIPPED
            self.background = UNKNOWN
        if style.get(css.CLIPS) == YES and not is_padded and self._has_no_size(style):
            self.state |= _CLIPPED

    def _has_no_size(self, style: Style) -> bool:
        """Inline elements and the parts of a table grow to fit, whatever size they are given."""
        display, traits = style.get(css.DISPLAY), self.element.traits
        is_block = display == UNSET and traits & (tags.BLOCK | tags.GRID) == tags.BLOCK
        return (is_block or display in (css.BLOCK, css.BOX)) and YES in (
            style.get(css.NO_HEIGHT),
            style.get(css.NO_MAX_HEIGHT),
            style.get(css.NO_WIDTH),
            style.get(css.NO_MAX_WIDTH),
        )

    def _apply_paint(self, parent: Box, style: Style) -> None:
        value = style.get(css.INVISIBLE)
        if value == YES:
            self.state |= _INVISIBLE
        elif value == css.NO:
            self.state &= ~_INVISIBLE
        if style.get(css.FADED) == YES:
            self.state |= _FADED
        if style.get(css.OUTLINED) == YES:
            self.state |= _OUTLINED
        value = style.get(css.FONT_SIZE)
        if value != UNSET:
            size = parent.size * (value - RELATIVE) // 100 if value & RELATIVE else value
            self.size = min(size, css.MAX_SIZE)
        value = style.get(css.COLOUR)
        if value != UNSET:
            self.colour = parent.colour if value == INHERIT else value
        value = style.get(css.BACKGROUND)
        if value != UNSET:
            self.background = parent.background if value == TRANSPARENT else value
        if style.get(css.PICTURED) == YES:
            self.background = UNKNOWN


def _colour(tag: Tag, attribute: i64) -> i64:
    start, end = tag.start(attribute), tag.end(attribute)
    colour = _COLOURS.get(tag.source, start, end)
    if colour is None:
        colour = attribute_colour(tag.value(attribute))
        _COLOURS.put(tag.source[start:end], colour)
    return colour
