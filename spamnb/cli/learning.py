"""The commands that change a model: train and forget."""

import os
import sys
from collections.abc import Iterable, Iterator
from typing import Any

import click

from spamnb.cli.options import (
    chosen_user,
    jobs_option,
    model_name,
    model_options,
    open_filter,
    paths_argument,
    settings_options,
    table_options,
)
from spamnb.cli.sources import preview_tables, read_all
from spamnb.errors import InputError
from spamnb.raw import Raw
from spamnb.sources.folders import INBOX, Role, role_of
from spamnb.sources.mailboxes import Item
from spamnb.sources.tree import Layout, find_folders, own_name

_attached_option = click.option(
    "--attached", is_flag=True, help="Use the messages attached to each one, not the wrapper."
)


@click.command()
@model_options
@click.option("--spam", is_flag=True, help="Learn the messages as spam.")
@click.option("--ham", is_flag=True, help="Learn the messages as good mail.")
@click.option("--sent", is_flag=True, help="Learn from your own outgoing mail whom to trust.")
@_attached_option
@settings_options
@click.option(
    "--authserv-id",
    metavar="ID",
    help="Believe the Authentication-Results of this server, your own. 'stats' suggests it; "
    "an empty ID believes none.",
)
@click.option(
    "--shared-after",
    type=int,
    metavar="N",
    help="Give the shared model a lesson once N users agree on it and nobody disagrees. "
    "0, as in a new model, keeps lessons personal.",
)
@jobs_option
@table_options
@paths_argument
def train(
    paths: tuple[str, ...],
    spam: bool,
    ham: bool,
    sent: bool,
    attached: bool,
    jobs: int,
    **settings: Any,
) -> None:
    """Learn messages, or move them to the other label.

    With --spam or --ham, PATHS are message files, mboxes, Maildirs, folders or tables, and stdin
    is read if there are none. Of a whole account, --ham skips Junk, Trash and Sent, --spam
    takes only Junk, and --sent only Sent. Without any of these, PATHS are index files or tables
    that carry their own labels.

    \b
    Example:
      spamnb train --ham ~/Maildir
      spamnb train --spam < missed.eml
      spamnb train --spam --attached < report.eml
      spamnb train --sent ~/Maildir/.Sent
      spamnb train messages.csv
      spamnb train --false-positive-rate 0.0001
    """
    if spam and ham:
        raise click.UsageError("Give --spam or --ham, not both.")
    if sent and (spam or ham or attached):
        raise click.UsageError("Give --sent without --spam, --ham or --attached.")
    settings = {name: value for name, value in settings.items() if value is not None}
    label = "spam" if spam else "ham" if ham else None
    if not (label or sent or paths or settings):
        raise click.UsageError("Give --spam or --ham, or a file that has its own labels.")
    if chosen_user() and settings:
        raise click.UsageError("Settings belong to the whole model; leave out --user.")
    if sent:
        _train_sent(_read_sent(paths), settings)
        return
    items = _read(paths, attached=attached, label=label) if label or paths else iter(())
    for _ in _labelled(preview_tables(paths), label):
        pass  # a bad row must stop us before anything is learned
    with open_filter() as spam_filter:
        # These bear on how these very messages are learned.
        if early := {k: settings[k] for k in ("authserv_id", "shared_after") if k in settings}:
            spam_filter.configure(**early)
        tally = spam_filter.learn_many(_labelled(_with_progress(items), label), jobs=jobs)
        if settings:
            spam_filter.configure(**settings)
        stats = spam_filter.stats()
    if label and not paths and not any(tally):
        raise InputError("stdin holds no message")
    print(
        f"Learned {tally.learned + tally.moved}{f' as {label}' if label else ''} "
        f"({tally.moved} moved from the other label, {tally.known} already known). "
        f"{summary(stats)}"
    )


def _read_sent(paths: tuple[str, ...]) -> Iterator[Item]:
    """Received mail must stay out, or its senders would be taken for the user."""
    for path in paths or [""]:
        is_folder = os.path.isdir(path)
        if is_folder and _is_account(path):
            items = (i for i in read_all([path], whole_accounts=True) if i.role is Role.SENT)
            if not (first := next(items, None)):
                raise InputError(f"{path} has no sent mail in a Sent folder; name the folder")
            yield first
            yield from items
        else:  # in a single file, only Gmail's labels give a role
            items_of_path = read_all([path] if paths else [], labels=False)
            yield from (i for i in items_of_path if is_folder or i.role in (None, Role.SENT))


def _is_account(path: str) -> bool:
    return role_of(own_name(path)) is not Role.SENT and any(
        folder.layout is Layout.TAKEOUT
        or role_of(folder.name) in (Role.JUNK, Role.SENT)
        or os.path.basename(folder.name).upper() == INBOX
        for folder in find_folders(path)
    )


def _train_sent(items: Iterator[Item], settings: dict[str, Any]) -> None:
    with open_filter() as spam_filter:
        if settings:
            spam_filter.configure(**settings)
        learned = spam_filter.learn_sent(item.message for item in _with_progress(items))
    print(f"Learned the correspondents of {learned} new sent message{'s' * (learned != 1)}.")


@click.command()
@model_options
@_attached_option
@table_options
@paths_argument
def forget(paths: tuple[str, ...], attached: bool) -> None:
    """Take out everything that the messages added to the model.

    \b
    Example:
      spamnb forget message.eml
    """
    with open_filter() as spam_filter:
        items = _read(paths, attached=attached, labels=False)
        forgotten = spam_filter.forget_many(item.message for item in items)
        print(f"Forgot {forgotten}. {summary(spam_filter.stats())}")


def _read(
    paths: tuple[str, ...], *, attached: bool, labels: bool = True, label: str | None = None
) -> Iterator[Item]:
    from spamnb.sources.attached import attached_items  # other commands must not wait for this

    items = read_all(paths, labels=labels, taken_for=label)
    return attached_items(items) if attached else items


def _labelled(items: Iterable[Item], label: str | None) -> Iterator[tuple[Raw, str]]:
    for item in items:
        if label and item.label and item.label != label:
            raise click.UsageError(f"{item.source} is labelled {item.label}; leave out --{label}.")
        if not (chosen := label or item.label):
            raise click.UsageError(f"{item.source} has no label; give --spam or --ham.")
        yield item.message, chosen


def _with_progress(items: Iterator[Item]) -> Iterator[Item]:
    if not (sys.stderr and sys.stderr.isatty()):
        yield from items
        return
    bar = click.progressbar(
        items, label="Learning", show_pos=True, update_min_steps=50, file=sys.stderr
    )
    with bar:
        yield from bar


def summary(stats: dict[str, object]) -> str:
    has = f"{model_name()} has {stats['ham']} ham and {stats['spam']} spam."
    return f"{has} Before it can judge, {stats['lacking']}." if stats["lacking"] else has
