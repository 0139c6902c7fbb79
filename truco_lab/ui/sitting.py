"""A person's matches against one opponent, kept on disk move by move."""

import uuid
from contextlib import suppress
from functools import partial
from itertools import chain
from pathlib import Path

import pandas as pd

from truco_lab._util.workers import derive
from truco_lab.cases.match import Match
from truco_lab.game.agent import Agent, agent_id, is_comparable_id
from truco_lab.game.engine import SEATS, Rules
from truco_lab.game.hand import Hand
from truco_lab.io.journal import Journal
from truco_lab.io.logs import append_hands, read_hands, require_own_log
from truco_lab.io.sittings import KIND, SavedMatch, journals_beside, opponent_in, saved_matches

PERSON, OPPONENT = 0, 1
_GOING_ON = "Going on where you left off. "
_LOG_IS_GONE = "<b>This is a new match</b>: the log was moved or changed, and lacks the hands of your last one. "
_CANNOT_GO_ON = "<b>This is a new match.</b> Your last one stays unfinished at {} to {}: since then {reason}. "
_OTHER_SEED_OR_LOG = "the seed has changed, or the log was moved here"
_OTHER_AGENT = f"the opponent has changed, as teaching changes it, or {_OTHER_SEED_OR_LOG}"


class _Match(Match):
    def _deals(self, seed: int) -> int:
        return seed


def _dealt(journal: Journal, match: str, number: int) -> Match:
    settings = journal.settings
    deals = derive(0, match) if settings["seed"] is None else derive(settings["seed"], "play", number)
    return _Match(deals, number=(number - 1) % 2, rules=Rules.parse(settings["rules"]), names=settings["players"])


def _rows_of(match: str, logged: pd.DataFrame) -> pd.DataFrame:
    """By the number of the hand."""
    rows = logged.reindex(columns=["match", "hand", "actions", "agent_id"])
    return rows[rows["match"] == match].set_index("hand")


