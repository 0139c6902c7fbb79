"""Duels and round robins. Seeds go to fixed chunks of matches, so the number of workers changes nothing."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property, partial
from html import escape
from itertools import combinations, count, islice
from pathlib import Path

import numpy as np
import pandas as pd

from truco_lab._util.arrays import join
from truco_lab._util.checks import require_count
from truco_lab._util.seeds import derive, generator
from truco_lab._util.statistics import averaged, mean_estimate, mean_share
from truco_lab._util.workers import run_jobs
from truco_lab.cases.deception import PAPER
from truco_lab.experiments.duel_results import MOST_MATCHES_KEPT, DuelResult, hand_log
from truco_lab.experiments.units import unit_of
from truco_lab.game.agent import Agent, common_rules, data_of, require_agent
from truco_lab.game.rules import Rules, require_rules
from truco_lab.game.tables import Tables
from truco_lab.io.files import PathLike
from truco_lab.io.logs import hand_writer

CHUNK_MATCHES = 2000


def duel(
    first: Agent,
    second: Agent,
    matches: int = 4000,
    *,
    seed: int = 0,
    n_jobs: int | None = None,
    rules: Rules | None = None,
    log: PathLike | None = None,
    progress: bool = True,
) -> DuelResult:
    """Play `matches` between the agents `first` and `second`. The win rate is the first's.

    Matches come in duplicate pairs, on the same deals with the seats swapped. One seed gives the same deals to any two
    agents. `rules` are by default those that the agents learned under. With `log`, the hands stream to that new file.
    `seed` decides the deals and all other chance, `n_jobs` is the number of workers, and `progress` shows a bar.
    """
    if log and Path(log).expanduser().exists():
        raise FileExistsError(f"{log} exists, and a duel would replace its hands; remove it or name another file")
    with ExitStack() as stack:
        write = stack.enter_context(hand_writer(log)) if log else None
        (result,) = _play(by_name([first, second]), matches, seed, n_jobs, rules, progress, write, log)
    return result


def round_robin(
    agents: Iterable[Agent] | Mapping[str, Agent],
    matches: int = 4000,
    *,
    seed: int = 0,
    n_jobs: int | None = None,
    rules: Rules | None = None,
    progress: bool = True,
) -> "Tournament":
    """Each of the `agents`, a list or a dict by name, plays `matches` against every other, all on the same deals.

    `rules` are by default those that the agents learned under. `seed` decides the deals and all other chance, `n_jobs`
    is the number of workers, and `progress` shows a bar.
    """
    return Tournament(_play(by_name(agents), matches, seed, n_jobs, rules, progress))


def by_name(agents: Iterable[Agent] | Mapping[str, Agent], taken: Iterable[str] = ()) -> dict[str, Agent]:
    """An agent whose name is taken gets the first number that no other has."""
    listed = list(agents.values() if isinstance(agents, Mapping) else agents)
    for agent in listed:
        require_agent(agent)
    names = [str(name) for name in agents] if isinstance(agents, Mapping) else [agent.name for agent in listed]
    named: dict[str, Agent] = {}
    for name, agent in zip(names, listed, strict=True):
        if name in (*named, *taken):
            name = next(free for n in count(2) if (free := f"{name} ({n})") not in (*names, *named, *taken))
        named[name] = agent
    return named


def _play(
    agents: dict[str, Agent],
    matches: int,
    seed: int,
    n_jobs: int | None,
    rules: Rules | None,
    progress: bool,
    write: Callable[[pd.DataFrame], None] | None = None,
    log: PathLike | None = None,
) -> list[DuelResult]:
    require_count("the number of agents", len(agents), least=2)
    require_count("matches", matches, least=2)
    if matches % 2:
        raise ValueError(f"matches come in duplicate pairs, so their number must be even, not {matches}")
    rules = rules or common_rules(agents.values())
    require_rules(rules)
    for agent in agents.values():
        agent.prepare_once()
    pairings = list(combinations(agents, 2))
    chunks = [range(start, min(start + CHUNK_MATCHES, matches)) for start in range(0, matches, CHUNK_MATCHES)]
    keep = bool(matches * len(pairings) <= MOST_MATCHES_KEPT)
    jobs = [
        partial(_chunk, (agents[a], agents[b]), chunk, seed, rules, keep or bool(write))
        for a, b in pairings
        for chunk in chunks
    ]
    # Asked now, since filling an agent's caches would disturb the thread that pickles it for the workers.
    data = {names: data_of(agents[name] for name in names) for names in pairings}
    path = Path(log).expanduser().resolve() if log else None
    played, results = run_jobs(jobs, n_jobs, "matches", progress), []
    for names in pairings:
        outcomes, kept = [], []
        for outcome, finals in islice(played, len(chunks)):
            outcomes.append(outcome)
            kept += [finals] * keep
            if write:
                write(hand_log(outcome, finals, names, rules))
        states = join(*kept) if keep else None
        results.append(DuelResult(names, data[names], seed, rules, join(*outcomes), states, path))
    next(played, None)  # lets the workers and the bar finish
    return results


def _chunk(
    agents: tuple[Agent, Agent], numbers: range, seed: int, rules: Rules, keep: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Play the matches in step, each agent answering all the questions that wait for it at once."""
    labelling = PAPER if any(agent.uses_counters for agent in agents) else None
    tables = Tables(numbers, derive(seed, "deals"), rules, paired=True, labelling=labelling)
    rngs = [generator(seed, "player", player, numbers.start) for player in range(2)]
    player, waiting = tables.next_turn(last_player=1)
    while len(waiting):
        agent = agents[player]
        tables.step(waiting, agent.checked_answer(tables.views(waiting, agent.uses_counters), rngs[player]))
        player, waiting = tables.next_turn(player)
    return tables.matches, tables.finals() if keep else tables.states[:0].copy()


