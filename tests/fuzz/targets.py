"""Each parser of ours, as a function that checks what must hold for any bytes."""

import base64
import hashlib
import io
import json
import math
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import NamedTuple
from unittest.mock import patch

from spamnb import SpamFilter
from spamnb.errors import InputError
from spamnb.features.disguises import undisguised
from spamnb.features.messages import spell
from spamnb.filtering.lessons import identity
from spamnb.mail.html import read_html
from spamnb.mail.links import hosts_of, urls_in
from spamnb.mail.marking import mark
from spamnb.mail.mime import parse, whole_report
from spamnb.mail.received import Hop
from spamnb.mail.subject_tags import without_gateway_tags
from spamnb.server.errors import ProtocolError
from spamnb.server.milter.protocol import Conversation, packet
from spamnb.server.milter.users import Users
from spamnb.server.spamd.protocol import RequestReader, error_reply
from spamnb.sources import mbox
from tests.mail import attachments
from tests.server import milter_wire
from tests.support import SAMPLE


class Target(NamedTuple):
    check: Callable[[bytes], None]
    seeds: Callable[[], list[bytes]]
    # Coverage cannot see into a regular expression, so the fuzzer is told what they look for.
    words: list[bytes]


def mailbox(data):
    def split():
        try:
            return [message for message, *_ in mbox.split_mbox(io.BytesIO(data))]
        except InputError:
            return None

    whole = split()
    with patch.object(mbox, "BLOCK_BYTES", 61):
        assert split() == whole
    assert whole is None or (all(whole) and sum(map(len, whole)) <= len(data))


def stamping(data):
    once = mark(data, "ham", 0.0)
    assert b"X-Spamnb: ham" in once
    if b"x-spam" not in data.lower():
        rest = once
        for line in (b"X-Spamnb: ham", b"X-Spam-Status: No, score=0.0 required=5.0"):
            before, after = rest.split(line)
            if after:
                rest = before + after.removeprefix(b"\r").removeprefix(b"\n")
            else:  # the input ends in mid-line
                rest = data if before in (data + b"\n", data + b"\r\n") else before
        assert rest == data
    for line in once.split(b"\n"):
        if line in (b"", b"\r"):
            break
        assert not line.lower().startswith(b"x-spam-flag:")
        assert not line.lower().startswith(b"x-spamnb:") or line.rstrip() == b"X-Spamnb: ham"


def mime(data):
    assert all(0 <= part.start <= part.end <= len(data) for part in parse(data).parts)
    assert spell(data)
    assert len(identity(data)) == 16
    whole = whole_report(data) or data
    assert parse(whole).raw is whole


def disguises(data):
    text = data.decode(errors="replace")
    assert len(undisguised(text)) <= len(text)
    assert len(without_gateway_tags(text)) <= len(text)
    for host in hosts_of([text, *urls_in(text)]):
        assert host and host.isprintable() and "/" not in host


def html(data):
    source = data.decode("utf-8", "replace")
    page = read_html("first " + source)
    assert page.visible == " ".join(page.visible.split())
    assert len(page.visible) + len(page.hidden) <= len(source) + len("first ")


def attachment(data):
    for name in (b"a.bin", b"a.eml"):
        head = b"Content-Type: a/b; name=%s\nContent-Transfer-Encoding: base64\n\n" % name
        for text in spell(head + base64.encodebytes(data)).values():
            text.encode()


def spamd_request(data):
    def read(step):
        reader = RequestReader()
        try:
            for start in range(0, len(data), step):
                if request := reader.feed(data[start : start + step]):
                    break
            else:
                request = reader.feed(b"")
            return request.verb, request.headers, request.message()
        except ProtocolError as error:
            assert error_reply(error).count(b"\n") == 1
            return None

    assert read(len(data) or 1) == read(7)


