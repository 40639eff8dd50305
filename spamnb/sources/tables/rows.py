"""A row of a table, whatever its format."""

from collections.abc import Sequence
from typing import NamedTuple

# Separators, headers and columns are chosen from this many rows.
SAMPLE_ROWS = 100
_QUOTED_CHARS = 40


class Row(NamedTuple):
    number: int
    cells: list[str]
    unit: str = "line"  # what the number counts: lines, or the items of a JSON array
    values: Sequence[object] = ()  # the cells of JSON, before they were made text

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""

    def value(self, column: int) -> object:
        return self.values[column] if column < len(self.values) else self.cell(column).strip()

    @property
    def filled(self) -> list[str]:
        return [cell.strip() for cell in self.cells if cell.strip()]

    @property
    def place(self) -> str:
        return f"{self.unit} {self.number}"


def quoted(value: str) -> str:
    """A value, short and safe enough for an error message."""
    return repr(value if len(value) <= _QUOTED_CHARS else value[:_QUOTED_CHARS] + "...")
