"""One pass over a source: list it, learn the votes that are new, and move spam."""

import time
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import batched

from spamnb.errors import InputError, MissingInputError, SpamnbError
from spamnb.filtering.spam_filter import SpamFilter
from spamnb.rows import HAM, LABELS
from spamnb.sources.folders import Role, assign_roles, find_named
from spamnb.sources.source import Copy, Source
from spamnb.store.records import Lesson
from spamnb.syncing import moving, policy
from spamnb.syncing.listing import Listing
from spamnb.syncing.marks import Mark
from spamnb.syncing.outcome import FolderTally, Options, Outcome
from spamnb.syncing.progress import Progress, folder_of
from spamnb.syncing.reading import Parsed, parse_all
from spamnb.syncing.sent import SentMail
from spamnb.syncing.votes import Force

# Messages that are learned in one transaction, and read again if it is interrupted.
BATCH_MESSAGES = 2500
# More than this at once is a tidying of folders, and not a verdict on each message.
MAX_CORRECTIONS = 20

Batch = list[tuple[Copy, Parsed]]


def sync(
    spam_filter: SpamFilter, source: Source, options: Options, owner: SpamFilter | None = None
) -> Outcome:
    """The votes teach `spam_filter`.

    If that is many people's, `owner` is the filter of the one whose mail this is. It learns their
    correspondents and corrections, and judges their inbox.
    """
    try:
        return _Pass(spam_filter, owner or spam_filter, source, options).run()
    finally:
        source.close()