def milter(data):
    """A "|" ends a packet, since a fuzzer seldom keeps a length right. It is tried raw too."""

    def read(packets, step):
        conversation, results = Conversation(), []
        try:
            for whole in packets:
                for start in range(0, len(whole), step):
                    replies, mail = conversation.feed(whole[start : start + step])
                    results += [replies] if replies else []
                    results += [(mail, conversation.edits(mail))] if mail else []
                    if mail:
                        _check_milter_mail(mail)
        except ProtocolError as error:
            results.append(str(error))
        return results

    read([data], 11)
    packets = [packet(each[:1], each[1:]) for each in data.split(b"|") if each]
    assert read(packets, len(data) + 5) == read(packets, 7)


def _check_milter_mail(mail):
    # Nothing that a client says of itself may add a field, or pass for a hop on this machine.
    received = mail.message().removesuffix(mail.header + b"\r\n" + mail.body)
    assert received.count(b"\n") == 2
    hop = Hop(received.decode().partition(":")[2])
    assert hop.is_arrival() and not hop.is_from_loopback()
    users = Users(["ann"])
    assert users.of_sender(mail) or not mail.login
    assert set(map(users.of_address, mail.recipients)) <= {"ann", ""}


def dump(data):
    """Sealed with a good checksum, or the fuzzer would never get past it."""
    lines = [line.strip() for line in data.split(b"\n")]
    checksum = json.dumps({"sha256": hashlib.sha256(b"".join(lines)).hexdigest()}).encode()
    with SpamFilter() as model, suppress(InputError):
        model.restore(io.BytesIO(data + b"\n" + checksum))
        for user in (None, *model.users()):
            assert math.isfinite(model.for_user(user).classify("cheap pills").score)
            json.dumps(model.for_user(user).stats(), allow_nan=False)


_NESTED = b"""Subject: =?utf-8?B?w6k=?= =?koi8-r?Q?=E1?=
Content-Type: multipart/mixed; boundary="a"

--a
Content-Type: text/html; charset=utf-16; name*0*=utf-8''%c3; name*1*=%a9
Content-Transfer-Encoding: quoted-printable

<p style=3D"display:none">a</p><b title=3D">">&#233;&amp;<!-- c --></b>
--a
Content-Type: message/rfc822

Content-Transfer-Encoding: base64

aGVsbG8=
--a--
"""
_REPORT = b"""Content-Type: multipart/mixed; boundary=a

--a

SpamAssassin
--a
Content-Type: message/rfc822; x-spam-type=original

A: b
--a--
"""
_PAGE = b"""<style>@media x{a>.b:c{color:hsl(1,2%,3%)}} p.h,#i{font:0/0 a!important}</style>
<body bgcolor=red><table><td style="color:rgba(1,2,3,0);font-size:.1em"><b><p class=h>&#x41;</b>
<!--[if mso]><a href='//a?&amp;'>a<![endif]--></table><svg><text><![CDATA[b]]></text></svg>"""
_ENVELOPE = b"From a@example.org Mon Jan  1 12:00:00 2001\n"
_LINE_ENDS = [b"\n", b"\r\n", b"\n\n", b"\r\n\r\n", b"\n ", b"\n\t", b"\xef\xbb\xbf"]


def _mail():
    return [_NESTED, _REPORT, *(path.read_bytes() for path in sorted((SAMPLE / "new").iterdir()))]


def _mailboxes():
    counted = _ENVELOPE + b"Content-Length: 8\n\nFrom me\n\n"
    return [2 * counted + _ENVELOPE + b"A: b\n\n>From me\n", _ENVELOPE + _NESTED]


def _requests():
    return [
        b"PING SPAMC/1.5\r\n\r\n",
        b"CHECK SPAMC/1.2\r\n\r\nA: b\n\nc",
        b"TELL SPAMC/1.5\r\nContent-length: 9\r\nCompress: zlib\r\n\r\nx\x9cK\x04\0\0b\0b",
    ]


