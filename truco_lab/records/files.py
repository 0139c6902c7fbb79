"""Hand logs on disk."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from truco_lab.game.rules import STANDARD, Rules
from truco_lab.records.authors import dump, table
from truco_lab.records.hands import COLUMNS, KIND, REQUIRED, check_log
from truco_lab.records.match_ids import grown_matches, resumed_matches, with_own_ids
from truco_lab.support import files
from truco_lab.support.files import FileError, PathLike
from truco_lab.support.journal import lock_for
from truco_lab.support.spreadsheet import column_key, csv_text, parse_csv, whole_number

logger = logging.getLogger("truco_lab")
REPEAT = "repeats a hand of an earlier row or file"


@dataclass(frozen=True)
class Import:
    """`hands`, and `rows`: the `file`, `row` and `fate` of every row read."""

    hands: pd.DataFrame
    rows: pd.DataFrame

    def __str__(self) -> str:
        lines = [f"{count:>9,}  {fate}" for fate, count in self.rows["fate"].value_counts().items()]
        return "\n".join([f"{len(self.rows):,} rows gave {len(self.hands):,} hands", *lines])

    __repr__ = __str__


def read_hands(path: PathLike, rules: Rules | None = None) -> pd.DataFrame:
    """A checked hand log, from Parquet, CSV, or the authors' table as a dump or CSV.

    A log brings its own rules. Pass `rules` for a file that states none, or to insist on them.
    """
    found = _read(path, rules)
    if len(found.rows) != len(found.hands):
        logger.warning("%s: %s", Path(path).name, found)
    if rules is None and (found.hands["rules"] != str(STANDARD)).any():
        logger.warning("%s was made under other rules than the standard ones: %s", path, found.hands["rules"].iloc[0])
    return found.hands


def import_hands(*paths: PathLike, rules: Rules | None = None) -> Import:
    """Any supported files as one hand log without repeats, with an account of every row."""
    if not paths:
        raise ValueError("name at least one file to import")
    merged, rows = pd.DataFrame(), []
    place_of: dict[tuple[bytes, int], int] = {}
    for path in paths:
        found = _read(path, rules)
        log = check_log(found.hands, rules)
        rules, own = log.rules, pd.Series(_identities(log.hands, log.states), dtype=object)
        twins = np.array([place_of.get(key, -1) for key in own], int)
        is_new = ~own.duplicated().to_numpy() & (twins < 0)
        found.rows.loc[found.rows.index[found.rows["fate"] == table.KEPT][~is_new], "fate"] = REPEAT
        new = with_own_ids(log.hands[is_new], merged, grown_matches(log.hands, merged, twins))
        place_of |= {key: place for place, key in enumerate(own[is_new], len(merged))}
        merged = pd.concat([merged, new], ignore_index=True)
        rows.append(found.rows)
    return Import(_joined([merged]), pd.concat(rows, ignore_index=True))


def _identities(hands: pd.DataFrame, states: np.ndarray) -> list[tuple[bytes, int]]:
    """A hand's content, and which of its file's matches with such a hand it is in: a duplicate pair may hold twins."""
    content = [row.tobytes() for row in np.hstack([states["cards"].reshape(-1, 6), states["score"], states["actions"]])]
    places = hands.reindex(columns=["match", "hand"]).assign(content=content)
    is_first = ~places.duplicated()
    return list(zip(content, is_first.groupby(places["content"]).cumsum(), strict=True))


def _joined(logs: Iterable[pd.DataFrame]) -> pd.DataFrame:
    hands = pd.concat(logs, ignore_index=True)
    mixed = [name for name in hands if pd.api.types.infer_dtype(hands[name]).startswith("mixed")]
    return check_log(hands.astype(dict.fromkeys(mixed, "string"))).hands


def _read(path: PathLike, rules: Rules | None) -> Import:
    path = files.checked_path(path)
    with path.open("rb") as file:
        start = file.read(4)
    if start == b"PK\x03\x04":
        raise FileError(f"{path}: a workbook or an archive; save the sheet as CSV")
    if start == b"PAR1" or path.suffix.lower() == ".parquet":
        cells = files.read_parquet(path, KIND, unstamped=True)[0].reset_index(drop=True).rename(lambda row: row + 1)
    elif dump.is_dump(text := files.read_text(path)) or path.suffix.lower() == ".sql":
        cells = dump.parse_dump(text, path)
    elif "\nSTART_HAND Nr." in text[:100_000]:
        raise FileError(f"{path}: an expert's log holds reviews, not whole hands; read it with read_reviews")
    else:
        cells = _typed(parse_csv(text, (*COLUMNS, *table.COLUMNS), path))
    keys = set(map(column_key, cells))
    if keys & set(map(column_key, table.COLUMNS)) and not keys & set(map(column_key, REQUIRED)):
        hands, fates = table.recover_hands(cells, path)
    else:
        hands, fates = cells, [table.KEPT] * len(cells)
    rows = pd.DataFrame({"file": path.name, "row": cells.index, "fate": fates})
    return Import(check_log(hands, rules, path).hands, rows)


def _typed(cells: pd.DataFrame) -> pd.DataFrame:
    """Empty cells become missing, and a column becomes numbers only if that loses nothing."""

    def typed(column: pd.Series) -> pd.Series:
        key, values = column_key(column.name), column.where(column != "")
        if key in ("match", "pair") and values.str.fullmatch(r"(0|[1-9][0-9]{0,17})([.,]0)?").fillna(False).all():
            return values.map(whole_number).astype(int)
        is_number = values.dropna().str.fullmatch(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]{0,16}[1-9]|\.0)?")
        return pd.to_numeric(values) if key not in _KNOWN and is_number.any() and is_number.all() else values

    return cells.apply(typed) if len(cells) else cells


_KNOWN = {column_key(name) for name in (*COLUMNS, *table.COLUMNS)}


def write_hands(hands: pd.DataFrame, path: PathLike) -> None:
    """Check a hand log and write it, whole or not at all, as .parquet or .csv."""
    with hand_writer(path) as write:
        write(check_log(hands).hands)


def append_hands(hands: pd.DataFrame, path: PathLike) -> None:
    """Add hands to a log, or start it. Several programs may do so at once."""
    new = check_log(hands)
    with lock_for(path):
        old = _read(path, new.rules).hands if Path(path).expanduser().exists() else pd.DataFrame()
        write_hands(_joined([old, with_own_ids(new.hands, old, resumed_matches(new.hands, old))]), path)


def log_format(path: PathLike) -> str:
    if (suffix := Path(path).suffix.lower()) not in (".parquet", ".csv"):
        raise ValueError(f"{path}: a hand log is written as .parquet or .csv")
    return suffix


@contextmanager
def hand_writer(path: PathLike) -> Iterator[Callable[[pd.DataFrame], None]]:
    """Yield a function that writes clean hands part by part. The file appears when the block ends."""
    is_csv = log_format(path) == ".csv"
    with files.replacing(path) as scratch, scratch.open("wb") as file, ExitStack() as closing:
        parquet = None

        def write(hands: pd.DataFrame) -> None:
            nonlocal parquet
            if is_csv:
                file.write(csv_text(hands.assign(format_version=files.FORMAT_VERSION), header=not file.tell()).encode())
                return
            part = files.stamped_table(hands, KIND)
            parquet = parquet or closing.enter_context(pq.ParquetWriter(file, part.schema, **files.PARQUET_OPTIONS))
            parquet.write_table(part)

        yield write
