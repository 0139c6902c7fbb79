"""Tables as people and spreadsheets save them, and CSV that is safe for a spreadsheet to open."""

import csv
import io
import re
import zipfile
import zlib
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import partial, reduce
from itertools import islice, pairwise
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from truco_lab.cases.spelling import REQUIRED, column_key
from truco_lab.io.files import MAX_TEXT_BYTES, require_rows

MAX_COLUMNS, MAX_CELLS = 2000, 100_000_000
EMPTY = r"(?i)|#?n/?a|#n/d|n/d|n\.a\.|nan|nat|<na>|null|\(null\)|none|nil|\\n|[-–—.]|--"  # noqa: RUF001
"""The marks that programs and people leave in an empty cell."""
CSV_ENCODING = "utf-8-sig"  # without the byte order mark, Excel takes UTF-8 for Windows-1252
_DELIMITERS = ",;\t|"
_TITLE_LINES, _TITLE_LENGTH, _LONGEST_CELL = 100, 2**20, 2**17
_OF_A_LOG = "a hand log needs the columns mao_cards, pe_cards and actions"
_FORMULA = r"'*\s*[=+\-@]|'*[\t\r]"


class CsvText(NamedTuple):
    """The `title` is the lines above the header, which is the line with most expected names."""

    title: str
    delimiter: str
    grid: pd.DataFrame


def _layout(text: str, expected: Collection[str], origin: object, needed: str = _OF_A_LOG) -> tuple[list[str], str]:
    """The text of each row down to the header, and the delimiter."""
    lines = list(islice(io.StringIO(text[:_TITLE_LENGTH], newline=""), _TITLE_LINES))
    rows = {mark: _rows_in(lines, mark) for mark in _DELIMITERS}
    headers = {mark: find_header((row.split(mark, MAX_COLUMNS) for row in rows[mark]), expected) for mark in rows}
    delimiter = max(headers, key=lambda mark: headers[mark][1])
    header = _header_row(*headers[delimiter], origin, needed)
    return rows[delimiter][: header + 1], delimiter


def _rows_in(lines: list[str], delimiter: str) -> list[str]:
    """A cell in quotes may have several lines."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    ends = [0]
    with suppress(csv.Error):  # read_csv names the cause
        for _ in reader:
            ends.append(reader.line_num)
    return ["".join(lines[start:end]) for start, end in pairwise(ends)]


def read_header(text: str, expected: Collection[str], origin: object) -> CsvText:
    """`read_csv` as far as the header."""
    rows, _ = _layout(text, expected, origin)
    return read_csv("".join(rows), expected, origin)


def read_csv(text: str, expected: Collection[str], origin: object, needed: str = _OF_A_LOG) -> CsvText:
    """The grid has the header and the rows below it, as text, under their row numbers in a spreadsheet."""
    (*above, _), delimiter = _layout(text, expected, origin, needed)
    rows = []
    body = text[sum(map(len, above)) :].replace("\n\ufeff", "\n")  # a second file was joined on
    if '" ' in body:  # the strict reader, which notices an unclosed quote, refuses spaces after a closed one
        body = re.sub(rf'(?<![^{delimiter}\r\n])( *"(?:[^"]++|"")*+") *', r"\1", body)
    reader = partial(csv.reader, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for cells in reader(io.StringIO(body, newline="")):
            is_quoted_whole = len(cells) == 1 and delimiter in cells[0]
            rows.append(next(reader(cells)) if is_quoted_whole else cells)
            if any(map(str.strip, rows[-1][len(rows[0]) :])):
                raise ValueError(
                    f"{origin}, row {len(above) + len(rows)}: {len(rows[-1])} cells under {len(rows[0])} column names; "
                    f"put quotes around any cell that holds {delimiter!r}, or leave out row names, as R writes them"
                )
    except csv.Error as error:
        cause = f"a quote is not closed, or a cell is too long ({error})"
        raise ValueError(f"{origin}, row {len(above) + len(rows) + 1}: {cause}") from None
    _require_size(origin, len(rows), len(rows[0]))
    width = len(rows[0])
    rows = [cells[:width] + [""] * (width - len(cells)) for cells in rows]
    grid = pd.DataFrame(rows, dtype="str").rename(lambda row: len(above) + row + 1)
    return CsvText("".join(line for line in above if not line.lower().startswith("sep=")), delimiter, grid)


def read_workbook(path: Path, expected: Collection[str], of_a_hand: Collection[str]) -> pd.DataFrame:
    """Such a grid, from the one sheet whose header has a column `of_a_hand`. A merged cell holds for all its cells."""
    from python_calamine import CalamineError

    try:
        _require_small_sheets(path)
        with path.open("rb") as file, pd.ExcelFile(file, engine="calamine") as book:
            sheets = pd.read_excel(book, None, header=None, dtype=str, na_filter=False)
            merges = {name: book.book.get_sheet_by_name(name).merged_cell_ranges for name in sheets}
    except (CalamineError, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(f"{path}: an archive, or a workbook that cannot be read ({error})") from None
    tops = {name: sheet.head(_TITLE_LINES).to_numpy() for name, sheet in sheets.items()}
    headers = {name: find_header(top, expected) for name, top in tops.items()}
    full = [name for name, top in tops.items() if headers[name][1] >= len(REQUIRED) and find_header(top, of_a_hand)[1]]
    if len(full) > 1:
        raise ValueError(f"{path}: the sheets {full[0]!r} and {full[1]!r} both hold hands; save each as its own file")
    name = max(full or headers, key=lambda name: headers[name][1])
    grid = sheets[name]
    start = _header_row(*headers[name], path)
    if merges[name] is None and _may_have_merged_cells(path):
        raise ValueError(f"{path}: merged cells cannot be read in this kind of workbook; save it as .xlsx")
    for (top, left), (bottom, right) in merges[name] or ():
        if start < top < len(grid) and left < grid.shape[1]:
            grid.iloc[top : bottom + 1, left : right + 1] = grid.iloc[top, left]
    return grid[start:].rename(lambda row: row + 1)


def _may_have_merged_cells(path: Path) -> bool:
    """For .ods and .xlsb, whose merged cells calamine does not report."""
    with zipfile.ZipFile(path) as archive:
        return "content.xml" not in archive.namelist() or b"covered-table-cell" in archive.read("content.xml")


def _require_small_sheets(path: Path) -> None:
    """A sheet is read as a whole grid, so one stray cell far from the others would fill the memory."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        if sum(part.file_size for part in archive.infolist()) > 4 * MAX_TEXT_BYTES:
            raise ValueError(f"{path}: unpacked, it is larger than the limit of {4 * MAX_TEXT_BYTES:,} bytes; split it")
        for part in filter(re.compile(r"xl/worksheets/[^/]+xml").match, archive.namelist()):
            cells = re.findall(rb'\br="([A-Z]+)([0-9]+)"[^>]*(?<!/)>', archive.read(part)) or [(b"A", b"1")]
            letters = max({letters for letters, _ in cells}, key=lambda letters: (len(letters), letters))
            columns = reduce(lambda number, letter: 26 * number + letter - ord("A") + 1, letters, 0)
            require_rows(path, (rows := int(cells[-1][1])) - 1)
            _require_size(path, rows, columns)


