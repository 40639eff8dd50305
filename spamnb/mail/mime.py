"""A message as a client shows it: its header fields, and a flat list of parts."""

from spamnb import limits
from spamnb.mail.headers import Headers, content_start, split
from spamnb.mail.part import Part
from spamnb.mail.report import MARK, original_in
from spamnb.mail.walk import Walk

__all__ = ["Mail", "Part", "parse", "whole_report"]


class Mail:
    def __init__(self, raw: bytes, headers: Headers, root: Part, parts: list[Part]) -> None:
        self.raw = raw  # as it was given, or the original if that was a report
        self.message = root.message  # the same, with one kind of line end
        self.headers, self.parts, self.body_start = headers, parts, root.start


def parse(
    raw: bytes, reports: int = limits.NESTED_REPORTS, lines: int = limits.BOUNDARY_LINES
) -> Mail:
    """Read any bytes as a message, and SpamAssassin's report as its original. This never fails.

    At most `reports` are taken off, and `lines` from each end are tried as boundaries.
    """
    # Sizes and limits must not depend on how a store ends its lines.
    message = raw.replace(b"\r\n", b"\n") if ord("\r") in raw else raw
    head = content_start(message)
    headers, body = split(message, head, len(message))
    if body == len(message) and b"\r\r" in message:  # saved with the line ends of old Macs
        message = message.replace(b"\r", b"\n")
        head = content_start(message)
        headers, body = split(message, head, len(message))
    walk = Walk(message, head, body, headers, lines, limits.ATTACHED_MESSAGES)
    if reports and walk.root.children and (original := original_in(walk.root)):
        return parse(original, reports - 1, lines)
    parts = walk.leaves
    if len(parts) > limits.PARTS:
        del parts[limits.PARTS // 2 : -limits.PARTS // 2]
    return Mail(raw, headers, walk.root, parts)


def whole_report(raw: bytes) -> bytes | None:
    """If `parse` takes this for a report, the same mail in a form that it reads whole."""
    if MARK not in raw or parse(raw).raw is raw:
        return None
    return raw.replace(MARK, MARK.upper())
