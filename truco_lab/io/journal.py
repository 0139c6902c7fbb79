"""Journals of what people enter by hand."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from truco_lab._util.checks import PathLike
from truco_lab.game.agent import is_comparable_id
from truco_lab.io.files import checked_path, lock_for, replacing
from truco_lab.io.formats import check_stamp, stamp

_ONE_A_LINE = "a journal has one JSON object in each line"
_KINDS = {int: "a whole number", float: "a number", str: "text", list: "a list", dict: "an object"}


class Journal:
    """JSON lines that only grow: the settings, then one entry a line. An entry is on disk before `add` returns.

    `secrets` join the settings of a new journal. Only its owner can then read it, and no error shows its settings.
    """

    def __init__(
        self, path: PathLike, kind: str, settings: dict[str, Any], secrets: dict[str, str] | None = None
    ) -> None:
        self.path = Path(path).expanduser().resolve()
        header = stamp(kind, **settings, **(secrets or {}))
        with lock_for(self.path):
            is_new = not self.path.exists() or not self.path.stat().st_size
            if not is_new:
                self._load(kind)
                is_new = not secrets and not self.entries and self.settings != header  # then nothing is lost
            if is_new:
                with replacing(self.path, is_private=bool(secrets)) as scratch:
                    scratch.write_bytes(_line(header))
                self._load(kind)
        for name, value in settings.items():
            stored = self.settings.get(name)
            is_unknown = name == "agent" and not (is_comparable_id(stored) and value)  # a function has no id
            if stored == value or is_unknown:
                continue
            way_on = "use the same settings, or another journal"
            if secrets:
                way_on += "; if nobody has a link yet, delete it"
                raise ValueError(f"{self.path} was started with another value of {name}; {way_on}")
            raise ValueError(f"{self.path} was started with {name} {stored!r}, not {value!r}; {way_on}")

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
        if not raw.strip():
            raise ValueError(f"{self.path}: the file is empty")
        *lines, last = re.split(b"\r\n?|\n", raw)
        self._size = len(raw)
        self._whole = len(raw)
        self._header = next(iter(lines), last)
        entries = [self._parse(line, number) for number, line in enumerate(lines, 1) if line.strip()]
        try:
            entries.append(self._parse(last, len(lines) + 1))
            self._gap = b"\n"
        except ValueError:  # nothing, or a line cut by a kill before its entry was acknowledged
            self._whole = len(raw) - len(last)
            self._gap = b""
        return entries or [{}]

    def _parse(self, line: bytes, number: int) -> dict[str, Any]:
        try:
            entry = json.loads(line)
        except (ValueError, RecursionError) as error:
            cause = f"{error.msg} at character {error.colno}" if isinstance(error, json.JSONDecodeError) else error
            raise ValueError(f"{self.path}, line {number}: {_ONE_A_LINE} ({cause})") from None
        if not isinstance(entry, dict):
            raise ValueError(f"{self.path}, line {number}: {_ONE_A_LINE}, not a {type(entry).__name__}")
        return entry

    @contextmanager
    def reading(self, number: int) -> Iterator[None]:
        """An error in the block names this entry. The settings are entry 0."""
        try:
            yield
        except (ValueError, OverflowError) as error:
            raise ValueError(f"{self.path}, {f'entry {number}' if number else 'line 1'}: {error}") from None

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
        """All of the entries, or after an error none."""
        with lock_for(self.path), self.path.open("rb+", buffering=0) as file:
            if file.read(len(self._header)) != self._header or file.seek(0, os.SEEK_END) != self._size:
                raise ValueError(f"{self.path} was changed from elsewhere; open it again to go on from there")
            unwritten = self._gap + b"".join(map(_line, entries))
            file.seek(self._whole)
            try:
                file.truncate()
                while unwritten:
                    unwritten = unwritten[file.write(unwritten) :]
                os.fsync(file.fileno())
            except BaseException:
                file.truncate(self._whole)
                raise
            finally:
                self._size = file.seek(0, os.SEEK_END)
            self._whole = self._size
            self._gap = b""
        self.entries += entries


def field_of(entry: Mapping[str, Any], name: str, kind: type) -> Any:
    """An entry's value, which must be there, of this kind, and not empty text."""
    if name not in entry:
        raise ValueError(f"{name!r} is missing")
    if not isinstance(entry[name], (int, float) if kind is float else kind) or entry[name] == "":
        raise ValueError(f"{name!r} must be {_KINDS[kind]}, not {entry[name]!r}")
    return entry[name]


def place_of(name: str, word: object, words: tuple[str, ...]) -> int:
    if word not in words:
        raise ValueError(f"{name!r} has {word!r}, which is none of {', '.join(words)}")
    return words.index(word)


def _line(entry: dict[str, Any]) -> bytes:
    return json.dumps(entry).encode() + b"\n"
