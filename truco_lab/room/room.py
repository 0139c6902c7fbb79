"""The researcher's side of a room."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Self

import pandas as pd
from filelock import Timeout

from truco_lab._util.checks import PathLike, one_of, require_count
from truco_lab.experiments.printing import Printed
from truco_lab.game.agent import Agent, common_rules, require_same_rules
from truco_lab.game.engine import Rules, require_rules
from truco_lab.io.files import lock_for, replacing
from truco_lab.io.journal import Journal
from truco_lab.room.game import Player
from truco_lab.room.pages import LANGUAGES, SHEET_MARK, sheet_of
from truco_lab.room.pairs import pairing, require_distinct_names
from truco_lab.room.record import KIND, Record
from truco_lab.room.server import address_of, listening, serving

_LONGEST_CONSENT = 50_000
_RUNNING: dict[Path, ExitStack] = {}  # by journal, so that `stop` works after a cell has made the Room anew


class Room:
    """Web pages on which people play each other, or agents, each from a private link.

    Parameters
    ----------
    path : str or Path
        The journal, which is the only record. It holds the links and the cards, so keep it private.
    pairs : list, optional
        Who plays whom: two pseudonyms, or a pseudonym and an agent. A third item names the agent in the log. Pairs that
        the journal lacks are added to it. Without `pairs`, an existing journal is opened as it is.
    matches : int
        How many matches each of these pairs plays. A pair that the journal gives more keeps its number.
    language : str
        "en", "pt" (Brazilian Portuguese) or "es" (Rioplatense Spanish).
    consent : str, optional
        Plain text that each person must accept before he is dealt a card.
    rules : Rules, optional
        By default the rules that the agents learned, or else the standard ones.
    seed : int, optional
        Decides the deals, so anyone who knows it can compute the cards. By default a secret in the journal does.

    Examples
    --------
    >>> import truco_lab as tl
    >>> room = tl.Room("study.jsonl", [("ana", "bia"), ("ana", tl.ScriptedAgent())], matches=3, language="pt")
    >>> room.status[["player", "opponent", "finished", "matches"]].to_numpy().tolist()
    [['ana', 'bia', 0, 3], ['ana', 'scripted', 0, 3]]
    """

    def __init__(
        self,
        path: PathLike,
        pairs: Iterable[Sequence[Any]] | None = None,
        matches: int = 1,
        language: str = "en",
        consent: str | None = None,
        *,
        rules: Rules | None = None,
        seed: int | None = None,
    ) -> None:
        self.path = Path(path).expanduser().resolve()
        self._agents: dict[Player, Agent] = {}
        self._links: dict[str, str] = {}
        if pairs is None:
            Journal.existing(self.path, KIND)  # so that a wrong file is refused at once
            return
        stated, self._agents = pairing(pairs)
        require_distinct_names(stated)
        require_count("matches", matches, most=1000)
        settings = _settings(list(self._agents.values()), language, consent, rules, seed)
        record = Record.begun(self.path, settings)
        require_distinct_names([*(game.players for game in record.games), *stated])
        if entries := list(record.lacking(stated, int(matches))):
            with self._only_writer():
                record.add(*entries)

    def start(self, port: int = 8000, host: str = "127.0.0.1", address: str | None = None) -> Self:
        """Serve the pages in the background, until `stop` or the end of this process.

        Port 0 takes a free one. With the default `host`, only this computer can open the links; for phones, give this
        computer's address in their network. Behind a proxy or a tunnel, `address` is what the links start with.
        """
        if address is not None and not re.fullmatch(r"https?://[^\s?#]+", str(address)):
            raise ValueError(f"address must be the start of a link, such as 'https://example.org', not {address!r}")
        with ExitStack() as running:
            running.enter_context(self._only_writer())
            record = Record.read(self.path)
            sockets = running.enter_context(listening(host, port))
            start = (address or address_of(host, sockets)).rstrip("/")
            self._prepare_agents(record)
            running.enter_context(serving(record, self._agents, sockets))
            self._language = record.language
            self._links = {person: f"{start}/{token}/" for token, person in record.people.items()}
            _RUNNING[self.path] = running.pop_all()
        return self

    def stop(self) -> None:
        """Close the pages. Every move is already saved, and after `start` the same links go on."""
        _RUNNING.pop(self.path, ExitStack()).close()

    @property
    def links(self) -> pd.DataFrame:
        """Each `player` with his private `link`. Whoever has a link plays as that person."""
        if not self._links:
            raise ValueError("the links need the room's address, so call start() first")
        return _Unabridged(self._links.items(), columns=["player", "link"])

    def sheet(self, path: PathLike) -> Path:
        """Write a page to print and cut, with each person's link and its QR code."""
        path = Path(path).expanduser()
        page = sheet_of(self.links.itertuples(index=False), self._language)
        if path.is_file() and path.stat().st_size and SHEET_MARK.encode() not in path.read_bytes():
            raise FileExistsError(f"{path} is no sheet of links, and would be lost; name another file")
        with replacing(path, is_private=True) as scratch:
            scratch.write_text(page, "utf-8")
        return path

    @property
    def status(self) -> pd.DataFrame:
        """A row for each pair: its `finished` matches, the score, whose `turn` it is, for which `step`, and `since`."""
        return _Unabridged(Record.read(self.path).status())

    @property
    def hands(self) -> pd.DataFrame:
        """The hand log of every finished hand so far."""
        return Record.read(self.path).hands()

    def __repr__(self) -> str:
        return f"<Room {self.path.name}: {'running' if self.path in _RUNNING else 'not running in this process'}>"

    @contextmanager
    def _only_writer(self) -> Iterator[None]:
        try:
            held = lock_for(f"{self.path}.server").acquire(blocking=False)
        except Timeout:
            way_out = "call room.stop()" if self.path in _RUNNING else "stop the other program"
            raise OSError(f"{self.path} is in use by a server that is already running; {way_out} first") from None
        with held:
            yield

    def _prepare_agents(self, record: Record) -> None:
        for game in record.games:
            person, opponent = game.players
            if game.has_agent and not game.is_over and opponent not in self._agents:
                raise ValueError(f"{person.name} still has to play the agent {opponent.name}; pass that pair again")
        for agent in self._agents.values():
            agent.prepare_once()


def _settings(
    agents: list[Agent], language: str, consent: str | None, rules: Rules | None, seed: int | None
) -> dict[str, Any]:
    rules = common_rules(agents) if rules is None else rules
    require_rules(rules)
    require_same_rules(agents, rules, "build it under the rules of the room")
    if consent is not None and not (isinstance(consent, str) and 0 < len(consent.strip()) <= _LONGEST_CONSENT):
        raise ValueError(f"consent must be the text itself, of 1 to {_LONGEST_CONSENT:,} characters, or None")
    if consent and os.path.isfile(consent):
        raise ValueError(f"consent must be the text itself; write Path({consent!r}).read_text('utf-8')")
    if seed is not None:
        require_count("seed", seed, least=0, most=2**128)
    return {
        "language": one_of("language", language, LANGUAGES),
        "rules": str(rules),
        "consent": consent and "\n".join(consent.strip().splitlines()),
        "seed": None if seed is None else int(seed),
    }


class _Unabridged(Printed, pd.DataFrame):
    """A DataFrame that prints all its rows and columns, and its links whole."""

    def _wide(self) -> pd.DataFrame:
        return pd.DataFrame(self)

    def _notes(self) -> list[str]:
        return []
