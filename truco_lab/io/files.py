"""Reading text, writing files that are whole or absent, and journals of what people enter by hand."""

import codecs
import gzip
import hashlib
import json
import os
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import pandas as pd
import platformdirs
import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock

from truco_lab._util.checks import PathLike, require_version
from truco_lab.cases.hands import FORMAT_VERSION
from truco_lab.game.engine import STANDARD, Rules

# The other kinds of file are in their first format.
FORMAT_VERSIONS = {"hand log": FORMAT_VERSION, "case base": 2, "learning journal": 2, "exploiter": 2}
MAX_ROWS, MAX_TEXT_BYTES = 500_000, 2**28  # reading takes about 4.5 kB of memory a row
PARQUET_OPTIONS = {"compression": "zstd", "write_page_checksum": True}
_STAMP = b"truco_lab"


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
    raw = _within_limits(path)
    if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        try:
            return raw.decode("utf-16")
        except UnicodeDecodeError as error:
            raise ValueError(f"{path}: damaged UTF-16 text at byte {error.start}") from None
    raw = raw.removeprefix(codecs.BOM_UTF8)
    try:
        return raw.decode()
    except UnicodeDecodeError:  # files that were joined may differ in their encodings
        return "".join(map(_decoded, raw.splitlines(keepends=True)))


def _within_limits(path: Path) -> bytes:
    """The bytes, unpacked. A log that we wrote has no limit, since stored work must open."""
    try:
        with gzip.open(path) if is_gzip(path) else path.open("rb") as file:
            raw = file.read(MAX_TEXT_BYTES + 1)
            if not is_gzip(path) and b"format_version\r\n" in raw[: 2**16]:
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