def _conversations():
    client = b"DCj\0mx\0|Chost\x006\0\x19IPv6:::1\0|Hname\0"
    mail = b"DM{auth_authen}\0ann\0|M<a@b>\0|R<Ann+c@b>\0|T|LX-Spamnb\0 a\0|N|Bb|DEi\0Q\0|E"
    offers = milter_wire.OFFER[4:], b"O\0\0\0\2\0\0\0\x3f\0\0\0\x7f"
    return [b"|".join([offer, client, mail, b"A", mail, b"K", b"Q"]) for offer in offers]


@cache
def _dumps():
    with SpamFilter() as model:
        model.learn_many([("cheap pills", "spam"), ("lunch", "ham")])
        model.for_user("ann").learn("pills", "ham")
        model.save_bookmarks("box", {"a": "1"})
        model.dump(sink := io.BytesIO())
    return [sink.getvalue().rstrip().rpartition(b"\n")[0]]


TARGETS = {
    "mbox": Target(
        mailbox, _mailboxes, [*_LINE_ENDS, _ENVELOPE, b"From \n", b">From ", b"Content-Length: "]
    ),
    "stamp": Target(
        stamping,
        lambda: [b"From a\nA: b\nX-Spamnb: spam\n c\n\nd"],
        [*_LINE_ENDS, b"From ", b"X-Spamnb", b"X-Spam-Flag:"],
    ),
    "mime": Target(
        mime,
        _mail,
        [
            *_LINE_ENDS,
            *b"""--a =?utf-7?q? ?= charset= iso-2022-jp utf-16 x-user-defined filename*= boundary=
            Content-Type: multipart/mixed message/rfc822 text/html base64 <script> </div> <div>
            hidden font-size:0 &#x &#99999999999; \xed\xa0\x80 \xe2\x80\x8b \xef\xb7\xba""".split(),
        ],
    ),
    "disguises": Target(
        disguises,
        lambda: [
            "Re: [EXT] ***SPAM*** F R E E c-a-s-h mօney \u202ehsac\u202c [SPAM]".encode(),
            b"https://a@xn--p1ai.example/?u=http%3A%2F%2F0x7f.1&v=aHR0cDovL2FiYw&w=http-3A__abc",
        ],
        """\u202e \u202d \u202c \u2066 \u2069 \u200b օ ס о ο ꓲ 𐐬 ﷺ ： 【 http :// %25 *3A eyJ
        aHR0 =// =%2F%2F xn-- google. /amp/ mimecast.com domain= [spam] EXT:""".encode().split(),
    ),
    "html": Target(
        html,
        lambda: [_PAGE],
        b"""<table> </table> <tr> <td> <li> <ul> <h1> </h2> <a> </b> <p> </p> <template> </template>
        <iframe> <textarea> <title> <html> <xml> hidden display:none overflow:hidden height:0 1e999
        opacity: background: /* */ &#99999999999; --> <!--""".split(),
    ),
    "attachment": Target(
        attachment,
        lambda: [_NESTED, *attachments.SAMPLES],
        rb"""stream endstream /FlateDecode /ASCII85Decode /ObjStm /URI /Title BT TJ << >> \\ ~>
        <svg DESCRIPTION: ORGANIZER;CN= charset= utf-7 iso-2022-jp-2 delsp=yes""".split(),
    ),
    "spamd": Target(
        spamd_request,
        _requests,
        [*_LINE_ENDS, b"SKIP", b"PROCESS", b"Content-length:", b"Compress:zlib", b"User:"],
    ),
    "milter": Target(
        milter,
        _conversations,
        b'| |E |A |M |R |L |C \0 \n <@a:"b"> X-Spam-Flag lmtp [ ('.split(b" "),
    ),
    "dump": Target(
        dump, _dumps, b'null NaN 1e999 -1 [] {} "" true [0,1] \\u0000 \\ud800 bernoulli'.split()
    ),
}