@dataclass(frozen=True, eq=False, repr=False)
class Tournament:
    """The `duels` of a round robin."""

    duels: Sequence[DuelResult]

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(name for result in self.duels for name in result.names))

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row per agent: its win rate against all the others and its Elo rating, with intervals over the deals."""
        rows = {}
        for name in self.names:
            results = self.pair_results(name)
            means = averaged(results)
            rating = np.sum([_elo(result["win_rate"]) for result in results], axis=0) / len(self.names)
            rows[name] = [*mean_share(means["win_rate"]), *mean_estimate(rating)]
            rows[name] += (
                *mean_estimate(means["hands_per_match"], unit_of("hands_per_match")),
                *mean_share(means["falta_share"]),
            )
        columns = ["win_rate", "low", "high"]
        columns += [name + end for name in ("elo", "hands_per_match", "falta_share") for end in ("", "_low", "_high")]
        table = pd.DataFrame(rows.values(), pd.Index(rows, name="agent"), columns)
        return table.sort_values("win_rate", ascending=False, kind="stable")

    @property
    def pairings(self) -> pd.DataFrame:
        rows = [(*result.names, result.win_rate, *result.interval) for result in self.duels]
        return pd.DataFrame(rows, columns=["agent", "opponent", "win_rate", "low", "high"])

    def pair_results(self, name: str) -> list[dict[str, np.ndarray]]:
        """An agent's results by pair, against each opponent."""
        own = [(result.pair_results(), result.names.index(name)) for result in self.duels if name in result.names]
        return [found | {"win_rate": 1 - found["win_rate"]} if is_second else found for found, is_second in own]

    def pair_measures(self) -> dict[str, dict[str, np.ndarray]]:
        """Each agent's results and behaviour by pair, averaged over its opponents."""
        played: dict[str, list[dict[str, np.ndarray]]] = {name: [] for name in self.names}
        for result in self.duels:
            for name, measures in zip(result.names, result.pair_measures(), strict=True):
                played[name].append(measures)
        return {name: averaged(results) for name, results in played.items()}

    @property
    def data(self) -> str:
        parts = (part for result in self.duels for part in result.data.split("; ") if not part.startswith("none"))
        return "; ".join(dict.fromkeys(parts)) or self.duels[0].data

    @property
    def caption(self) -> str:
        first = self.duels[0]
        return f"{len(first.matches):,} duplicate matches a pairing. Data: {self.data}. Seed: {first.seed}."

    def __repr__(self) -> str:
        return f"{self.table.round(3).to_string()}\n{self.caption}"

    def _repr_html_(self) -> str:
        return f"{self.table.round(3).to_html()}<p>{escape(self.caption)}</p>"


def _elo(pair_wins: np.ndarray) -> np.ndarray:
    """The Elo gap that a win rate implies, linearised over pairs. An agent's rating is its mean gap to the field."""
    rate = (pair_wins.sum() + 0.25) / (len(pair_wins) + 0.5)  # half a match each way keeps a whitewash finite
    return 400 / np.log(10) * (np.log(rate / (1 - rate)) + (pair_wins - pair_wins.mean()) / (rate * (1 - rate)))
