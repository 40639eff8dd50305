"""Learn from the user's own mail whom they write to, and which answers to expect."""

import re
import time
from collections.abc import Iterable, Sequence
from itertools import batched
from typing import NamedTuple

from spamnb.errors import InputError
from spamnb.features.messages import Message, as_raw
from spamnb.mail.addresses import recipients, sole_sender
from spamnb.mail.headers import Headers
from spamnb.mail.mime import parse
from spamnb.mail.sender_keys import id_keys, key_of
from spamnb.replica.writer import Transaction, Writer
from spamnb.store.records import SHARED, Fact, Sender
from spamnb.store.senders import SenderTable

_TRANSACTION = 2500
_LIST_FIELDS = "list-id:", "list-post:", "mailing-list:", "mail-followup-to:", "newsgroups:"
# A sent copy seldom says that it went to a list, and no mail of the list may have been learned.
_LIKE_A_LIST = re.compile(
    r"""(^|[-_.])(list|dev|devel|users|discuss|announce)@
    | @(.*\.)?(lists?|listserv|mailman|groups|googlegroups|freelists|vger)\.""",
    re.X,
)
_KEY_BYTES = 8


class _Sent(NamedTuple):
    own: list[int]
    recipients: list[int]
    ids: list[int]  # its own, if it has one
    earlier_ids: list[int]
    shows_a_list: bool
    lists: list[int]  # the recipients that look like one


def learn_sent(writer: Writer, name: str, messages: Iterable[Message]) -> int:
    """The result is the number of messages that taught something new."""
    learned = 0
    for chunk in batched(map(_read, messages), _TRANSACTION, strict=False):
        with writer.transaction() as transaction:
            learned += _store(transaction, name, chunk)
    return learned


def _read(message: Message) -> _Sent:
    if not isinstance(raw := as_raw(message), bytes):
        raise InputError("sent mail needs its header, and this is not mail")
    headers = parse(raw).headers
    first, sender, addresses = headers.first, sole_sender(headers), recipients(headers)
    own = [key_of(sender)] if sender else []
    if _is_automatic(headers):
        return _Sent(own, [], [], [], False, [])
    shows_a_list = any(name in first for name in _LIST_FIELDS)
    return _Sent(
        own,
        [key_of(address) for address in addresses if address != sender],
        id_keys(first.get("message-id:", ""))[:1],
        id_keys(first.get("references:", "")),
        shows_a_list,
        [key_of(address) for address in addresses if _LIKE_A_LIST.search(address)],
    )


def _is_automatic(headers: Headers) -> bool:
    """An out-of-office notice answers spam too."""
    return headers.first.get("auto-submitted:", "no").strip().lower()[:2] != "no"


def _store(transaction: Transaction, name: str, chunk: Sequence[_Sent]) -> int:
    now, ledger = int(time.time()), transaction.ledger
    keys = list({key for each in chunk for key in each.own + each.recipients + each.ids})
    stored = SenderTable(ledger.of(name)).find(keys)
    below = SenderTable(ledger.of(SHARED)).find(keys) if name else []
    lists = {each.key for each in stored + below if each.fact == Fact.LIST}
    known = {(each.key, each.fact) for each in stored}
    added: list[Sender] = []
    written_again: set[int] = set()
    learned = 0
    for sent in chunk:
        packed = b"".join(map(_packed, sent.recipients))
        rows = [Sender(key, Fact.OWN, b"", now) for key in sent.own]
        rows += [Sender(key, Fact.SENT, b"", now) for key in sent.recipients]
        rows += [Sender(key, Fact.SENT, b"", now, packed) for key in sent.ids]
        to_lists = [*sent.lists, *lists.intersection(sent.recipients)]
        if sent.shows_a_list or to_lists:
            tainted = to_lists + sent.ids + sent.earlier_ids
            rows += [Sender(key, Fact.ON_LIST, b"", now) for key in tainted]
        if any((key, Fact.SENT) not in known for key in sent.ids):
            written_again.update(sent.recipients)
        if not known.issuperset(facts := [(row.key, row.fact) for row in rows]):
            known.update(facts)
            added += rows
            learned += 1
    # Reading the same mail again must not undo a report, but writing a new message does.
    lifted = [each for each in stored if each.fact == Fact.REPORTED and each.key in written_again]
    transaction.change_senders(name, added, lifted)
    return learned


def sent_to(table: SenderTable, addresses: Sequence[int]) -> list[int]:
    """Those of the addresses that were written to, and the Message-IDs that went to them."""
    written = [each.key for each in table.find(addresses) if each.fact == Fact.SENT]
    wanted, sent = list(map(_packed, written)), table.of_fact(Fact.SENT) if written else []
    return written + [each.key for each in sent if any(key in each.detail for key in wanted)]


def _packed(key: int) -> bytes:
    return key.to_bytes(_KEY_BYTES, "little", signed=True)
