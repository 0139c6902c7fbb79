"""The table `maos` from a mysqldump, whatever options wrote it."""

import re

import pandas as pd

from truco_lab.io.files import FileError

_TABLE = r"""(?:[`"]?\w{1,64}[`"]?\.)?[`"]?maos\b[`"]?"""
_STRING = r"'(?:[^'\\]++|\\.|'')*+'"
_FLAGS = re.IGNORECASE | re.DOTALL | re.MULTILINE
_CREATE = re.compile(rf"CREATE TABLE (?:IF NOT EXISTS )?{_TABLE}\s*+\(((?:[^;']++|{_STRING})*+);", _FLAGS)
_NOT_A_COLUMN = "PRIMARY|UNIQUE|KEY|INDEX|FULLTEXT|SPATIAL|FOREIGN|CONSTRAINT|CHECK"
_COLUMN = re.compile(rf"""(?:\A|,)\s*+(?!(?:{_NOT_A_COLUMN})\b)[`"]?(\w++)[`"]?\s++[a-z]""", _FLAGS)
_INSERT = re.compile(rf"\b(?:INSERT|REPLACE)[ A-Z]{{1,20}}INTO {_TABLE}\s*+(?:\(([^()]*+)\)\s*+)?(\w*)", _FLAGS)
_ROW = re.compile(rf"\s*+\(((?:[^()']++|{_STRING})*+)\)\s*+([,;])", _FLAGS)
_VALUE = re.compile(rf"(?:\A|,)((?:[^,']++|{_STRING})*+)", _FLAGS)
_OPENING = re.compile(rf"LOCK TABLES {_TABLE}|{_TABLE} DISABLE KEYS|^-- \w++ dump", _FLAGS)
_CLOSING = re.compile(r"ENABLE KEYS|UNLOCK TABLES|COMMIT;|CREATE TABLE|-- Dump completed", _FLAGS)


def is_dump(text: str) -> bool:
    return bool(re.search(r"^(CREATE TABLE|INSERT INTO|REPLACE INTO) |^-- \w+ dump", text[:100_000], re.MULTILINE))


def _column_names(definitions: str) -> list[str]:
    """Commas within strings, comments and brackets part no definitions, and the closing bracket ends them."""
    depth, outer = 0, []
    for piece in re.split(r"([()])", re.sub(rf"{_STRING}|/\*.*?\*/|--[^\n]*", "", definitions, flags=re.DOTALL)):
        depth += (piece == "(") - (piece == ")")
        if depth < 0:
            break
        if depth == 0:
            outer.append(piece)
    return _COLUMN.findall("".join(outer))


def parse_dump(text: str, origin: object) -> pd.DataFrame:
    """The cells as text, with the rows numbered from 1."""
    create = _CREATE.search(text)
    names = _column_names(create[1]) if create else []
    rows: list[list[str]] = []
    end, copies = 0, False

    def error(cause: str) -> FileError:
        line = text.count("\n", 0, end) + 1
        return FileError(f"{origin}, line {line}, row {len(rows) + 1} of the table maos: {cause}")

    while insert := _INSERT.search(text, end):
        end, listed = insert.end(), re.findall(r"\w+", insert[1] or "")
        if insert[2].upper() == "SELECT":
            copies = True
            continue
        if listed and not rows:
            names = listed
        if not names or (listed and listed != names):
            raise error("no column names, or other ones than before; dump with CREATE TABLE or --complete-insert")
        separator = ","
        while separator == ",":
            if insert[2].upper() != "VALUES" or not (row := _ROW.match(text, end)):
                raise error("the dump is cut off or damaged here")
            values = _VALUE.findall(row[1])
            if len(values) != len(names):
                raise error(f"{len(values)} values for {len(names)} columns")
            rows.append([value.strip().strip("'") for value in values])
            end, separator = row.end(), row[2]
    if copies and not rows:
        raise FileError(f"{origin}: a script that copies the table maos and holds no rows; dump the table itself")
    if not rows:
        raise FileError(f"{origin}: no rows of the table maos; the dump is cut off, or holds other tables")
    if _OPENING.search(text, 0, end) and not _CLOSING.search(text, end):
        raise error("the dump is cut off here")
    return pd.DataFrame(rows, index=range(1, len(rows) + 1), columns=names, dtype=object)
