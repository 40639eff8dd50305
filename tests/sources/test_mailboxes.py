import bz2
import gzip
import io
import lzma
import os
import random
import sys
import tarfile
import threading

import pytest

from spamnb import limits
from spamnb.errors import InputError, MissingInputError
from spamnb.sources.mailboxes import Item, is_index, read_index, read_path

FROM = b"From ann@example.com Mon Jan  1 12:00:00 2024\n"
MESSAGE = b"Subject: a\n\nbody\n"
MBOX = (FROM + MESSAGE + b"\n") * 2
DOVECOT_LZ4 = b"Dovecot-LZ4\x0d\x2a\x9b\xc5\0\1\0\0"


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(path, data=MESSAGE):
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    with open(path, "wb") as file:
        file.write(data)
    return path


def sources(path):
    return [item.source for item in read_path(path)]


@pytest.mark.parametrize("pack", [bytes, gzip.compress, bz2.compress, lzma.compress])
@pytest.mark.parametrize("path", ["mail", "-"])
@pytest.mark.parametrize(
    ("data", "suffixes"), [(b"", []), (MESSAGE, [""]), (FROM + MESSAGE, [""]), (MBOX, [":1", ":2"])]
)
def test_files_and_stdin(pack, path, data, suffixes, monkeypatch):
    write("mail", pack(data))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(pack(data))))
    assert list(read_path(path)) == [Item(path + suffix, MESSAGE) for suffix in suffixes]


def test_a_pipe_is_read_once():
    os.mkfifo("pipe")
    data = gzip.compress(MBOX * 500, compresslevel=0)
    threading.Thread(target=write, args=("pipe", data), daemon=True).start()
    assert not is_index("pipe")
    assert [item.message for item in read_path("pipe")] == [MESSAGE] * 1000


def test_maildir_gives_only_its_own_messages():
    for name in ("cur/10:2,S", "new/9", "tmp/1", ".Junk/cur/1", "dovecot.index", "cur/.hidden"):
        write(f"box/{name}", MBOX)
    assert list(read_path("box")) == [Item("box/new/9", MBOX), Item("box/cur/10:2,S", MBOX)]
    assert sources("box/cur") == ["box/cur/10:2,S"]
    assert sources("box/new/9") == ["box/new/9"]
    assert sources("box/.Junk") == ["box/.Junk/cur/1"]


def test_maildir_that_changes_while_it_is_read():
    for name in ("cur/1:2,", "new/2", "cur/3:2,", "cur/4:2,"):
        write(f"box/{name}")
    items = read_path("box")
    next(items)
    os.rename("box/new/2", "box/cur/2:2,S")
    os.remove("box/cur/3:2,")
    assert next(items).source == "box/cur/2:2,S"
    os.rename("box/cur/4:2,", "box/cur/4:2,Sa")
    assert [item.source for item in items] == ["box/cur/4:2,Sa"]


def test_folder():
    for name in ("10", "2", ".hidden", "Inbox.msf", "sub/a", "sub/box/cur/1", "sub/box/tmp/1"):
        write(f"f/{name}")
    write("f/Inbox", MBOX)
    os.mkfifo("f/pipe")
    os.symlink("..", "f/sub/loop")
    assert sources("f") == ["f/2", "f/10", "f/Inbox:1", "f/Inbox:2", "f/sub/a", "f/sub/box/cur/1"]


