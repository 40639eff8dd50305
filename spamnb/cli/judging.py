"""The commands that read a model: filter, classify, doubts, tokens and stats."""

import sys
from collections import deque
from collections.abc import Iterator, MutableSequence

import click

import spamnb
from spamnb.cli import pipe
from spamnb.cli.options import (
    jobs_option,
    json_option,
    model_name,
    model_options,
    open_filter,
    open_filter_to_judge,
    paths_argument,
    table_options,
)
from spamnb.cli.sources import read_all, read_one
from spamnb.errors import printable
from spamnb.raw import Raw


@click.command("filter")
@model_options
@click.option(
    "--on-error",
    type=click.Choice(["pass", "defer"]),
    help="If there can be no verdict: pass the message on as unsure (the default), or exit 75.",
)
@click.option(
    "--spamassassin-headers",
    is_flag=True,
    help="Also write X-Spam-Flag and X-Spam-Status, and remove any that came in.",
)
def filter_command(**_: object) -> None:
    """Copy a message from stdin to stdout, adding an X-Spamnb header.

    \b
    Example:
      spamnb filter < message.eml
    """
    # This is here for help and completion. `main` hands a real call straight to `pipe`.
    sys.exit(pipe.run(sys.argv[1:]))


@click.command()
@model_options
@json_option
@jobs_option
@table_options
@paths_argument
def classify(paths: tuple[str, ...], as_json: bool, jobs: int) -> None:
    """Print a verdict for each message: label, probability of spam, and source.

    PATHS are message files, mboxes, Maildirs, folders or tables (CSV, TSV, JSON). Without
    any, stdin is read.

    \b
    Example:
      spamnb classify --json ~/Maildir
    """
    line = _json_line if as_json else _plain_line
    sources: deque[str] = deque()
    with open_filter_to_judge() as spam_filter:
        for verdicts in spam_filter.classify_batches(_messages(paths, sources), jobs=jobs):
            lines = [line(sources.popleft(), verdict) for verdict in verdicts]
            sys.stdout.write("".join(lines))


def _messages(paths: tuple[str, ...], sources: MutableSequence[str]) -> Iterator[Raw]:
    for item in read_all(paths, labels=False):
        sources.append(item.source)
        yield item.message


def _plain_line(source: str, verdict: spamnb.Verdict) -> str:
    return f"{verdict.label}\t{verdict.probability:.4f}\t{printable(source)}\n"


def _json_line(source: str, verdict: spamnb.Verdict) -> str:
    import json

    return json.dumps({"source": source, **verdict.as_json()}) + "\n"


@click.command()
@model_options
@table_options
@click.argument("path", required=False, type=click.Path(readable=False))
def tokens(path: str | None) -> None:
    """Print the features of one message, one on each line.

    \b
    Example:
      spamnb tokens message.eml
    """
    for token in spamnb.Tokenizer().tokens(read_one(path)):
        print(printable(token))


@click.command()
@model_options
@json_option
def stats(as_json: bool) -> None:
    """Show what the model has learned, and its settings.

    \b
    Example:
      spamnb stats --json
    """
    import json

    with open_filter() as spam_filter:
        facts = {"db": model_name(), **spam_filter.stats()}
    if as_json:
        print(json.dumps(facts))
        return
    for name, value in facts.items():
        if value is not None:
            shown = f"{value:.3g}" if isinstance(value, float) else printable(str(value))
            print(f"{name.replace('_', ' ') + ':':<20} {shown}")


@click.command()
@model_options
@json_option
@jobs_option
@table_options
@paths_argument
def doubts(paths: tuple[str, ...], as_json: bool, jobs: int) -> None:
    """List the learned messages among PATHS whose label looks wrong, the worst first.

    Each line has the label that it was learned under, the probability of spam by all the other
    mail, and its source.

    \b
    Example:
      spamnb doubts ~/Maildir ~/Maildir/.Junk
    """
    import json

    sources: list[str] = []
    with open_filter_to_judge() as spam_filter:
        found = spam_filter.doubts(_messages(paths, sources), jobs=jobs)
        for doubt in found:
            source, facts = sources[doubt.position], doubt._asdict()
            if as_json:
                del facts["position"]
                print(json.dumps({"source": source, **facts}))
            else:
                print(f"{doubt.label}\t{doubt.probability:.4f}\t{printable(source)}")
