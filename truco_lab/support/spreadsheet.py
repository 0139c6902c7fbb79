"""CSV as people and spreadsheets save it, and CSV that is safe for a spreadsheet to open."""

import csv
import io
import re
import unicodedata
from collections.abc import Collection, Iterator
from itertools import islice

import pandas as pd

from truco_lab.support.files import FileError, PathLike, replacing

MAX_COLUMNS = 2000
_DELIMITERS = ",;\t|"
_TITLE_LINES = 100
_FORMULA = r"'*\s*[=+\-@]|'*[\t\r]"


def column_key(name: object) -> str:
    """A column's name without case, accents, spaces or punctuation."""
    return re.sub("[^a-z0-9]", "", unicodedata.normalize("NFKD", str(name)).lower())


def whole_number(cell: object) -> int | None:
    """3 for `3`, `3.0` or `3,0`; None for anything else."""
    found = re.fullmatch(r"'?([+-]?[0-9]{1,18})(?:[.,]0{0,20})?", str(cell).strip())
    return int(found[1]) if found else None


def parse_csv(text: str, expected: Collection[str], origin: object) -> pd.DataFrame:
    """The cells as text, indexed by their row in the file. The header is the line with most `expected` names."""
    start, delimiter = _find_header(text, {column_key(name) for name in expected}, origin)
    rows = _rows(islice(io.StringIO(text, newline=""), start, None), delimiter, start + 1, origin)
    _, header = next(rows)
    if len(header) > MAX_COLUMNS:
        raise FileError(f"{origin}: more than the limit of {MAX_COLUMNS:,} columns")
    numbered = {}
    for number, cells in rows:
        if any(cells[len(header) :]):
            raise FileError(
                f"{origin}, row {number}: {len(cells)} cells under {len(header)} column names; "
                f"put quotes around any cell that holds {delimiter!r}"
            )
        if any(cells) and cells != header:
            numbered[number] = cells[: len(header)] + [""] * (len(header) - len(cells))
    table = pd.DataFrame(list(numbered.values()), index=list(numbered), columns=range(len(header)), dtype="str")
    names = {i: name or f"column_{i + 1}" for i, name in enumerate(header) if name or (table[i] != "").any()}
    table = table[list(names)].apply(_unescaped) if len(table) else table[list(names)]
    return table.set_axis(_unescaped(pd.Series(list(names.values()), dtype="str")).tolist(), axis="columns")


def _find_header(text: str, expected: set[str], origin: object) -> tuple[int, str]:
    found, start, delimiter = 0, 0, ","
    for number, line in enumerate(islice(io.StringIO(text, newline=""), _TITLE_LINES)):
        for candidate in _DELIMITERS:
            names = expected.intersection(column_key(cell[:100]) for cell in line.split(candidate, MAX_COLUMNS))
            if len(names) > found:
                found, start, delimiter = len(names), number, candidate
    if not found:
        raise FileError(
            f"{origin}: no header in the first {_TITLE_LINES} rows; a hand log needs the columns "
            "mao_cards, pe_cards and actions"
        )
    return start, delimiter


def _rows(lines: Iterator[str], delimiter: str, number: int, origin: object) -> Iterator[tuple[int, list[str]]]:
    # Spaces after a closing quote are harmless, but the strict reader, which notices an unclosed one, refuses them.
    tidy = (re.sub(rf'" +(?=[{delimiter}\r\n]|$)', '"', line) if '" ' in line else line for line in lines)
    try:
        for cells in csv.reader(tidy, delimiter=delimiter, skipinitialspace=True, strict=True):
            yield number, [cell.strip() for cell in cells]
            number += 1
    except csv.Error as error:
        raise FileError(f"{origin}, row {number}: a quote is not closed, or a cell is too long ({error})") from None


def _unescaped(cells: pd.Series) -> pd.Series:
    return cells.mask(cells.str.match(f"'(?:{_FORMULA})"), cells.str[1:])


def _escaped(cells: pd.Series) -> pd.Series:
    if pd.api.types.is_numeric_dtype(cells):
        return cells
    text = cells.astype("string").fillna("")
    return text.mask(text.str.match(f"(?:{_FORMULA})"), "'" + text)


def csv_text(table: pd.DataFrame, header: bool = True) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe, which `parse_csv` takes off."""
    table = table.reset_index(drop=True)
    safe = pd.DataFrame({name: _escaped(cells) for name, cells in table.items()})
    names = _escaped(pd.Series(table.columns, dtype="string")).tolist()
    return safe.to_csv(index=False, header=header and names, lineterminator="\r\n")


def write_csv(table: pd.DataFrame, path: PathLike) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(csv_text(table).encode())
