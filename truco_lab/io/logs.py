"""Hand logs on disk."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pyarrow.parquet as pq

from truco_lab.cases.hands import KIND, Log, check_log
from truco_lab.cases.spelling import near_misses
from truco_lab.game.rules import STANDARD, Rules
from truco_lab.io import files
from truco_lab.io.authors import cells as columns
from truco_lab.io.authors import table
from truco_lab.io.files import PathLike
from truco_lab.io.repeats import Merged
from truco_lab.io.sheets import first_cells, is_authors_table, kind_of, read_cells
from truco_lab.io.spreadsheet import csv_text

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
    """A checked hand log, from the file at `path`: Parquet, CSV, gzipped CSV, a workbook, or the authors' table.

    A log brings its own rules. Pass `rules` for a file that states none, or to insist on them.
    """
    found = read_file(path, rules, given=True).account(path)
    if len(found.rows) != len(found.hands) or found.notes:
        logger.warning("%s: %s", Path(path).name, found)
    if rules is None and (found.hands["rules"] != str(STANDARD)).any():
        logger.warning("%s was made under other rules than the standard ones: %s", path, found.hands["rules"].iloc[0])
    return found.hands


def import_hands(*paths: PathLike, rules: Rules | None = None) -> Import:
    """The files at `paths` as one hand log without repeats, with an account of every row.

    `rules` are as in `read_hands`.
    """
    if not paths:
        raise ValueError("name at least one file to import")
    merged, accounts, given = Merged(), [], rules is not None
    for path in paths:
        found = read_file(path, rules, given)
        rules = found.log.rules
        found.fates.loc[found.labels[~merged.add(found.log)]] = REPEAT
        accounts.append(found.account(path))
    notes = tuple(note for account in accounts for note in account.notes)
    return Import(joined([merged.hands]), pd.concat([account.rows for account in accounts], ignore_index=True), notes)


def joined(logs: Iterable[pd.DataFrame]) -> pd.DataFrame:
    return check_log(pd.concat(logs, ignore_index=True), origin="the joined log").hands


def read_file(path: PathLike, rules: Rules | None, given: bool = False) -> _File:
    """`given` rules come from the user, and may say what a typed file's own leave out."""
    path = files.checked_path(path)
    if (start := first_cells(path)) is not None:
        if is_authors_table(start.columns):
            columns.read_records(start, path)
        else:
            check_log(_with_envido(start, rules) if given else start, rules, path)
    hands = cells = read_cells(path)
    fates, notes = pd.Series(table.KEPT, cells.index, "str"), near_misses(cells.columns)
    if given and kind_of(path) != "parquet":
        hands = _with_envido(cells, rules)
    if is_authors_table(cells.columns):
        hands, fates, notes, _ = table.recover_hands(cells, path)
    return _File(check_log(hands, rules, path), hands.index, fates, tuple(f"{path.name}: {note}" for note in notes))


def _with_envido(cells: pd.DataFrame, rules: Rules | None) -> pd.DataFrame:
    if not isinstance(rules, Rules) or "rules" not in cells or "format_version" in cells:
        return cells
    return cells.assign(rules=cells["rules"].replace(str(replace(rules, envido=STANDARD.envido)), str(rules)))


def write_hands(hands: pd.DataFrame, path: PathLike) -> None:
    """Check the log `hands` and write it, whole or not at all, to a `path` that ends in .parquet or .csv."""
    with hand_writer(path) as write:
        write(check_log(hands).hands)


def log_format(path: PathLike) -> str:
    if (suffix := Path(path).suffix.lower()) not in (".parquet", ".csv"):
        raise ValueError(f"{path}: a hand log is written as .parquet or .csv")
    return suffix


@contextmanager
def hand_writer(path: PathLike, title: str = "") -> Iterator[Callable[[pd.DataFrame], None]]:
    """Yield a function that writes clean hands part by part. The file appears when the block ends."""
    is_csv = log_format(path) == ".csv"
    with files.replacing(path) as scratch, scratch.open("wb") as file, ExitStack() as closing:
        parquet = None

        def write(hands: pd.DataFrame) -> None:
            nonlocal parquet
            if is_csv:
                is_first, stamped = not file.tell(), hands.assign(format_version=files.format_version(KIND))
                file.write((title + csv_text(stamped) if is_first else csv_text(stamped, header=False)).encode())
                return
            part = files.stamped_table(hands, KIND)
            parquet = parquet or closing.enter_context(pq.ParquetWriter(file, part.schema, **files.PARQUET_OPTIONS))
            parquet.write_table(part)

        yield write
