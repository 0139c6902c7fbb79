"""Duels and round robins. Seeds go to fixed chunks of matches, so the number of workers changes nothing."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property, partial
from html import escape
from itertools import combinations, islice
from pathlib import Path

import numpy as np
import pandas as pd

from truco_lab._util.arrays import join
from truco_lab._util.checks import PathLike, as_typed, counted, require_count
from truco_lab._util.notes import Notes, note, noting
from truco_lab._util.statistics import SHARE, Unit, averaged, holm, interval_text, mean_estimate, mean_share, mean_test
from truco_lab._util.workers import derive, generator, run_jobs
from truco_lab.cases.deception import PAPER
from truco_lab.cases.decisions import seats_of
from truco_lab.cases.hands import check_log, hand_log
from truco_lab.cases.identity import run_id
from truco_lab.cases.replay import replay
from truco_lab.experiments.rates import PAPER_RATES, RATE_FIELDS, behaviour, unit_of, unit_rates
from truco_lab.game.agent import Agent, agent_id, by_name, common_rules, data_of
from truco_lab.game.engine import Rules, require_rules
from truco_lab.game.tables import Tables, hand_places
from truco_lab.io.logs import hand_writer, read_hands

CHUNK_MATCHES = 2000
MOST_MATCHES, MOST_MATCHES_KEPT = 10**8, 200_000
MATCH_MEASURES = ("win_rate", "hands_per_match", "falta_share")


@dataclass(frozen=True, eq=False, repr=False)
class DuelResult:
    """Rates are the first agent's. Intervals are 95% deal intervals, with the duplicate pair as their unit."""

    names: tuple[str, str]
    data: str
    seed: int
    rules: Rules
    _log_id: str
    _matches: np.ndarray
    _finals: np.ndarray | None
    _log: Path | None = None
    notes: tuple[str, ...] = ()
    """A sentence for each fallback that an agent used."""

    @property
    def win_rate(self) -> float:
        return float(self.pair_wins().mean())

    @property
    def interval(self) -> tuple[float, float]:
        _, low, high = mean_share(self.pair_wins())
        return low, high

    @property
    def hands_per_match(self) -> float:
        return float(self._matches["hands"].mean())

    @property
    def falta_share(self) -> float:
        """The share of matches that an accepted falta envido ended."""
        return float(self._matches["by_falta"].mean())

    @property
    def summary(self) -> pd.DataFrame:
        """The win rate, the hands per match and the falta share, with intervals."""
        rows = {name: mean_estimate(values, unit_of(name)) for name, values in self.pair_results().items()}
        return pd.DataFrame(rows.values(), pd.Index(rows, name="measure"))

    @cached_property
    def matches(self) -> pd.DataFrame:
        m = self._matches
        numbers = {"match": m["number"], "pair": m["number"] // 2}
        outcome = {"winner": pd.Categorical.from_codes(m["winner"], self.names), "won": m["winner"] == 0}
        scores = {"score": m["score"][:, 0], "opponent_score": m["score"][:, 1]}
        return pd.DataFrame(numbers | outcome | scores | {"hands": m["hands"], "by_falta": m["by_falta"]})

    @cached_property
    def hands(self) -> pd.DataFrame:
        if self._finals is None and self._log:
            return read_hands(self._log, self.rules)
        return hand_log(self._matches, self.final_states(), self.names, self.rules, self._log_id)

    @cached_property
    def decisions(self) -> pd.DataFrame:
        return replay(self.hands)

    @cached_property
    def behaviour(self) -> pd.DataFrame:
        return behaviour(self.decisions, "player")

    @cached_property
    def differences(self) -> pd.DataFrame:
        """The win rate minus a half, and the first agent's rates minus the second's, with Holm-corrected p-values."""
        values = self.pair_differences()
        tests = [
            mean_test(v, Unit(-0.5, 0.5) if name == "win_rate" else SHARE.difference) for name, v in values.items()
        ]
        table = pd.DataFrame(tests, pd.Index(values, name="measure"))
        return table.assign(p_holm=holm(table["p"]), spread=[v.std() for v in values.values()])

    def pair_wins(self) -> np.ndarray:
        return self.pair_results()["win_rate"]

    def pair_differences(self) -> dict[str, np.ndarray]:
        first, second = self.pair_rates()
        return {"win_rate": self.pair_wins() - 0.5} | {
            name: first[name, "all"] - second[name, "all"] for name in PAPER_RATES
        }

    def pair_results(self) -> dict[str, np.ndarray]:
        m = self._matches
        by_match = {"win_rate": m["winner"] == 0, "hands_per_match": m["hands"], "falta_share": m["by_falta"]}
        return {name: (values[::2].astype(float) + values[1::2]) / 2 for name, values in by_match.items()}

    def pair_measures(self) -> list[dict[str, np.ndarray]]:
        """Each agent's results and behaviour by pair. A rate of one kind of deception is named after it."""
        results = self.pair_results()
        return [
            results | {"win_rate": won} | {m if kind == "all" else f"{kind}_{m}": v for (m, kind), v in rates.items()}
            for won, rates in zip((results["win_rate"], 1 - results["win_rate"]), self.pair_rates(), strict=True)
        ]

    def pair_rates(self) -> list[dict[tuple[str, str], np.ndarray]]:
        """Each agent's behaviour, by (measure, kind), as one linearised value a pair."""
        decisions, match, player = self.coded_decisions()
        fields = {name: np.ascontiguousarray(decisions[name]) for name in RATE_FIELDS}
        matches = np.full(len(self._matches) // 2, 2)
        owns = (player == 0, player == 1)
        return [unit_rates({name: v[own] for name, v in fields.items()}, match[own] // 2, matches) for own in owns]

    def coded_decisions(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Internal: the labelled decisions as records, with each one's match and player."""
        decisions = PAPER.decisions(self.final_states())
        match, _, mao = hand_places(self._matches)
        return decisions, match[decisions["hand_id"]], mao[decisions["hand_id"]] ^ seats_of(decisions)

    def final_states(self) -> np.ndarray:
        """Internal: the hands as the engine left them."""
        if self._finals is not None:
            return self._finals
        if self._log is None:
            raise ValueError(
                f"the hands of more than {MOST_MATCHES_KEPT:,} matches are kept only with log='hands.parquet'"
            )
        return check_log(self.hands).states

    def _sentences(self) -> list[str]:
        win, hands, falta = self.summary.to_numpy()
        return [
            f"{self.names[0]} won {win[0]:.1%} (95% deal interval {win[1]:.1%} to {win[2]:.1%}) "
            f"of {len(self._matches):,} duplicate matches against {self.names[1]}.",
            f"A match lasted {interval_text(hands[0], hands[1], hands[2], Unit(), 1)} hands, "
            f"and a falta decided {falta[0]:.1%} ({falta[1]:.1%} to {falta[2]:.1%}).",
            *self.notes,
            f"Data: {self.data}. Seed: {self.seed}.{self.rules.note}",
        ]

    def __repr__(self) -> str:
        return "\n".join(self._sentences())

    def _repr_html_(self) -> str:
        low, high = (400 * end for end in self.interval)
        bar = (
            '<svg width="400" height="22" role="img" style="display:block">'
            '<rect y="4" width="400" height="14" fill="#ddd"/>'
            f'<rect y="4" width="{400 * self.win_rate:.1f}" height="14" fill="#56b4e9"/>'
            f'<path d="M{low:.1f} 7v8m0-4H{high:.1f}m0-4v8" stroke="#000" fill="none"/>'
            '<path d="M200 0v22" stroke="#666" stroke-dasharray="2"/></svg>'
        )
        return as_typed(bar + "<br>".join(map(escape, self._sentences())))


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
    """Play many matches between two agents.

    Parameters
    ----------
    first, second : Agent
        The players. All rates are those of `first`.
    matches : int
        An even number, since matches come in duplicate pairs: the same deals, with the seats swapped.
    seed : int
        Decides the deals and all other chance. One seed gives the same deals to any two agents.
    n_jobs : int, optional
        The number of workers. It never changes the result.
    rules : Rules, optional
        By default, the rules that the agents learned under.
    log : path, optional
        A new Parquet or CSV file for the hands.
    progress : bool
        Show a progress bar.

    Returns
    -------
    DuelResult
        It has `win_rate`, its 95% deal `interval`, and the tables `hands`, `decisions` and `behaviour`.

    Examples
    --------
    >>> import truco_lab as tl
    >>> result = tl.duel(tl.ScriptedAgent(), tl.RandomAgent(), matches=200, seed=1)
    >>> low, high = result.interval
    >>> 0.5 < low < result.win_rate < high
    True
    """
    if log and Path(log).expanduser().exists():
        raise FileExistsError(f"{log} exists, and a duel would replace its hands; remove it or name another file")
    with ExitStack() as stack:
        write = stack.enter_context(hand_writer(log, must_be_new=True)) if log else None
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
    """Play a duel between every two agents, all on the same deals.

    Parameters
    ----------
    agents : list or dict of Agent
        The keys of a dict are their names.
    matches, seed, n_jobs, rules, progress
        As in `duel`.

    Returns
    -------
    Tournament
        Its `table` has each agent's win rate and Elo rating, with deal intervals. It also has `pairings` and `duels`.
        An Elo rating is the agent's mean difference from all the others.

    Examples
    --------
    >>> import truco_lab as tl
    >>> agents = [tl.RandomAgent(), tl.ScriptedAgent(), tl.SearchAgent()]
    >>> tl.round_robin(agents, matches=200, seed=1).table.index[-1]
    'random'
    """
    return Tournament(_play(by_name(agents), matches, seed, n_jobs, rules, progress))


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
    require_matches(matches)
    rules = rules or common_rules(agents.values())
    require_rules(rules)
    ids = {name: agent_id(agent) for name, agent in agents.items()}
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
    _note_contest(agents.values(), matches, rules)
    built = {name: [f"{name}: {sentence}" for sentence in agent.notes] for name, agent in agents.items()}
    path = Path(log).expanduser().resolve() if log else None
    played = run_jobs(jobs, n_jobs, "matches", progress)
    results = []
    for names in pairings:
        log_id = run_id("duel", seed, str(rules), [(name, ids[name]) for name in names])
        outcomes = []
        kept = []
        fallbacks = [Notes(), Notes()]
        for outcome, finals, of_players in islice(played, len(chunks)):
            fallbacks = [earlier + new for earlier, new in zip(fallbacks, of_players, strict=True)]
            outcomes.append(outcome)
            if keep:
                kept.append(finals)
            if write:
                write(hand_log(outcome, finals, names, rules, log_id))
        states = join(*kept) if keep else None
        notes = [*built[names[0]], *built[names[1]]]
        note("fallbacks", *notes)
        for name, fell_back in zip(names, fallbacks, strict=True):
            note("fallbacks", *(f"{name} sometimes {reason}." for reason, _ in fell_back))
            notes += [f"In {counted(n, 'decision')} of {word}, {name} {why}." for (why, word), n in fell_back.items()]
        results.append(DuelResult(names, data[names], seed, rules, log_id, join(*outcomes), states, path, tuple(notes)))
    next(played, None)  # lets the workers and the bar finish
    return results


def require_matches(matches: int, name: str = "matches") -> None:
    require_count(name, matches, least=2, most=MOST_MATCHES)
    if matches % 2:
        raise ValueError(f"{name} come in duplicate pairs, so their number must be even, not {matches}")


def _note_contest(agents: Iterable[Agent], matches: int, rules: Rules) -> None:
    note("rules", rules)
    note("matches", matches)
    for agent in agents:
        note("agents", agent.description)
        note("data", *agent.data.split("; ") if agent.data else ())
        agent.note_cases()


def _chunk(
    agents: tuple[Agent, Agent], numbers: range, seed: int, rules: Rules, keep: bool
) -> tuple[np.ndarray, np.ndarray, list[Notes]]:
    """Play the matches in step, each agent answering all the questions that wait for it at once."""
    count = PAPER.counter_changes if any(agent.uses_counters for agent in agents) else None
    tables = Tables(numbers, derive(seed, "deals"), rules, paired=True, count=count)
    rngs = [generator(seed, "player", player, numbers.start) for player in range(2)]
    fallbacks = [Notes(), Notes()]
    for player, waiting in tables.turns():
        agent = agents[player]
        with noting(fallbacks[player]):
            tables.step(waiting, agent.checked_answer(tables.views(waiting, agent.uses_counters), rngs[player]))
    return tables.matches, tables.finals() if keep else tables.states[:0].copy(), fallbacks


@dataclass(frozen=True, eq=False, repr=False)
class Tournament:
    """The `duels` of a round robin."""

    duels: Sequence[DuelResult]

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(name for result in self.duels for name in result.names))

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row per agent: its win rate against all the others and its Elo rating, with deal intervals."""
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
        about = f"Data: {self.data}. Seed: {first.seed}.{first.rules.note}"
        return f"{len(first.matches):,} duplicate matches a pairing. 95% deal intervals. {about}"

    def _about(self) -> list[str]:
        return [*dict.fromkeys(sentence for result in self.duels for sentence in result.notes), self.caption]

    def __repr__(self) -> str:
        return "\n".join([self.table.round(3).to_string(), *self._about()])

    def _repr_html_(self) -> str:
        return as_typed(f"{self.table.round(3).to_html()}<p>{'<br>'.join(map(escape, self._about()))}</p>")


def _elo(pair_wins: np.ndarray) -> np.ndarray:
    """The Elo gap that a win rate implies, linearised over pairs. An agent's rating is its mean gap to the field."""
    rate = (pair_wins.sum() + 0.25) / (len(pair_wins) + 0.5)  # half a match each way keeps a whitewash finite
    return 400 / np.log(10) * (np.log(rate / (1 - rate)) + (pair_wins - pair_wins.mean()) / (rate * (1 - rate)))
