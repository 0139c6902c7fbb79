"""A room's journal, and all that follows from it. An entry is written first, and only then takes effect.

After the settings, each entry has a `time`, and one of these forms:

    {"person": "ana", "token": ...}                                       her link
    {"game": 1, "pair": ["ana", "bia"], "agent_id": null, "matches": 3}   a new game, or more matches for it
    {"consent": "ana"}
    {"game": 1, "by": 0, "at": "4.2", "move": "truco"}                    with the "deal", if it begins a hand
"""

import secrets
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from itertools import count
from typing import Any

import numpy as np
import pandas as pd

from truco_lab._util.arrays import join
from truco_lab._util.checks import PathLike
from truco_lab._util.workers import derive
from truco_lab.cases.hands import table_of
from truco_lab.game.cards import card_names, random_deals
from truco_lab.game.engine import SEATS, STATE, Rules
from truco_lab.io.journal import Journal, field_of
from truco_lab.room.game import AGENT, GO_ON, Game, Player

KIND = "room"
_DELETED = "was a line deleted?"
Pair = tuple[Player, Player]


class Record:
    def __init__(self, journal: Journal, with_moves: bool = True) -> None:
        self.journal = journal
        with journal.reading(0):
            self.rules = Rules.parse(field_of(journal.settings, "rules", str))
            self.language: str = field_of(journal.settings, "language", str)
            self._log_id = field_of(journal.settings, "log_id", str)
            self._secret = field_of(journal.settings, "secret", str)
        self.consent: str | None = journal.settings.get("consent")
        self.people: dict[str, str] = {}  # by token
        self.games: list[Game] = []
        self.changes = Counter[str]()  # by person, the entries that may have changed his pages
        self._consented: set[str] = set()
        for number, entry in enumerate(journal.entries, 1):
            if with_moves or "move" not in entry:
                with journal.reading(number):
                    self._apply(entry)

    @classmethod
    def read(cls, path: PathLike) -> "Record":
        return cls(Journal.existing(path, KIND))

    @classmethod
    def begun(cls, path: PathLike, settings: dict[str, Any]) -> "Record":
        """Of a new journal, or of one that has these settings. It is for adding pairs, so no move is replayed."""
        own = {"log_id": f"room-{secrets.token_hex(8)}", "secret": secrets.token_hex(32)}
        return cls(Journal(path, KIND, settings, secrets=own), with_moves=False)

    def games_of(self, person: str) -> list[Game]:
        return [game for game in self.games if person in game.people]

    def has_joined(self, person: str) -> bool:
        return self.consent is None or person in self._consented

    def open_moves(self, game: Game, player: int) -> tuple[str, ...]:
        return game.open_moves(player) if all(map(self.has_joined, game.people)) else ()

    def seed_for(self, game: Game, *purpose: object) -> int:
        seed = self.journal.settings.get("seed")
        source = derive(0, self._secret) if seed is None else seed
        return derive(source, "room", game.number, *purpose)

    # Writing

    def lacking(self, pairs: Iterable[Pair], matches: int) -> Iterator[dict[str, Any]]:
        """The entries that these pairs still need, to have at least so many matches."""
        people = set(self.people.values())
        new_numbers = count(len(self.games) + 1)
        games = {frozenset(game.players): game for game in self.games}
        for first, second in pairs:
            for player in (first, second):
                if not player.agent_id and player.name not in people:
                    people.add(player.name)
                    yield {"person": player.name, "token": secrets.token_hex(16)}
            game = games.get(frozenset((first, second)))
            if not game or game.matches < matches:
                number = game.number if game else next(new_numbers)
                yield {
                    "game": number,
                    "pair": [first.name, second.name],
                    "agent_id": second.agent_id,
                    "matches": matches,
                }

    def join(self, person: str) -> None:
        if not self.has_joined(person):
            self.add({"consent": person})

    def move(self, game: Game, player: int, position: str, move: str) -> None:
        """Nothing happens unless the move answers the present position."""
        if position != game.position(player) or move not in self.open_moves(game, player):
            return
        entry = {"game": game.number, "by": player, "at": position, "move": move}
        if move == GO_ON and game.needs_deal(player):
            cards = random_deals(1, self.seed_for(game, "deal", len(game.hands)))[0]
            entry["deal"] = [card_names(holding) for holding in cards]
        self.add(entry)

    def add(self, *entries: dict[str, Any]) -> None:
        now = datetime.now(UTC).isoformat(timespec="milliseconds")
        timed = [{"time": now} | entry for entry in entries]
        self.journal.add(*timed)
        for entry in timed:
            self._apply(entry)

    # Reading

    def _apply(self, entry: dict[str, Any]) -> None:
        if "move" in entry:
            self._apply_move(entry)
        elif "pair" in entry:
            self._apply_pair(entry)
        elif "consent" in entry:
            person = field_of(entry, "consent", str)
            self._consented.add(person)
            for game in self.games_of(person):
                self._touch(game, entry)
        else:
            self.people[field_of(entry, "token", str)] = field_of(entry, "person", str)

    def _apply_pair(self, entry: dict[str, Any]) -> None:
        first, second = field_of(entry, "pair", list)
        players = Player(first), Player(second, entry.get("agent_id"))
        matches = field_of(entry, "matches", int)
        if field_of(entry, "game", int) == len(self.games) + 1:
            self.games.append(Game(entry["game"], players, matches, self.rules, since=""))
        game = self._game_of(entry)
        game.matches = matches
        self._touch(game, entry)

    def _apply_move(self, entry: dict[str, Any]) -> None:
        game = self._game_of(entry)
        player = field_of(entry, "by", int)
        move = field_of(entry, "move", str)
        if player not in (0, 1) or not game.accepts(player, entry.get("at"), move):
            raise ValueError(f"its move does not follow from the earlier ones of game {game.number}; {_DELETED}")
        if move == GO_ON and game.needs_deal(player):
            mao_cards, pe_cards = field_of(entry, "deal", list)
            game.deal(mao_cards, pe_cards)
        game.make(player, move)
        self._touch(game, entry)

    def _game_of(self, entry: dict[str, Any]) -> Game:
        number = field_of(entry, "game", int)
        if not 1 <= number <= len(self.games):
            raise ValueError(f"game {number} comes after only {len(self.games)} others; {_DELETED}")
        return self.games[number - 1]

    def _touch(self, game: Game, entry: dict[str, Any]) -> None:
        game.since = field_of(entry, "time", str)
        for person in game.people:
            self.changes[person] += 1

    # For the researcher

    def hands(self) -> pd.DataFrame:
        finished = [(game, dealt) for game in self.games for dealt in game.hands if dealt.hand.is_over]
        states = join(np.zeros(0, STATE), *(dealt.hand.state() for _, dealt in finished))
        columns = {
            "match": pd.array([f"pair{game.number}-match{dealt.match + 1}" for game, dealt in finished], "str"),
            "hand": np.array([dealt.number for _, dealt in finished], int),
            "agent_id": pd.array([game.players[AGENT].agent_id for game, _ in finished], "str"),
        }
        names = self._names()
        for seat, word in enumerate(SEATS):
            players = [game.players[dealt.mao ^ seat] for game, dealt in finished]
            columns[f"{word}_player"] = pd.array([names[player] for player in players], "str")
            columns[f"{word}_source"] = pd.array(["agent" if player.agent_id else "human" for player in players], "str")
        return table_of(states, self.rules, log_id=self._log_id, **columns)

    def status(self) -> pd.DataFrame:
        names = self._names()
        rows = []
        for game in self.games:
            first, second = game.players
            score = [game.hands[-1].score_of(player) if game.hands else 0 for player in (0, 1)]
            awaited, step = self._awaited(game)
            turn = " and ".join(names[player] for player in awaited)
            rows.append((names[first], names[second], sum(game.wins), game.matches, *score, turn, step, game.since))
        columns = ["player", "opponent", "finished", "matches", "score", "opponent_score", "turn", "step", "since"]
        table = pd.DataFrame(rows, columns=columns)
        return table.assign(since=pd.to_datetime(table["since"]).dt.floor("s"))

    def _awaited(self, game: Game) -> tuple[list[Player], str]:
        if game.is_over:
            return [], "done"
        if absent := [Player(person) for person in game.people if not self.has_joined(person)]:
            return absent, "consent"
        if game.to_act is not None:
            return [game.players[game.to_act]], "move"
        return [Player(person) for person in game.people], "next hand"

    def _names(self) -> dict[Player, str]:
        """A log knows a player by his name alone, so an agent's must differ from every person's."""
        people = set(self.people.values())
        players = {player for game in self.games for player in game.players}
        namesakes = {player for player in players if player.agent_id and player.name in people}
        return {player: f"{player.name} (agent)" if player in namesakes else player.name for player in players}