def _require_size(origin: object, rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise ValueError(
            f"{origin}: {rows:,} rows of {columns:,} columns are past the limit of {MAX_COLUMNS:,} columns "
            f"or {MAX_CELLS:,} cells; remove columns, or any stray cell"
        )


def find_header(rows: Iterable[Iterable[str]], expected: Collection[str]) -> tuple[int, int]:
    """The place of the first row with most `expected` names, and how many it has."""
    keys = set(map(column_key, expected))
    counts = [len(keys.intersection(column_key(cell[:100]) for cell in cells)) for cells in rows] or [0]
    return counts.index(max(counts)), max(counts)


def _header_row(place: int, names: int, origin: object, needed: str = _OF_A_LOG) -> int:
    if not names:
        raise ValueError(f"{origin}: no header in the first {_TITLE_LINES} rows; {needed}")
    return place


def under_header(grid: pd.DataFrame) -> pd.DataFrame:
    """A grid's rows that are not empty, with its first row as their header. A joined file may repeat that header."""
    grid = grid.fillna("").apply(lambda cells: _unescaped(cells.str.strip()))
    header = grid.iloc[0].tolist()
    keys = list(map(column_key, header))
    may_be_header = grid.iloc[:, :2].apply(lambda cells: cells.str.lower().isin(map(str.lower, filter(None, header))))
    rows = [
        row for row in grid.index[may_be_header.any(axis=1)] if sorted(map(column_key, grid.loc[row])) == sorted(keys)
    ]
    files = []
    for start, end in pairwise([*dict.fromkeys([grid.index[0], *rows]), grid.index[-1] + 1]):
        order = list(map(column_key, grid.loc[start]))
        places = range(len(keys)) if order == keys else [order.index(key) for key in keys]
        files.append(grid.loc[start + 1 : end - 1].iloc[:, places].set_axis(grid.columns, axis="columns"))
    table = pd.concat(files).loc[lambda cells: (cells != "").any(axis=1)]
    names = {i: name or f"column_{i + 1}" for i, name in enumerate(header) if name or (table[i] != "").any()}
    return table[list(names)].set_axis(list(names.values()), axis="columns")


def _unescaped(cells: pd.Series) -> pd.Series:
    return cells.mask(cells.str.match(f"'(?:{_FORMULA})"), cells.str[1:])


def _escaped(cells: pd.Series) -> pd.Series:
    if pd.api.types.is_numeric_dtype(cells):
        return cells
    text = cells.astype("string").fillna("")
    return text.mask(text.str.match(f"(?:{_FORMULA})"), "'" + text)


def csv_text(table: pd.DataFrame, header: bool = True, delimiter: str = ",") -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe, which reading takes off."""
    table = table.reset_index(drop=True)
    safe = pd.DataFrame({name: _escaped(cells) for name, cells in table.items()})
    _require_size("the table", *safe.shape)
    for name, cells in safe.select_dtypes("string").items():
        if (cells.str.len() > _LONGEST_CELL).any():
            raise ValueError(
                f"column {name}: a cell is longer than the {_LONGEST_CELL:,} characters of a CSV; use Parquet"
            )
    names = _escaped(pd.Series(table.columns, dtype="string")).tolist()
    return safe.to_csv(index=False, header=header and names, sep=delimiter, lineterminator="\r\n")