def _decoded(line: bytes) -> str:
    try:
        return line.decode()
    except UnicodeDecodeError:
        return line.decode("cp1252", errors="replace")


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path, which takes the place of `path` only if the block ends well."""
    path = Path(path).expanduser().resolve()
    if path.exists():
        path.open("ab").close()  # a rename would replace even a read-only file
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.part")
    try:
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        if path.exists():
            scratch.chmod(path.stat().st_mode)
    except BaseException:
        scratch.unlink(missing_ok=True)
        raise
    try:
        scratch.replace(path)
    except OSError as error:
        kept = f"Is it open in another program? It is unchanged, and the new file is kept as {scratch}"
        raise type(error)(f"{path} could not be replaced ({error.strerror or error}). {kept}") from None


def format_version(kind: str) -> int:
    return FORMAT_VERSIONS.get(kind, 1)


def stamp(kind: str, **details: object) -> dict[str, Any]:
    """What every stored file says about itself."""
    return {"kind": kind, "format_version": format_version(kind), **details}


def check_stamp(path: object, found: object, kind: str) -> dict[str, Any]:
    if not isinstance(found, dict) or not isinstance(found.get("format_version"), int):
        raise ValueError(f"{path}: not a {kind} saved by truco_lab")
    if found.get("kind") != kind:
        raise ValueError(f"{path}: holds a {found.get('kind')}, not a {kind}")
    require_version(path, found["format_version"], format_version(kind))
    return found


def stamped_table(frame: pd.DataFrame, kind: str, **details: object) -> pa.Table:
    table = pa.Table.from_pandas(frame, preserve_index=False)
    return table.replace_schema_metadata({**table.schema.metadata, _STAMP: json.dumps(stamp(kind, **details))})


def write_parquet(frame: pd.DataFrame, path: PathLike, kind: str, **details: object) -> None:
    with replacing(path) as scratch:
        pq.write_table(stamped_table(frame, kind, **details), scratch, **PARQUET_OPTIONS)


def read_parquet(path: PathLike, kind: str, *, unstamped: bool = False) -> tuple[pd.DataFrame, dict[str, Any]]:
    """A table and its stamp. With `unstamped`, a Parquet file from another program is welcome too."""
    path = checked_path(path)
    try:
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            found, rows = json.loads((file.schema_arrow.metadata or {}).get(_STAMP, "null")), file.metadata.num_rows
            is_limited = found is None and kind == "hand log"
            frame = None if is_limited and rows > MAX_ROWS else file.read().to_pandas()
    except (pa.ArrowException, OSError, ValueError, KeyError, TypeError) as error:
        raise ValueError(f"{path}: not a whole Parquet file ({error})") from None
    require_rows(path, rows if is_limited else 0)
    return frame, check_stamp(path, stamp(kind) if unstamped and found is None else found, kind)


def lock_for(path: PathLike) -> FileLock:
    path = Path(path).expanduser().resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    return FileLock(path.with_name(f".{path.name}.lock"))


class Journal:
    """JSON lines that only grow: the settings, then one entry a line. An entry is on disk before `add` returns."""

    def __init__(self, path: PathLike, kind: str, settings: dict[str, Any]) -> None:
        self.path = Path(path).expanduser().resolve()
        with lock_for(self.path):
            if not self.path.exists() or not self.path.stat().st_size:
                with replacing(self.path) as scratch:
                    scratch.write_bytes(_line(stamp(kind, **settings)))
            self._load(kind)
        for name, value in settings.items():
            if self.settings.get(name) != value:
                raise ValueError(
                    f"{self.path} was started with {name} {self.settings.get(name)!r}, not {value!r}; "
                    "use the same settings, or another journal"
                )

    @classmethod
    def existing(cls, path: PathLike, kind: str) -> "Journal":
        """For reading alone, so the folder need not be writable."""
        journal = cls.__new__(cls)
        journal.path = checked_path(path)
        journal._load(kind)
        return journal

    def _load(self, kind: str) -> None:
        header, *self.entries = self._read()
        self.settings = check_stamp(self.path, header, kind)

    def _read(self) -> list[Any]:
        raw = checked_path(self.path).read_bytes()
        *lines, last = raw.split(b"\n")
        self._size, self._whole = len(raw), len(raw)
        entries = [self._parse(line, number) for number, line in enumerate(lines, 1) if line.strip()]
        try:
            entries.append(self._parse(last, len(lines) + 1))
            self._gap = b"\n"
        except ValueError:  # nothing, or a line cut by a kill before its entry was acknowledged
            self._whole, self._gap = len(raw) - len(last), b""
        return entries or [{}]

    def _parse(self, line: bytes, number: int) -> dict[str, Any]:
        try:
            if isinstance(entry := json.loads(line), dict):
                return entry
        except (ValueError, RecursionError):
            pass
        raise ValueError(f"{self.path}, line {number}: not a journal entry")

    def standing(self) -> dict[int, dict[str, Any]]:
        """The entries that were not taken back, by their number."""
        kept: dict[int, dict[str, Any]] = {}
        for number, entry in enumerate(self.entries, 1):
            if isinstance(first_void := entry.get("take_back"), int):
                if first_void >= number:
                    raise ValueError(f"{self.path}, entry {number}: takes back no earlier one; was a line deleted?")
                kept = {earlier: kept[earlier] for earlier in kept if earlier < first_void}
            else:
                kept[number] = entry
        return kept

    def take_back(self, number: int) -> None:
        """Void this entry and all after it. They stay in the file."""
        self.add({"take_back": number})

    def add(self, *entries: dict[str, Any]) -> None:
        with lock_for(self.path), self.path.open("rb+") as file:
            if file.seek(0, os.SEEK_END) != self._size:
                raise ValueError(f"{self.path} was changed from elsewhere; open it again to go on from there")
            file.seek(self._whole)
            file.truncate()
            file.write(self._gap + b"".join(map(_line, entries)))
            file.flush()
            os.fsync(file.fileno())
            self._size = self._whole = file.tell()
            self._gap = b""
        self.entries += entries


def _line(entry: dict[str, Any]) -> bytes:
    return json.dumps(entry).encode() + b"\n"


def stored_path(agent: str, rules: Rules, seed: int, stage: object, cache: PathLike | None) -> Path:
    variant = f"{rules.target}-{rules.falta}-{'flor' if rules.flor else 'noflor'}"
    variant += "" if rules.envido == STANDARD.envido else f"-{rules.envido}"
    return Path(cache or cache_folder()).expanduser() / f"{agent}-{variant}-seed{seed}-{stage}.parquet"


@contextmanager
def training_once(result: Path, lock: Path) -> Iterator[None]:
    """Keeps others waiting until `result` is written. After that nothing is locked, so the folder may be read-only."""
    try:
        with nullcontext() if result.exists() else lock_for(lock):
            yield
    except ValueError as error:
        raise ValueError(f"{error}. To train afresh, remove that file") from None
