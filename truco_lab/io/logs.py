"""Hand logs on disk: reading any kind of file that people keep hands in, writing, and adding to a log."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pyarrow.parquet as pq

from truco_lab._util.checks import PathLike, counted
from truco_lab.cases.hands import check_log, with_index_as_columns
from truco_lab.cases.identity import id_text, ids_in
from truco_lab.cases.spelling import COLUMNS, MEANT, REQUIRED, column_key, meant_names, unread_columns
from truco_lab.game.engine import STANDARD, Rules
from truco_lab.io.authors import table
from truco_lab.io.authors.cells import AUTHORS_COLUMNS, is_dump, parse_dump
from truco_lab.io.authors.twins import best_read
from truco_lab.io.earlier import earlier_format, earlier_log
from truco_lab.io.files import PARQUET_START, checked_path, is_gzip, lock_for, note_files, read_text, replacing
from truco_lab.io.formats import PARQUET_OPTIONS, format_version, read_parquet, require_same_kind, stamped_table
from truco_lab.io.merging import merged
from truco_lab.io.spreadsheet import (
    CSV_ENCODING,
    EMPTY,
    CsvText,
    csv_text,
    read_csv,
    read_header,
    read_workbook,
    under_header,
)

logger = logging.getLogger("truco_lab")
KIND = "hand log"
_KNOWN = set(map(column_key, (*COLUMNS, *AUTHORS_COLUMNS)))
EXPECTED = (*_KNOWN, *MEANT)
_OF_A_HAND = (*REQUIRED, *(key for key, name in MEANT.items() if name in REQUIRED), *AUTHORS_COLUMNS)
_FREE_TEXT = {column_key(name) for name in ("mao_player", "pe_player")}
_MISSING_NUMBERS = ("NA", "NaN", "nan", "#N/A")
_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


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
    hands: pd.DataFrame  # under their rows in the file
    fates: pd.Series  # by row
    notes: tuple[str, ...]
    is_authors: bool

    def account(self, path: PathLike) -> Import:
        rows = pd.DataFrame({"file": Path(path).name, "row": self.fates.index, "fate": self.fates.array})
        return Import(self.hands.reset_index(drop=True), rows, self.notes)


def read_hands(path: PathLike, rules: Rules | None = None) -> pd.DataFrame:
    """A checked hand log, from the file at `path`: Parquet, CSV, gzipped CSV, a workbook, or the authors' table.

    A log brings its own rules. Pass `rules` for a file that states none, or to insist on them.
    """
    found = read_file(path, rules).account(path)
    if len(found.rows) != len(found.hands) or found.notes:
        logger.warning("%s: %s", Path(path).name, found)
    if rules is None and (found.hands["rules"] != str(STANDARD)).any():
        logger.warning("%s was made under other rules than the standard ones: %s", path, found.hands["rules"].iloc[0])
    return note_files(found.hands, path)


def import_hands(
    *paths: PathLike, rules: Rules | None = None, clash: str | None = None, name_logs: bool = False
) -> Import:
    """The files at `paths` as one hand log without repeats, with an account of every row.

    `rules` are as in `read_hands`, and `clash` is as in `append_hands`. With `name_logs`, each file without a `log_id`
    gets its own name as that, so that files which use the same ids for other matches stay apart.
    """
    return _imported(paths, rules, clash, paths if name_logs else ())


def _imported(paths: Sequence[PathLike], rules: Rules | None, clash: str | None, named: Sequence[PathLike]) -> Import:
    if not paths:
        raise ValueError("name at least one file to import")
    read = [read_file(paths[0], rules)]
    rules = Rules.parse(read[0].hands["rules"].iloc[0]) if len(read[0].hands) else rules
    read += [read_file(path, rules) for path in paths[1:]]
    read = _with_log_ids(read, paths, named)
    logs = [file.hands for file in read]
    hands, fates = merged(
        [best_read(file.hands, logs) if file.is_authors else file.hands for file in read], paths, clash
    )
    start = 0
    for file in read:
        left_out = fates.loc[start : start + len(file.hands) - 1]
        file.fates.loc[file.hands.index[left_out.index - start]] = left_out.to_numpy()
        start += len(file.hands)
    accounts = [file.account(path) for file, path in zip(read, paths, strict=True)]
    notes = tuple(note for account in accounts for note in account.notes)
    account = pd.concat([account.rows for account in accounts], ignore_index=True)
    return Import(note_files(_checked_again(hands), *paths), account, notes)


def _with_log_ids(read: list[_File], paths: Sequence[PathLike], named: Sequence[PathLike]) -> list[_File]:
    """Each of the `named` files that has no `log_id` gets its name, without the suffix."""
    owners: dict[str, Path] = {}
    files = []
    for file, given in zip(read, paths, strict=True):
        if given in named and ids_in(file.hands, "log_id").isna().all():
            path = checked_path(given)
            log_id = id_text(pd.Series([path.stem])).item()
            if not owners.setdefault(log_id, path).samefile(path):
                raise ValueError(f"{owners[log_id]} and {path} would get the same log_id; rename one")
            file = file._replace(hands=file.hands.assign(log_id=log_id))
        files.append(file)
    return files


def _checked_again(hands: pd.DataFrame) -> pd.DataFrame:
    return check_log(hands, origin="the joined log").hands


def read_file(path: PathLike, rules: Rules | None) -> _File:
    path = checked_path(path)
    hands = cells = read_cells(path)
    fates = pd.Series(table.KEPT, cells.index, "str")
    notes = unread_columns(cells.columns)
    if is_authors := is_authors_table(cells.columns):
        hands, fates, notes, _ = table.recover_hands(cells, path)
    version = earlier_format(path, cells)
    log = earlier_log(hands, rules, path, version) if version else check_log(hands, rules, path)
    return _File(log.hands.set_axis(hands.index), fates, tuple(f"{path.name}: {note}" for note in notes), is_authors)


def write_hands(hands: pd.DataFrame, path: PathLike) -> None:
    """Check the log `hands` and write it, whole or not at all, to a `path` that ends in .parquet or .csv."""
    with hand_writer(path) as write:
        write(check_log(hands).hands)


def log_format(path: PathLike) -> str:
    if (suffix := Path(path).suffix.lower()) not in (".parquet", ".csv"):
        raise ValueError(f"{path}: a hand log is written as .parquet or .csv")
    return suffix


@contextmanager
def hand_writer(
    path: PathLike, title: str = "", delimiter: str = ",", must_be_new: bool = False
) -> Iterator[Callable[[pd.DataFrame], None]]:
    """Yield a function that writes clean hands part by part. The file appears when the block ends."""
    is_csv = log_format(path) == ".csv"
    require_same_kind(path, KIND)
    with replacing(path, must_be_new) as scratch, scratch.open("wb") as file, ExitStack() as closing:
        parquet = None

        def write(hands: pd.DataFrame) -> None:
            nonlocal parquet
            if is_csv:
                if any(ids_in(hands, name).eq("NA").any() for name in ("log_id", "match")):
                    raise ValueError(f"{path}: in a CSV file NA means an empty cell, so use another id")
                is_first = not file.tell()
                stamped = hands.assign(format_version=format_version(KIND))
                file.write(
                    (title.encode(CSV_ENCODING) if is_first else b"") + csv_text(stamped, is_first, delimiter).encode()
                )
                return
            part = stamped_table(hands, KIND)
            parquet = parquet or closing.enter_context(pq.ParquetWriter(file, part.schema, **PARQUET_OPTIONS))
            parquet.write_table(part)

        yield write


def kind_of(path: Path) -> str:
    """One of "parquet", "workbook", "dump" and "csv"."""
    with path.open("rb") as file:
        start = file.read(4)
    if start in (_ZIP, _OLD_EXCEL):
        return "workbook"
    if start == PARQUET_START or path.suffix.lower() == ".parquet":
        return "parquet"
    text = read_text(path)
    if "\nSTART_HAND Nr." in text:
        raise ValueError(f"{path}: an expert's log holds reviews, not whole hands; read it with read_reviews")
    return "dump" if is_dump(text) or ".sql" in map(str.lower, path.suffixes) else "csv"


def is_authors_table(names: pd.Index) -> bool:
    keys = set(map(column_key, names))
    return bool(keys & set(map(column_key, AUTHORS_COLUMNS))) and not keys & set(map(column_key, REQUIRED))


def read_cells(path: Path) -> pd.DataFrame:
    """Indexed by row."""
    if (kind := kind_of(path)) == "parquet":
        table, about = read_parquet(path, KIND, unstamped=True)
        table = table if "is_foreign" in about else table.assign(format_version=about["format_version"])
        return with_index_as_columns(table).set_axis(pd.RangeIndex(1, len(table) + 1))
    if kind == "dump":
        return parse_dump(read_text(path), path)
    if kind == "workbook":
        return typed(under_header(read_workbook(path, EXPECTED, _OF_A_HAND)))
    return typed(under_header(read_csv(read_text(path), EXPECTED, path).grid))


def _header_at(path: Path) -> CsvText:
    return read_header(read_text(path), EXPECTED, path)


def typed(cells: pd.DataFrame) -> pd.DataFrame:
    """Marks for an empty cell become missing, except in free text. A column becomes numbers if that loses nothing."""

    def read(column: pd.Series) -> pd.Series:
        key = column_key(column.name)
        if key in _FREE_TEXT or key not in _KNOWN:
            values = column.where(column != "")
            numbers = values if is_ours else values.mask(values.isin(_MISSING_NUMBERS))
            is_number = numbers.dropna().str.fullmatch(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]{0,16}[1-9]|\.0)?")
            return pd.to_numeric(numbers) if key not in _KNOWN and is_number.any() and is_number.all() else values
        is_our_id = is_ours and key in ("logid", "match")
        return column.mask(column.isin(["", "NA"]) if is_our_id else column.str.fullmatch(EMPTY))

    is_ours = "format_version" in cells
    if is_authors_table(cells.columns):  # its reader takes the text
        return cells
    cells = cells.rename(columns=meant_names(cells.columns))
    return cells.apply(read) if len(cells) else cells


def append_hands(hands: pd.DataFrame, path: PathLike, *, clash: str | None = None) -> None:
    """Add `hands` to the log at `path`, or start it. A match may come in pieces. A repeated hand only fills gaps.

    A match is its `match` and its `log_id`. If a hand is stored already and differs in a cell, nothing is written. Pass
    `clash="replace"` for a correction, or give the hands another `log_id` if they are other matches.

    Several programs may append at once. The log is written anew, and a CSV keeps its title and its separator.
    """
    new = check_log(hands)
    path = Path(path).expanduser()
    with lock_for(path):
        require_own_log(path)
        logs: dict[object, pd.DataFrame] = {path: read_file(path, new.rules).hands} if _has_content(path) else {}
        logs["hands"] = new.hands.set_axis(hands.index)
        joined, fates = merged(list(logs.values()), list(logs), clash)
        _rewrite(_checked_again(joined), path)
    for fate, count in fates.value_counts().items():
        logger.warning("%s: %s: %s", path.name, counted(count, "hand"), fate)


def import_into(paths: list[Path], out: Path, clash: str | None = None, name_logs: bool = False) -> Import:
    """`import_hands`, written to `out`. The hands that it has already come first."""
    with lock_for(out):
        require_own_log(out)
        new = [path for path in paths if not (path.exists() and out.exists() and out.samefile(path))]
        files = [out, *new] if _has_content(out) else new
        found = _imported(files, None, clash, new if name_logs else ())
        _rewrite(found.hands, out)
    return found


def require_own_log(path: Path) -> None:
    """Refuse a file that could not be written back with all that it holds."""
    suffix = log_format(path)
    if not _has_content(path):
        return
    kind = "archive" if is_gzip(path) else kind_of(path)
    if f".{kind}" != suffix:
        raise ValueError(
            f"{path} is not the {suffix} file that its name says; import it into a new log, and add to that"
        )
    names = _header_at(path).grid.iloc[0] if kind == "csv" else read_cells(path).columns
    if is_authors_table(pd.Index(names)):
        raise ValueError(f"{path} is the authors' table, not a hand log; import it into a new log, and add to that")


def _has_content(path: Path) -> bool:
    return path.exists() and (path.is_dir() or path.stat().st_size > 0)


def _rewrite(hands: pd.DataFrame, path: Path) -> None:
    sheet = _header_at(path) if log_format(path) == ".csv" and _has_content(path) else None
    with hand_writer(path, sheet.title, sheet.delimiter) if sheet else hand_writer(path) as write:
        write(hands)
