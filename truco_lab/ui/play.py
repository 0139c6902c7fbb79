"""The play screen: a person's matches against one opponent, kept on disk move by move."""

import glob
import inspect
import os
import re
import uuid
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from html import escape
from numbers import Number
from pathlib import Path
from typing import Any

import pandas as pd

from truco_lab._util.checks import PathLike
from truco_lab._util.workers import derive
from truco_lab.cases.match import Match
from truco_lab.cbr.casebase import CaseBase
from truco_lab.game.agent import Agent, common_rules
from truco_lab.game.engine import SEATS, Rules
from truco_lab.game.hand import Hand
from truco_lab.io.journal import Journal, agent_id, field_of, settings_of
from truco_lab.io.logs import append_hands, read_hands, require_own_log
from truco_lab.ui import AGENT_NAMES
from truco_lab.ui.drawing import spoken, table_html
from truco_lab.ui.screen import KEYS, Choice, Screen, going_on, pseudonym

PERSON, OPPONENT = 0, 1
_KIND = "play journal"
_LOG_IS_GONE = "<b>This is a new match</b>: the log was moved or changed, and lacks the hands of your last one. "
_CANNOT_GO_ON = "<b>This is a new match.</b> Your last one stays unfinished at {} to {}: since then {}. "
_OTHER_SEED_OR_LOG = "the seed has changed, or the log was moved here"
_OTHER_AGENT = f"the opponent has changed, as teaching changes it, or {_OTHER_SEED_OR_LOG}"


class _Match(Match):
    def _deals(self, seed: int) -> int:
        return seed


