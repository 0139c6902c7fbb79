"""The cells of the authors' table, from any export or mysqldump, as records in the order in which they were played.

Columns are read by name. A sorted export is put back in order by `id` or `idMao`. Without them it is refused if 3% of
its rows are separated from the row that continues their score, since a smaller disorder cannot be told from chance.
A copy without `idPartida`, or without the face-down cards, gets a note, and its matches are separated by their scores.
"""

import re
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from truco_lab.cases.spelling import column_key, whole_number
from truco_lab.game.engine import STANDARD
from truco_lab.io.authors.row import ENVIDO_CALLS, PLACES, PLAYERS, TRICKS, TRUCO_CALLS, Recorder, Row
from truco_lab.io.spreadsheet import EMPTY

AUTHORS_COLUMNS = (
    *("idPartida", "jogadorMao", "roboCartaVirada", "humanoCartaVirada"),
    *(f"{kind}{place}{name}" for kind in ("carta", "naipeCarta") for name in PLAYERS.values() for place in PLACES),
    *(f"{trick}Carta{name}" for name in PLAYERS.values() for trick in TRICKS),
    *(f"naipe{trick.title()}Carta{name}" for name in PLAYERS.values() for trick in TRICKS),
    *(*ENVIDO_CALLS, "quemNegouEnvido", "quemGanhouEnvido", "tentosEnvido", "quemEscondeuPontosEnvido"),
    *("quemFlor", "quemFlorFlor", "quemContraFlor"),
    *(f"{kind}{call}" for call in TRUCO_CALLS for kind in ("quem", "quando")),
    *("quemNegouTruco", "quemBaralho", "quemGanhouTruco", "tentosTruco"),
    *(f"tentos{when}{name}" for when in ("Anteriores", "Posteriores") for name in PLAYERS.values()),
)
LEARNING_COLUMNS = ("pontosEnvidoHumano", "ganhadorPrimeiraRodada", "ganhadorSegundaRodada")
_MOMENTS = ("Anteriores", "Posteriores")
_IDS = ("id", "idMao")
_WITHOUT = {
    "idPartida": "matches are told apart by their scores",
    **dict.fromkeys(("roboCartaVirada", "humanoCartaVirada"), "a card is face down only where its code says so"),
}
_SUITS = {"espadas": "e", "bastos": "b", "paus": "b", "ouro": "o", "ouros": "o", "copas": "c"}
_MOST_MISPLACED = 0.03  # in the authors' own order, under 1% of the rows look misplaced by chance

Cells: TypeAlias = dict[str, Any]
Records: TypeAlias = dict[int, Cells]
"""By their place in the file."""


def read_records(cells: pd.DataFrame, origin: object) -> tuple[Records, list[str]]:
    """The rows, and a note for whatever this copy of the table lacks but can do without."""
    found = {column_key(name): place for place, name in enumerate(cells)}
    missing = [name for name in AUTHORS_COLUMNS if column_key(name) not in found]
    if needed := [name for name in missing if name not in _WITHOUT]:
        raise ValueError(f"{origin}: this copy of the authors' table lacks the columns {', '.join(needed)}")
    wanted = [
        name for name in (*AUTHORS_COLUMNS, *LEARNING_COLUMNS, "pontosFlorHumano", *_IDS) if column_key(name) in found
    ]
    columns = {name: _values(cells.iloc[:, found[column_key(name)]], name, origin) for name in wanted}
    blank = dict.fromkeys(missing, 0)
    records = [blank | dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]
    return dict(enumerate(records)), [f"the column {name} is missing, so {_WITHOUT[name]}" for name in missing]


