"""Users' models and saved estimators hold columns, so no change of features may go unnoticed."""

import hashlib

import pytest

from spamnb import Tokenizer
from spamnb.features.groups import FEATURES_VERSION, GROUPS
from spamnb.mail import domains
from tests.support import corpus, labelled

# The public suffixes of more than one level that the pinned mail has.
SUFFIXES = b"""
    ab.ca ac.jp ac.kr ac.uk akamai.net ce.gov.br co.il co.in co.jp co.ke co.kr co.uk co.za com.ar
    com.au com.br com.cn com.hk com.pk com.sa com.tr com.tw com.ua dyndns.org eu.org gov.br gov.ie
    gov.ng homedns.org in.ua ne.jp net.au net.cn net.tw or.jp or.ke org.uk oz.au poznan.pl pp.ru
    sakura.ne.jp uk.com
"""


@pytest.fixture
def fixed_suffixes():
    """In place of the installed list, which changes every few days."""
    domains._KNOWN.clear()
    domains._RULES.clear()
    domains._RULES.update(SUFFIXES.split())
    yield
    domains._KNOWN.clear()
    domains._RULES.clear()


def checksum(messages):
    rows = Tokenizer().transform(messages)
    numbers = (each.astype("<i8").tobytes() for each in (rows.indptr, rows.indices, rows.data))
    return hashlib.sha256(b"".join(numbers)).hexdigest()[:16]


def test_plain_text_keeps_its_columns_for_ever():
    mail = [m for name in ("sms", "spamassassin", "nvdimm") for _, m in labelled(name)[::40]]
    assert checksum([message.decode(errors="replace") for message in mail]) == "e836e6ae8c1abf6f"


def test_mail_keeps_its_features_within_a_version(fixed_suffixes):
    """If you meant to change them, raise FEATURES_VERSION, and put the new checksum here."""
    mail = [m for name in ("spamassassin", "erofs", "nvdimm") for _, m in labelled(name)[::15]]
    mail += [path.read_bytes() for path in sorted(corpus("mime-samples").rglob("*.eml"))]
    assert (FEATURES_VERSION, checksum(mail)) == (2, "ae2b9c7e417acd23")


def test_the_groups_keep_their_places_and_weights():
    """A stored count is a sum of values, so a change here needs a new format, which recounts."""
    assert [(group.start >> 17, group.size >> 17, group.weight) for group in GROUPS] == [
        *((0, 8, 1), (8, 8, 1), (16, 8, 0.55), (24, 3, 1), (27, 1, 1), (28, 3, 1), (31, 1, 1))
    ]
