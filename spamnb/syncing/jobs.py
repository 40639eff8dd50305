"""Sync several stores in one run, so that trouble with one does not stop the others."""

import os
import pwd
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing, suppress
from typing import NamedTuple

from spamnb.errors import InputError, ModelError, SpamnbError, cause
from spamnb.sources.accounts import find_user_stores
from spamnb.sources.folders import Role, find_named
from spamnb.sources.source import Source
from spamnb.sources.stores import open_store


class Job(NamedTuple):
    place: str  # a path, or an IMAP account's name
    user: str | None  # whose model it teaches
    owner: str | None = None  # whose mail it is, if it is one of many people's in the shared model


class Stores:
    """The stores that the user gave. A folder of users' Maildirs stands for all that it holds."""

    def __init__(self, paths: Sequence[str], accounts: Iterable[Source]) -> None:
        self._paths = paths
        self._accounts = {account.name: account for account in accounts}
        self._opened = dict(self._accounts)

    def jobs(self, user: str | None, *, each_user: bool) -> list[Job]:
        """Users are looked for on every call, since a watch outlasts a list of them."""
        jobs = []
        homes: dict[str, str] = {}
        accounts = _different_owners(self._paths)
        for path in self._paths:
            users = find_user_stores(path)
            if each_user and not users:
                raise InputError(
                    f"{path} holds no users' Maildirs; "
                    "--each-user needs a folder such as /home or /var/vmail"
                )
            for name, place in users.items():
                if not user and homes.setdefault(name, place) != place:
                    raise InputError(
                        f"{homes[name]} and {place} would both teach user {name}; "
                        "give the folder above their domains, or sync each with --user"
                    )
            for name, place in users.items():
                jobs.append(Job(place, name) if each_user else Job(place, user, name))
            if not users:
                jobs.append(Job(path, user, accounts.get(path)))
        if user:  # the user has said whose mail all this is
            jobs = [job._replace(owner=None) for job in jobs]
        return jobs + [Job(name, user) for name in self._accounts]

    def is_only(self, jobs: Sequence[Job]) -> bool:
        """Whether the user gave just one store, which then needs no naming."""
        return len(jobs) == 1 and jobs[0].place in (*self._paths, *self._accounts)

    def open(self, job: Job) -> Source:
        if job.place not in self._opened:
            self._opened[job.place] = open_store(job.place)
        return self._opened[job.place]

    def require_folders(self, jobs: Iterable[Job], roles: Mapping[str, Role]) -> None:
        """Some store must have each named folder, or a slip in --junk would teach spam as ham."""
        seen: dict[str, list[str]] = {}
        for job in jobs:
            if len(find_named(seen, roles, may_lack=True)) == len(roles):
                return
            # The store's own pass reports what is wrong with it.
            with suppress(SpamnbError), closing(self.open(job)) as source:
                seen |= source.folders()
        find_named(seen, roles)


def _different_owners(paths: Sequence[str]) -> dict[str, str]:
    """The account that owns each path, if they are several people's, as /home/*/Maildir are."""
    owners = {}
    for path in paths:
        with suppress(OSError, KeyError):
            if uid := os.stat(path).st_uid:  # root also owns what it unpacked for someone else
                owners[path] = pwd.getpwuid(uid).pw_name
    return owners if len(set(owners.values())) > 1 else {}


def run_all(jobs: Iterable[Job], run: Callable[[Job], list[SpamnbError]]) -> list[SpamnbError]:
    """Every job's problems, each with the name of its store."""
    problems = []
    for job in jobs:
        try:
            found: Sequence[Exception] = run(job)
        except ModelError, BrokenPipeError:  # these would be the same for all the others
            raise
        except Exception as error:
            found = [error]
        problems += [_naming(job.place, error) for error in found]
    return problems


def _naming(place: str, error: Exception) -> SpamnbError:
    text = cause(error)
    problem = SpamnbError(text if place in text else f"{place}: {text}")
    if isinstance(error, SpamnbError):
        problem.status = error.status
    return problem
