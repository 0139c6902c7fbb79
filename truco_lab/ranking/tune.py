"""The best of some candidates for each part of the game.

1. Every candidate is scored on one half of the judged matches, and each part takes its best.
2. The gain over the reference is measured on the other half, which took no part in the choice.
3. The result and the reference play against `balanced`, and against each other.
"""

import logging
from collections.abc import Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from truco_lab._util.checks import one_of, require_count
from truco_lab._util.workers import derive, one_thread
from truco_lab.cbr.agent import CBRAgent
from truco_lab.cbr.casebase import CaseBase, require_base
from truco_lab.cbr.clustering import VOTED, require_schemes, shortest_keys
from truco_lab.cbr.mixed import MixedAgent
from truco_lab.experiments.duels import require_matches, round_robin
from truco_lab.game.agent import Agent
from truco_lab.ranking.entries import require_named
from truco_lab.ranking.gains import FOLDS, Entry, Gains, all_gains, part_name
from truco_lab.ranking.judged import judged_positions
from truco_lab.ranking.tuning import Tuning
from truco_lab.selfplay.balanced import BalancedAgent

logger = logging.getLogger("truco_lab")
_CHOOSING, _HELD_OUT = 0, 1


def tune(
    base: CaseBase,
    candidates: Mapping[Hashable, Any],
    by: str | None = "scenario",
    *,
    reference: Hashable = None,
    matches: int = 10_000,
    duel_matches: int = 4000,
    rounds: int = 50,
    seed: int = 0,
    n_jobs: int | None = None,
    progress: bool = True,
) -> Tuning:
    """Choose the best agent or scheme for each part of the game by its score, and confirm the result by play.

    Parameters
    ----------
    base : CaseBase
        The cases that schemes are fitted on. It also gives the rules.
    candidates : dict
        By name, all agents or all schemes. A scheme for a part of the game competes only there.
    by : str or None
        The parts that choose for themselves: each "scenario", "question" or "family". With None, the whole game does.
    reference : optional
        The name of the candidate to improve on, by default the first. It wins any tie.
    matches : int
        How many matches of `balanced` give the positions, as in `score_schemes`. Half choose, and half measure.
    duel_matches : int
        The length of each of the three duels.
    rounds : int
        The self-play of a scheme's `RevisedAgent`, before the duels.
    seed : int
        Decides the positions, the clusters of schemes, and the deals.
    n_jobs : int, optional
        The number of workers. It never changes the result.
    progress : bool
        Show progress bars.

    Returns
    -------
    Tuning
        `best` is an agent, or a dict of schemes. It also has the tables `table`, `choices` and `scores`, the number
        of `tries`, any `failures`, `plot()`, `to_latex()` and `methods()`.

    Examples
    --------
    >>> import truco_lab as tl
    >>> base = tl.CaseBase(tl.simulate_hands(10))
    >>> agents = {"random": tl.RandomAgent(), "scripted": tl.ScriptedAgent()}
    >>> found = tl.tune(base, agents, by=None, matches=400, duel_matches=100)
    >>> found.choices.candidate.tolist(), found.best.name
    (['scripted'], 'scripted')
    """
    require_base(base)
    require_named(candidates)
    require_count("the number of candidates", len(candidates), least=2)
    require_count("matches", matches, least=2 * FOLDS, most=100_000)
    require_matches(duel_matches, "duel_matches")
    require_count("rounds", rounds)
    by = None if by is None else one_of("part", by, ("scenario", "question", "family"))
    entries = _entries(base, candidates, reference, seed)
    names = list(entries)
    first = entries[names[0]]
    judged = partial(judged_positions, "scores", base.rules, matches, seed, progress)
    played = frozenset().union(*(entry.covers for entry in entries.values()))
    parts = _parts(played, by)

    def gains_of_default(entry: Entry, half: int) -> Gains:
        """Where a scheme has nothing, its revised agent leaves the play to PVCNPS."""
        return Entry(CBRAgent(base, "PVCNPS", seed=seed), False, played - entry.covers).gains(judged(), seed, half)

    def held_out(entry: Entry) -> dict[str, np.ndarray]:
        own = entry.gains(judged(), seed, _HELD_OUT)
        left = gains_of_default(entry, _HELD_OUT)
        return {part: own.in_scenarios(inside) + left.in_scenarios(inside) for part, inside in parts.items()}

    found = all_gains(entries, judged, n_jobs, progress, seed=seed, half=_CHOOSING)
    scores, failures, notes = _by_scenario(names, found)
    scores[0] = np.fmax(scores[0], _means(gains_of_default(first, _CHOOSING)))
    gains = _gains_by_part(scores, parts)
    winners = dict(zip(parts, np.nanargmax(gains, axis=0).tolist(), strict=True))  # a tie goes to the first
    best = _joined(list(entries.values()), winners, parts, base, seed)

    with one_thread():
        of_best, of_reference = held_out(best), held_out(first)

    rival = _player(first, rounds, progress)
    player = rival if best is first else _player(best, rounds, progress)
    agents = {"best": player, "reference": rival, "balanced": BalancedAgent(rules=base.rules, progress=progress)}
    contest = round_robin(
        agents, duel_matches, seed=derive(seed, "tune"), n_jobs=n_jobs, rules=base.rules, progress=progress
    )
    return Tuning(
        best=_by_key(best) if best.is_scheme else best.agent,
        failures=failures,
        seed=seed,
        _base=base,
        _entries=entries,
        _winners=winners,
        _choosing=gains,
        _gained={part: of_best[part] - of_reference[part] for part in parts},
        _duels=list(contest.duels),
        _matches=matches,
        _rounds=rounds,
        _entry_notes=[f"{names[place]}: {text}" for place in sorted({0, *winners.values()}) for text in notes[place]],
    )


