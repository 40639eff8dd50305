"""Separate the text that an HTML or SVG part shows from the text that it hides.

In doubt, text is visible: a sender must not be able to show a person what the filter does not read.
"""

from typing import Final

from mypy_extensions import i64

from spamnb import limits
from spamnb.mail import tags
from spamnb.mail.boxes import BACKWARDS, BODY, DATA, DRAWING, HTML, REMOVED, Box
from spamnb.mail.colours import UNKNOWN
from spamnb.mail.css import INLINE_RANK, NO_STYLE, Style, style_of
from spamnb.mail.entities import Text
from spamnb.mail.hosts import is_slash
from spamnb.mail.links import urls_in
from spamnb.mail.nesting import Nesting
from spamnb.mail.sheets import Sheet
from spamnb.mail.spans import find, has_control
from spamnb.mail.tags import Element, Tag, after_spaces

_BREAK: Final = tags.element("br")
_COLUMN: Final = tags.element("col")
_HEAD: Final = tags.element("head")
_IMAGE: Final = tags.element("img")
_META: Final = tags.element("meta")
_PARAGRAPH: Final = tags.element("p")
_RESOURCE: Final = tags.element("link")
_ROW: Final = tags.element("tr")
_SECTION: Final = tags.element("tbody")
_STYLE: Final = tags.element("style")
_TABLE: Final = tags.element("table")
_TEMPLATE: Final = tags.element("template")
_TITLE: Final = tags.element("title")
_XML: Final = tags.element("xml")
_ANY_COLOUR_SHOWS: Final = b"* {text-shadow: 0 0}"
_CONTROLS: Final = bytes(range(ord(" ") + 1))


class Page:
    def __init__(self, visible: str, hidden: str, urls: list[str]) -> None:
        self.visible, self.hidden = visible, hidden
        self.urls = urls  # of links and forms, then those in the text, then those of images


def read_html(markup: str) -> Page:
    source = markup.encode("utf-8", "replace")  # bytes can be searched eight at a time
    reader = _Reader(source, Sheet(), collects_rules=True)
    reader.read(0, len(source))
    if reader.has_late_rules:
        reader = _Reader(source, reader.sheet, collects_rules=False)
        reader.read(0, len(source))
    visible = reader.visible.value()
    urls = reader.links + urls_in(visible)[: limits.HTML_URLS] + reader.images
    return Page(visible, reader.hidden.value(), urls)