class _Pass:
    def __init__(
        self, spam_filter: SpamFilter, owner: SpamFilter, source: Source, options: Options
    ) -> None:
        self._filter, self._owner = spam_filter, owner
        self._source, self._options = source, options
        self._now = time.time()
        self._outcome = Outcome()
        self._progress = Progress(spam_filter, source.name, is_dry=options.dry_run)
        self._is_first = not (self._progress.digests or self._progress.histories)
        self._listing = Listing(source, self._progress, self._outcome.problems)
        # Copies that turn up in different batches are all compared with the same past.
        self._past = dict(self._progress.histories)
        # The folder that each message in Junk was in.
        self._junk_folders = {
            digest: folder_of(key)
            for key, digest in self._progress.digests.items()
            if digest in self._past and self._past[digest].in_junk
        }
        self._named: Collection[str] = ()  # the folders whose role the user gave
        self._learned: dict[str, tuple[Copy, str]] = {}  # in this pass, by digest
        self._marks: dict[str, Mark] = {}  # of each message's first copy, which may be in Junk
        self._failure: SpamnbError | None = None

    def run(self) -> Outcome:
        folders, options = self._source.folders(), self._options
        named = find_named(folders, options.roles, may_lack=options.may_lack_folders)
        self._named, roles = named, assign_roles(folders, named)
        junk = moving.destination(self._source, roles) if options.move_spam else None
        unknown = self._listing.list_folders(roles)
        # Before the votes, so that a spam report in this pass can end the trust again.
        sent = SentMail(self._owner, self._source, options, self._outcome)
        sent_tallies = sent.learn(roles)
        self._learn(unknown)
        self._prune()
        if options.dry_run or (self._is_first and self._progress.digests):
            self._outcome.folders = self._tally(roles) | sent_tallies
        elif sent.is_first and self._outcome.sent:
            self._outcome.folders = sent_tallies
        if junk:
            self._move_spam(junk)
        return self._outcome

    def _learn(self, unknown: Sequence[Copy]) -> None:
        """Teach all batches in one call, so that the model is refitted once, at its end."""
        lessons = self._lessons(unknown)
        if self._options.dry_run:
            for _ in lessons:
                pass
        else:
            self._filter.learn_prepared(lessons)
        if self._failure:
            raise self._failure

    def _lessons(self, unknown: Sequence[Copy]) -> Iterator[list[Lesson]]:
        try:
            for batch in self._batches(unknown):
                # The batch before is stored by now. The last one is saved after the refit, so
                # that the next run takes up a refit that was interrupted.
                self._progress.save()
                yield self._vote(batch)
        except SpamnbError as error:  # what has been learned so far must still get its refit
            self._failure = error

    def _batches(self, unknown: Sequence[Copy]) -> Iterator[Batch]:
        yield from self._parse(unknown)
        yield from self._parse(self._review_known())

    def _parse(self, copies: Sequence[Copy]) -> Iterator[Batch]:
        results = parse_all(self._listing.read(copies), self._options.jobs)
        for some in batched(results, BATCH_MESSAGES, strict=False):
            for copy, result in some:
                if isinstance(result, InputError):
                    self._listing.complain(copy, result)
            yield [(copy, result) for copy, result in some if isinstance(result, Parsed)]

    def _review_known(self) -> list[Copy]:
        """Review the known messages, and return a copy of each that has a new vote."""
        voting = []
        histories = self._progress.histories
        for digest, copies in self._listing.copies.items():
            if past := self._past.get(digest):
                history, _ = policy.review(past, policy.sight_of(copies, self._now))
                if history.label != histories[digest].label:
                    voting.append(copies[0])
                elif history != histories[digest]:
                    self._progress.set_history(digest, history)
        return voting

    def _vote(self, batch: Batch) -> list[Lesson]:
        """Teach the batch's corrections, and return its other lessons."""
        formers = self._identify(batch)
        self._refuse_lost_junk()
        firsts: dict[bytes, tuple[Copy, Parsed]] = {}  # one copy speaks for a message
        for copy, parsed in batch:
            firsts.setdefault(parsed.digest, (copy, parsed))
        labels = self._filter.labels_of([*firsts, *formers])
        outdated = [former for former in formers if former in labels]
        for former in outdated:
            labels.setdefault(formers[former], labels[former])
        lessons, corrections = list[Lesson](), list[Lesson]()
        for copy, parsed in firsts.values():
            label, is_correction = self._decide(copy, parsed, labels.get(parsed.digest))
            if label:  # even if it is known, since its features may be of an older version
                lesson = Lesson(parsed.digest, LABELS.index(label), parsed.features, parsed.fields)
                (corrections if is_correction else lessons).append(lesson)
        if self._options.dry_run:
            lessons += corrections
        elif len(corrections) > MAX_CORRECTIONS:
            lessons += corrections
            if self._owner is not self._filter:
                self._owner.learn_prepared([corrections])
        else:
            for lesson in corrections:
                self._correct(lesson)
        if outdated and not self._options.dry_run:
            self._filter.forget_digests(outdated)
        return lessons

    def _correct(self, lesson: Lesson) -> None:
        """Trust in a sender is the owner's to give and to end, not everyone's."""
        if self._owner is not self._filter:
            self._owner.correct_prepared(lesson)
            lesson = lesson._replace(fields="") if lesson.label == HAM else lesson
        self._filter.correct_prepared(lesson)

    def _identify(self, batch: Batch) -> dict[bytes, bytes]:
        """Record what was read. The result maps digests that have changed to their new ones.

        Format 1 took SpamAssassin's report for the message, so such spam has a new digest now.
        """
        formers = {}
        for copy, parsed in batch:
            digest = parsed.digest.hex()
            former = self._listing.identify(copy, digest)
            if former and former != digest and former in self._past:
                formers[bytes.fromhex(former)] = parsed.digest
                self._past.setdefault(digest, self._past[former])
            if digest in self._past:
                self._past[digest] = self._past[digest].with_mark(parsed.mark)
        return formers

    def _decide(
        self, copy: Copy, parsed: Parsed, learned_as: str | None
    ) -> tuple[str | None, bool]:
        """The label that the model should have for a message, and whether that corrects it."""
        digest = parsed.digest.hex()
        sight = self._sight(digest)
        mark = self._marks.setdefault(digest, parsed.mark)
        past = self._past.get(digest) or policy.first_history(sight, mark, learned_as)
        history, rule = policy.review(past, sight)
        is_vote = history.label != self._progress.histories.get(digest, past).label
        self._progress.set_history(digest, history)
        if not (is_vote and history.label) or (learned_as and rule.force is Force.EVIDENCE):
            return learned_as, False
        if history.label != learned_as:
            self._learned[digest] = copy, history.label
            self._report(history.label, copy)
        # Mail is often delivered to Junk and rescued between two runs. Only our mark shows that.
        is_rescue = history.label == "ham" and bool(history.is_own_mark)
        is_reversal = learned_as not in (None, history.label)
        is_users_act = not self._is_first and (is_reversal or rule.force is Force.CORRECTION)
        return history.label, is_rescue or is_users_act

    def _refuse_lost_junk(self) -> None:
        """Renaming Junk, or leaving out --junk, must not turn all the spam into ham."""
        held = Counter(self._junk_folders.values())
        rescued = Counter(
            (junk, copy.folder)
            for digest, junk in self._junk_folders.items()
            for copy in self._listing.copies.get(digest, ())
            if copy.role is Role.ARCHIVE and copy.folder not in self._named
            if policy.has_left_junk(self._past[digest], self._sight(digest))
        )
        for (junk, folder), count in rescued.items():
            if policy.looks_renamed(count, held[junk]):
                advice = "name it with --junk, --archive or --ignore"
                raise InputError(f"{folder} holds the mail that was in Junk; {advice}")

    def _prune(self) -> None:
        present = set(self._progress.digests.values())
        for digest in self._past.keys() - present:
            history = policy.after_vanishing(self._past[digest], self._now)
            self._progress.set_history(digest, history)
        self._progress.save()

    def _tally(self, roles: Mapping[str, Role]) -> dict[str, FolderTally]:
        tallies = {folder: FolderTally(role) for folder, role in sorted(roles.items())}
        for digest, copies in self._listing.copies.items():
            _, rule = policy.review(self._progress.histories[digest], self._sight(digest))
            voter, label = self._learned.get(digest, (copies[0], None))
            for copy in copies:
                if copy != voter:
                    tallies[copy.folder].skipped["copies of other mail"] += 1
                elif label:
                    tallies[copy.folder].learned[label] += 1
                else:
                    tallies[copy.folder].skipped[rule.why_not] += 1
        for folder, tally in tallies.items():
            if tally.role.votes:
                rest = self._listing.sizes[folder] - tally.learned.total() - tally.skipped.total()
                tally.skipped += Counter({"empty or unreadable": rest})
            elif tally.role is Role.IGNORED:
                with suppress(MissingInputError, InputError):  # it need not even hold mail
                    size = len(self._source.copies(folder, tally.role))
                    tally.skipped += Counter({"in a folder that does not vote": size})
        return tallies

    def _move_spam(self, junk: str) -> None:
        owner, source, progress = self._owner, self._source, self._progress
        lacking = self._outcome.lacking = owner.stats()["lacking"]
        if lacking and not (owner.blocked() or owner.for_user(None).blocked()):
            return
        found = moving.find_spam(owner, self._listing, progress, self._now, can_judge=not lacking)
        for digest, copy in found:
            copies = self._listing.copies[digest]
            try:
                if self._options.dry_run or moving.move(
                    source, progress, digest, copy, copies, junk
                ):
                    self._report("move", copy)
            except MissingInputError as error:
                self._outcome.problems.append(error)
        progress.save()

    def _sight(self, digest: str) -> policy.Sight:
        return policy.sight_of(self._listing.copies[digest], self._now)

    def _report(self, action: str, copy: Copy) -> None:
        self._outcome.actions[action] += 1
        self._options.on_action(action, copy)
