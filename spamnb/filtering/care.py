"""Dump, restore and expire: changes to a model that need no mail."""

import shutil
import tempfile
from collections.abc import Iterator
from itertools import chain, groupby
from typing import BinaryIO, Literal, cast, get_args

from spamnb.errors import CorruptModelError, ExistingModelError, InputError
from spamnb.filtering import thresholds
from spamnb.filtering.personal import check_name
from spamnb.filtering.replica import Replica
from spamnb.filtering.settings import check_settings
from spamnb.filtering.update import SharedUpdate, Update, updating
from spamnb.store.dump import Bookmarks, Header, Owner, Record, read_dump, write_dump
from spamnb.store.records import SHARED, State
from spamnb.store.sqlite import set_aside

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
            if existing != "overwrite" or header.user or replica.ledger.database.is_remote:
                raise
            set_aside(replica.ledger.name)
            _restore(replica, user, copy, existing)


def _check(copy: BinaryIO) -> Header:
    records = read_dump(copy)
    header = cast(Header, next(records))
    check_settings(header.model, header.false_positive_rate)
    for record in chain([Owner(header.user, State())], records):
        if isinstance(record, Owner) and record.name:
            check_name(record.name)
    return header


def _restore(replica: Replica, user: str, checked: BinaryIO, existing: Existing) -> None:
    records = read_dump(checked)
    header = cast(Header, next(records))
    target = user or header.user
    with replica.writing() as shared:
        owners = [target] if target else [SHARED, *shared.ledger.users()]
        is_empty = not any(any(shared.ledger.of(name).count().values()) for name in owners)
        if not is_empty and existing == "refuse":
            raise ExistingModelError(
                f"{replica.ledger.name} has learned mail already; give --overwrite or --merge"
            )
        is_exact = is_empty or existing == "overwrite"
        if is_exact:
            _clear(shared, owners, header)
        for owner, contents in _by_owner(records):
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


def _by_owner(records: Iterator[Record]) -> Iterator[tuple[Owner, Iterator[Record]]]:
    owner = None

    def latest_owner(record: Record) -> Owner | None:
        nonlocal owner
        owner = record if isinstance(record, Owner) else owner
        return owner

    return cast("Iterator[tuple[Owner, Iterator[Record]]]", groupby(records, latest_owner))


def _fill(update: Update, owner: Owner, contents: Iterator[Record], *, is_exact: bool) -> None:
    ledger = update.ledger
    for record in contents:
        if isinstance(record, list):
            # A message that both have keeps its label and weight here.
            known = ledger.find([entry.digest for entry in record])
            ledger.insert({e.digest: e for e in record if e.digest not in known}.values())
        elif isinstance(record, Bookmarks) and is_exact:
            ledger.save_bookmarks(record.source, record.values)
    update.recount()
    if is_exact:
        kept = "ham_below", "spam_above", "learned_since_tuning", "recent_ham"
        update.state = update.state._replace(**{name: getattr(owner.state, name) for name in kept})
    else:
        ledger.drop_idle_features()
        thresholds.tune(update)


def expire(replica: Replica, user: str, learned_before: int) -> int:
    """Forget one user's old mail or, for the shared model, everyone's."""
    forgotten = 0
    with replica.writing() as shared:
        for name in [user] if user else [SHARED, *shared.ledger.users()]:
            if deleted := shared.ledger.of(name).delete_learned_before(learned_before):
                with updating(shared, name) as update:
                    update.recount()
                    thresholds.tune(update)
                forgotten += deleted
    return forgotten
