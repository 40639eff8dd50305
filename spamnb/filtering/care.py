"""Dump, restore and expire: changes to a model that need no mail."""

import shutil
import tempfile
from collections.abc import Iterable
from itertools import groupby
from typing import BinaryIO, Literal, cast, get_args

from spamnb.errors import CorruptModelError, ExistingModelError, InputError
from spamnb.filtering import thresholds
from spamnb.filtering.personal import check_name
from spamnb.filtering.replica import Replica
from spamnb.filtering.settings import check_settings
from spamnb.filtering.training import Trainer
from spamnb.filtering.update import SharedUpdate, Update, updating
from spamnb.store.dump import Bookmarks, Header, Owner, Piece, read_dump, write_dump
from spamnb.store.records import SHARED
from spamnb.store.sqlite import SQLite

Existing = Literal["refuse", "overwrite", "merge"]


def dump(replica: Replica, user: str, sink: BinaryIO) -> None:
    # Through a file, so that a slow reader of the dump does not keep learners waiting.
    with tempfile.TemporaryFile() as spool:
        with replica.reading() as state:
            ledger = replica.ledger.of(user)
            if user and not (state.version and ledger.state().version):
                raise InputError(f"there is no user {user!r}; 'spamnb users' lists them")
            write_dump(ledger, state, cast(BinaryIO, spool))
        spool.seek(0)
        shutil.copyfileobj(spool, sink)


def restore(replica: Replica, user: str, source: BinaryIO, existing: Existing) -> None:
    if existing not in get_args(Existing):
        raise InputError(f"existing is one of {get_args(Existing)}, not {existing!r}")
    # The whole dump is checked first, so that a bad one never touches the model.
    with tempfile.TemporaryFile() as spool:
        copy = cast(BinaryIO, spool)
        shutil.copyfileobj(source, copy)
        header = _check(copy)
        if user and not header.user:
            raise InputError("the dump holds a whole model, not one user; leave out --user")
        try:
            _restore(replica, user, copy, existing)
        except CorruptModelError:
            database = replica.ledger.database
            if existing != "overwrite" or header.user or not isinstance(database, SQLite):
                raise
            database.set_aside()
            _restore(replica, user, copy, existing)


def _check(copy: BinaryIO) -> Header:
    header, pieces = read_dump(copy)
    check_settings(header.model, header.false_positive_rate)
    for name in {header.user, *(piece.owner.name for piece in pieces)} - {SHARED}:
        check_name(name)
    return header


def _owners(shared: SharedUpdate, user: str) -> list[str]:
    return [user] if user else [SHARED, *shared.ledger.users()]


def _restore(replica: Replica, user: str, checked: BinaryIO, existing: Existing) -> None:
    header, pieces = read_dump(checked)
    target = user or header.user
    with replica.writing() as shared:
        owners = _owners(shared, target)
        is_empty = not any(any(shared.ledger.of(name).count().values()) for name in owners)
        if not is_empty and existing == "refuse":
            raise ExistingModelError(
                f"{replica.ledger.name} has learned mail already; give --overwrite or --merge"
            )
        is_exact = is_empty or existing == "overwrite"
        if is_exact:
            _clear(shared, owners, header)
        for owner, contents in groupby(pieces, lambda piece: piece.owner):
            with updating(shared, target or owner.name) as update:
                _fill(update, owner, contents, is_exact=is_exact)


def _clear(shared: SharedUpdate, owners: list[str], header: Header) -> None:
    for name in owners:
        if name:
            shared.delete_user(name)
        else:
            shared.ledger.erase()
            shared.state = shared.state._replace(
                model=header.model, false_positive_rate=header.false_positive_rate
            )
            shared.recount()
            thresholds.tune(shared)


def _fill(update: Update, owner: Owner, pieces: Iterable[Piece], *, is_exact: bool) -> None:
    ledger, before = update.ledger, update.state
    for _, content in pieces:
        if isinstance(content, list):
            # A message that both have keeps its label and weight here.
            known = ledger.find([entry.digest for entry in content])
            ledger.insert({e.digest: e for e in content if e.digest not in known}.values())
        elif isinstance(content, Bookmarks) and is_exact:
            ledger.save_bookmarks(content.source, content.values)
    update.recount()
    if is_exact:
        kept = "ham_below", "spam_above", "learned_since_tuning", "recent_ham"
        update.state = update.state._replace(**{name: getattr(owner.state, name) for name in kept})
    elif (update.state.ham, update.state.spam) != (before.ham, before.spam):
        Trainer(update).weigh_afresh()  # each model's weights answered only its own mail
        ledger.drop_idle_features()


def expire(replica: Replica, user: str, learned_before: int) -> int:
    """Forget one user's old mail or, for the shared model, everyone's."""
    forgotten = 0
    with replica.writing() as shared:
        for name in _owners(shared, user):
            with updating(shared, name) as update:
                if deleted := update.ledger.delete_learned_before(learned_before):
                    # Newer mail got no weight where the old had already taught the same.
                    Trainer(update).weigh_afresh()
                forgotten += deleted
    return forgotten
