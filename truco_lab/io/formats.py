"""What a stored file says about itself, which files a writer may replace, and Parquet files."""

import json
from collections.abc import Collection
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from truco_lab._util.checks import PathLike, require_version
from truco_lab.cases.hands import FORMAT_VERSION
from truco_lab.cases.spelling import MEANT, REQUIRED, column_key
from truco_lab.io.files import MAX_ROWS, PARQUET_START, checked_path, read_text, replacing, require_rows
from truco_lab.io.spreadsheet import CSV_ENCODING, csv_text, read_header

# The other kinds of file are in their first format.
FORMAT_VERSIONS = {"hand log": FORMAT_VERSION, "case base": 4, "learning journal": 2, "exploiter": 2}
PARQUET_OPTIONS = {"compression": "zstd", "write_page_checksum": True}
_STAMP = b"truco_lab"
# Files of these kinds may come from other programs, without our stamp.
_COLUMNS_OF = {
    "hand log": REQUIRED,
    "case base": ("scenario", "answer", "legal", "won", "points"),
    "table of results": ("data", "seed"),
}


def format_version(kind: str) -> int:
    return FORMAT_VERSIONS.get(kind, 1)


def stamp(kind: str, **details: object) -> dict[str, Any]:
    """What every stored file says about itself."""
    return {"kind": kind, "format_version": format_version(kind), **details}


def check_stamp(path: object, found: object, kind: str) -> dict[str, Any]:
    if not isinstance(found, dict) or "format_version" not in found:
        raise ValueError(f"{path}: not a {kind} saved by truco_lab, which would begin with its format_version")
    if found.get("kind") != kind:
        raise ValueError(f"{path}: says that it holds a {found.get('kind')!r}, not a {kind!r}")
    if not isinstance(found["format_version"], int):
        raise ValueError(f"{path}: its format_version must be a plain whole number, not {found['format_version']!r}")
    require_version(path, found["format_version"], format_version(kind))
    return found


def stamped_table(frame: pd.DataFrame, kind: str, **details: object) -> pa.Table:
    # Parquet cannot hold the intervals that pd.cut gives, so they are stored as text.
    binned = [
        name for name, cells in frame.select_dtypes("category").items() if cells.cat.categories.dtype == "interval"
    ]
    for name in binned:
        frame = frame.copy(deep=False)
        frame[name] = frame[name].cat.rename_categories(str)
    try:
        table = pa.Table.from_pandas(frame, preserve_index=False)
    except pa.ArrowException as error:
        raise ValueError(f"{error.args[-1]} ({error.args[0]}); store it as text, with astype(str)") from None
    return table.replace_schema_metadata({**table.schema.metadata, _STAMP: json.dumps(stamp(kind, **details))})


def require_same_kind(path: PathLike, kind: str) -> None:
    """A writer replaces only a file that is empty, or that has the stamp or else the columns of its own kind."""
    path = Path(path).expanduser()
    if not path.is_file() or not path.stat().st_size:
        return
    try:
        found = _kind_in(path, kind)
    except (pa.ArrowException, ValueError):
        found = None
    if found != kind:
        holds = f"holds a {found}" if found else f"is no {kind}"
        raise FileExistsError(f"{path} {holds}, and would be lost; name another file, or delete it first")


def _kind_in(path: Path, kind: str) -> str | None:
    wanted = _COLUMNS_OF.get(kind, ())
    with path.open("rb") as file:
        is_parquet = file.read(len(PARQUET_START)) == PARQUET_START
    if is_parquet:
        schema = pq.read_schema(path)
        if _STAMP in (schema.metadata or {}):
            return json.loads(schema.metadata[_STAMP]).get("kind")
        names = schema.names
    else:
        names = read_header(read_text(path), (*wanted, *MEANT), path).grid.iloc[0]
    return kind if wanted and _has_columns(names, wanted) else None


def _has_columns(names: Collection[str], wanted: Collection[str]) -> bool:
    keys = {column_key(MEANT.get(key, key)) for key in map(column_key, names)}
    return keys >= set(map(column_key, wanted))


def write_csv(table: pd.DataFrame, path: PathLike) -> None:
    require_same_kind(path, "table of results")
    with replacing(path) as scratch:
        scratch.write_bytes(csv_text(table).encode(CSV_ENCODING))


def write_parquet(frame: pd.DataFrame, path: PathLike, kind: str, **details: object) -> None:
    require_same_kind(path, kind)
    with replacing(path) as scratch:
        pq.write_table(stamped_table(frame, kind, **details), scratch, **PARQUET_OPTIONS)


def read_parquet(path: PathLike, kind: str, *, unstamped: bool = False) -> tuple[pd.DataFrame, dict[str, Any]]:
    """A table and its stamp. With `unstamped`, a Parquet file from another program is welcome too."""
    path = checked_path(path)
    try:
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            found = json.loads((file.schema_arrow.metadata or {}).get(_STAMP, "null"))
            rows = file.metadata.num_rows
            is_limited = found is None and kind == "hand log"
            frame = None if is_limited and rows > MAX_ROWS else file.read().to_pandas()
    except (pa.ArrowException, OSError, ValueError, KeyError, TypeError) as error:
        raise ValueError(f"{path}: not a whole Parquet file ({error})") from None
    require_rows(path, rows if is_limited else 0)
    return frame, check_stamp(path, stamp(kind, is_foreign=True) if unstamped and found is None else found, kind)
