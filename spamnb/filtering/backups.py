"""Dump a model, and restore or merge a dump."""

import os
import pickle
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import IO, BinaryIO, Literal, cast, get_args

from spamnb import limits
from spamnb.errors import CorruptModelError, ExistingModelError, InputError
from spamnb.filtering import refitting, training_runs
from spamnb.filtering.ballots import Ballots, reindex
from spamnb.filtering.names import check_name
from spamnb.filtering.settings import check_settings
from spamnb.learning import schedule
from spamnb.learning.copies import Reach
from spamnb.replica.writer import Transaction, Writer, format1_corrections
from spamnb.store.dump import Bookmarks, Header, Piece, SenderPage, read_dump, write_dump
from spamnb.store.ledger import Ledger
from spamnb.store.records import RULES, SHARED, Correction, Entry, Origin, Owner, Sender
from spamnb.store.senders import SenderTable
from spamnb.store.sqlite import SQLite

Existing = Literal["refuse", "overwrite", "merge"]


def dump(writer: Writer, user: str, sink: BinaryIO) -> None:
    # Through a file, so that a slow reader of the dump does not keep learners waiting.
    with tempfile.TemporaryFile() as spool:
        with writer.store.transaction() as (ledger, head):
            if user and not ledger.of(user).owner().version:
                raise InputError(f"there is no user {user!r}; 'spamnb users' lists them")
            write_dump(ledger.of(user), head.settings, cast(BinaryIO, spool))
        spool.seek(0)
        shutil.copyfileobj(spool, sink)


def restore(writer: Writer, user: str, source: BinaryIO, existing: Existing) -> None:
    if existing not in get_args(Existing):
        raise InputError(f"existing is one of {get_args(Existing)}, not {existing!r}")
    # The whole dump is checked first, so that a bad one never touches the model.
    with tempfile.TemporaryFile() as copy, tempfile.TemporaryFile() as checked:
        shutil.copyfileobj(source, copy)
        header = _check(cast(BinaryIO, copy), checked)
        if user and not header.user:
            raise InputError("the dump holds a whole model, not one user; leave out --user")
        try:
            _restore(writer, user, header, _reread(checked), existing)
        except CorruptModelError:
            database = writer.store.database
            if existing != "overwrite" or header.user or not isinstance(database, SQLite):
                raise
            database.set_aside()
            _restore(writer, user, header, _reread(checked), existing)


def _check(copy: BinaryIO, checked: IO[bytes]) -> Header:
    """Read a whole dump into our own unnamed file, in a form that is quick to read again."""
    header, pieces = read_dump(copy)
    check_settings(*header.settings)
    if header.user:
        check_name(header.user)
    for name, content in pieces:
        if name:
            check_name(name)
        pickle.dump(
            (name, list(map(tuple, content)) if isinstance(content, list) else content), checked
        )
    return header


def _reread(checked: IO[bytes]) -> Iterator[Piece]:
    end = checked.seek(0, os.SEEK_END)
    checked.seek(0)
    while checked.tell() < end:
        name, content = pickle.load(checked)
        yield Piece(name, list(map(Entry._make, content)) if isinstance(content, list) else content)


def _restore(
    writer: Writer, user: str, header: Header, pieces: Iterator[Piece], existing: Existing
) -> None:
    if header.version == 1:
        pieces = _with_format1_corrections(pieces)
    target = user or header.user
    merged = []
    with training_runs.reviewed_transaction(writer) as (transaction, ballots):
        ledger = transaction.ledger
        names = [target] if target else [SHARED, *ledger.users()]
        is_empty = not any(_has_learned(ledger.of(name)) for name in names)
        if not is_empty and existing == "refuse":
            raise ExistingModelError(
                f"{writer.store.name} has learned mail already; give --overwrite or --merge"
            )
        if is_exact := is_empty or existing == "overwrite":
            if target:
                ballots.remove_all(ledger.of(target))
            for name in names:
                transaction.erase(name)
            if not target:
                transaction.settings = header.settings
                transaction.log(SHARED, transaction.recount(SHARED, Owner()).owner)
        for name, contents in groupby(pieces, lambda piece: target or piece.name):
            if is_exact:
                _copy(transaction, name, contents)
            elif _merge(transaction, ballots, name, contents):
                merged.append(name)
        if is_exact and target:
            ballots.add_all(ledger.of(target))
        elif is_exact:  # its agreed lessons are those of its votes
            reindex(transaction)
    for name in merged:
        refitting.refit(writer, name)
    if merged:
        refitting.refit_users(writer)