class _Reader:
    def __init__(self, source: bytes, sheet: Sheet, collects_rules: bool) -> None:
        self.visible, self.hidden = Text(), Text()
        self.links: list[str] = []
        self.images: list[str] = []
        self.sheet = sheet
        self.has_late_rules = False  # which apply to what was read before them
        self._collects_rules = collects_rules
        self._source = source
        self._tag = Tag(source)
        self._nesting = Nesting(Box(HTML))
        self._max_urls: i64 = limits.HTML_URLS
        self._is_aside = False  # in what only some clients show
        self._is_backwards = False
        self._has_open_title = False
        self._paint_page()

    def read(self, start: i64, end: i64) -> None:
        source = self._source
        i = start
        while i < end:
            if source[i] != ord("<"):
                stop = find(source, ord("<"), i, end)
                self._add_text(i, stop)
                i = stop
                continue
            code: i64 = i64(source[i + 1]) if i + 1 < end else i64(0)
            if _is_letter(code):
                i = self._start_tag(self._tag.read(i + 1, end), end)
            elif code == ord("/") and i + 2 < end and _is_letter(source[i + 2]):
                i = self._tag.read(i + 2, end)
                self._end_tag(self._tag.element)
            elif code == ord("!") and _is_at(source, "<!--", i, end):
                i = self._comment(i, end)
            elif self._nesting.top.state & DRAWING and _is_at(source, "<![cdata[", i, end):
                stop = source.find(b"]]>", i, end)
                stop = end if stop < 0 else stop
                self._add_text(i + len("<![cdata["), stop)
                i = stop + len("]]>")
            elif code == ord("!") or code == ord("?") or code == ord("/"):
                i = find(source, ord(">"), i, end) + 1
            else:
                self._add_text(i, i + 1)
                i += 1

    def _add_text(self, start: i64, end: i64) -> None:
        box = self._nesting.host()
        if box.shows_text():
            if self._is_backwards != (box.state & BACKWARDS != 0):
                # Unicode's own marks for it, so that it is put right as plain text is.
                self._is_backwards = not self._is_backwards
                mark = ("\u202e" if self._is_backwards else "\u202c").encode()
                self.visible.add(mark, 0, len(mark))
            self.visible.add(self._source, start, end)
            self.hidden.gap()
        elif not box.state & DATA:
            self.hidden.add(self._source, start, end)
            if box.takes_room():
                self.visible.gap()

    def _break_words(self, box: Box) -> None:
        if box.breaks:
            self.hidden.gap()
            if not box.state & REMOVED:
                self.visible.gap()

    def _start_tag(self, start: i64, end: i64) -> i64:
        """Returns where markup goes on, which is `start` unless the content is not markup."""
        tag, nesting = self._tag, self._nesting
        element = tag.element
        traits = element.traits
        is_empty = traits & tags.VOID != 0 or (
            tag.is_self_closed and nesting.top.state & DRAWING != 0
        )
        if traits & tags.UNSHOWN:
            return start if is_empty else self._skip_unshown(element, start, end)
        if element is _HEAD:
            return start
        top = nesting.top
        parent = nesting.make_way(element)
        if top is not nesting.top:
            self._break_words(top)
        if traits & tags.TABLE_PART and self.sheet.rules:
            self._paint_table(parent, element)
        box = nesting.next_box(element, parent)
        box.dress(parent, tag, self._style())
        if element.family == _COLUMN.family and box.background != parent.background:
            nesting.top.background = UNKNOWN  # it lies behind some of the table's cells
        self._break_words(box)
        self._add_urls(box)
        if element is _XML and self._is_aside:
            box.state |= REMOVED | DATA  # Office's settings
        if is_empty or self._is_misplaced(box, parent):
            return start
        nesting.open(box)
        if not traits & tags.RAW or self._is_aside:
            return start
        stop = _end_tag_at(self._source, element, start, end)
        if traits & tags.FALLBACK:
            self._read_aside(start, stop)
        else:
            self._add_text(start, stop)
        return stop

    def _end_tag(self, element: Element) -> None:
        box = self._nesting.close(element)
        if box is not None:
            self._break_words(box)
        elif element is _PARAGRAPH or element is _BREAK:
            # These two need no start tag.
            self._break_words(self._nesting.next_box(element, self._nesting.host()))

    def _style(self) -> Style:
        tag = self._tag
        inline = NO_STYLE
        if tag.has(tags.STYLE):
            inline = style_of(self._source, tag.start(tags.STYLE), tag.end(tags.STYLE))
        if not self.sheet.rules:
            return inline
        matched = self.sheet.match(tag.element.name, tag.value(tags.CLASS), tag.value(tags.ID))
        if matched.is_empty or inline.is_empty:
            return inline if matched.is_empty else matched
        style = Style()
        style.merge(matched)
        style.merge(inline, INLINE_RANK)
        return style

    def _paint_page(self) -> None:
        """Rules for <html> and <body> apply even where those tags are left out, or came first."""
        if self.sheet.paints(HTML.name) or self.sheet.paints(BODY.name):
            self._nesting.top.background = UNKNOWN

    def _paint_table(self, parent: Box, child: Element) -> None:
        """Likewise for the <tbody> and <tr> that a browser puts between these two."""
        if parent.element is _ROW or child.family == _SECTION.family:
            return
        if (parent.element is _TABLE and self.sheet.paints(_SECTION.name)) or (
            child is not _ROW and self.sheet.paints(_ROW.name)
        ):
            parent.background = UNKNOWN

    def _is_misplaced(self, box: Box, parent: Box) -> bool:
        """Such a tag opens nothing, but clients differ on what becomes of its colours."""
        element = box.element
        if element is BODY or element is HTML:
            if not self._has_begun():
                return False
            if box.background != parent.background or box.colour != parent.colour:
                self._add_rules(_ANY_COLOUR_SHOWS, is_doubtful=True)
            return True
        if element.traits & tags.TABLE_PART and not self._nesting.is_open(_TABLE):
            self.visible.gap()
            if box.background != parent.background:
                parent.background = UNKNOWN
            return True
        return False

    def _has_begun(self) -> bool:
        is_blank = self.visible.is_empty() and self.hidden.is_empty()
        return self._nesting.top.element is not HTML or not is_blank

    def _skip_unshown(self, element: Element, start: i64, end: i64) -> i64:
        if element is _TITLE and self._has_open_title:
            return start
        stop = _end_tag_at(self._source, element, start, end)
        if element is _TITLE and stop == end:
            self._has_open_title = True
            return start
        if element is _STYLE:
            media = self._tag.value(tags.MEDIA).strip().lower()
            is_sure = media in ("", "all", "screen") and not self._nesting.is_open(_TEMPLATE)
            self._add_rules(self._source[start:stop], self._is_aside or not is_sure)
        return stop

    def _add_rules(self, css: bytes, is_doubtful: bool) -> None:
        if self._collects_rules:
            before = self.sheet.rules
            self.sheet.add(css, is_doubtful)
            if self.sheet.rules == before:
                return
            if self._has_begun():
                self.has_late_rules = True
            else:
                self._paint_page()

    def _comment(self, start: i64, end: i64) -> i64:
        source = self._source
        close = find(source, ord(">"), start + len("<!--"), end)
        condition_end = close
        while close < end and not (
            _is_at(source, "--", close - 2, end)
            or (close >= start + len("<!----!") and _is_at(source, "--!", close - 3, end))
        ):
            close = find(source, ord(">"), close + 1, end)
        if (
            not self._is_aside
            and _is_at(source, "<!--[if", start, end)
            and _has_text(source, condition_end, close)
            and _is_for_outlook(source[start:condition_end].decode())
        ):
            dashes = _character_before(source, _character_before(source, close))
            self._read_aside(condition_end + 1, dashes)
        return close + 1

    def _read_aside(self, start: i64, end: i64) -> None:
        """What only some clients show is visible, but its tags do not affect the rest."""
        outer = self._nesting
        root = Box(BODY if self._has_begun() else HTML)
        # It may be drawn on a shape, and Outlook ignores many of the styles around it.
        root.background = UNKNOWN
        root.state = outer.host().state & REMOVED
        self._nesting, self._is_aside = Nesting(root), True
        self.read(start, end)
        self._nesting, self._is_aside = outer, False

    def _add_urls(self, box: Box) -> None:
        tag, element = self._tag, box.element
        if tag.has(tags.LINK):
            is_image = element is _RESOURCE or element.family == _IMAGE.family
            # A link that nobody can follow must not crowd out the others.
            is_link = not is_image and not box.state & REMOVED
            self._add_url(self.links if is_link else self.images, tag.utf8(tags.LINK))
        if tag.has(tags.IMAGE):
            self._add_url(self.images, tag.utf8(tags.IMAGE))
        if tag.has(tags.BACKGROUND_IMAGE):
            self._add_url(self.images, tag.utf8(tags.BACKGROUND_IMAGE))
        if element is _META:
            delay, _, target = tag.value(tags.CONTENT).partition("=")
            if delay.rstrip().lower().endswith("url"):
                self._add_url(self.links, target.strip("'\" ").encode())

    def _add_url(self, urls: list[str], written: bytes) -> None:
        if len(urls) < self._max_urls:
            if has_control(written):
                written = written.strip(_CONTROLS).translate(None, b"\n\r\t")  # as browsers do
            url = written.decode().strip()
            if _is_remote(url) and (not urls or urls[-1] != url):
                urls.append(url)


