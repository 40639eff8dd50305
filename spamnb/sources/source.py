"""What `sync` needs from a place that holds mail."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

from spamnb.errors import SpamnbError
from spamnb.sources.folders import Role


class Copy(NamedTuple):
    """A message as one folder lists it."""

    folder: str
    role: Role
    name: str  # unique in the folder; a change of flags leaves it alone
    is_read: bool
    keyword: str | None  # what `keyword_label` makes of its keywords
    arrived: float  # a source may leave it at 0 for mail that is read


class Source(Protocol):
    """A `MissingInputError` concerns one folder or message. Any other error ends the run."""

    name: str  # the same on every run, and free of secrets
    notes: list[str]  # for the user, on mail that is in none of the folders

    def folders(self) -> dict[str, list[str]]:
        """Special-use flags by folder name, with "/" between the levels of a name."""

    def copies(self, folder: str, role: Role) -> list[Copy]:
        """What a folder holds, except mail that is flagged as deleted."""

    def read(self, copies: Sequence[Copy]) -> Iterator[tuple[Copy, bytes | SpamnbError]]:
        """Each message, or why it cannot be read. One that has vanished is left out.

        Of sent mail, the header is enough.
        """

    def check_can_move(self) -> None:
        """Raise if `move` cannot work."""

    def move(self, copy: Copy, folder: str) -> bool:
        """False means that the message was read, moved or deleted in the meantime."""

    def close(self) -> None:
        """Let go of any connection. The source can be used again."""