def _has_learned(ledger: Ledger) -> bool:
    return any(ledger.count()) or any(SenderTable(ledger).pages())


def _with_format1_corrections(pieces: Iterable[Piece]) -> Iterator[Piece]:
    for piece in pieces:
        yield piece
        if isinstance(piece.content, list):
            yield from (Piece(piece.name, each) for each in format1_corrections(piece.content))


def _copy(transaction: Transaction, name: str, pieces: Iterable[Piece]) -> None:
    ledger, owner = transaction.ledger.of(name), Owner()
    corrections: dict[bytes, Correction] = {}
    for _, content in pieces:
        if isinstance(content, list):
            known = ledger.find([entry.digest for entry in content])
            ledger.insert({e.digest: e for e in content if e.digest not in known}.values())
        elif isinstance(content, Correction):
            corrections[content.digest] = content
        elif isinstance(content, Bookmarks):
            ledger.save_bookmarks(content.source, content.values)
        elif isinstance(content, SenderPage):
            transaction.change_senders(name, content.senders)
        else:
            owner = content
    (ham, spam), now = ledger.count(), ledger.owner()
    owner = owner._replace(senders_version=now.senders_version, senders_after=now.senders_after)
    owner = transaction.recount(name, owner._replace(ham=ham, spam=spam)).owner
    room = limits.CORRECTIONS + limits.ORIGINALS + ledger.count_agreed()
    transaction.log(name, owner, corrections=list(corrections.values())[-room:])


def _merge(transaction: Transaction, ballots: Ballots, name: str, pieces: Iterable[Piece]) -> bool:
    """Add the unknown messages, with no weight until a refit. Says whether one is due."""
    ledger = transaction.ledger.of(name)
    added: set[bytes] = set()
    corrections: dict[bytes, Correction] = {}
    for _, content in pieces:
        if isinstance(content, list):
            known = ledger.find([entry.digest for entry in content])
            # What is agreed follows from the votes and the setting here.
            taught = [e for e in content if e.origin < Origin.AGREED]
            new = {e.digest: e._replace(weight=0) for e in taught if e.digest not in known}
            ledger.insert(new.values())
            ballots.add(name, [*new.values()])
            added |= new.keys()
        elif isinstance(content, Correction) and content.digest in added:
            corrections[content.digest] = content
        elif isinstance(content, SenderPage):
            transaction.change_senders(name, _unopposed(content.senders, ledger, added))
    owner, (ham, spam) = ledger.owner(), ledger.count()
    if added:
        owner = owner._replace(ham=ham, spam=spam, change=owner.change + schedule.UNSETTLED)
        used = sum(e.reach not in (Reach.FORGOTTEN, Reach.ORIGINAL) for e in ledger.corrections())
        room = limits.CORRECTIONS + ledger.count_agreed() - used
        transaction.log(name, owner, corrections=list(corrections.values())[::-1][:room][::-1])
    return owner.change - owner.change_at_refit >= schedule.REFIT_CHANGE


def _unopposed(senders: list[Sender], ledger: Ledger, added: set[bytes]) -> list[Sender]:
    """The model's own rules stand, and so does what it made of a message that it knows."""
    stored = SenderTable(ledger).find([each.key for each in senders if each.fact & RULES])
    ruled = {each.key for each in stored if each.fact & RULES}
    return [
        each
        for each in senders
        if not (each.fact & RULES and each.key in ruled)
        and (not each.message or each.message in added)
    ]
