"""Reading text within limits, and writing files that are whole or absent."""

import codecs
import gzip
import json
import os
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd
import platformdirs
import pyarrow as pa
import pyarrow.parquet as pq

PathLike: TypeAlias = str | os.PathLike[str]
FORMAT_VERSIONS = {"hand log": 2, "case base": 2, "learning journal": 2, "exploiter": 2}  # the rest are in their first
MAX_FILE_BYTES = 2**31
MAX_LINE_LENGTH = 2**26
PARQUET_OPTIONS = {"compression": "zstd", "write_page_checksum": True}
_STAMP = b"truco_lab"


class FileError(ValueError):
    """A file or table that cannot be used. The message names the place and the cause."""


def cache_folder() -> Path:
    """Where downloads and trained agents are kept: TRUCO_LAB_CACHE, or the user's cache folder."""
    return Path(os.environ.get("TRUCO_LAB_CACHE") or platformdirs.user_cache_path("truco_lab")).expanduser()


def checked_path(path: PathLike) -> Path:
    path = Path(path).expanduser()
    if not path.is_file():
        raise FileNotFoundError(f"{path}: {'a folder, not a file' if path.is_dir() else 'no such file'}")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise FileError(f"{path}: larger than the limit of {MAX_FILE_BYTES:,} bytes; split it")
    return path


def is_gzip(path: Path) -> bool:
    with checked_path(path).open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


def read_text(path: PathLike, enough: int = MAX_FILE_BYTES) -> str:
    """The text of a file in UTF-8, UTF-16 or Windows-1252, gzipped or not: all of it, or `enough` bytes or more."""
    raw, is_whole = _read_bytes(checked_path(path), enough)
    if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        try:
            return raw.decode("utf-16", "strict" if is_whole else "ignore")
        except UnicodeDecodeError as error:
            raise FileError(f"{path}: damaged UTF-16 text at byte {error.start}") from None
    raw = raw.removeprefix(codecs.BOM_UTF8)
    try:
        return raw.decode()
    except UnicodeDecodeError:  # files that were joined may differ in their encodings
        return "".join(map(_decoded, raw.splitlines(keepends=True)))


def _decoded(line: bytes) -> str:
    try:
        return line.decode()
    except UnicodeDecodeError:
        return line.decode("cp1252", errors="replace")


def _read_bytes(path: Path, enough: int) -> tuple[bytes, bool]:
    blocks, unbroken, size = [], 0, 0
    try:
        with gzip.open(path) if is_gzip(path) else path.open("rb") as file:
            while block := file.read(2**20):
                line_end = max(block.rfind(b"\n"), block.rfind(b"\r"))
                unbroken, size = unbroken + len(block) if line_end < 0 else len(block) - line_end, size + len(block)
                if unbroken > MAX_LINE_LENGTH:
                    raise FileError(f"{path}: a line is longer than the limit of {MAX_LINE_LENGTH:,} bytes")
                if size > MAX_FILE_BYTES:
                    raise FileError(f"{path}: unpacked, larger than the limit of {MAX_FILE_BYTES:,} bytes; split it")
                blocks.append(block)
                if size >= enough and line_end >= 0 and enough < MAX_FILE_BYTES:
                    return b"".join(blocks), False
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise FileError(f"{path}: a damaged gzip file ({error})") from None
    return b"".join(blocks), True


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path, which takes the place of `path` only if the block ends well."""
    path = Path(path).expanduser().resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.part")
    try:
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        if path.exists():
            scratch.chmod(path.stat().st_mode)
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def format_version(kind: str) -> int:
    return FORMAT_VERSIONS.get(kind, 1)


def stamp(kind: str, **details: object) -> dict[str, Any]:
    """What every stored file says about itself."""
    return {"kind": kind, "format_version": format_version(kind), **details}


def check_stamp(path: object, found: object, kind: str) -> dict[str, Any]:
    if not isinstance(found, dict) or not isinstance(found.get("format_version"), int):
        raise FileError(f"{path}: not a {kind} saved by truco_lab")
    if found.get("kind") != kind:
        raise FileError(f"{path}: holds a {found.get('kind')}, not a {kind}")
    if found["format_version"] > format_version(kind):
        raise FileError(
            f"{path}: format version {found['format_version']} is newer than this truco_lab reads "
            f"({format_version(kind)}); upgrade truco_lab"
        )
    return found


def stamped_table(frame: pd.DataFrame, kind: str, **details: object) -> pa.Table:
    table = pa.Table.from_pandas(frame, preserve_index=False)
    return table.replace_schema_metadata({**table.schema.metadata, _STAMP: json.dumps(stamp(kind, **details))})


def write_parquet(frame: pd.DataFrame, path: PathLike, kind: str, **details: object) -> None:
    with replacing(path) as scratch:
        pq.write_table(stamped_table(frame, kind, **details), scratch, **PARQUET_OPTIONS)


def parquet_columns(path: Path) -> list[str]:
    try:
        return pq.read_schema(path).names
    except (pa.ArrowException, OSError) as error:
        raise FileError(f"{path}: not a whole Parquet file ({error})") from None


def read_parquet(path: PathLike, kind: str, *, unstamped: bool = False) -> tuple[pd.DataFrame, dict[str, Any]]:
    """A table and its stamp. With `unstamped`, a Parquet file from another program is welcome too."""
    path = checked_path(path)
    try:
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            table = file.read()
        found = json.loads((table.schema.metadata or {}).get(_STAMP, "null"))
        frame = table.to_pandas()
    except (pa.ArrowException, OSError, ValueError, KeyError, TypeError) as error:
        raise FileError(f"{path}: not a whole Parquet file ({error})") from None
    return frame, check_stamp(path, stamp(kind) if unstamped and found is None else found, kind)
