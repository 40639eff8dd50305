"""The tree of a MIME message's parts, forgiving the damage found in spam.

One pass finds the boundary lines, so nesting costs nothing, and a boundary that is never opened
or never closed needs no repair.
"""

from typing import Final

from spamnb import limits
from spamnb.mail.headers import Headers, content_start, split_part
from spamnb.mail.part import MESSAGE_TYPES, Part
from spamnb.mail.spans import break_before
from spamnb.mail.transfer import ENCODINGS

_LEAST_FIELD_BYTES: Final = 200
_STRETCH_BYTES: Final = 4096


def tree_of(message: bytes, *, opens_messages: bool) -> Part:
    """For those who take a message apart, and so need all its parts."""
    head = content_start(message)
    headers, body = split_part(message, head, len(message), limits.HEADER_BYTES)
    messages = limits.EXTRACTED_LINES if opens_messages else 0
    return Walk(message, head, body, headers, limits.EXTRACTED_LINES, messages).root


class Walk:
    """The `root` of the tree, and in order the `leaves`, whose content a client shows."""

    def __init__(
        self, message: bytes, head: int, body: int, headers: Headers, lines: int, messages: int
    ) -> None:
        """At most `lines` from each end are tried as boundaries, and `messages` are opened."""
        self.root = Part(message, head, body, headers, "text/plain")
        self.leaves: list[Part] = []
        self._message = message
        self._messages_left = messages
        self._field_bytes = limits.HEADER_BYTES
        self._subject = ""  # of an attached message, until its first leaf takes it
        # The parts whose end is not yet known, outermost first.
        self._open: list[Part] = []
        # For each boundary, the depths in `_open` of the multiparts that are using it.
        self._depths: dict[bytes, list[int]] = {}
        self._multiparts: list[tuple[int, bytes]] = []
        self._enter(self.root, len(message))
        if self._depths:
            self._follow_boundaries(_dash_lines(message, body, lines))
        else:
            self._add_leaf(self._open[-1])

    def _enter(self, part: Part, stop: int) -> None:
        """Look through attached messages, whose fields cannot run past `stop`."""
        self._open.append(part)
        while part.type in MESSAGE_TYPES and part.encoding not in ENCODINGS and self._messages_left:
            self._messages_left -= 1
            headers, body = split_part(self._message, part.start, stop, self._field_bytes)
            self._subject = headers.first.get("subject:", self._subject)
            part.children.append(Part(self._message, part.start, body, headers, "text/plain"))
            part = part.children[0]
            self._open.append(part)
        if part.type.startswith("multipart/") and "boundary" in part.parameters:
            unfolded = part.parameters["boundary"].replace("\n", "")
            boundary = unfolded.rstrip().encode("utf-8", "surrogateescape")
            self._depths.setdefault(boundary, []).append(len(self._open) - 1)
            self._multiparts.append((len(self._open) - 1, boundary))

    def _follow_boundaries(self, lines: list[int]) -> None:
        message, outermost = self._message, self._open[-1]
        self._field_bytes = max(limits.MARKUP_CHARS // (len(lines) + 1), _LEAST_FIELD_BYTES)
        is_in_epilogue = False
        for i, line in enumerate(lines):
            line_end: int = message.find(b"\n", line + 1)
            if line_end < 0:
                line_end = len(message)
            name: bytes = message[line + 3 : line_end].rstrip()
            opens = name in self._depths
            if not opens and not (name.endswith(b"--") and name[:-2] in self._depths):
                continue
            depths = self._depths[name if opens else name[:-2]]
            # The boundary of a multipart that has ended still cuts, as the innermost one's would.
            self._close(depths[-1] if depths else self._multiparts[-1][0], line)
            is_in_epilogue = not opens
            if opens:
                stop = lines[i + 1] + 1 if i + 1 < len(lines) else len(message)
                self._add_child(min(line_end + 1, len(message)), stop)
            elif len(depths) > 1:  # an inner multipart had borrowed the boundary
                self._close(len(self._open) - 2, line)
        if not is_in_epilogue:
            self._add_leaf(self._open[-1])
        elif not self.leaves:  # any text is outside the parts, and some clients then show it
            self._add_leaf(outermost)

    def _add_child(self, head: int, stop: int) -> None:
        parent = self._open[-1]
        headers, body = split_part(self._message, head, stop, self._field_bytes)
        default_type = "message/rfc822" if parent.type == "multipart/digest" else "text/plain"
        child = Part(self._message, head, body, headers, default_type)
        parent.children.append(child)
        self._enter(child, stop)

    def _close(self, depth: int, line: int) -> None:
        """End all that is inside the part at this depth, before a boundary line."""
        end = line - 1 if line and self._message[line - 1] == ord("\r") else line
        while len(self._open) > depth + 1:
            part = self._open.pop()
            part.end = max(end, part.start)
            # A multipart's own text is a preamble or epilogue, which no client shows.
            is_leaf = not part.children and not part.type.startswith("multipart/")
            if is_leaf and part.end > part.start:
                self._add_leaf(part)
        while self._multiparts[-1][0] > depth:
            self._depths[self._multiparts.pop()[1]].pop()

    def _add_leaf(self, part: Part) -> None:
        part.subject, self._subject = self._subject, ""
        self.leaves.append(part)


def _dash_lines(message: bytes, body: int, most: int) -> list[int]:
    """The line break before each line that starts with two dashes, up to `most` from each end."""
    lines: list[int] = []
    position = body
    while len(lines) < most:
        # One byte is found many times as fast as two, and base64 has no dash. So the line break
        # is sought only for a stretch after each dash.
        dash: int = message.find(b"-", position)
        if dash < 0:
            return lines
        position = min(dash + _STRETCH_BYTES, len(message))
        line: int = break_before(message, max(dash - 1, 0), position, ord("-"), ord("-"))
        if line >= 0:
            position = line + 2
            if position < len(message) and message[position] == ord("-"):
                lines.append(line)
                position += 1
    last: list[int] = []
    line = len(message)
    while len(last) < most and (line := message.rfind(b"\n--", position, line)) >= 0:
        last.append(line)
    return lines + last[::-1]
