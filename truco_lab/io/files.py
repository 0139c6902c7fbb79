"""Reading text, and writing files that are whole or absent."""

import gzip
import hashlib
import os
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

import pandas as pd
import platformdirs
from charset_normalizer import from_bytes
from filelock import FileLock

from truco_lab._util.checks import PathLike

MAX_ROWS, MAX_TEXT_BYTES = 500_000, 2**28  # reading takes about 4.5 kB of memory a row
OWN_HEADER_END = b"format_version\r\n"
PARQUET_START = b"PAR1"


def cache_folder() -> Path:
    """Where downloads and trained agents are kept: TRUCO_LAB_CACHE, or the user's cache folder."""
    return Path(os.environ.get("TRUCO_LAB_CACHE") or platformdirs.user_cache_path("truco_lab")).expanduser()


def checked_path(path: PathLike) -> Path:
    path = Path(path).expanduser()
    if not path.is_file():
        raise FileNotFoundError(f"{path}: {'a folder, not a file' if path.is_dir() else 'no such file'}")
    return path


def note_files(table: pd.DataFrame, *paths: PathLike) -> pd.DataFrame:
    """The table, with the checksums of the files that it was read from and its length, for a case base to keep."""
    table.attrs |= {"files": {Path(path).name: checksum(path) for path in paths}, "rows": len(table), "is_part": False}
    return table


def checksum(path: PathLike) -> str:
    with checked_path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_gzip(path: Path) -> bool:
    with checked_path(path).open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


def read_text(path: PathLike) -> str:
    """The text of a file in UTF-8, UTF-16 or Windows-1252, gzipped or not."""
    path = checked_path(path)
    readings = from_bytes(_within_limits(path), cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=100)
    if not readings:
        raise ValueError(f"{path}: not text in UTF-8, UTF-16 or Windows-1252; save it again as CSV UTF-8")
    return str(min(readings, key=lambda reading: reading.encoding != "utf_8"))  # best() misreads a name with a €


def _within_limits(path: Path) -> bytes:
    """The bytes, unpacked. A log that we wrote has no limit, since stored work must open."""
    try:
        with gzip.open(path) if is_gzip(path) else path.open("rb") as file:
            raw = file.read(MAX_TEXT_BYTES + 1)
            if not is_gzip(path) and OWN_HEADER_END in raw[: 2**16]:
                return raw + file.read()
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"{path}: a damaged gzip file ({error})") from None
    if len(raw) > MAX_TEXT_BYTES:
        raise ValueError(f"{path}: its text is larger than the limit of {MAX_TEXT_BYTES:,} bytes; split it")
    require_rows(path, max(raw.count(b"\n"), raw.count(b"\r")) - 1)
    return raw


def require_rows(path: Path, rows: int) -> None:
    if rows > MAX_ROWS:
        raise ValueError(f"{path}: its {rows:,} rows are more than the limit of {MAX_ROWS:,}; split it")


@contextmanager
def replacing(path: PathLike, must_be_new: bool = False, is_private: bool = False) -> Iterator[Path]:
    """Yield a scratch path, which takes the place of `path` only if the block ends well.

    Only its owner can read a private file.
    """
    path = Path(path).expanduser().resolve()
    if path.exists():
        path.open("ab").close()  # a rename would replace even a read-only file
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.part")
    try:
        if is_private:
            scratch.touch(0o600)
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        if path.exists() and not is_private:
            scratch.chmod(path.stat().st_mode)
    except BaseException:
        scratch.unlink(missing_ok=True)
        raise
    try:
        with lock_for(path) if must_be_new else nullcontext():
            if must_be_new and path.exists():
                raise FileExistsError("another program has written it meanwhile")
            scratch.replace(path)
    except OSError as error:
        kept = f"Is it open in another program? It is unchanged, and the new file is kept as {scratch}"
        raise type(error)(f"{path} could not be replaced ({error.strerror or error}). {kept}") from None


def lock_for(path: PathLike) -> FileLock:
    path = Path(path).expanduser().resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = path.with_name(f".{path.name}.lock")
    try:
        with suppress(FileNotFoundError):
            lock.open("rb+").close()
    except PermissionError:  # another user left it, and a new one is open to all
        lock.unlink(missing_ok=True)
    return FileLock(lock, mode=0o666, thread_local=False)
