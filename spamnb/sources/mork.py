"""Read Mork, the text format of Thunderbird's .msf files.

    < <(a=c)> (80=msgs)(88=flags)>      short IDs for the names of scopes and columns
    <(A4=81)>                           short IDs for values
    {1:^80 {(s=9)} [5(^88^A4)] 6}       table 1 in scope 80, with a new row 5 and the known row 6
    @$${2{@ ... @$$}2}@                 changes, which are appended and count once they are closed

In the changes, "{-1" and "[-5" empty a table or a row first, "-5" takes a row out of its table, and
a row may stand outside any table as "[5:^80 ...]".
"""

import re
from collections import defaultdict
from collections.abc import Collection

Row = dict[str, str]

_CELL = r"\((?:[^)\\]++|\\.)*+\)"
_ID = r"[0-9A-F]++"
_COMMENT = r"//[^\r\n]*+"
_TOKEN = re.compile(
    rf"""
      {_COMMENT}
    | <(?P<of_names>\s*+<\(a=c\)>)? (?P<definitions>(?:\s|{_COMMENT}|{_CELL})*+) >
    | \{{(?P<empty_table>-)? (?P<table>{_ID}) :\^(?P<table_scope>{_ID}) \s*+ (?:\{{[^{{}}]*+\}})?
    | (?P<table_end>\}})
    | !\s*+{_ID}  # a row's new position
    | (?P<remove>-\s*+)? (?:\[(?P<empty_row>-)?)? (?P<row>{_ID}) (?::(?P<row_scope>\^{_ID}|\w++))?
      (?P<cells>(?:\s*+{_CELL})*+)
    """,
    re.VERBOSE | re.DOTALL,
)
_DEFINITION = re.compile(rf"\(({_ID})\s*+=((?:[^)\\]++|\\.)*+)\)", re.DOTALL)
_ROW_CELL = re.compile(rf"\(\^({_ID})\s*+(?:\^({_ID})|=((?:[^)\\]++|\\.)*+))\)", re.DOTALL)
_ESCAPE = re.compile(r"\\(?:\r\n?|\n)|\\(.)|\$([0-9A-F]{2})")
_CHANGES_START = re.compile(rf"@\$\$\{{{_ID}\{{@")
_CHANGES_END = re.compile(rf"@\$\$\}}{_ID}\}}@")


def read_tables(data: bytes, columns: Collection[str]) -> dict[tuple[str, int], list[Row]]:
    """The rows of each table, by its scope and number. They have only the given columns."""
    base, *changes = _CHANGES_START.split(data.decode("latin-1"))
    closed = [change[: end.start()] for change in changes if (end := _CHANGES_END.search(change))]
    database = _Database(columns)
    for text in (base, *closed):
        database.apply(text)
    return database.tables()


class _Database:
    def __init__(self, columns: Collection[str]) -> None:
        self._columns = columns
        self._names: dict[str, str] = {}
        self._values: dict[str, str] = {}
        # Both by scope and ID. A row outlives its place in a table.
        self._rows: defaultdict[tuple[str, str], Row] = defaultdict(dict)
        self._tables: defaultdict[tuple[str, str], dict[str, Row]] = defaultdict(dict)

    def tables(self) -> dict[tuple[str, int], list[Row]]:
        return {
            (self._names.get(scope, scope), int(number, 16)): list(rows.values())
            for (scope, number), rows in self._tables.items()
        }

    def apply(self, text: str) -> None:
        scope, table = "", None
        for token in _TOKEN.finditer(text):
            if token["row"]:
                row = self._update_row(token, scope)
                if table is not None and token["remove"]:
                    table.pop(token["row"], None)
                elif table is not None:
                    table[token["row"]] = row
            elif token["table"]:
                scope = token["table_scope"]
                table = self._tables[scope, token["table"]]
                if token["empty_table"]:
                    table.clear()
            elif token["table_end"]:
                scope, table = "", None
            elif token["definitions"]:
                defined = self._names if token["of_names"] else self._values
                defined.update(_DEFINITION.findall(token["definitions"]))

    def _update_row(self, token: re.Match[str], table_scope: str) -> Row:
        scope = (token["row_scope"] or table_scope).removeprefix("^")
        row = self._rows[scope, token["row"]]
        if token["empty_row"]:
            row.clear()
        for column, value_id, literal in _ROW_CELL.findall(token["cells"]):
            if (name := self._names.get(column, "")) in self._columns:
                row[name] = _ESCAPE.sub(_unescaped, self._values.get(value_id, literal))
        return row


def _unescaped(escape: re.Match[str]) -> str:
    """A backslash at the end of a line only continues the value."""
    return chr(int(escape[2], 16)) if escape[2] else escape[1] or ""
