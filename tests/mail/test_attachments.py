"""The text that an attachment carries is read, whatever type it declares."""

import quopri
import shutil
import subprocess
import tracemalloc
from base64 import encodebytes

import pytest

from spamnb import Tokenizer, limits
from spamnb.mail.content import contents
from spamnb.mail.mime import parse
from tests.mail.attachments import FILES, PAGE, flate, invitation, pdf

MIXED = b"Content-Type: multipart/mixed; boundary=b\n\n"
BASE64 = b"Content-Transfer-Encoding: base64\n\n"
MESSAGE = b"Subject: =?utf-8?q?prize?=\n" + BASE64 + encodebytes(b"cheap pills")


def tokens(mail):
    return set(Tokenizer().tokens(mail))


def attached(content, kind=b"application/octet-stream"):
    part = b"Content-Type: " + kind + b"\n" + BASE64 + encodebytes(content)
    return MIXED + b"--b\n\nSee the file.\n--b\n" + part + b"--b--\n"


def texts(mail):
    return [each.text for each in contents(parse(mail).parts[-1], limits.MARKUP_CHARS)]


@pytest.mark.parametrize("kind", [b"application/octet-stream", b"image/png", b"text/plain; name=a"])
@pytest.mark.parametrize("name", FILES)
def test_text_is_read_under_any_type(name, kind):
    assert "cheap pills" in tokens(attached(FILES[name], kind))


def test_a_page_is_known_by_its_name():
    assert "cheap pills" in tokens(attached(b"che<b>ap pills", b"a/b; name*=utf-8''%C3%A9.HTM"))


def test_markup_in_a_plain_body_is_shown_as_it_is():
    assert "div" in tokens(b"\n<div hidden>a</div>")


@pytest.mark.parametrize("start", [b"\x89PNG\r\n", b"PK\x03\x04", b"GIF89a"])
def test_images_and_archives_are_not_read(start):
    assert texts(attached(start + b"<html>cheap pills %PDF-")) == []


def test_an_invitation_shows_no_bookkeeping():
    lines = b"SUMMARY:caf\xc3", b" \xa9\\, bar", b"ATTACH;ENCODING=BASE64:AAAA"
    assert texts(attached(invitation(*lines))) == ["café, bar"]


def test_text_that_only_claims_to_be_an_invitation():
    assert "cheap pills" in tokens(attached(b"cheap pills", b"text/calendar"))


def test_a_link_in_a_pdf():
    link = b"<</A<</S/URI/URI(https://prizedesk.example/a)>>>>"
    assert "link>prizedesk" in tokens(attached(pdf(link)))


@pytest.mark.parametrize(
    "noise",
    [
        flate(b"BT <002400450046>Tj ET"),
        flate(b"BT (!\"#$%&'*+!#)Tj ET"),
        b"<</Title(x7Gq)>> trailer<</Encrypt 2 0 R>>",
    ],
)
def test_what_is_not_plainly_encoded_in_a_pdf_is_left_out(noise):
    assert texts(attached(pdf(noise))) == [""]


def test_a_compression_bomb_is_not_unpacked():
    mail = attached(pdf(flate(PAGE + b" " * 20_000_000), flate(b"/URI(a.example)", b"/ObjStm")))
    tracemalloc.start()
    try:
        assert texts(mail) == ["cheap pills\na.example"]
        assert tracemalloc.get_traced_memory()[1] < 5_000_000
    finally:
        tracemalloc.stop()


def test_both_ends_of_an_oversized_attachment_are_read():
    (part,) = parse(BASE64 + encodebytes(b"first " + b"x" * 9999 + b" last")).parts
    for most in range(100, 200):
        text = part.text(most)
        assert text.startswith("first x") and text.endswith("x last") and len(text) < most


FORWARDS = {
    "plain": MIXED + b"--b\nContent-Type: message/rfc822\n\n" + MESSAGE,
    "base64": attached(MESSAGE, b"message/rfc822"),
    "by name": attached(MESSAGE, b"application/octet-stream; name=a.eml"),
    "twice": attached(attached(MESSAGE, b"message/rfc822"), b"message/global"),
    "quoted-printable": b"Content-Type: message/rfc822\n"
    + b"Content-Transfer-Encoding: quoted-printable\n\n"
    + quopri.encodestring(MESSAGE),
    "digest": MIXED.replace(b"mixed", b"digest") + b"--b\n\n" + MESSAGE + b"--b--",
    "encoded digest": MIXED.replace(b"mixed", b"digest") + b"--b\n" + BASE64 + encodebytes(MESSAGE),
    "multipart": b"Content-Type: message/rfc822\n\nSubject: prize\n" + attached(FILES["HTML"]),
}


@pytest.mark.parametrize("name", FORWARDS)
def test_an_attached_message_and_its_subject(name):
    assert {"cheap pills", "prize"} <= tokens(FORWARDS[name])


def test_messages_encoded_too_deeply_are_not_opened():
    mail = MESSAGE
    for depth in range(1, limits.ENCODED_DEPTH + 2):
        mail = attached(mail, b"message/rfc822")
        assert ("cheap pills" in tokens(mail)) == (depth <= limits.ENCODED_DEPTH)


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
@pytest.mark.parametrize("options", [[], ["-stream"]])
def test_a_message_that_openssl_signed(tmp_path, options):
    def openssl(*arguments, text=b""):
        command = ["openssl", *arguments]
        return subprocess.run(command, input=text, cwd=tmp_path, capture_output=True, check=True)

    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", "key"]
    openssl("req", "-x509", *key, "-subj", "/CN=a", "-out", "certificate")
    inner = b"Content-Type: text/plain\n" + BASE64 + encodebytes(b"a " * 9000 + b"cheap pills")
    signer = ["-signer", "certificate", "-inkey", "key"]
    signed = openssl("cms", "-sign", "-nodetach", *signer, *options, text=inner).stdout
    assert texts(signed) == ["a " * 9000 + "cheap pills"]


def test_a_boundary_is_found_at_any_distance():
    for size in range(4080, 4110):
        parts = parse(MIXED + b"--b\n\n-" + b"a" * size + b"\n--b\n\nlast").parts
        assert [part.content()[-4:] for part in parts] == [b"aaaa", b"last"]


@pytest.mark.parametrize(
    "parameters",
    [b'boundary="a\n b"', b'boundary*1=" b"; boundary*0=a'],
    ids=["folded", "sections"],
)
def test_a_boundary_in_pieces(parameters):
    mail = b"Content-Type: multipart/mixed; %s\n\n--a b\n%s--a b--" % (parameters, MESSAGE)
    assert texts(mail) == ["cheap pills"]


def test_the_sections_of_a_name_are_joined_by_number():
    sections = b"".join(b";name*%d=%c" % (n, ord("a") + n) for n in reversed(range(12)))
    assert parse(b"Content-Type: a/b%s\n\n" % sections).parts[0].filename == "abcdefghijkl"