def _is_remote(url: str) -> bool:
    if url.startswith("http") or url[:4].lower() in ("http", "ftp:"):
        return True
    return len(url) > 1 and is_slash(ord(url[0])) and is_slash(ord(url[1]))


def _is_letter(code: i64) -> bool:
    return ord("a") <= code | 0x20 <= ord("z")


def _character_before(source: bytes, end: i64) -> i64:
    start = end - 1
    while source[start] & 0xC0 == 0x80:
        start -= 1
    return start


def _is_at(source: bytes, text: str, start: i64, end: i64) -> bool:
    """Whether the source has this lower-case text here, in either case."""
    if start + len(text) > end:
        return False
    for i in range(i64(len(text))):
        code: i64 = source[start + i]
        if (code | 0x20 if _is_letter(code) else code) != ord(text[i]):
            return False
    return True


def _end_tag_at(source: bytes, element: Element, start: i64, end: i64) -> i64:
    i = find(source, ord("<"), start, end)
    while i < end:
        after: i64 = i + 2 + len(element.name)
        if (
            after < end
            and source[i + 1] == ord("/")
            and _is_at(source, element.name, i + 2, end)
            and source[after] in b"> \t\r\n\f/"
        ):
            return i
        i = find(source, ord("<"), i + 1, end)
    return end


def _has_text(source: bytes, close: i64, end: i64) -> bool:
    """Whether text follows any tag from the ">" at `close`. Most conditional comments have none."""
    while close < end:
        i = after_spaces(source, close + 1, end)
        if i < end and source[i] != ord("<"):
            return True
        close = find(source, ord(">"), i, end)
    return False


def _is_for_outlook(condition: str) -> bool:
    """Outlook shows `[if mso]`, `[if gte mso 9]`, `[if !IE]` and the like, but not `[if !mso]`."""
    condition = condition.lower().replace(" ", "").replace("(", "").replace(")", "")
    condition = condition.replace("!mso]", "").replace("!mso&", "").replace("!vml", "")
    return (
        "mso" in condition
        or "vml" in condition
        or "!" in condition[len("<!") :]
        or "true" in condition
    )
