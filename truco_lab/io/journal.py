"""An append-only file of JSON lines, for what people enter by hand."""

import json
import os
from pathlib import Path
from typing import Any

from filelock import FileLock

from truco_lab.io.files import FileError, PathLike, check_stamp, checked_path, replacing, stamp


def lock_for(path: PathLike) -> FileLock:
    path = Path(path).expanduser().resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    return FileLock(path.with_name(f".{path.name}.lock"))


class Journal:
    """The first line holds the settings, and each later line one entry. An entry is on disk before `add` returns."""

    def __init__(self, path: PathLike, kind: str, settings: dict[str, Any]) -> None:
        self.path = Path(path).expanduser().resolve()
        with lock_for(self.path):
            if not self.path.exists() or not self.path.stat().st_size:
                with replacing(self.path) as scratch:
                    scratch.write_bytes(_line(stamp(kind, **settings)))
            self._load(kind)
        for name, value in settings.items():
            if self.settings.get(name) != value:
                raise FileError(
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
        except FileError:  # nothing, or a line cut by a kill before its entry was acknowledged
            self._whole, self._gap = len(raw) - len(last), b""
        return entries or [{}]

    def _parse(self, line: bytes, number: int) -> dict[str, Any]:
        try:
            if isinstance(entry := json.loads(line), dict):
                return entry
        except (ValueError, RecursionError):
            pass
        raise FileError(f"{self.path}, line {number}: not a journal entry")

    def standing(self) -> dict[int, dict[str, Any]]:
        """The entries that were not taken back, by their number."""
        kept: dict[int, dict[str, Any]] = {}
        for number, entry in enumerate(self.entries, 1):
            if isinstance(first_void := entry.get("take_back"), int):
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
                raise FileError(f"{self.path} was changed from elsewhere; open it again to go on from there")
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