class Sitting:
    """The finished hands are in `log`, and the one being played in a hidden journal beside it.

    `hand` is what the players see: it stays a finished hand until `next_hand`. Without an `agent`, the opponent is a
    second person.
    """

    def __init__(self, agent: Agent | None, names: list[str], log: Path, rules: Rules, seed: int | None) -> None:
        self._agent, self._log, self._rules, self._seed = agent, log, rules, seed
        require_own_log(log)
        logged = read_hands(log, rules) if log.exists() else pd.DataFrame()
        self._journal = self._journal_of(names)
        self.names = self._journal.settings["players"]
        self._count, self._agent_id = 0, agent and agent_id(agent)
        self.notice = "Going on where you left off. "
        if not (self._journal.entries and self._resume(logged, self._journal.entries[-1])):
            self.notice, self._count = _LOG_IS_GONE if self._journal.entries else self._left_unfinished(logged), 0
            self.next_match()

    def _journal_of(self, names: list[str]) -> Journal:
        """Two people go on with their match whichever of them is named first."""
        seed, opponent = None if self._seed is None else int(self._seed), self._agent and agent_id(self._agent)
        settings = {"players": names, "seed": seed, "rules": str(self._rules), "opponent": opponent}
        path = self._log.with_name(f".{self._log.name}.{derive(0, settings):x}.jsonl")
        for journal in [] if path.exists() else reversed(self._journals()):
            stored = journal.settings
            has_players = stored.get("players") in ([names] if self._agent else [names, names[::-1]])
            has_deals = (stored.get("seed"), stored.get("rules")) == (seed, settings["rules"])
            if has_players and has_deals and _is_opponent(self._agent, stored.get("opponent")):
                return journal
        return Journal(path, _KIND, settings)

    def _journals(self) -> list[Journal]:
        """Those beside the log, the latest last."""
        paths, found = self._log.parent.glob(f".{glob.escape(self._log.name)}.*.jsonl"), []
        for path in sorted(paths, key=os.path.getmtime):
            with suppress(ValueError):  # a damaged journal of another match must not stop this one
                found.append(Journal.existing(path, _KIND))
        return found

    def _is_like(self, other: Journal) -> bool:
        """Whether it is this person's against any agent, or that of these two people."""
        if self._agent:
            return other.settings["players"][PERSON] == self.names[PERSON] and other.settings["opponent"] is not None
        return set(other.settings["players"]) == set(self.names) and other.settings["opponent"] is None

    def _left_unfinished(self, logged: pd.DataFrame) -> str:
        """The notice, if the person's last match against any agent, or against this person, has no end in the log."""
        reason = _OTHER_AGENT if self._agent else _OTHER_SEED_OR_LOG
        journals = [journal for journal in self._journals() if journal.entries and self._is_like(journal)]
        if journals and journals[-1].entries[-1]["hand"] == 0 and "is_logged" not in journals[-1].entries[-1]:
            return _CANNOT_GO_ON.format(0, 0, reason)  # the log has nothing of its first hand yet
        for hand in reversed(logged.to_dict("records")):
            own, other = SEATS if hand.get("mao_player") == self.names[PERSON] else SEATS[::-1]
            is_like = (
                hand.get(f"{other}_source") == "agent"
                if self._agent
                else hand.get(f"{other}_player") == self.names[OPPONENT]
            )
            if hand.get(f"{own}_player") == self.names[PERSON] and is_like:
                score = [hand[f"{seat}_score"] + hand[f"{seat}_points"] for seat in (own, other)]
                return _CANNOT_GO_ON.format(*score, reason) if max(score) < self._rules.target else ""
        return ""

    def next_match(self) -> None:
        self._agent_id = self._agent and agent_id(self._agent)
        self._deal(f"match-{uuid.uuid4().hex[:12]}", self._count + 1)
        self.next_hand()

    def next_hand(self) -> None:
        self.number, self.mao, self.hand = len(self.match.payouts), self.match.mao, self.match.hand
        self._go_on()

    def play(self, action: str) -> None:
        self._step(action)
        self._go_on()

    def _deal(self, match: str, count: int) -> None:
        deals = derive(0, match) if self._seed is None else derive(self._seed, "play", count)
        self._id, self._count = match, count
        self.match = _Match(deals, number=(count - 1) % 2, rules=self._rules, names=self.names)

    def _step(self, move: str | Agent) -> None:
        mao = self.match.step(move).mao
        self.hand = self.match.hand if mao == self.mao else Hand.from_log(self.match.hands.iloc[-1])

    def _go_on(self) -> None:
        while self._agent and not self.hand.is_over and self.match.to_act == OPPONENT:
            self._step(self._agent)
        self._journal.add({"match": self._id, "count": self._count, "hand": self.number, "actions": self.hand.actions})
        if self.hand.is_over:
            self._log_hand()

    def _log_hand(self) -> None:
        finished = self.match.hands.tail(1).drop(columns="pair").assign(match=self._id)
        for seat, word in enumerate(SEATS):
            finished[f"{word}_source"] = "agent" if self._agent and self.mao ^ seat == OPPONENT else "human"
        append_hands(finished.assign(agent_id=self._agent_id) if self._agent else finished, self._log)
        self._journal.add(self._journal.entries[-1] | {"is_logged": True})

    def _resume(self, logged: pd.DataFrame, entry: dict[str, Any]) -> bool:
        """False if the log no longer holds the match's finished hands."""
        with self._journal.reading(len(self._journal.entries)):
            match, hand = field_of(entry, "match", str), field_of(entry, "hand", int)
            self._deal(match, field_of(entry, "count", int))
        rows = logged.reindex(columns=["match", "hand", "actions", "agent_id"]).query("match == @match")
        own = rows.set_index("hand")["actions"]
        self._agent_id = next(iter(rows["agent_id"].dropna()), self._agent_id)  # an earlier release may have begun it
        try:
            for number in range(hand):
                self.match.step(*own[number].split())
        except (KeyError, ValueError, AttributeError):
            return False
        self.number, self.mao, self.hand = hand, self.match.mao, self.match.hand
        with self._journal.reading(len(self._journal.entries)):
            for action in field_of(entry, "actions", list):
                self._step(action)
        if self.hand.is_over and hand not in own:
            if "is_logged" in entry:
                return False
            self._log_hand()
        return True


def _is_opponent(agent: Agent | None, stored: str | None) -> bool:
    """Earlier releases stored its plain arguments, or all of them with checksums that have changed since."""
    if not (agent and stored):
        return not (agent or stored)
    given = [getattr(agent, name, None) for name in inspect.signature(type(agent)).parameters if name != "refusal"]
    plain = [type(agent).__name__, agent.data, *(own for own in given if isinstance(own, Number | str | CaseBase))]
    then, now = (re.sub("[0-9a-f]{64}", "", text) for text in (stored, repr(settings_of(agent))))
    return stored == repr(plain) or then == now