def _values(cells: pd.Series, name: str, origin: object) -> list[Any]:
    def value(cell: str) -> Any:
        if name == "idPartida":
            return cell.replace("\xa0", " ")
        if name in _IDS:
            return whole_number(cell)
        is_suit = name.startswith("naipe")
        word = cell.lower()
        if re.fullmatch(EMPTY, word) or (is_suit and word == "0"):
            return "" if is_suit else None if name == "quemContraFlor" else 0
        if (parsed := _SUITS.get(word) if is_suit else whole_number(word)) is None:
            row, wanted = text.index[text == cell][0], "a suit" if is_suit else "a whole number"
            raise ValueError(f"{origin}, row {row}, column {name}: {cell[:40]!r} is not {wanted}")
        return parsed

    text = cells.astype("string").fillna("").str.strip()
    values = {cell: value(cell) for cell in text.unique()}
    return [values[cell] for cell in text.tolist()]


def scores(record: Cells, when: str) -> tuple[int, int]:
    """Seat 1's and seat 2's, "Anteriores" (before the hand) or "Posteriores" (after it)."""
    return record[f"tentos{when}Robo"], record[f"tentos{when}Humano"]


def in_playing_order(records: Records, origin: object) -> Records:
    """An export may be sorted any way. The order of an id column, or the file's, is the one whose scores follow on."""
    orders = []
    for name in _IDS:
        ids = {record.get(name): place for place, record in records.items()}
        if len(ids) == len(records) and None not in ids:
            orders.append({ids[number]: records[ids[number]] for number in sorted(ids)})  # type: ignore[type-var]
    order = min([*orders, records], key=_misplaced)
    if (misplaced := _misplaced(order)) > _MOST_MISPLACED * len(records):
        raise ValueError(
            f"{origin}: the rows are not in playing order (the scores of {misplaced:,} go on in a row elsewhere), "
            "and no id column restores it; export the table again with its column id, or sorted by it"
        )
    return order


def _misplaced(records: Records) -> int:
    """How many rows are cut off from a row that would go on from them."""
    ends = []
    starts = set()
    for before, after in zip([None, *records.values()], [*records.values(), None], strict=True):
        if before and after and _goes_on(before, after):
            continue
        if before and max(closing := scores(before, "Posteriores")) < STANDARD.target:
            ends.append((_next_match(before), closing, 3 - before["jogadorMao"]))
        if after:
            starts |= {
                (match, scores(after, "Anteriores"), after["jogadorMao"]) for match in (after["idPartida"], None)
            }
    return sum(end in starts for end in ends)


def _goes_on(before: Cells, after: Cells) -> bool:
    same_match = _next_match(before) in (None, after["idPartida"])
    return same_match and scores(before, "Posteriores") == scores(after, "Anteriores")


def _next_match(record: Cells) -> object:
    """The id of the row that follows, or None after a rematch's first hand, which has the last match's."""
    return None if Row(record, Recorder.NEW).starts_rematch else record["idPartida"]


def match_numbers(records: list[Cells]) -> list[int]:
    """For rows in order: a new match starts where an opening score is below the closing one before it."""
    opening, closing = (np.array([scores(r, when) for r in records]).reshape(-1, 2) for when in _MOMENTS)
    return np.append(0, (opening[1:] < closing[:-1]).any(axis=1).cumsum())[: len(records)].tolist()


# The table maos in a mysqldump, whatever options wrote it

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

    def error(cause: str) -> ValueError:
        line = text.count("\n", 0, end) + 1
        return ValueError(f"{origin}, line {line}, row {len(rows) + 1} of the table maos: {cause}")

    while insert := _INSERT.search(text, end):
        end = insert.end()
        listed = re.findall(r"\w+", insert[1] or "")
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
            end = row.end()
            separator = row[2]
    if copies and not rows:
        raise ValueError(f"{origin}: a script that copies the table maos and holds no rows; dump the table itself")
    if not rows:
        raise ValueError(f"{origin}: no rows of the table maos; the dump is cut off, or holds other tables")
    if _OPENING.search(text, 0, end) and not _CLOSING.search(text, end):
        raise error("the dump is cut off here")
    return pd.DataFrame(rows, index=range(1, len(rows) + 1), columns=names, dtype=object)
