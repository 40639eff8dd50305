"""Seeded mail with the size and shape of today's, about 70 KB a message.

The words are invented, so it measures speed and memory and says nothing about accuracy.
"""

import base64
import binascii
import random
from collections.abc import Iterator
from email.header import Header
from email.utils import formatdate
from functools import cache
from itertools import accumulate

# Each kind's share of the mail, and the share of that kind which is spam.
KINDS = {
    "newsletter": (0.50, 0.45),
    "thread": (0.25, 0.02),
    "attachment": (0.13, 0.25),
    "note": (0.12, 0.50),
}
# Each language's share of the mail, its letters, and the charsets it is sent in.
LANGUAGES = {
    "english": (0.60, "eeettaaooiinnsshrrdlcumwfgypbvk", ["utf-8"]),
    "german": (0.12, "eeennisrratdhulcgmobwfkzäöüß", ["utf-8", "utf-8", "iso-8859-1"]),
    "russian": (0.10, "ооееааииннттсрвлкмдпуяыьгзбч", ["utf-8", "utf-8", "windows-1251"]),
    "chinese": (0.18, "".join(map(chr, range(0x4E00, 0x9FA0, 7))), ["utf-8", "gb18030"]),
}
VOCABULARY_SIZE = 40_000
SENDERS = 300
FIRST_DATE = 1_735_689_600

_STYLES = [
    "font-family:'Helvetica Neue',Helvetica,Arial,sans-serif",
    "font-size:16px;line-height:24px",
    "padding:12px 24px 12px 24px",
    "mso-table-lspace:0pt;mso-table-rspace:0pt",
    "border-collapse:collapse;border-spacing:0",
    "-webkit-text-size-adjust:100%;-ms-text-size-adjust:100%",
    "color:#333333;background-color:#ffffff",
    "text-align:left;vertical-align:top",
    "width:100%;max-width:600px;margin:0 auto",
]
_ATTACHMENTS = {"pdf": "application/pdf", "jpg": "image/jpeg", "zip": "application/zip"}


def generate(count: int, seed: int = 0) -> Iterator[tuple[str, bytes]]:
    """(label, message) pairs of every kind and language."""
    rng = random.Random(seed)
    for _ in range(count):
        yield _message(rng, _pick(rng, KINDS), _pick(rng, LANGUAGES))


def of_kind(
    kind: str, count: int, seed: int = 0, language: str | None = None
) -> Iterator[tuple[str, bytes]]:
    """(label, message) pairs of one of KINDS, and if given, in one of LANGUAGES."""
    rng = random.Random(seed)
    for _ in range(count):
        yield _message(rng, kind, language or _pick(rng, LANGUAGES))


def _pick(rng: random.Random, table: dict[str, tuple]) -> str:
    return rng.choices(list(table), [share for share, *_ in table.values()])[0]


def _message(rng: random.Random, kind: str, language: str) -> tuple[str, bytes]:
    _, spam_share = KINDS[kind]
    label = "spam" if rng.random() < spam_share else "ham"
    writer = _Writer(rng, language, label)
    return label, (writer.headers() + getattr(writer, kind)()).encode("ascii")


