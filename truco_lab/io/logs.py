"""Hand logs on disk: reading any kind of file that people keep hands in, writing, and adding to a log."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pyarrow.parquet as pq

from truco_lab._util.checks import PathLike
from truco_lab.cases.hands import Log, check_log
from truco_lab.cases.spelling import COLUMNS, MEANT, REQUIRED, column_key, meant_names, unread_columns, whole_number
from truco_lab.game.engine import STANDARD, Rules
from truco_lab.io import files
from truco_lab.io.authors import table
from truco_lab.io.authors.cells import AUTHORS_COLUMNS, is_dump, parse_dump
from truco_lab.io.files import lock_for
from truco_lab.io.merging import Ids, Merged, places_of, with_ids
from truco_lab.io.spreadsheet import EMPTY, Sheet, csv_text, find_header

logger = logging.getLogger("truco_lab")
REPEAT = "repeats a hand of an earlier row or file"
KIND = "hand log"
_KNOWN = set(map(column_key, (*COLUMNS, *AUTHORS_COLUMNS)))
EXPECTED = (*_KNOWN, *MEANT)
_FREE_TEXT = {column_key(name) for name in ("mao_player", "pe_player")}
_MISSING_NUMBERS = ("NA", "NaN", "nan", "#N/A")
_ZIP, _OLD_EXCEL, _PARQUET = b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1"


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
    return files.note_files(found.hands, path)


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
    rows = pd.concat([account.rows for account in accounts], ignore_index=True)
    return Import(files.note_files(joined([merged.hands]), *paths), rows, notes)


def joined(logs: Iterable[pd.DataFrame]) -> pd.DataFrame:
    return check_log(pd.concat(logs, ignore_index=True), origin="the joined log").hands


def read_file(path: PathLike, rules: Rules | None, given: bool = False) -> _File:
    """`given` rules come from the user, and may say what a typed file's own leave out."""
    path = files.checked_path(path)
    hands = cells = read_cells(path)
    fates, notes = pd.Series(table.KEPT, cells.index, "str"), unread_columns(cells.columns)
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
def hand_writer(path: PathLike, title: str = "", delimiter: str = ",") -> Iterator[Callable[[pd.DataFrame], None]]:
    """Yield a function that writes clean hands part by part. The file appears when the block ends."""
    is_csv = log_format(path) == ".csv"
    with files.replacing(path) as scratch, scratch.open("wb") as file, ExitStack() as closing:
        parquet = None

        def write(hands: pd.DataFrame) -> None:
            nonlocal parquet
            if is_csv:
                is_first, stamped = not file.tell(), hands.assign(format_version=files.format_version(KIND))
                file.write(((title if is_first else "") + csv_text(stamped, is_first, delimiter)).encode())
                return
            part = files.stamped_table(hands, KIND)
            parquet = parquet or closing.enter_context(pq.ParquetWriter(file, part.schema, **files.PARQUET_OPTIONS))
            parquet.write_table(part)

        yield write


def kind_of(path: Path) -> str:
    """One of "parquet", "workbook", "dump" and "csv"."""
    with path.open("rb") as file:
        start = file.read(4)
    if start in (_ZIP, _OLD_EXCEL):
        return "workbook"
    if start == _PARQUET or path.suffix.lower() == ".parquet":
        return "parquet"
    text = files.read_text(path)
    if "\nSTART_HAND Nr." in text:
        raise ValueError(f"{path}: an expert's log holds reviews, not whole hands; read it with read_reviews")
    return "dump" if is_dump(text) or ".sql" in map(str.lower, path.suffixes) else "csv"


def is_authors_table(names: pd.Index) -> bool:
    keys = set(map(column_key, names))
    return bool(keys & set(map(column_key, AUTHORS_COLUMNS))) and not keys & set(map(column_key, REQUIRED))


def read_cells(path: Path) -> pd.DataFrame:
    """Indexed by row."""
    if (kind := kind_of(path)) == "parquet":
        table = files.read_parquet(path, KIND, unstamped=True)[0]
        is_unnamed = table.index.names == [None] or table.index.name in table
        return table.reset_index(drop=is_unnamed).rename(lambda row: row + 1)
    if kind == "dump":
        return parse_dump(files.read_text(path), path)
    return typed(Sheet(_sheet_text(path) if kind == "workbook" else files.read_text(path), EXPECTED, path).cells())


def _sheet_text(path: Path) -> str:
    """The one sheet that has a header, as CSV."""
    from python_calamine import CalamineError

    try:
        with path.open("rb") as file:
            sheets = pd.read_excel(file, None, header=None, dtype=object, na_filter=False, engine="calamine")
    except (CalamineError, ValueError) as error:
        raise ValueError(f"{path}: an archive, or a workbook that cannot be read ({error})") from None
    files.require_rows(path, max(map(len, sheets.values()), default=0) - 1)
    texts = {name: sheet.to_csv(index=False, header=False) for name, sheet in sheets.items()}
    named = {name: find_header(text, EXPECTED)[2] for name, text in texts.items()}
    if len(full := [name for name in texts if named[name] >= len(REQUIRED)]) > 1:
        raise ValueError(f"{path}: the sheets {full[0]!r} and {full[1]!r} both hold hands; save each as its own file")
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


def append_hands(hands: pd.DataFrame, path: PathLike) -> None:
    """Add `hands` to the log at `path`, or start it. A match or a pair may come in pieces.

    Several programs may do so at once. The log is written anew, and a CSV keeps its title and its separator.
    """
    new, path = check_log(hands), Path(path).expanduser()
    with lock_for(path):
        require_own_log(path)
        if not _has_content(path):
            return _rewrite(new.hands, path)
        old, given = read_file(path, new.rules).log.hands, places_of(new.hands)
        _rewrite(joined([old, with_ids(new.hands, given, Ids(places_of(old)).add(given, {}))]), path)


def import_into(paths: list[Path], out: Path) -> Import:
    """`import_hands`, written to `out`. The hands that it has already are kept, and come first."""
    with lock_for(out):
        require_own_log(out)
        if _has_content(out) and not any(out.samefile(path) for path in paths if path.exists()):
            paths = [out, *paths]
        found = import_hands(*paths)
        _rewrite(found.hands, out)
    return found


def require_own_log(path: Path) -> None:
    """Refuse a file that could not be written back with all that it holds."""
    suffix = log_format(path)
    if not _has_content(path):
        return
    kind = "archive" if files.is_gzip(path) else kind_of(path)
    if f".{kind}" != suffix:
        raise ValueError(
            f"{path} is not the {suffix} file that its name says; import it into a new log, and add to that"
        )
    names = Sheet(files.read_text(path), EXPECTED, path).header if kind == "csv" else read_cells(path).columns
    if is_authors_table(pd.Index(names)):
        raise ValueError(f"{path} is the authors' table, not a hand log; import it into a new log, and add to that")


def _has_content(path: Path) -> bool:
    return path.exists() and (path.is_dir() or path.stat().st_size > 0)


def _rewrite(hands: pd.DataFrame, path: Path) -> None:
    sheet = Sheet(files.read_text(path), EXPECTED, path) if log_format(path) == ".csv" and _has_content(path) else None
    with hand_writer(path, sheet.title, sheet.delimiter) if sheet else hand_writer(path) as write:
        write(hands)
