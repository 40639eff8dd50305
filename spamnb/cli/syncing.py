"""The `sync` command. It imports spamnb.syncing only when it runs."""

import os
import shlex
import sys
from contextlib import nullcontext
from functools import partial
from itertools import zip_longest
from typing import TYPE_CHECKING

import click

from spamnb.cli.options import (
    chosen_model,
    chosen_user,
    jobs_option,
    model_options,
    notify,
    open_filter,
)
from spamnb.errors import SpamnbError, complain, printable

if TYPE_CHECKING:
    from spamnb.filtering.spam_filter import SpamFilter
    from spamnb.sources.folders import Role
    from spamnb.sources.source import Copy, Source
    from spamnb.syncing.outcome import Outcome


class _CannotJudge(SpamnbError):
    """It is said like a problem, also from cron, but nothing has failed."""

    status = os.EX_OK


@click.command()
@model_options
@click.option("--junk", metavar="FOLDER", multiple=True, help="A folder of spam.")
@click.option("--archive", metavar="FOLDER", multiple=True, help="A folder of good mail.")
@click.option("--ignore", metavar="FOLDER", multiple=True, help="A folder that is no vote.")
@click.option(
    "--each-user", is_flag=True, help="Teach each user's own model from that user's Maildir."
)
@click.option("--dry-run", is_flag=True, help="Show what would be done, and change nothing.")
@click.option("--verbose", "-v", is_flag=True, help="Show each message that is learned or moved.")
@click.option("--move-spam", is_flag=True, help="Also move new spam from the inbox to Junk.")
@click.option("--watch", is_flag=True, help="Keep running until stopped.")
@click.option(
    "--interval",
    type=click.FloatRange(0, 86400, min_open=True),
    default=60,
    metavar="SECONDS",
    help="The pause between passes of --watch. Default: 60.",
)
@click.option(
    "--password-command",
    "password_commands",
    multiple=True,
    metavar="COMMAND",
    help="A shell command that prints the IMAP password. Default: $SPAMNB_IMAP_PASSWORD.",
)
@click.option(
    "--token-command",
    "token_commands",
    multiple=True,
    metavar="COMMAND",
    help="A shell command that prints an OAuth access token, in place of a password.",
)
@click.option("--ca-file", metavar="FILE", help="Trust these certificates, not the system's.")
@jobs_option
@click.argument("places", metavar="STORE...", nargs=-1, required=True)
def sync(
    places: tuple[str, ...],
    junk: tuple[str, ...],
    archive: tuple[str, ...],
    ignore: tuple[str, ...],
    each_user: bool,
    dry_run: bool,
    verbose: bool,
    move_spam: bool,
    watch: bool,
    interval: float,
    password_commands: tuple[str, ...],
    token_commands: tuple[str, ...],
    ca_file: str | None,
    jobs: int,
) -> int:
    """Learn from the folders that your mail is in.

    A STORE is a Maildir, a Thunderbird profile, an Apple Mail folder, a Gmail Takeout mbox, an
    IMAP URL, or a folder of many users' Maildirs.

    Junk is spam, and the inbox and other folders are ham. Trash and Drafts are no vote, and Sent
    only teaches whom you write to. Moving a message into or out of Junk corrects the model. The
    first run prints a line for each folder. After that, run from cron, it prints only what needs
    your attention.

    \b
    Example:
      spamnb sync --dry-run ~/Maildir
      spamnb sync imaps://me@mail.example.org --password-command 'pass mail'
      spamnb sync --each-user /var/vmail
    """
    from spamnb.syncing import runner, schedule
    from spamnb.syncing.jobs import Job, Stores, run_all
    from spamnb.syncing.outcome import Options, describe

    urls = [place for place in places if "://" in place]
    if not all(places):
        raise click.UsageError("A STORE is empty.")
    if watch and dry_run:
        raise click.UsageError("Give --watch or --dry-run, not both.")
    if each_user and (chosen_user() or urls):
        raise click.UsageError("--each-user goes with neither --user nor an IMAP account.")
    roles = _roles(junk, archive, ignore)
    accounts = _open_accounts(urls, password_commands, token_commands, ca_file)
    stores = Stores([place for place in places if place not in urls], accounts)
    find_jobs = partial(stores.jobs, chosen_user(), each_user=each_user)
    if roles and not stores.is_only(first_jobs := find_jobs()):
        stores.require_folders(first_jobs, roles)
    wants_summary = not watch and (verbose or dry_run or sys.stdout.isatty())
    reported: list[SpamFilter] = []  # of the stores that this pass has printed a summary of

    def run(job: Job, *, is_only: bool = False) -> list[SpamnbError]:
        title = "" if is_only else printable(job.place) + ": "

        def show(action: str, copy: Copy) -> None:
            if verbose or dry_run:
                print(f"{action}\t{title}{describe(copy)}", flush=watch)

        source = stores.open(job)
        options = Options(
            roles,
            may_lack_folders=not is_only,
            move_spam=move_spam,
            dry_run=dry_run,
            jobs=jobs,
            on_action=show,
        )
        lock = schedule.alone(chosen_model(), job.user or "", source.name)
        taught = spam_filter.for_user(job.user)
        owner = spam_filter.for_user(job.owner) if job.owner else taught
        with nullcontext() if dry_run else lock:
            outcome = runner.sync(taught, source, options, owner)
        if outcome.folders or wants_summary:
            whose = f"(user {job.user}) " if each_user else ""
            summary = title + whose + _summary(outcome, dry_run, move_spam, job.owner)
            print(*_folder_lines(outcome, title), summary, sep="\n", flush=True)
            for note in source.notes:
                notify(note)
            reported.append(owner)
        return outcome.problems + _cannot_judge(outcome, dry_run)

    def one_pass() -> list[SpamnbError]:
        found = find_jobs()
        problems = run(found[0], is_only=True) if stores.is_only(found) else run_all(found, run)
        _suggest_authserv_id(reported)
        reported.clear()
        return problems

    with open_filter() as spam_filter:
        if watch:
            schedule.watch(one_pass, interval, accounts, wake_for_mail=move_spam)
            return os.EX_OK
        problems = one_pass()
    for problem in problems:
        complain(problem)
    return next((problem.status for problem in problems if problem.status), os.EX_OK)


