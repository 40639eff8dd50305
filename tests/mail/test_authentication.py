"""The samples are model-written, in the shapes that each program writes."""

import random

import pytest

from spamnb.mail.addresses import recipients, sole_sender
from spamnb.mail.authentication import MICROSOFT, Result, result_for, topmost_id
from spamnb.mail.headers import Headers

PASS, FAIL, NONE = Result.PASS, Result.FAIL, Result.NONE
AR = "Authentication-Results: "
OURS = AR + "mx.home.example; "
SIGNED = "dkim=pass header.d=bank.example"
BORDER = "Received: from a.example (a.example [192.0.2.1])\n\tby mx.home.example with ESMTP id 1"
DELIVERY = "Received: from mx.home.example\n\tby imap.home.example with LMTP\n\tid 2"
FILTER = "Received: from localhost (localhost [127.0.0.1]) by mx.home.example with ESMTP id 3"


def result(*fields, server="mx.home.example", domain="bank.example"):
    return result_for(Headers("\n".join(fields)), server, domain)


@pytest.mark.parametrize(
    ("checks", "expected"),
    [
        ("none", NONE),
        ("dmarc=pass (p=reject dis=none) header.from=bank.example", PASS),
        ('DKIM/1 (a (b) \\) c) = Pass header.b=ab== header.d = "Bank.Example"', PASS),
        ("dkim=pass (2048-bit key; unprotected) header.d=mail.bank.example", PASS),
        (f"dkim=fail header.d=bank.example; dkim=pass header.d=esp.example; {SIGNED}", PASS),
        # Gmail names the signer only in header.i.
        ("\r\n  dkim=pass header.i=@bank.example header.s=s1 header.b=Ab+/;\r\n  spf=none", PASS),
        # Rspamd
        ("dmarc=pass (policy=none) header.from=bank.example", PASS),
        ('dmarc=fail reason="No valid SPF, No valid DKIM" header.from=bank.example', FAIL),
        (f"{SIGNED}; dmarc=fail header.from=bank.example", FAIL),
        ("spf=fail smtp.mailfrom=a@bank.example; dmarc=none", FAIL),
        ("dkim=fail header.d=bank.example", FAIL),
        ("dkim=fail header.d=bank.example; spf=pass smtp.mailfrom=bank.example", NONE),
        ("dkim=fail header.d=list.example; dmarc=temperror header.from=bank.example", NONE),
        ("dkim-atps=pass header.d=bank.example", NONE),
        ("dkim=pass header.d=evilbank.example", NONE),
        ("dkim=pass header.d=bank.example.evil.example", NONE),
        ("dkim=pass header.d=example", NONE),
        ("dkim=pass header.i=@bank.example header.d=evil.example", NONE),
        ('dkim=pass header.i="@bank.example"@evil.example', NONE),
        ("dmarc=pass header.from=evil.example", NONE),
        ("dmarc=pass header.from=customer.bank.example", NONE),
        ("dmarc=pass", NONE),
        (f"arc=pass (i=1; {SIGNED} (x); {SIGNED} )", NONE),
        (f'spf=pass smtp.mailfrom="a\\"; {SIGNED} "@evil.example', NONE),
        ('dkim=pass reason=" header.d=bank.example " header.d=evil.example', NONE),
        (f"spf=pass smtp.mailfrom=a; {SIGNED} (@evil.example; dmarc=fail", FAIL),
    ],
)
def test_one_field(checks, expected):
    assert result(BORDER, OURS + checks) is expected


def test_alignment_stops_at_public_suffixes():
    assert result(OURS + "dkim=pass header.d=evil.co.uk", domain="bank.co.uk") is NONE
    assert result(OURS + "dmarc=pass header.from=bank.co.uk", domain="a.bank.co.uk") is PASS
    assert result(OURS + "dkim=pass header.d=xn--bcher-kva.de", domain="bücher.de") is PASS


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("MX.Home.Example 1", PASS),
        ('(ours) "mx.home.example"', PASS),
        ("mx.home.example/4F2A1", PASS),
        ("mx.home.example.evil.example", NONE),
        ("evil.example (mx.home.example)", NONE),
        ("", NONE),
    ],
)
def test_only_our_id_counts(written, expected):
    assert result(f"{AR}{written}; {SIGNED}") is expected
    assert result(f"{AR}{written}; {SIGNED}", server="") is NONE


