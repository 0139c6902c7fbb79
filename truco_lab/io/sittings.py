"""The hidden journals beside a hand log, in which the play screen keeps each match move by move."""

import glob
import os
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from truco_lab.io.journal import Journal, field_of

KIND = "play journal"


class SavedMatch(NamedTuple):
    id: str
    number: int  # among the matches of its journal, from 1
    hands: list[list[str]]  # the actions of each, of which the last may be unfinished
    logged: int  # how many of those have gone into the log
    is_begun: bool  # whether a person has moved
    entry: int  # its last one


def journals_beside(log: Path) -> list[Journal]:
    """The latest last."""
    found = []
    for path in sorted(log.parent.glob(f".{glob.escape(log.name)}.*.jsonl"), key=os.path.getmtime):
        with suppress(ValueError, OSError):  # a damaged journal of another match must not stop this one
            saved_matches(journal := Journal.existing(path, KIND))
            field_of(journal.settings, "players", list)
            found.append(journal)
    return found


def opponent_in(journal: Journal) -> str | None:
    """The agent's id, or None for a person. A journal of an earlier release gets the current id with its next move."""
    later = (entry["opponent"] for entry in journal.entries if "opponent" in entry)
    return next(later, journal.settings.get("opponent"))


def saved_matches(journal: Journal) -> list[SavedMatch]:
    """The one that was played last comes last."""
    hands = defaultdict[str, dict[int, list]](dict)
    states = defaultdict[str, set](set)
    found = {}
    for number, entry in enumerate(journal.entries, 1):
        with journal.reading(number):
            match = field_of(entry, "match", str)
            hand = field_of(entry, "hand", int)
            hands[match][hand] = field_of(entry, "actions", list)
            states[match].add((hand, str(entry["actions"])))  # the first is saved before a person can move
            logged = hand + ("is_logged" in entry)
            count = field_of(entry, "count", int)
            found[match] = SavedMatch(match, count, list(hands[match].values()), logged, len(states[match]) > 1, number)
    return sorted(found.values(), key=lambda match: match.entry)
