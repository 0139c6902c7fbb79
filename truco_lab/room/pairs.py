"""Who plays whom: the pairs that a researcher states, in Python or in a file."""

import logging
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from truco_lab._util.checks import PathLike, one_of, pseudonym, require_count
from truco_lab.cases.spelling import column_key
from truco_lab.game.agent import Agent, agent_id, logged_name
from truco_lab.io.files import read_text
from truco_lab.io.spreadsheet import read_csv, under_header
from truco_lab.room.game import Player
from truco_lab.room.record import Pair
from truco_lab.ui import AGENT_NAMES

logger = logging.getLogger("truco_lab")
_LONGEST_NAME = 40
_MOST_PAIRS = 10_000
_COLUMNS = ("player", "opponent", "agent")


class Pairing(NamedTuple):
    pairs: list[Pair]
    agents: dict[Player, Agent]


def pairing(given: Iterable[Sequence[Any]]) -> Pairing:
    """Each of the `given` is (person, person), (person, agent), or (person, agent, the agent's name)."""
    listed = list(given)
    require_count("the number of pairs", len(listed), most=_MOST_PAIRS)
    pairs: dict[frozenset[Player], Pair] = {}
    agents = {}
    ids: dict[int, str] = {}  # an agent's id takes time, and one agent may have many pairs
    for number, stated in enumerate(listed, 1):
        try:
            person, opponent, name = _parts(stated)
            if isinstance(opponent, Agent):
                if id(opponent) not in ids:
                    ids[id(opponent)] = agent_id(opponent)
                second = Player(pseudonym(name or logged_name(opponent)), ids[id(opponent)])
                agents[second] = opponent
            else:
                second = _person(opponent)
                if second.name in AGENT_NAMES:
                    logger.warning("Pair %d: %r is taken as a person, and not as that agent.", number, second.name)
            _add((_person(person), second), pairs)
        except ValueError as error:
            raise ValueError(f"pair {number}: {error}") from None
    return Pairing(list(pairs.values()), agents)


def _parts(stated: Any) -> tuple[Any, Any, str | None]:
    if isinstance(stated, tuple | list) and len(stated) == 2:
        person, opponent = sorted(stated, key=lambda player: isinstance(player, Agent))
        if not isinstance(person, Agent):
            return person, opponent, None
    if isinstance(stated, tuple | list) and len(stated) == 3 and isinstance(stated[1], Agent):
        return tuple(stated)
    raise ValueError("write a person with a person or with an agent, as in [('ana', 'bia'), ('ana', agent)]")


def _person(name: Any) -> Player:
    name = " ".join(pseudonym(name).split())
    if len(name) > _LONGEST_NAME:
        raise ValueError(f"a pseudonym has at most {_LONGEST_NAME} characters, unlike {name[:60]!r}")
    if not name.isprintable():
        raise ValueError(f"the pseudonym {name!r} has an invisible character")
    return Player(name)


def _add(pair: Pair, pairs: dict[frozenset[Player], Pair]) -> None:
    first, second = pair
    if first == second:
        raise ValueError(f"{first.name!r} is named as both players")
    if frozenset(pair) in pairs:
        raise ValueError(f"{first.name!r} and {second.name!r} are paired twice; for more matches, raise `matches`")
    pairs[frozenset(pair)] = pair


def require_distinct_names(pairs: Iterable[Pair]) -> None:
    known: dict[tuple[str, bool], Player] = {}
    for player in (player for pair in pairs for player in pair):
        first = known.setdefault((player.name.casefold(), bool(player.agent_id)), player)
        if first.agent_id != player.agent_id:
            raise ValueError(
                f"another agent of this room is already called {player.name!r}; pass that same agent, "
                "or name the new one, as in ('ana', agent, 'its name')"
            )
        if first.name != player.name:
            raise ValueError(f"{first.name!r} and {player.name!r} differ only in capitals; spell one name in one way")


class Row(NamedTuple):
    """One of `opponent` and `agent` is empty."""

    player: str
    opponent: str
    agent: str


def read_pairs(path: PathLike) -> list[Row]:
    """A CSV file with the column `player`, and `opponent` for people, or `agent`, or both. Others are not read."""
    needed = "its columns must be player, and opponent or agent"
    table = under_header(read_csv(read_text(path), _COLUMNS, path, needed).grid)
    table = table.rename(columns=column_key)
    keys = [key for key in table if key in _COLUMNS]
    if "player" not in keys or len(keys) < 2 or len(set(keys)) < len(keys):
        raise ValueError(f"{path}: {needed}, not {', '.join(table)[:200]}")
    if table.empty:
        raise ValueError(f"{path}: it has no pair under its header")
    table = table[keys].reindex(columns=list(_COLUMNS), fill_value="")
    rows = []
    pairs: dict[frozenset[Player], Pair] = {}
    for number, player, opponent, agent in table.itertuples():
        try:
            if not player or bool(opponent) == bool(agent):
                raise ValueError("write a player, and either an opponent, who is a person, or an agent")
            agent = agent and one_of("agent", agent, (name for name in AGENT_NAMES if name != "exploiter"))
            _add((_person(player), Player(agent, agent) if agent else _person(opponent)), pairs)
        except ValueError as error:
            raise ValueError(f"{path}, row {number}: {error}") from None
        rows.append(Row(player, opponent, agent))
    return rows