def test_several_fields_from_one_server():
    fields = OURS + "spf=none", OURS + "dmarc=none header.from=bank.example", OURS + SIGNED
    assert result(DELIVERY, FILTER, AR + "scanner; none", *fields, BORDER) is PASS
    assert result(BORDER, OURS + "spf=none", OURS + "dmarc=fail") is FAIL


@pytest.mark.parametrize(
    ("real", "expected"), [("dmarc=fail", FAIL), ("dmarc=none", NONE), ("spf=neutral", NONE)]
)
@pytest.mark.parametrize(
    "layout",
    [
        "{real}\n{forged}",
        "{real}\n{border}\n{forged}\n{border}",
        "{border}\n{real}\n{forged}\n{border}",
        "Received: from [127.0.0.1] (unknown [192.0.2.1]) by mx\n{real}\n{forged}\n{border}",
        "Received: from [192.0.2.1] (helo=[127.0.0.1]) by mx\n{real}\n{forged}\n{border}",
    ],
)
def test_a_forged_pass_below_the_real_field(layout, real, expected):
    forged = f"{OURS}{SIGNED}; dmarc=pass header.from=bank.example"
    assert result(layout.format(real=OURS + real, forged=forged, border=BORDER)) is expected


def test_a_failure_below_does_not_undo_a_pass():
    assert result(OURS + SIGNED, BORDER, OURS + "dmarc=fail") is PASS


@pytest.mark.parametrize("start", ["", "mx.microsoft.com 1; "])
@pytest.mark.parametrize(
    ("dmarc", "compauth", "expected"),
    [
        ("pass", "pass", PASS),
        ("fail", "fail", FAIL),
        ("bestguesspass", "pass", NONE),
        ("none", "fail", FAIL),
    ],
)
def test_microsoft(start, dmarc, compauth, expected):
    field = (
        f"{AR}{start}spf=pass (sender IP is 192.0.2.1)\n smtp.mailfrom=esp.example; home.example;"
        f" dkim=none (message not signed)\n header.d=none;dmarc={dmarc} action=none\n"
        f" header.from=bank.example;compauth={compauth} reason=100"
    )
    assert topmost_id(Headers(field)) == MICROSOFT
    assert result(BORDER, field, AR + SIGNED, server=MICROSOFT) is expected
    assert result(field) is NONE
    assert result(OURS + "none", field, server=MICROSOFT) is NONE


def test_topmost_id():
    assert topmost_id(Headers(f"ARC-{AR}i=1; a\n{AR}MX.b/1; none\n{AR}c; none")) == "mx.b"
    assert topmost_id(Headers("Subject: none")) == ""


def test_any_value_can_be_read():
    pieces, rng = [*'()"\\;=<>@,:. é', "dkim", "header.d", "xn--"], random.Random(1)
    for _ in range(1000):
        value = "".join(rng.choices(pieces, k=rng.randrange(12)))
        assert result(f"Received:{value}", OURS + value, AR + value) is not PASS
        headers = Headers(f"From:{value}\nTo:{value}")
        assert sole_sender(headers) in ["", *recipients(headers)]


@pytest.mark.parametrize("protocol", ["LMTP", "LMTPA", "LMTPS", "LMTPSA"])
def test_no_kind_of_delivery_is_taken_for_the_border(protocol):
    delivery = DELIVERY.replace("LMTP", protocol)
    assert result(delivery, OURS + "spf=none", OURS + SIGNED, BORDER) is PASS


def test_a_subdomain_is_aligned_in_any_script():
    assert result(OURS + "dkim=pass header.d=बैंक.भारत", domain="mail.बैंक.भारत") is PASS
