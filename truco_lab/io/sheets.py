"""The cells of a table in any kind of file that people keep hands in."""

from pathlib import Path

import pandas as pd

from truco_lab.cases.hands import KIND
from truco_lab.cases.spelling import COLUMNS, MEANT, REQUIRED, meant_names
from truco_lab.io import files
from truco_lab.io.authors import cells as columns
from truco_lab.io.authors import dump
from truco_lab.io.files import FileError
from truco_lab.io.spreadsheet import EMPTY, column_key, find_header, parse_csv, whole_number

_KNOWN = set(map(column_key, (*COLUMNS, *columns.COLUMNS)))
EXPECTED = (*_KNOWN, *MEANT)
_FREE_TEXT = {column_key(name) for name in ("mao_player", "pe_player")}
_MISSING_NUMBERS = ("NA", "NaN", "nan", "#N/A")
_ZIP, _OLD_EXCEL, _PARQUET = b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1"


def kind_of(path: Path) -> str:
    """One of "parquet", "workbook", "dump" and "csv"."""
    with path.open("rb") as file:
        start = file.read(4)
    if start in (_ZIP, _OLD_EXCEL):
        return "workbook"
    if start == _PARQUET or path.suffix.lower() == ".parquet":
        return "parquet"
    text = files.read_text(path, 100_000)
    if "\nSTART_HAND Nr." in text:
        raise FileError(f"{path}: an expert's log holds reviews, not whole hands; read it with read_reviews")
    return "dump" if dump.is_dump(text) or ".sql" in map(str.lower, path.suffixes) else "csv"


def is_authors_table(names: pd.Index) -> bool:
    keys = set(map(column_key, names))
    return bool(keys & set(map(column_key, columns.COLUMNS))) and not keys & set(map(column_key, REQUIRED))


def read_cells(path: Path) -> pd.DataFrame:
    """Indexed by row."""
    if (kind := kind_of(path)) == "parquet":
        table = files.read_parquet(path, KIND, unstamped=True)[0]
        is_unnamed = table.index.names == [None] or table.index.name in table
        return table.reset_index(drop=is_unnamed).rename(lambda row: row + 1)
    if kind == "dump":
        return dump.parse_dump(files.read_text(path), path)
    return typed(parse_csv(_sheet_text(path) if kind == "workbook" else files.read_text(path), EXPECTED, path))


def first_cells(path: Path) -> pd.DataFrame | None:
    """The first rows of a long CSV, or the columns of a Parquet file, to tell a wrong file at once."""
    if path.stat().st_size < 2**20 and not files.is_gzip(path):
        return None
    if (kind := kind_of(path)) == "parquet":
        return pd.DataFrame(columns=files.parquet_columns(path))
    return typed(parse_csv(files.read_text(path, 2**20), EXPECTED, path, most_rows=20)) if kind == "csv" else None


def _sheet_text(path: Path) -> str:
    """The one sheet that has a header, as CSV."""
    from python_calamine import CalamineError

    try:
        with path.open("rb") as file:
            sheets = pd.read_excel(file, None, header=None, dtype=object, na_filter=False, engine="calamine")
    except (CalamineError, ValueError) as error:
        raise FileError(f"{path}: an archive, or a workbook that cannot be read ({error})") from None
    texts = {name: sheet.to_csv(index=False, header=False) for name, sheet in sheets.items()}
    named = {name: find_header(text, EXPECTED)[2] for name, text in texts.items()}
    if len(full := [name for name in texts if named[name] >= len(REQUIRED)]) > 1:
        raise FileError(f"{path}: the sheets {full[0]!r} and {full[1]!r} both hold hands; save each as its own file")
    return texts[max(texts, key=named.__getitem__)] if texts else ""


def typed(cells: pd.DataFrame) -> pd.DataFrame:
    """Marks for an empty cell become missing, except in free text. A column becomes numbers if that loses nothing."""

    def read(column: pd.Series) -> pd.Series:
        key = column_key(column.name)
        if key in _FREE_TEXT or key not in _KNOWN:
            values = column.where(column != "")
            numbers = values if is_ours else values.mask(values.isin(_MISSING_NUMBERS))
            is_number = numbers.dropna().str.fullmatch(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]{0,16}[1-9]|\.0)?")
            return pd.to_numeric(numbers) if key not in _KNOWN and is_number.any() and is_number.all() else values
        values = column.mask(column.isin(["", "NA"]) if is_ours and key == "match" else column.str.fullmatch(EMPTY))
        is_whole = values.dropna().str.fullmatch(r"(0|[1-9][0-9]{0,17})([.,]0)?")
        if key in ("match", "pair") and is_whole.any() and is_whole.all():
            ids = pd.Series([None if pd.isna(cell) else whole_number(cell) for cell in values], values.index, "Int64")
            return ids if ids.hasnans else ids.astype(int)
        return values

    is_ours = "format_version" in cells
    if is_authors_table(cells.columns):  # its reader takes the text
        return cells
    cells = cells.rename(columns=meant_names(cells.columns))
    return cells.apply(read) if len(cells) else cells