def _roles(
    junk: tuple[str, ...], archive: tuple[str, ...], ignore: tuple[str, ...]
) -> dict[str, Role]:
    from spamnb.sources.folders import Role

    named = (junk, Role.JUNK), (archive, Role.ARCHIVE), (ignore, Role.IGNORED)
    roles = {folder: role for folders, role in named for folder in folders}
    if len(roles) < sum(len(set(folders)) for folders, _ in named):
        raise click.UsageError("Give a folder to only one of --junk, --archive and --ignore.")
    return roles


def _open_accounts(
    urls: list[str], passwords: tuple[str, ...], tokens: tuple[str, ...], ca_file: str | None
) -> list[Source]:
    if not urls:
        return []
    from spamnb.sources.imap.account import SetupError, find_secret, parse_url

    accounts = list(map(parse_url, urls))
    # One account's password must never go to another's server.
    if len(urls) != max(len(passwords), len(tokens), 1):
        raise click.UsageError(
            "Give --password-command or --token-command once for each IMAP account, in their order."
        )
    try:
        from spamnb.sources.imap.store import Imap
    except ModuleNotFoundError as error:
        raise SetupError("IMAP needs IMAPClient: install spamnb's 'imap' extra") from error
    return [
        Imap(account, find_secret(password, token), ca_file)
        for account, password, token in zip_longest(accounts, passwords, tokens)
    ]


def _folder_lines(outcome: Outcome, title: str) -> list[str]:
    tallies = {printable(folder): tally for folder, tally in outcome.folders.items()}
    width = max(map(len, tallies), default=0)
    return [
        f"{title}{folder:{width}}  {tally.role.value:8}  {tally}"
        for folder, tally in tallies.items()
    ]


def _suggest_authserv_id(filters: list[SpamFilter]) -> None:
    """The setting is the whole model's, so all who have a suggestion must agree on it."""
    everyone = [each.stats() for own in filters for each in (own, own.for_user(None))]
    suggested = {stats["suggested_authserv_id"] for stats in everyone} - {None, ""}
    if len(suggested) == 1 and not everyone[0]["authserv_id"]:
        name = printable(suggested.pop())
        print(
            f"Nearly all of this mail was checked by {name}. If that is your own mail server, "
            f"let spamnb believe it: spamnb train --authserv-id {shlex.quote(name)}",
            flush=True,
        )


def _cannot_judge(outcome: Outcome, dry_run: bool) -> list[SpamnbError]:
    if not outcome.lacking:
        return []
    if outcome.actions["move"]:
        return [_CannotJudge(f"--move-spam moves only blocked senders so far: {outcome.lacking}")]
    if dry_run:
        return [_CannotJudge("moves cannot be shown yet; let it learn without --move-spam first")]
    return [_CannotJudge(f"--move-spam cannot judge yet and moves nothing: {outcome.lacking}")]


def _summary(outcome: Outcome, dry_run: bool, move_spam: bool, owner: str | None) -> str:
    learn, move = ("Would learn", "move") if dry_run else ("Learned", "moved")
    counts = outcome.actions
    moved = f", and {move} {counts['move']} to Junk" if move_spam else ""
    summary = f"{learn} {counts['ham']} ham and {counts['spam']} spam{moved}."
    if not outcome.sent:
        return summary
    sent = f"{outcome.sent} sent message{'s' if outcome.sent > 1 else ''}"
    return f"{summary} {learn} the recipients of {sent}{f' for user {owner}' if owner else ''}."