@cache
def _vocabulary(language: str, label: str) -> list[str]:
    """Words, commonest first. Spam has the same words as ham, but ranks a fifth differently."""
    rng = random.Random(language)
    _, letters, _ = LANGUAGES[language]
    words = []
    for rank in range(VOCABULARY_SIZE):
        # As in real text, common words are short.
        longest = 2 if language == "chinese" else min(11, 2 + rank.bit_length())
        words.append("".join(rng.choices(letters, k=rng.randint(longest // 2, longest))))
    if label == "spam":
        words[20::5] = rng.sample(words[20::5], len(words[20::5]))
    return words


@cache
def _zipf_weights() -> list[float]:
    return list(accumulate(1 / rank for rank in range(1, VOCABULARY_SIZE + 1)))


class _Writer:
    """Writes the pieces of one message. Each of KINDS is a method that gives a MIME body."""

    def __init__(self, rng: random.Random, language: str, label: str) -> None:
        self.rng = rng
        self.vocabulary = _vocabulary(language, label)
        self.space, self.stop = ("", "。") if language == "chinese" else (" ", ". ")
        _, _, charsets = LANGUAGES[language]
        self.charset = rng.choice(charsets)
        # The two classes share half of their senders.
        sender = rng.randrange(SENDERS) + (SENDERS // 2 if label == "spam" else 0)
        self.domain = f"{_vocabulary('english', 'ham')[1000 + sender]}.example"

    def headers(self) -> str:
        domain = self.domain
        date = formatdate(FIRST_DATE + self.rng.randrange(365 * 86400))
        checks = (
            f"mx.example.org;\n\tdkim=pass header.i=@{domain} header.b={self.token(6)};\n"
            f"\tspf={self.rng.choice(['pass', 'pass', 'softfail'])} smtp.mailfrom={domain};\n"
            f"\tdmarc=pass (p=NONE sp=NONE dis=NONE) header.from={domain}"
        )
        lines = [f"Return-Path: <bounce-{self.token(18)}@{domain}>"]
        for hop in range(1, self.rng.randint(3, 5)):
            lines += [
                f"Received: from out{hop}.{domain} ([192.0.2.{self.rng.randrange(256)}])\n"
                f"\tby mx.example.org with ESMTPS id {self.token(15)}\n"
                f"\t(version=TLS1_3 cipher=TLS_AES_256_GCM_SHA384 bits=256/256);\n\t{date}",
                f"ARC-Seal: i={hop}; {self.signature()}",
                f"ARC-Message-Signature: i={hop}; {self.signature()}",
                f"ARC-Authentication-Results: i={hop}; {checks}",
            ]
        lines += [
            f"Authentication-Results: {checks}",
            f"DKIM-Signature: v=1; {self.signature()}",
            f"X-Gm-Message-State: {self.folded_noise(250)}",
            f"X-Microsoft-Antispam-Message-Info: {self.folded_noise(self.rng.randint(600, 2400))}",
            f"List-Unsubscribe: <{self.link()}>",
            f"From: {self.header_text(2)} <mail@{domain}>",
            "To: reader@example.org",
            f"Subject: {self.header_text(self.rng.randint(3, 10))}",
            f"Date: {date}",
            f"Message-ID: <{self.token(24)}@{domain}>",
            "MIME-Version: 1.0",
        ]
        return "\n".join(lines) + "\n"

    def newsletter(self) -> str:
        stories = [self.paragraph() for _ in range(self.rng.randint(8, 42))]
        css = "\n".join(f".c{number} {{{self.style()}}}" for number in range(40))
        html = (
            f'<!DOCTYPE html>\n<html><head><meta name="viewport" content="width=device-width">\n'
            f"<style>@media only screen and (max-width:600px) {{\n{css}}}</style></head><body>\n"
            f'<div style="display:none;max-height:0;overflow:hidden">{self.words(12)}'
            f"{'&nbsp;&zwnj;&#847; ' * 90}</div>\n{''.join(map(self.story_table, stories))}"
            f'<img src="{self.link()}" width="1" height="1" alt=""></body></html>\n'
        )
        return self.alternative("".join(f"{story}\n{self.link()}\n\n" for story in stories), html)

    def thread(self) -> str:
        plain = html = ""
        for _ in range(self.rng.randint(4, 26)):
            reply = [self.paragraph() for _ in range(self.rng.randint(1, 4))]
            reply.append(f"{self.words(2)} (team@{self.domain}):")
            quoted = "".join(f"> {line}\n" for line in plain.splitlines())
            plain = "\n\n".join([*reply, quoted])
            paragraphs = "".join(f'<p style="{self.style()}">{text}</p>\n' for text in reply)
            html = f'{paragraphs}<blockquote style="margin:0 0 0 .8ex">{html}</blockquote>\n'
        return self.alternative(plain, f"<html><body>{html}</body></html>\n")

    def attachment(self) -> str:
        parts = [self.note()]
        for _ in range(self.rng.randint(1, 2)):
            suffix, content_type = self.rng.choice(list(_ATTACHMENTS.items()))
            content = self.rng.randbytes(int(self.rng.lognormvariate(10.6, 0.9)))
            parts.append(
                f"Content-Type: {content_type}\nContent-Transfer-Encoding: base64\n"
                f'Content-Disposition: attachment; filename="{self.token(6)}.{suffix}"\n\n'
                + base64.encodebytes(content).decode()
            )
        return self.multipart("mixed", parts)

    def note(self) -> str:
        return self.text_part("plain", f"{self.paragraph()}\n\n{self.paragraph()}\n{self.link()}\n")

    def story_table(self, story: str) -> str:
        return (
            '<!--[if mso]><table width="600"><tr><td><![endif]-->\n'
            f'<table role="presentation" cellpadding="0" border="0" style="{self.style()}">\n'
            f'  <tr><td align="center" style="{self.style()}"><a href="{self.link()}">'
            f'<img src="https://cdn.{self.domain}/{self.token(18)}.png" alt="{self.words(3)}">'
            f'</a></td></tr>\n  <tr><td style="{self.style()}"><p>{story}</p>\n'
            f'    <a href="{self.link()}" style="{self.style()}">{self.words(3)}</a>\n'
            "  </td></tr>\n</table><!--[if mso]></td></tr></table><![endif]-->\n"
        )

    def alternative(self, plain: str, html: str) -> str:
        parts = [self.text_part("plain", plain), self.text_part("html", html)]
        return self.multipart("alternative", parts)

    def multipart(self, subtype: str, parts: list[str]) -> str:
        boundary = f"=_{self.token(18)}"
        body = "".join(f"--{boundary}\n{part}\n" for part in parts)
        return f'Content-Type: multipart/{subtype}; boundary="{boundary}"\n\n{body}--{boundary}--\n'

    def text_part(self, subtype: str, text: str) -> str:
        if self.rng.random() < 0.7:
            encoding, encode = "quoted-printable", binascii.b2a_qp
        else:
            encoding, encode = "base64", base64.encodebytes
        return (
            f"Content-Type: text/{subtype}; charset={self.charset}\n"
            f"Content-Transfer-Encoding: {encoding}\n\n{encode(text.encode(self.charset)).decode()}"
        )

    def paragraph(self) -> str:
        lengths = [self.rng.randint(5, 18) for _ in range(self.rng.randint(1, 4))]
        return "".join(self.words(length).capitalize() + self.stop for length in lengths).strip()

    def words(self, count: int) -> str:
        chosen = self.rng.choices(self.vocabulary, cum_weights=_zipf_weights(), k=count)
        return self.space.join(chosen)

    def header_text(self, word_count: int) -> str:
        text = self.words(word_count)
        return text if text.isascii() else Header(text, "utf-8").encode()

    def signature(self) -> str:
        return (
            f"a=rsa-sha256; c=relaxed/relaxed; d={self.domain}; s=s1;\n"
            "\th=from:to:subject:date:message-id:mime-version:list-unsubscribe;\n"
            f"\tbh={self.folded_noise(32)};\n\tb={self.folded_noise(256)}"
        )

    def style(self) -> str:
        return ";".join(self.rng.sample(_STYLES, 3))

    def link(self) -> str:
        return f"https://click.{self.domain}/ls/click?upn={self.token(90)}&utm_medium=email"

    def token(self, size: int) -> str:
        return base64.urlsafe_b64encode(self.rng.randbytes(size)).decode()

    def folded_noise(self, size: int) -> str:
        return "\n\t".join(base64.encodebytes(self.rng.randbytes(size)).decode().split())
