"""The `explain` command."""

from typing import TYPE_CHECKING

import click

from spamnb.cli.options import json_option, model_options, open_filter_to_judge, table_options
from spamnb.cli.sources import read_one
from spamnb.mail.marking import summary

if TYPE_CHECKING:
    from spamnb.filtering.explanation import Explanation


@click.command()
@model_options
@json_option
@click.option("--top", type=click.IntRange(0), default=15, help="How many clues to list.")
@table_options
@click.argument("path", required=False, type=click.Path(readable=False))
def explain(path: str | None, top: int, as_json: bool) -> None:
    """Print one message's verdict and strongest clues. A share above 0 speaks for spam.

    \b
    Example:
      spamnb explain message.eml
    """
    with open_filter_to_judge() as spam_filter:
        _show(spam_filter.explain(read_one(path), top), as_json)


def _show(explanation: Explanation, as_json: bool) -> None:
    verdict, clues, remainder = explanation
    if as_json:
        import json

        listed = [clue._asdict() for clue in clues]
        facts = {"clues": listed, "remainder": remainder, "groups": explanation.groups}
        print(json.dumps(verdict.as_json() | facts))
        return
    print(summary(verdict.label, verdict.probability, verdict.reason))
    for clue in clues:
        print(f"{clue.share:+8.3f}  {clue.text}")
    print(f"{remainder:+8.3f}  (remainder: all other features)")
    print(f"{verdict.score:+8.3f}  (score: the log-odds of spam)")
    groups = ", ".join(f"{name} {share:+.2f}" for name, share in explanation.groups.items())
    print(f"{'':8}  (by group: {groups or 'nothing is known'})")
