"""`spamnb filter`: copy a message from stdin to stdout with its verdict, whatever goes wrong.

It runs once for each delivery, so it reads its own options and does not import click.
"""

import os

from spamnb import limits
from spamnb.errors import ModelError, TemporaryError, cause, complain
from spamnb.mail.marking import mark, summary
from spamnb.server.client import ask
from spamnb.startup import model_path

TYPE_CHECKING = False
if TYPE_CHECKING:
    from io import BufferedReader

_FLAGS = ("filter", "--spamassassin-headers")
_CHOICES: dict[str, tuple[str, ...] | None] = {
    "--db": None,
    "--user": None,
    "--on-error": ("pass", "defer"),
}


class _UsageError(Exception):
    pass


def is_filter_call(arguments: list[str]) -> bool:
    """Whether mail is being piped, even if the options are wrong."""
    if "--help" in arguments or "-h" in arguments:
        return False
    for before, word in zip(["", *arguments], arguments, strict=False):
        if word == "filter" and before not in _CHOICES:
            return True
        may_be_value = before.startswith("-") and "=" not in before and before not in _FLAGS
        if not word.startswith("-") and not may_be_value:
            return False
    # `--db $UNSET filter` has lost its path, and the message must still go through.
    return "filter" in arguments


def run(arguments: list[str]) -> int:
    """Filter stdin, and return the exit status."""
    try:
        # A non-blocking pipe that is empty for a moment would look like the message's end.
        os.set_blocking(0, True)
        os.set_blocking(1, True)
        with open(0, "rb", closefd=False) as source, open(1, "wb", closefd=False) as sink:
            # Past the limit, the start is judged and the rest is only copied.
            message = _read(source, limits.MESSAGE_BYTES)
            output, status = _filtered(message, arguments)
            sink.write(output)
            while rest := source.read(1 << 20):
                sink.write(rest)
    except (OSError, MemoryError) as error:
        complain(f"cannot pass the message on: {cause(error)}")
        return os.EX_TEMPFAIL
    return status


def _read(source: BufferedReader, limit: int) -> bytes:
    blocks: list[bytes] = []
    while len(blocks) << 20 < limit and (block := source.read(1 << 20)):
        blocks.append(block)
    return b"".join(blocks)


def _filtered(message: bytes, arguments: list[str]) -> tuple[bytes, int]:
    try:
        options = _options(arguments)
    except _UsageError as error:
        complain(f"{error}; see 'spamnb filter --help'")
        return message, os.EX_TEMPFAIL
    status = os.EX_OK
    try:
        value, points = _verdict(model_path(options.get("--db")), options.get("--user"), message)
    except Exception as error:
        complain(cause(error))
        value, points = f"unsure; error={_error_word(error)}", 0.0
        if options.get("--on-error") == "defer":
            status = os.EX_TEMPFAIL
    try:
        return mark(message, value, points if "--spamassassin-headers" in options else None), status
    except Exception as error:
        # Unmarked mail could carry a forged verdict, so the caller is told to try again.
        complain(f"cannot add the header: {cause(error)}")
        return message, os.EX_TEMPFAIL


def _verdict(db: str, user: str | None, message: bytes) -> tuple[str, float]:
    if answer := ask(db, message, user):
        return answer
    from spamnb.filtering.spam_filter import SpamFilter

    with SpamFilter(db, user) as spam_filter:
        verdict = spam_filter.classify(message)
    return summary(verdict.label, verdict.probability, verdict.reason), verdict.points


def _error_word(error: Exception) -> str:
    """A fixed word. A path would tell of the server, and might match a rule that seeks "spam"."""
    if isinstance(error, TemporaryError):
        return "model-busy"
    return "model-unreadable" if isinstance(error, ModelError) else "internal"


def _options(arguments: list[str]) -> dict[str, str]:
    options = {}
    words = iter(arguments)
    for word in words:
        name, equals, value = word.partition("=")
        if word in _FLAGS and word not in options:
            options[name] = ""
            continue
        if name not in _CHOICES:
            raise _UsageError(f"filter reads stdin and does not take {word!r}")
        options[name] = value = value if equals else next(words, "")
        choices = _CHOICES[name]
        if not value or value.startswith("--") or (choices and value not in choices):
            raise _UsageError(f"{name} needs {' or '.join(choices or ['a value'])}")
    if "filter" not in options:
        raise _UsageError("an option before filter needs a value")
    return options