class Sitting:
    """The finished hands are in `log`, and the one being played in a hidden journal beside it.

    `hand` is what the players see: it stays a finished hand until `next_hand`. Without an `agent`, the opponent is a
    second person.
    """

    def __init__(self, agent: Agent | None, names: list[str], log: Path, rules: Rules, seed: int | None) -> None:
        self._agent, self._log, self._rules, self._count = agent, log, rules, 0
        self._opponent = agent_id(agent) if agent else None
        require_own_log(log)
        self._last_read: tuple[tuple, pd.DataFrame] = (), pd.DataFrame()
        logged = self._logged()
        self._journal = self._journal_of(names, None if seed is None else int(seed))
        self.names = self._journal.settings["players"]
        saved = saved_matches(self._journal)
        begun = next((match for match in reversed(saved) if match.is_begun), None)
        if not begun:
            self.notice = self._left_unfinished(logged)
        elif not self._resume(logged, begun):
            self.notice, self._count = _LOG_IS_GONE, 0
        elif begun is saved[-1] or not self.match.is_over:
            self.notice = _GOING_ON
            return
        else:
            self.notice = ""
        if not saved or saved[-1].is_begun or not self._resume(logged, saved[-1]):
            self.next_match()

    def _journal_of(self, names: list[str], seed: int | None) -> Journal:
        """Two people go on with their match whichever of them is named first."""
        settings = {"players": names, "seed": seed, "rules": str(self._rules), "opponent": self._opponent}
        path = self._log.with_name(f".{self._log.name}.{derive(0, settings):x}.jsonl")
        for journal in [] if path.exists() else reversed(journals_beside(self._log)):
            stored = journal.settings
            has_players = stored["players"] in ([names] if self._agent else [names, names[::-1]])
            has_deals = (stored.get("seed"), stored.get("rules")) == (seed, settings["rules"])
            if has_players and has_deals and self._may_be_opponent(opponent_in(journal)):
                return journal
        return Journal(path, KIND, settings)

    def _may_be_opponent(self, stored: str | None) -> bool:
        """An agent whose id cannot be compared is known by its name alone."""
        return stored == self._opponent or bool(stored and self._agent and not is_comparable_id(stored))

    def _is_like(self, other: Journal) -> bool:
        """Whether it is this person's against any agent, or that of these two people."""
        players = other.settings["players"]
        has_agent = bool(other.settings.get("opponent"))
        if self._agent:
            return has_agent and players[:1] == self.names[:1]
        return not has_agent and players in (self.names, self.names[::-1])

    def _left_unfinished(self, logged: pd.DataFrame) -> str:
        """The notice, if the person's last match against any agent, or against this person, has no end."""
        notice = partial(_CANNOT_GO_ON.format, reason=_OTHER_AGENT if self._agent else _OTHER_SEED_OR_LOG)
        for journal in filter(self._is_like, reversed(journals_beside(self._log))):
            for saved in (match for match in reversed(saved_matches(journal)) if match.is_begun):
                with suppress(ValueError, KeyError):
                    match = _dealt(journal, saved.id, saved.number).step(*chain(*saved.hands))
                    own = match.names.index(self.names[PERSON])
                    score = [match.score[player] + match.hand.points[match.mao ^ player] for player in (own, 1 - own)]
                    return "" if match.is_over else notice(*score)
        for hand in reversed(logged.to_dict("records")):  # a log may have come here without its journals
            seats = SEATS if hand.get("mao_player") == self.names[PERSON] else SEATS[::-1]
            column, opponent = ("source", "agent") if self._agent else ("player", self.names[OPPONENT])
            if (hand.get(f"{seats[0]}_player"), hand.get(f"{seats[1]}_{column}")) == (self.names[PERSON], opponent):
                score = [hand[f"{seat}_score"] + hand[f"{seat}_points"] for seat in seats]
                return notice(*score) if max(score) < self._rules.target else ""
        return ""

    def next_match(self) -> None:
        self._deal(f"match-{uuid.uuid4().hex[:12]}", self._count + 1)
        self.next_hand()

    def next_hand(self) -> None:
        self.number = len(self.match.payouts)
        self.mao = self.match.mao
        self.hand = self.match.hand
        self._go_on()

    def play(self, action: str) -> None:
        self._step(action)
        self._go_on()

    def has_its_log(self) -> bool:
        """Whether the log still holds the finished hands of this match."""
        finished = set(range(len(self.match.payouts)))
        return not finished or finished <= set(_rows_of(self._id, self._logged()).index)

    def _logged(self) -> pd.DataFrame:
        """It is read again only if the file has changed, since a large log takes seconds."""
        if not self._log.exists():
            return pd.DataFrame()
        found = self._log.stat()
        version = found.st_ino, found.st_size, found.st_mtime_ns
        if version != self._last_read[0]:
            self._last_read = version, read_hands(self._log, self._rules)
        return self._last_read[1]

    def _deal(self, match: str, count: int) -> None:
        self._id, self._count, self._agent_id = match, count, self._opponent
        self.match = _dealt(self._journal, match, count)

    def _step(self, move: str | Agent) -> None:
        mao = self.match.step(move).mao
        self.hand = self.match.hand if mao == self.mao else Hand.from_log(self.match.hands.iloc[-1])

    def _go_on(self) -> None:
        while self._agent and not self.hand.is_over and self.match.to_act == OPPONENT:
            self._step(self._agent)
        self._journal.add(self._entry())
        if self.hand.is_over:
            self._log_hand()

    def _log_hand(self) -> None:
        finished = self.match.hands.tail(1).drop(columns=["log_id", "pair"]).assign(match=self._id)
        for seat, word in enumerate(SEATS):
            finished[f"{word}_source"] = "agent" if self._agent and self.mao ^ seat == OPPONENT else "human"
        append_hands(finished.assign(agent_id=self._agent_id) if self._agent else finished, self._log)
        self._journal.add(self._entry() | {"is_logged": True})

    def _entry(self) -> dict[str, object]:
        entry = {"match": self._id, "count": self._count, "hand": self.number, "actions": list(self.hand.actions)}
        if opponent_in(self._journal) != self._opponent:  # an earlier release began the journal
            entry["opponent"] = self._opponent
        return entry

    def _resume(self, logged: pd.DataFrame, saved: SavedMatch) -> bool:
        """False if the log no longer holds the match's finished hands."""
        own = _rows_of(saved.id, logged)
        if not set(range(saved.logged)) <= set(own.index):
            return False
        self._deal(saved.id, saved.number)
        self._agent_id = next(iter(own["agent_id"].dropna()), self._agent_id)  # an earlier release may have begun it
        try:
            for number in range(len(saved.hands) - 1):
                self.match.step(*own["actions"][number].split())
        except (KeyError, ValueError, AttributeError):
            return False
        self.number = len(saved.hands) - 1
        self.mao = self.match.mao
        self.hand = self.match.hand
        with self._journal.reading(saved.entry):
            for action in saved.hands[-1]:
                self._step(action)
        if self.hand.is_over and self.number not in own.index:
            self._log_hand()
        return True
