"""CSV as people and spreadsheets save it, and CSV that is safe for a spreadsheet to open."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from functools import partial
from itertools import islice

import pandas as pd

from truco_lab._util.checks import PathLike
from truco_lab.cases.spelling import column_key
from truco_lab.io.files import replacing

MAX_COLUMNS = 2000
EMPTY = r"(?i)|#?n/?a|#n/d|n/d|n\.a\.|nan|nat|<na>|null|\(null\)|none|nil|\\n|[-–—.]|--"  # noqa: RUF001
"""The marks that programs and people leave in an empty cell."""
_DELIMITERS = ",;\t|"
_TITLE_LINES, _TITLE_LENGTH = 100, 2**20
_FORMULA = r"'*\s*[=+\-@]|'*[\t\r]"


class Sheet:
    """A CSV's text. Its `header` is the line with most `expected` names, and the lines above it are its `title`."""

    def __init__(self, text: str, expected: Collection[str], origin: object) -> None:
        start, self.delimiter, found = find_header(text, expected)
        if not found:
            raise ValueError(
                f"{origin}: no header in the first {_TITLE_LINES} rows; a hand log needs the columns "
                "mao_cards, pe_cards and actions"
            )
        above = list(islice(io.StringIO(text[:_TITLE_LENGTH], newline=""), start))
        self.title = "".join(line for line in above if not line.lower().startswith("sep="))
        self._origin = origin
        self._rows = self._read(text[sum(map(len, above)) :], start + 1)
        header = [cell.strip() for cell in next(self._rows)[1]]
        if len(header) > MAX_COLUMNS:
            raise ValueError(f"{origin}: more than the limit of {MAX_COLUMNS:,} columns")
        self.header = _unescaped(pd.Series(header, dtype="str")).tolist()

    def cells(self) -> pd.DataFrame:
        """The cells as text, indexed by their row in the file."""
        width, keys, order = len(self.header), [column_key(name) for name in self.header], None
        spellings = {name.lower() for name in self.header if name}
        numbered: dict[int, list[str]] = {}
        for number, cells in self._rows:
            cells = cells if len(cells) == width else self._fitted(cells, number)
            may_be_header = not spellings.isdisjoint(cell.strip().lower() for cell in cells[:2])
            if may_be_header and sorted(own := list(map(column_key, cells))) == sorted(keys):  # a second file's
                order = None if own == keys else [own.index(key) for key in keys]
            elif any(row := [cell.strip() for cell in cells]):
                numbered[number] = row if order is None else [row[i] for i in order]
        table = pd.DataFrame(list(numbered.values()), index=list(numbered), columns=range(width), dtype="str")
        names = {i: name or f"column_{i + 1}" for i, name in enumerate(self.header) if name or (table[i] != "").any()}
        table = table[list(names)].apply(_unescaped) if len(table) else table[list(names)]
        return table.set_axis(list(names.values()), axis="columns")

    def _fitted(self, cells: list[str], number: int) -> list[str]:
        width = len(self.header)
        if any(cell.strip() for cell in cells[width:]):
            raise ValueError(
                f"{self._origin}, row {number}: {len(cells)} cells under {width} column names; "
                f"put quotes around any cell that holds {self.delimiter!r}, or leave out row names, as R writes them"
            )
        return cells[:width] + [""] * (width - len(cells))

    def _read(self, text: str, number: int) -> Iterator[tuple[int, list[str]]]:
        if "\ufeff" in text:
            text = re.sub(r"(?<![^\r\n])\ufeff", "", text)
        if '" ' in text:  # the strict reader, which notices an unclosed quote, refuses spaces after a closed one
            text = re.sub(rf'(?<![^{self.delimiter}\r\n])( *"(?:[^"]++|"")*+") *', r"\1", text)
        reader = partial(csv.reader, delimiter=self.delimiter, skipinitialspace=True, strict=True)
        try:
            for cells in reader(io.StringIO(text, newline="")):
                is_quoted_whole = len(cells) == 1 and self.delimiter in cells[0]
                yield number, next(reader(cells)) if is_quoted_whole else cells
                number += 1
        except csv.Error as error:
            cause = f"a quote is not closed, or a cell is too long ({error})"
            raise ValueError(f"{self._origin}, row {number}: {cause}") from None


def find_header(text: str, expected: Collection[str]) -> tuple[int, str, int]:
    """The number of the line with most `expected` names, its delimiter, and how many it has."""
    keys, found, start, delimiter = set(map(column_key, expected)), 0, 0, ","
    for number, line in enumerate(islice(io.StringIO(text[:_TITLE_LENGTH], newline=""), _TITLE_LINES)):
        for candidate in _DELIMITERS:
            names = keys.intersection(column_key(cell[:100]) for cell in line.split(candidate, MAX_COLUMNS))
            if len(names) > found:
                found, start, delimiter = len(names), number, candidate
    return start, delimiter, found


def _unescaped(cells: pd.Series) -> pd.Series:
    return cells.mask(cells.str.match(f"'(?:{_FORMULA})"), cells.str[1:])


def _escaped(cells: pd.Series) -> pd.Series:
    if pd.api.types.is_numeric_dtype(cells):
        return cells
    text = cells.astype("string").fillna("")
    return text.mask(text.str.match(f"(?:{_FORMULA})"), "'" + text)


def csv_text(table: pd.DataFrame, header: bool = True, delimiter: str = ",") -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe, which `Sheet` takes off."""
    table = table.reset_index(drop=True)
    safe = pd.DataFrame({name: _escaped(cells) for name, cells in table.items()})
    names = _escaped(pd.Series(table.columns, dtype="string")).tolist()
    return safe.to_csv(index=False, header=header and names, sep=delimiter, lineterminator="\r\n")


def write_csv(table: pd.DataFrame, path: PathLike) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(csv_text(table).encode())
