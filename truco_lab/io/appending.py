"""Adding to a hand log on disk, which several programs may do at once."""

import os
from pathlib import Path

import pandas as pd

from truco_lab.cases.hands import KIND, Log, check_log
from truco_lab.cases.spelling import SPELLINGS, meant_names
from truco_lab.game.rules import STANDARD
from truco_lab.io import files
from truco_lab.io.files import FileError, PathLike
from truco_lab.io.journal import lock_for
from truco_lab.io.logs import Import, hand_writer, import_hands, joined, log_format, read_file
from truco_lab.io.merging import Ids, places_of, with_ids, without_prefix
from truco_lab.io.sheets import EXPECTED, is_authors_table, kind_of, typed
from truco_lab.io.spreadsheet import Sheet, column_key, csv_text

_IMPLIED = {"mao_score": 0, "pe_score": 0, "rules": str(STANDARD), "uncertain": False}
"""What a log means by leaving a column out."""


def append_hands(hands: pd.DataFrame, path: PathLike) -> None:
    """Add `hands` to the log at `path`, or start it. A match or a pair may come in pieces.

    Several programs may do so at once. A CSV grows in place, unless the hands need a column that it lacks.
    """
    new, path = check_log(hands), Path(path).expanduser()
    with lock_for(path):
        require_own_log(path)
        if not _has_content(path):
            _rewrite(new.hands, path)
        elif log_format(path) != ".csv" or not _grow(new, path):
            old = read_file(path, new.rules).log.hands
            _rewrite(joined([old, _placed(new.hands, old)]), path)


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
        raise FileError(
            f"{path} is not the {suffix} file that its name says; import it into a new log, and add to that"
        )
    names = Sheet(files.read_text(path, 2**20), EXPECTED, path).header if kind == "csv" else files.parquet_columns(path)
    if is_authors_table(pd.Index(names)):
        raise FileError(f"{path} is the authors' table, not a hand log; import it into a new log, and add to that")


def _has_content(path: Path) -> bool:
    return path.exists() and (path.is_dir() or path.stat().st_size > 0)


def _placed(new: pd.DataFrame, old: pd.DataFrame) -> pd.DataFrame:
    given = places_of(new)
    return with_ids(new, given, Ids(places_of(old)).add(given, {}))


def _rewrite(hands: pd.DataFrame, path: Path) -> None:
    has_title = log_format(path) == ".csv" and _has_content(path)
    with hand_writer(path, Sheet(files.read_text(path, 2**20), EXPECTED, path).title if has_title else "") as write:
        write(hands)


def _grow(new: Log, path: Path) -> bool:
    """Add rows in the file's own columns and separator. False if it has to be written anew."""
    try:
        text = files.checked_path(path).read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError:
        return False
    sheet = Sheet(text, EXPECTED, path)
    meant = meant_names(sheet.header)
    names = [meant.get(name, SPELLINGS.get(column_key(name), name)) for name in sheet.header]
    lacking = new.hands.drop(columns=[*names, "mao_points", "pe_points"], errors="ignore")
    if any(not cells.dropna().isin([_IMPLIED.get(str(name))]).all() for name, cells in lacking.items()):
        return False
    # Only the first row, for its rules, and the rows of namesakes need to be understood.
    given = places_of(new.hands)
    ids = {name: {without_prefix(getattr(place, name) or "") for place in given} for name in ("match", "pair")}
    watched = [(names.index(name), wanted - {""}) for name, wanted in ids.items() if name in names]
    cells = sheet.cells(lambda row: any(_bare(row[place]) in wanted for place, wanted in watched))
    if sheet.is_reordered:
        return False
    hands = _placed(new.hands, check_log(typed(cells), new.rules, path).hands)
    rows = hands.assign(format_version=files.format_version(KIND)).reindex(columns=names)
    gap = "" if text.endswith(("\n", "\r")) else "\r\n"
    _append((gap + csv_text(rows.set_axis(range(len(names)), axis="columns"), False, sheet.delimiter)).encode(), path)
    return True


def _bare(cell: str) -> str:
    cell = cell.strip().removeprefix("'").removesuffix(".0").removesuffix(",0")
    return without_prefix(cell) if cell.startswith("log") else cell


def _append(rows: bytes, path: Path) -> None:
    """In one write, which is taken back if the disk cannot hold it."""
    with path.open("ab", buffering=0) as file:
        size = file.tell()
        try:
            if file.write(rows) != len(rows):
                raise OSError(f"{path}: the disk is full")
            os.fsync(file.fileno())
        except BaseException:
            file.truncate(size)
            raise