def test_missing_file_is_named_in_one_line():
    with pytest.raises(MissingInputError, match=r"^'a\\nb': No such file"):
        sources("a\nb")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (gzip.compress(MBOX, mtime=0)[:-12], "truncated"),
        (gzip.compress(MBOX, mtime=0)[:-8] + bytes(8), "damaged"),
        (gzip.compress(tarfile.TarInfo("a").tobuf(), mtime=0), "tar"),
        (b"PK\x03\x04", "zip"),
        (lzma.compress(MBOX, preset=0)[:-20], "xz data is truncated"),
        (bz2.compress(MBOX)[:20] + bytes(200), "bzip2 data is damaged"),
        (b"\x28\xb5\x2f\xfd" + b"\xff" * 50, "zstd data is damaged"),
        (DOVECOT_LZ4 + b"\0\0\0\x09abc", "LZ4 data is truncated"),
        (DOVECOT_LZ4 + b"\0\0\0\x03\xff\xff\xff", "LZ4 data is damaged"),
        (DOVECOT_LZ4 + b"\xff\0\0\0", "LZ4 data is damaged"),
        (random.Random(1).randbytes(200), "binary"),
        (b"Shopping\n\nTo: buy\n", "not mail.*pipe it in"),
        (b"<html><body>Hello</body></html>", "not mail"),
        (b"BEGIN:VCARD\nFN:Ann\n", "not mail"),
        (b"SQLite format 3\0", "database.*spamnb sync"),
        (b"\xfe\xed\xfa\xce\0\0\0\1", "Thunderbird's training.*spamnb sync"),
        (b"v\t3\tdb_version # this must be the first line!!!\n", "SpamAssassin.*spamnb sync"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "msg"),
        (b"!BDN", "pst.*readpst"),
        (MBOX.replace(b"\n", b"\r"), "CR line ends"),
        (b"%PDF-1.7", "PDF"),
        (MESSAGE.decode().encode("utf-16"), "UTF-16"),
        (MESSAGE.decode().encode("utf-16-be"), "UTF-16"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_input_that_is_not_mail(data, cause):
    with pytest.raises(InputError, match=f"^mail: .*{cause}"):
        sources(write("mail", data))


def test_oversized_message(monkeypatch):
    monkeypatch.setattr(limits, "MESSAGE_BYTES", 10)
    with pytest.raises(InputError, match="^mail: .*limit"):
        sources(write("mail"))


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress])
def test_a_small_file_cannot_expand_past_the_limit(pack, monkeypatch):
    monkeypatch.setattr(limits, "MESSAGE_BYTES", 100_000)
    write("box/cur/1", pack(MESSAGE + b"x" * 1_000_000))
    with pytest.raises(InputError, match="^box/cur/1: .*limit"):
        sources("box")


def test_plain_text_is_a_message_in_a_pipe_a_maildir_or_on_request(monkeypatch):
    text = b"see you at 5\n"
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text)))
    write("box/cur/1", text)
    items = [*read_path("-"), *read_path("box"), *read_path(write("note", text), any_text=True)]
    assert [item.message for item in items] == [text] * 3


@pytest.mark.parametrize(
    ("fields", "is_deleted"),
    [
        (b"X-Account-Key: account1\nX-Mozilla-Status: 0009\n", True),
        (b"X-Mozilla-Status: 0001\nX-Mozilla-Status2: 00200000\n", True),
        (b"To: a\nStatus: RO\nX-Status: AD\n", True),
        (b"From: MAILER-DAEMON\nX-IMAP: 1700000000 0000000012\n", True),
        (b"X-Status: D\n", True),
        (b"X-Status: Delivered\n", False),
        (b"X-Mozilla-Status: 0001\nX-Mozilla-Status: 0008\nX-Status: D\n", False),
        (b"Received: by mx\nX-Mozilla-Status: 0008\n", False),
        (b"To: a\n\nX-Status: D\n", False),
    ],
)
def test_deleted_mail_is_skipped_and_keeps_its_number(fields, is_deleted):
    write("mail", FROM + fields + MESSAGE + b"\n" + FROM + MESSAGE)
    assert sources("mail") == ["mail:1", "mail:2"][is_deleted:]


def test_index():
    write("data/1", MBOX)
    write("data/a b")
    path = write("full/list", b"\xef\xbb\xbf\r\nSPAM ../data/1\r\n\r\nham\t../data/a b \r\n")
    assert is_index(path)
    assert list(read_index(path)) == [
        Item("full/../data/1", MBOX, "spam"),
        Item("full/../data/a b", MESSAGE, "ham"),
    ]


@pytest.mark.parametrize(
    ("line", "error"),
    [(b"junk 1", InputError), (b"ham", InputError), (b"ham 2", MissingInputError)],
)
def test_bad_index_line_is_named(line, error):
    write("1")
    assert is_index(write("index", b"\n" + line))
    with pytest.raises(error, match="^index, line 2: "):
        list(read_index("index"))


@pytest.mark.parametrize("data", [b"", MESSAGE, b"ham\tsee you\n", b"ham\t.\n", b"%PDF-"])
def test_other_files_are_not_indexes(data):
    assert not is_index(write("file", data))
