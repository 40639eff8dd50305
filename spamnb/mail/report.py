"""Find the original in the report that SpamAssassin puts in the place of spam.

Only the original is learned: a model that has learned the text of reports misses the spam that
comes without one. But anyone can send a message of this shape, and a server may word its reports
as it likes. So the checks here only decide what is learned, and the whole is judged as well.
"""

import re
from typing import Final

from spamnb.mail.headers import content_start, split
from spamnb.mail.part import Part

# The parameter on the part that holds the original.
MARK: Final = b"x-spam-type"

# A report has about 100 bytes for each rule.
_REPORT_BYTES: Final = 16 << 10
# The stock report has about 1,300 bytes besides its table of rules.
_PROSE_BYTES: Final = 2500
# What `rewrite_header` may add to the subject or the sender.
_TAG_CHARS: Final = 40

_RULE: Final = rb"(?m:^ {0,3}-?\d+(?:\.\d+)? [A-Z][A-Z0-9_]{2,}\b.*(?:\n {20}.*)*)"
_SIGN_OF_REPORT: Final = _RULE + rb"|(?i:spam detection software|spamassassin)"


def original_in(root: Part) -> bytes | None:
    """The original, if the message is SpamAssassin's report on it."""
    if root.type != "multipart/mixed" or len(root.children) != 2:
        return None
    report, enclosed = root.children
    if enclosed.parameters.get("x-spam-type") != "original" or not _is_report(report):
        return None
    if MARK not in root.message[enclosed.head : enclosed.start]:  # it is spelled in another way
        return None
    original = root.message[enclosed.start : enclosed.end]
    own_headers, _ = split(original, content_start(original), len(original))
    headers, _ = split(root.message, root.head, root.start)
    return original if _are_copied(own_headers.first, headers.first) else None


def _is_report(part: Part) -> bool:
    if part.type != "text/plain" or part.end - part.head > _REPORT_BYTES:
        return False
    text = part.message[part.start : part.end]
    return (
        re.search(_SIGN_OF_REPORT, text) is not None
        and len(re.sub(_RULE, b"", text).strip()) <= _PROSE_BYTES
    )


def _are_copied(original: dict[str, str], wrapper: dict[str, str]) -> bool:
    for name in ("from:", "subject:"):
        own, copy = _letters(original.get(name, "")), _letters(wrapper.get(name, ""))
        if own not in copy or len(copy) > len(own) + _TAG_CHARS:
            return False
    # A later server may give the wrapper an ID, if the original has none.
    return _letters(original.get("message-id:", "")) in _letters(wrapper.get("message-id:", ""))


def _letters(value: str) -> str:
    """What stays the same however a field is folded, or its raw 8-bit text is decoded."""
    return re.sub(r"[^A-Za-z0-9]+", "", value)
