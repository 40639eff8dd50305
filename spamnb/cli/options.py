"""Options and arguments that several commands share."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import click

import spamnb
from spamnb.errors import printable
from spamnb.startup import model_path
from spamnb.store.location import display_name


def _remember(ctx: click.Context, parameter: click.Parameter, value: str | None) -> None:
    if value == "":  # an unset shell variable must not select the default model
        raise click.BadParameter("It is empty.")
    # `meta` is shared with the group, so the option works before or after the command's name.
    if value is not None:
        ctx.meta[f"spamnb.{parameter.name}"] = value


_remembered_option = partial(click.option, callback=_remember, expose_value=False)


def db_option[F: Callable[..., Any]](command: F) -> F:
    return _remembered_option(
        "--db",
        type=click.Path(readable=False),
        help="The model: a file or a postgresql:// URL. "
        "Default: $SPAMNB_DB, else ~/.local/share/spamnb/model.db.",
    )(command)


def model_options[F: Callable[..., Any]](command: F) -> F:
    user = _remembered_option("--user", metavar="NAME", help="Use this user's personal model.")
    return db_option(user(command))


def settings_options[F: Callable[..., Any]](command: F) -> F:
    """The settings that are kept with a model."""
    command = click.option(
        "--false-positive-rate",
        type=click.FloatRange(0, 0.1, min_open=True),
        metavar="R",
        help="The share of good mail that may be marked spam. 0.001 in a new model.",
    )(command)
    return click.option(
        "--model",
        type=click.Choice(["multinomial", "bernoulli"]),
        help="The kind of naive Bayes. Multinomial in a new model.",
    )(command)


def chosen_model() -> str:
    return model_path(click.get_current_context().meta.get("spamnb.db"))


def chosen_user() -> str | None:
    return click.get_current_context().meta.get("spamnb.user")


def model_name() -> str:
    """The chosen model and user, fit to print."""
    user = chosen_user()
    return printable(display_name(chosen_model()) + (f" (user {user})" if user else ""))


def open_filter() -> spamnb.SpamFilter:
    return spamnb.SpamFilter(chosen_model(), chosen_user())


@contextmanager
def open_filter_to_judge() -> Iterator[spamnb.SpamFilter]:
    """The filter. Below the results, where it is seen, it tells of a mistyped --db or --user."""
    with open_filter() as spam_filter:
        yield spam_filter
        sys.stdout.flush()
        if spam_filter.has_own_model():
            return
        db, user = display_name(chosen_model()), chosen_user()
        if user and spam_filter.for_user(None).has_own_model():
            notify(f"{db} has no user {user}, so the shared model was used")
        else:
            notify(f"there is no model at {db}; train one, or give the right --db")


def notify(note: str) -> None:
    click.echo(f"spamnb: {printable(note)}", err=True)


def usable_cores() -> int:
    return os.process_cpu_count() or 1


paths_argument = click.argument("paths", nargs=-1, type=click.Path(readable=False))
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
jobs_option = click.option(
    "--jobs",
    type=click.IntRange(1),
    # One process reads the input and scores it, and it cannot feed more workers than this.
    default=lambda: min(usable_cores(), 6),
    help="Processes to use. Default: one for each core, up to 6.",
)


def _remember_for_tables(ctx: click.Context, parameter: click.Parameter, value: object) -> None:
    if value == "" or (isinstance(value, tuple) and "" in value):
        raise click.BadParameter("It is empty.")
    if value not in (None, ()):
        table_choices()[str(parameter.name)] = value


def table_options[F: Callable[..., Any]](command: F) -> F:
    """Let the user settle what `read_all` cannot tell from a table itself."""
    option = partial(click.option, callback=_remember_for_tables, expose_value=False, default=None)
    column = "a name, or a number from 1"
    for add_option in (
        option("--encoding", metavar="NAME", help="A table's encoding, such as cp1252."),
        option("--header/--no-header", help="Whether a table has a row of column names."),
        option("--delimiter", metavar="CHAR", help="What separates a table's columns, or 'tab'."),
        option("--label-column", metavar="COLUMN", help=f"A table's labels: {column}."),
        option(
            "--field",
            "fields",
            multiple=True,
            metavar="[NAME=]COLUMN",
            help="Also read this column as a named field, such as author or ip. Repeatable.",
        ),
        option(
            "--text-column",
            metavar="COLUMNS",
            help=f"A table's text: {column}. Join several with commas.",
        ),
        option(
            "--format",
            type=click.Choice(["csv", "tsv", "json", "jsonl", "mail"]),
            help="What the input is. Default: told from its name or content.",
        ),
    ):
        command = add_option(command)
    return command


def table_choices() -> dict[str, Any]:
    """The table options that were given, by name."""
    ctx = click.get_current_context(silent=True)
    choices: dict[str, Any] = ctx.meta.setdefault("spamnb.table", {}) if ctx else {}
    return choices
