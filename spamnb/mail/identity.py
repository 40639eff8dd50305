"""A message's identity, which stays the same through delivery and export."""

import hashlib
import re

from spamnb.mail.charsets import decode_words
from spamnb.mail.headers import untagged
from spamnb.mail.mime import Mail

# Only what the sender wrote. Servers and mailboxes add too many other fields to list.
_AUTHORED = frozenset({"message-id", "date", "from", "to", "cc", "subject", ""})
_QUOTED_FROM = re.compile(rb"\n>++From ")
_WHITESPACE = b" \t\r\n"


def mail_identity(message: bytes, mail: Mail) -> bytes:
    """A digest that ignores line endings, folding, mbox quoting and added fields."""
    fields = []
    for name, value in mail.headers:
        if (name := name.lower()) in _AUTHORED and value:
            value = untagged(decode_words(value)) if name == "subject" else value
            fields.append(f"{name}:{value}")
    fields.sort()
    digest = hashlib.sha256("\0".join(fields).encode().translate(None, _WHITESPACE) + b"\0\0")
    body = _QUOTED_FROM.sub(b"From", message[max(mail.body_start - 1, 0) :])
    digest.update(body.translate(None, _WHITESPACE))
    return digest.digest()[:16]


def text_identity(text: str) -> bytes:
    return hashlib.sha256(b"\xff" + text.encode(errors="surrogatepass")).digest()[:16]
