"""Hand logs on disk."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pyarrow.parquet as pq

from truco_lab.game.rules import STANDARD, Rules
from truco_lab.records.authors import columns, dump, table
from truco_lab.records.hands import COLUMNS, KIND, REQUIRED, Log, check_log
from truco_lab.records.match_ids import resumed_matches, with_own_ids
from truco_lab.records.repeats import Merged
from truco_lab.support import files
from truco_lab.support.files import FileError, PathLike
from truco_lab.support.journal import lock_for
from truco_lab.support.spreadsheet import column_key, csv_text, parse_csv, whole_number

logger = logging.getLogger("truco_lab")
REPEAT = "repeats a hand of an earlier row or file"


@dataclass(frozen=True)
class Import:
    """`hands`; `rows`, the `file`, `row` and `fate` of every row read; and `notes` on what a file lacked."""

    hands: pd.DataFrame
    rows: pd.DataFrame
    notes: tuple[str, ...] = ()

    def __str__(self) -> str:
        lines = [f"{count:>9,}  {fate}" for fate, count in self.rows["fate"].value_counts().items()]
        return "\n".join([f"{len(self.rows):,} rows gave {len(self.hands):,} hands", *lines, *self.notes])

    __repr__ = __str__


class _File(NamedTuple):
    log: Log
    labels: pd.Index  # each hand's row in the file
    fates: pd.Series  # by row
    notes: tuple[str, ...]

    def account(self, path: PathLike) -> Import:
        rows = pd.DataFrame({"file": Path(path).name, "row": self.fates.index, "fate": self.fates.array})
        return Import(self.log.hands, rows, self.notes)


def read_hands(path: PathLike, rules: Rules | None = None) -> pd.DataFrame:
    """A checked hand log, from Parquet, CSV, or the authors' table as a dump or CSV.

    A log brings its own rules. Pass `rules` for a file that states none, or to insist on them.
    """
    found = _read(path, rules).account(path)
    if len(found.rows) != len(found.hands) or found.notes:
        logger.warning("%s: %s", Path(path).name, found)
    if rules is None and (found.hands["rules"] != str(STANDARD)).any():
        logger.warning("%s was made under other rules than the standard ones: %s", path, found.hands["rules"].iloc[0])
    return found.hands


def import_hands(*paths: PathLike, rules: Rules | None = None) -> Import:
    """Any supported files as one hand log without repeats, with an account of every row."""
    if not paths:
        raise ValueError("name at least one file to import")
    merged, accounts = Merged(), []
    for path in paths:
        found = _read(path, rules)
        rules = found.log.rules
        found.fates.loc[found.labels[~merged.add(found.log)]] = REPEAT
        accounts.append(found.account(path))
    notes = tuple(note for account in accounts for note in account.notes)
    return Import(_joined([merged.hands]), pd.concat([account.rows for account in accounts], ignore_index=True), notes)


def _joined(logs: Iterable[pd.DataFrame]) -> pd.DataFrame:
    hands = pd.concat(logs, ignore_index=True)
    mixed = [name for name in hands if pd.api.types.infer_dtype(hands[name]).startswith("mixed")]
    return check_log(hands.astype(dict.fromkeys(mixed, "string"))).hands


def _read(path: PathLike, rules: Rules | None) -> _File:
    path = files.checked_path(path)
    hands = cells = read_cells(path)
    fates, keys = pd.Series(table.KEPT, cells.index, "str"), set(map(column_key, cells))
    notes: list[str] = []
    if keys & set(map(column_key, columns.COLUMNS)) and not keys & set(map(column_key, REQUIRED)):
        hands, fates, notes, _ = table.recover_hands(cells, path)
    return _File(check_log(hands, rules, path), hands.index, fates, tuple(f"{path.name}: {note}" for note in notes))


def read_cells(path: Path) -> pd.DataFrame:
    """The table in a file of any supported kind, indexed by row."""
    with path.open("rb") as file:
        start = file.read(4)
    if start == b"PK\x03\x04":
        raise FileError(f"{path}: a workbook or an archive; save the sheet as CSV")
    if start == b"PAR1" or path.suffix.lower() == ".parquet":
        return files.read_parquet(path, KIND, unstamped=True)[0].reset_index(drop=True).rename(lambda row: row + 1)
    if dump.is_dump(text := files.read_text(path)) or path.suffix.lower() == ".sql":
        return dump.parse_dump(text, path)
    if "\nSTART_HAND Nr." in text[:100_000]:
        raise FileError(f"{path}: an expert's log holds reviews, not whole hands; read it with read_reviews")
    return _typed(parse_csv(text, (*COLUMNS, *columns.COLUMNS), path))


def _typed(cells: pd.DataFrame) -> pd.DataFrame:
    """Empty cells become missing, and a column becomes numbers only if that loses nothing."""

    def typed(column: pd.Series) -> pd.Series:
        key, values = column_key(column.name), column.where(column != "")
        if key in ("match", "pair") and values.str.fullmatch(r"(0|[1-9][0-9]{0,17})([.,]0)?").fillna(False).all():
            return values.map(whole_number).astype(int)
        is_number = values.dropna().str.fullmatch(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]{0,16}[1-9]|\.0)?")
        return pd.to_numeric(values) if key not in _KNOWN and is_number.any() and is_number.all() else values

    return cells.apply(typed) if len(cells) else cells


_KNOWN = {column_key(name) for name in (*COLUMNS, *columns.COLUMNS)}


def write_hands(hands: pd.DataFrame, path: PathLike) -> None:
    """Check a hand log and write it, whole or not at all, as .parquet or .csv."""
    with hand_writer(path) as write:
        write(check_log(hands).hands)


def append_hands(hands: pd.DataFrame, path: PathLike) -> None:
    """Add hands to a log, or start it. Several programs may do so at once."""
    new = check_log(hands)
    with lock_for(path):
        old = _read(path, new.rules).log.hands if Path(path).expanduser().exists() else pd.DataFrame()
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
                file.write(csv_text(hands.assign(format_version=files.format_version(KIND)), not file.tell()).encode())
                return
            part = files.stamped_table(hands, KIND)
            parquet = parquet or closing.enter_context(pq.ParquetWriter(file, part.schema, **files.PARQUET_OPTIONS))
            parquet.write_table(part)

        yield write
