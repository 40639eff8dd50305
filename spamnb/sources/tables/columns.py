"""Decide which columns of a table hold the text, the other fields and the label."""

from collections.abc import Callable, Collection, Sequence
from statistics import fmean

from spamnb.errors import InputError
from spamnb.features.fields import TEXT, field_name
from spamnb.sources.tables import words
from spamnb.sources.tables.rows import Row, quoted

# Names and dates average fewer words than this. A column with more could be the text.
_PROSE_WORDS = 2.5


class Columns:
    """The columns of a table, as its names and first rows show them."""

    def __init__(self, names: list[str], rows: list[Row]) -> None:
        self._names = [name.strip() for name in names]
        self._rows = rows
        self._all = range(max(len(names), *(len(row.cells) for row in rows)))
        named = [column for column, name in enumerate(self._names) if name]
        # A column with no name and few values is where texts overflowed at a separator.
        self.width = max(named or self._mostly(str.strip), default=0) + 1

    def fields(self, choices: Sequence[str]) -> dict[str, int]:
        """The column of each field that was given as COLUMN or as NAME=COLUMN."""
        fields: dict[str, int] = {}
        for choice in choices:
            for part in [choice] if choice in self._names else choice.split(","):
                name, _, chosen = ("", "", part) if part in self._names else part.rpartition("=")
                column = self._chosen(chosen.strip(), "--field")
                name = field_name(name or self._name(column))
                if not name:
                    raise InputError(f"column {column + 1} has no name; give --field NAME={chosen}")
                if fields.setdefault(name, column) != column:
                    raise InputError(f"--field gives the name {quoted(name)} to two columns")
        return fields

    def text(self, choice: str | None, fields: dict[str, int]) -> list[int]:
        """The columns that are joined into the text. No field is taken for it unasked."""
        if TEXT in fields:
            if choice:
                raise InputError("give the text with --text-column or with --field, not both")
            return [fields[TEXT]]
        taken = set(fields.values())
        if choice:
            parts = [choice] if choice in self._names else choice.split(",")
            return [self._chosen(part.strip(), "--text-column") for part in parts]
        bodies = [column for column in self._named(words.TEXT_NAMES) if column not in taken]
        if not set(bodies) & set(self._mostly(words.count_words)):
            # Few words under a good name may be a moderator's notes, or the text's number.
            bodies = sorted({*bodies, *self._likely_texts(taken, need_prose=bool(bodies))})
        if len(bodies) > 1:
            raise self._ambiguity(bodies, "text", "--text-column")
        if not fields and not any(
            row.cell(column).strip() for row in self._rows for column in bodies
        ):
            raise InputError(
                f"{self._rows[0].place}: no column holds text; give --text-column or --delimiter"
            )
        subjects = [
            column for column in self._named(words.SUBJECT_NAMES) if column not in {*bodies, *taken}
        ]
        return subjects + bodies

    def label(
        self, choice: str | None, text_columns: list[int], fields: dict[str, int]
    ) -> int | None:
        if choice == "none":
            return None
        if choice:
            found = [self._chosen(choice, "--label-column")]
        else:
            found = self._likely_labels(text_columns)
        if len(found) > 1:
            found = [column for column in found if column not in fields.values()] or found
        if len(found) > 1:
            raise self._ambiguity(found, "label", "--label-column")
        if not found:
            return None
        if found[0] in fields.values():
            raise InputError(
                f"column {self._listed(found)} cannot be both a field and the label; "
                "leave out its --field, or give another --label-column, or none"
            )
        self._check_not_reversed(found[0], is_chosen=bool(choice))
        return found[0]

    def describe(
        self, text_columns: list[int], fields: dict[str, int], label_column: int | None
    ) -> str:
        """What the user is told of the columns that are read."""
        noun = "column" if len(text_columns) == 1 else "columns"
        told = f"the text is {noun} {self._listed(text_columns)}"
        if not text_columns:
            told = "no column is the text"
        for name, column in fields.items():
            if name != TEXT:
                told += f"; the field {quoted(name)} is column {self._listed([column])}"
        if label_column is None:
            return told
        told += f"; the label is column {self._listed([label_column])}"
        if label_column in self._mostly(words.is_spam_or_ham):
            return told
        return f"{told}, with 1 or true for spam"

    def _likely_texts(self, taken: set[int], need_prose: bool) -> list[int]:
        """Every column that could be the text, by its words and by how its name ends."""
        labels = self._mostly(words.label_of)
        lengths = {
            column: length
            for column in range(self.width)
            if column not in labels
            and column not in taken
            and (length := fmean(words.count_words(row.cell(column)) for row in self._rows))
        }
        endings = {column: words.ending(self._name(column)) for column in lengths}
        content = [column for column in lengths if endings[column] not in words.METADATA_ENDINGS]
        bodies = [column for column in content if endings[column] not in words.SUBJECT_NAMES]
        prose = [
            column
            for column in bodies
            if lengths[column] > _PROSE_WORDS or endings[column] in words.TEXT_NAMES
        ]
        if need_prose or (taken and not content):
            return prose
        if not content:
            return list(lengths)

        def wordiest(columns: Collection[int]) -> list[int]:
            most = max((lengths[column] for column in columns), default=0)
            return [column for column in columns if lengths[column] * 2 > most]

        return [*prose, *wordiest(bodies)] if prose else [*wordiest(content), *wordiest(lengths)]

    def _likely_labels(self, text_columns: list[int]) -> list[int]:
        named = self._named(words.LABEL_NAMES)
        filled = [column for column in self._mostly(words.label_of) if not self._is_id(column)]
        return (
            [column for column in named if column in filled]
            or [column for column in self._mostly(words.is_spam_or_ham) if column < self.width]
            or named
            or filled
            # Mostly unknown labels must be reported, not taken for a table without labels.
            or [
                column
                for column in range(self.width)
                if column not in text_columns
                and any(words.is_spam_or_ham(row.cell(column)) for row in self._rows)
            ]
        )

    def _check_not_reversed(self, column: int, is_chosen: bool) -> None:
        """Refuse a column like `is_ham`, or WordPress's `comment_approved` with 1, 0 and spam."""
        if not words.HAM_NAME.fullmatch(words.plain_name(self._name(column))):
            return
        is_word = {words.is_spam_or_ham(row.cell(column)) for row in self._rows}
        if is_word == {True, False} or (is_word == {False} and not is_chosen):
            raise InputError(
                f"1 or true means spam, but column {self._listed([column])} says the opposite; "
                "write spam and ham in it, or give another --label-column"
            )

    def _is_id(self, column: int) -> bool:
        if self._names:
            return words.ID_NAME.fullmatch(self._name(column)) is not None
        numbers = [row.cell(column).strip() for row in self._rows]
        # A count looks like labels only in a tiny table, where most of it is 0 and 1.
        return numbers in (["0", "1", "2"], ["1", "2"])

    def _mostly(self, test: Callable[[str], object]) -> list[int]:
        return [
            column
            for column in self._all
            if sum(bool(test(row.cell(column))) for row in self._rows) * 2 > len(self._rows)
        ]

    def _named(self, names: set[str]) -> list[int]:
        return [column for column in self._all if words.plain_name(self._name(column)) in names]

    def _name(self, column: int) -> str:
        return self._names[column] if column < len(self._names) else ""

    def _chosen(self, choice: str, option: str) -> int:
        if choice.isdecimal() and int(choice) - 1 in self._all:
            return int(choice) - 1
        found = self._named({words.plain_name(choice)})
        if len(found) != 1:
            raise InputError(
                f"{option} {quoted(choice)} fits {len(found) or 'no'} columns; "
                f"choose from {self._listed(list(self._all))}"
            )
        return found[0]

    def _ambiguity(self, columns: list[int], role: str, option: str) -> InputError:
        return InputError(
            f"columns {self._listed(columns)} could each be the {role}; choose with {option}"
        )

    def _listed(self, columns: list[int]) -> str:
        return ", ".join(
            f"{column + 1} ({quoted(self._name(column) or self._rows[0].cell(column))})"
            for column in columns
        )
