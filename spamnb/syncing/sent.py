"""Learn whom the user writes to from the folders of sent mail, which cast no vote on content."""

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import batched

from spamnb.errors import InputError, MissingInputError, SpamnbError, printable
from spamnb.filtering.spam_filter import SpamFilter
from spamnb.mail.header_editing import header_length
from spamnb.sources.folders import Role
from spamnb.sources.source import Copy, Source
from spamnb.syncing.outcome import FolderTally, Options, Outcome, describe
from spamnb.syncing.progress import folder_prefix, key_of

# Messages that are learned in one transaction, and read again if it is interrupted.
BATCH_MESSAGES = 1000
_DONE = "1"


class SentMail:
    """Its progress is kept with the sender's model, apart from that of the votes."""

    def __init__(
        self, sender: SpamFilter, source: Source, options: Options, outcome: Outcome
    ) -> None:
        self._sender, self._source, self._options, self._outcome = sender, source, options, outcome
        self._bookmarks_name = f"sync sent {printable(source.name)}"
        self._done = set(sender.bookmarks(self._bookmarks_name))
        self.is_first = not self._done

    def learn(self, roles: Mapping[str, Role]) -> dict[str, FolderTally]:
        """Learn what is new, and say what became of each folder's mail."""
        folders = [folder for folder, role in sorted(roles.items()) if role is Role.SENT]
        tallies = {folder: FolderTally(Role.SENT) for folder in folders}
        gone = set(self._done)
        for folder in folders:
            try:
                copies = self._source.copies(folder, Role.SENT)
            except (MissingInputError, InputError) as error:
                self._outcome.problems.append(error)
                gone = {key for key in gone if not key.startswith(folder_prefix(folder))}
                continue
            gone.difference_update(map(key_of, copies))
            new = [copy for copy in copies if key_of(copy) not in self._done]
            learned = self._learn(new)
            tallies[folder].learned += Counter(sent=learned)
            tallies[folder].skipped += Counter(
                {
                    "already learned": len(copies) - len(new),
                    "empty or unreadable": len(new) - learned,
                }
            )
        if gone and not self._options.dry_run:  # the correspondents stay
            self._sender.save_bookmarks(self._bookmarks_name, dict.fromkeys(gone))
        return tallies

    def _learn(self, copies: list[Copy]) -> int:
        count = 0
        for batch in map(dict, batched(self._headers(copies), BATCH_MESSAGES, strict=False)):
            mail = {copy: header for copy, header in batch.items() if header.strip()}
            if not self._options.dry_run:
                self._sender.learn_sent(mail.values())
                done = dict.fromkeys(map(key_of, batch), _DONE)
                self._sender.save_bookmarks(self._bookmarks_name, done)
            for copy in mail:
                self._options.on_action("sent", copy)
            count += len(mail)
        self._outcome.sent += count
        return count

    def _headers(self, copies: list[Copy]) -> Iterator[tuple[Copy, bytes]]:
        for copy, message in self._source.read(copies):
            if isinstance(message, SpamnbError):
                self._outcome.problems.append(type(message)(f"{describe(copy)}: {message}"))
            else:
                yield copy, message[: header_length(message)]
