import io
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamnb import limits
from spamnb.errors import InputError
from spamnb.sources.mbox import BLOCK_BYTES, cut_mbox, is_mbox, split_mbox

FROM = b"From ann@example.com Mon Jan  1 12:00:00 2024\n"
MESSAGE = b"Subject: a\n\nbody\n"


class Trickle(io.BytesIO):
    """After one full read, gives a few bytes at a time to put block boundaries everywhere."""

    def __init__(self, data, step):
        super().__init__(data)
        self.step = step

    def read(self, size):
        return super().read(self.step if self.tell() else size)


def split(data):
    return [message for message, *_ in split_mbox(io.BytesIO(data))]


LINES = [b"text\n", b"\n", b"From here on\n", b">From a\n", b">>From b\n", b"A: b\n", b"\0\n", FROM]


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
@pytest.mark.parametrize("dialect", ["mboxo", "mboxrd", "mboxcl2"])
@given(bodies=st.lists(st.lists(st.sampled_from(LINES)), max_size=6), step=st.integers(1, 200))
def test_round_trip(dialect, newline, bodies, step):
    # The first message is longer than the first read, so that the rest arrive in small steps.
    bodies = [[b"x" * BLOCK_BYTES + b"\n"], *bodies]
    messages, mbox = [], b""
    for lines in bodies:
        if dialect == "mboxo":  # It cannot represent a line that was quoted already.
            lines = [line for line in lines if not line.startswith(b">")]
        body = b"".join(lines).replace(b"\n", newline)
        header = b"Content-Length: %d" % len(body) if dialect == "mboxcl2" else b"Subject: a"
        message = header + newline * 2 + body
        messages.append(message)
        if dialect != "mboxcl2":
            message = re.sub(rb"(?m)^(>*From )", rb">\1", message)
        mbox += FROM.replace(b"\n", newline) + message + newline
    assert [message for message, *_ in split_mbox(Trickle(mbox, step))] == messages
    _, pieces = cut_mbox(mbox)
    assert b"".join(pieces) == mbox
    assert [split(piece)[0] for piece in pieces] == messages


@pytest.mark.parametrize(
    "line",
    [
        b"From - Tue Mar 05 09:01:02 2019\r\n",
        b"From \r\n",
        b"From - \r\n",
        b"From 1754321098765432101@xxx Thu Jan 05 10:11:12 +0000 2023\r\n",
        b"From ann at example.com  Mon Jan  1 12:00:00 2024\n",
        b"From ann@example.com Mon, 1 Jan 2024 12:00:00 +0100\n",
        FROM + b">" + FROM,
        b"From 170000000000@example.org\n",
        b"From MAILER-DAEMON\r\n",
        b"From Ann Lee <ann@example.com>\n",
        b"From ann@example.com 2024-01-01T12:00:00Z\n",
    ],
)
def test_separators(line):
    assert split(line + MESSAGE + b"\n" + line + MESSAGE) == [MESSAGE] * 2


@pytest.mark.parametrize("preamble", [b"\xef\xbb\xbf", b"\n\r\n", b"\xef\xbb\xbf\n"])
def test_preamble_is_dropped(preamble):
    assert is_mbox(preamble + FROM)
    assert split(preamble + FROM + MESSAGE) == [MESSAGE]


@pytest.mark.parametrize(
    "text",
    [
        b"From here on at 10:30\nNote: a\n",
        FROM + b"no header\n",
        b"From Ann\nPS: a\n",
        b"From the archive\nSubject: a\n",
        b"text\nFrom ann@example.com\nSubject: a\n",
    ],
)
def test_unquoted_body_text_does_not_split(text):
    assert split(FROM + MESSAGE + b"\n" + text) == [MESSAGE + b"\n" + text]


@pytest.mark.parametrize("length", [0, 2, 20, 5000, 10**11])
def test_wrong_content_length_is_ignored(length):
    message = b"Content-Length: %d\n\nbody\n" % length
    assert split(FROM + message + b"\n" + FROM + MESSAGE) == [message, MESSAGE]


def test_content_length_may_land_right_on_the_separator():
    body = FROM + MESSAGE
    message = b"content-length: %d\n\n" % len(body) + body
    assert split(FROM + message + FROM + MESSAGE) == [message, MESSAGE]


@pytest.mark.parametrize("text", [MESSAGE, b"From : ann\nTo: bob\n", b"From here on\nwe talk\n"])
def test_other_input_is_not_an_mbox(text):
    assert not is_mbox(text)
    with pytest.raises(InputError, match="not an mbox"):
        split(text)


@pytest.mark.parametrize("data", [b"", b"\n\n", FROM, FROM + b"\n"])
def test_no_messages(data):
    assert split(data) == []


def test_reads_little_ahead():
    stream = io.BytesIO((FROM + MESSAGE + b"\n") * 20_000)
    assert next(split_mbox(stream)) == (MESSAGE, False, 0)
    assert stream.tell() == BLOCK_BYTES


def test_oversized_message_is_refused_early(monkeypatch):
    monkeypatch.setattr(limits, "MESSAGE_BYTES", 1000)
    stream = io.BytesIO(FROM + MESSAGE + b"x" * 4 * BLOCK_BYTES)
    with pytest.raises(InputError, match="limit of 1,000 bytes"):
        list(split_mbox(stream))
    assert stream.tell() == BLOCK_BYTES