class PlayScreen(Screen):
    """Play under the pseudonym `name` against an agent, or against the person whose pseudonym `opponent` is.

    Every finished hand is added to the file `log`, and the same call goes on with the match in progress. `rules` are
    by default the agent's. Without a `seed`, each match's deals follow from its id in the log, so that nobody meets
    the same cards twice. The log calls an agent `opponent_name`: by default its name, with any expert who taught it.
    """

    def __init__(
        self,
        opponent: Agent | str,
        name: str,
        log: PathLike,
        *,
        rules: Rules | None = None,
        seed: int | None = None,
        opponent_name: str | None = None,
    ) -> None:
        super().__init__()
        self._agent = opponent if isinstance(opponent, Agent) else None
        self._names = [pseudonym(name), pseudonym(opponent_name or _name_of(opponent))]
        if self._names[0] == self._names[1]:
            raise ValueError(f"both players are called {self._names[0]!r}; the log needs to tell them apart")
        if not self._agent and self._names[1].lower() in map(str.lower, AGENT_NAMES):
            warnings.warn(
                f"{opponent!r} is taken as a second person's pseudonym. To play the agent, pass the agent itself, "
                "as in CBRAgent(base, 'PVCNPS')",
                stacklevel=2,
            )
        self._rules = rules or common_rules([self._agent] if self._agent else [])
        self._log, self._seed = Path(log).expanduser().resolve(), seed
        self._open()

    @property
    def _hand(self) -> Hand:
        return self._sitting.hand

    def _open(self) -> None:
        self._sitting = Sitting(self._agent, self._names, self._log, self._rules, self._seed)
        self._names = self._sitting.names
        self._draw(note=self._sitting.notice)

    def _then_draw(self, act: Callable[[], None], viewer: int | None = None) -> None:
        act()
        self._draw(viewer)

    def _draw(self, viewer: int | None = None, note: str = "") -> None:
        """Between two people, `viewer` is the one who has asked to see his cards."""
        sitting, hand = self._sitting, self._hand
        viewer = PERSON if self._agent else viewer
        if hand.to_act is None:
            saved = f"<p>The hand is saved in {escape(self._log.name)}.</p>"
            label, act = (
                ("New match", sitting.next_match) if sitting.match.is_over else ("Next hand", sitting.next_hand)
            )
            table = self._table(PERSON if self._agent else None, note)
            self._show(table + saved, [going_on(label, partial(self._then_draw, act))])
        elif (player := sitting.mao ^ SEATS.index(hand.to_act)) == viewer:
            self._show(self._table(viewer, note), self._choices(viewer))
        else:
            handing_over = f"<p>Pass the screen to {escape(self._names[player])}.</p>"
            self._show(self._table(None, note) + handing_over, [going_on("Show my cards", partial(self._draw, player))])

    def _choices(self, viewer: int) -> Iterator[Choice]:
        """The cards come in the order in which they lie."""

        def act(action: str) -> Callable[[], None]:
            return partial(self._then_draw, partial(self._sitting.play, action), viewer)

        legal = self._hand.legal_actions
        held = [card for card in getattr(self._hand, str(self._hand.to_act)).split() if card in legal]
        yield from (Choice(f"play {card}", act(card), True, str(key), card) for key, card in enumerate(held, 1))
        yield from (Choice(f"{card} face down", act(f"down:{card}")) for card in held)
        yield from (Choice(spoken(word), act(word), key=KEYS[word]) for word in legal if word in KEYS)

    def _table(self, viewer: int | None, note: str) -> str:
        mao = self._sitting.mao
        visible, names = [] if viewer is None else [mao ^ viewer], (self._names[mao], self._names[1 - mao])
        table = table_html(self._hand.state(), visible, names, bottom=mao ^ PERSON)
        return f"<p>{note}Hand {self._sitting.number + 1}. First to {self._rules.target}.</p>{table}"


def _name_of(opponent: Agent | str) -> str:
    if not isinstance(opponent, Agent):
        return opponent
    sources = (opponent.data or "").replace("; ", " + ").split(" + ")
    return " + ".join([opponent.name, *dict.fromkeys(source for source in sources if source.startswith("expert"))])