def _entries(base: CaseBase, candidates: Mapping, reference: Hashable, seed: int) -> dict[Hashable, Entry]:
    """The reference comes first."""
    entries = {name: Entry.of(given, base, seed) for name, given in candidates.items()}
    if len({entry.is_scheme for entry in entries.values()}) > 1:
        raise TypeError("the candidates must be all agents or all schemes; VotedAgent(base, scheme) is an agent")
    if reference is None:
        return entries
    if reference not in entries:
        raise ValueError(f"the reference must be one of the candidates; they are {', '.join(map(str, entries))}")
    return {reference: entries[reference]} | entries


def _parts(scenarios: Collection[int], by: str | None) -> dict[str, list[int]]:
    parts: dict[str, list[int]] = {}
    for scenario in sorted(scenarios):
        parts.setdefault(part_name(scenario, by), []).append(scenario)
    return parts


def _by_scenario(
    names: list[Hashable], found: Iterable[Gains | Exception]
) -> tuple[np.ndarray, dict[Hashable, str], list[list[str]]]:
    """The scores by candidate and scenario, with NaN where it does not play. Also the errors, and each one's notes."""
    scores = np.full((len(names), len(VOTED)), np.nan)
    failures, notes = {}, []
    for place, gains in enumerate(found):
        if not isinstance(gains, Exception):
            scores[place] = _means(gains)
        elif place == 0:
            raise gains
        else:
            logger.warning("%s failed, and is left out: %r", names[place], gains)
            failures[names[place]] = repr(gains)
        notes.append(getattr(gains, "notes", []))
    return scores, failures, notes


def _means(gains: Gains) -> np.ndarray:
    return pd.Series(gains.by_match.mean(axis=1), gains.parts["number"]).reindex(VOTED).to_numpy()


def _gains_by_part(scores: np.ndarray, parts: Mapping[str, list[int]]) -> np.ndarray:
    """By candidate and part: its score minus the reference's, in the scenarios that it plays there."""
    differences = pd.DataFrame(scores - scores[0], columns=VOTED)
    return np.column_stack([differences[own].sum(axis="columns", min_count=1) for own in parts.values()])


@dataclass(frozen=True, eq=False)
class Best(MixedAgent):
    name = "best"


def _joined(
    entries: list[Entry], winners: Mapping[str, int], parts: Mapping[str, list[int]], base: CaseBase, seed: int
) -> Entry:
    """One entry that plays as the winner of each part, and elsewhere as the reference."""
    reference = entries[0]
    chosen = {part: entries[place] for part, place in winners.items() if place}
    if not chosen:
        return reference
    if reference.is_scheme:
        schemes = require_schemes(reference.agent.index)
        for part, entry in chosen.items():
            schemes |= {s: own for s, own in require_schemes(entry.agent.index).items() if s in parts[part]}
        return Entry.of({part_name(scenario, "scenario"): own for scenario, own in schemes.items()}, base, seed)
    if len(parts) == 1:
        return next(iter(chosen.values()))
    return Entry(Best(reference.agent, {part: entry.agent for part, entry in chosen.items()}), is_scheme=False)


def _by_key(entry: Entry) -> dict[str, Any]:
    """Its schemes, each under the shortest keys that name its scenarios."""
    schemes = require_schemes(entry.agent.index)
    scenarios_of: dict[tuple[int, ...], list[int]] = {}
    for scenario, scheme in schemes.items():
        made_of = tuple(id(getattr(scheme, field.name)) for field in fields(scheme))  # equal looks may hide a setting
        scenarios_of.setdefault(made_of, []).append(scenario)
    return {key: schemes[own[0]] for own in scenarios_of.values() for key in shortest_keys(own)}


def _player(entry: Entry, rounds: int, progress: bool) -> Agent:
    return replace(entry.agent, rounds=rounds, progress=progress) if entry.is_scheme else entry.agent
