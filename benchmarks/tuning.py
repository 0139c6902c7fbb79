"""Improve the settings of `tuned`, on seeds from 1000 up, which no reported figure uses.

A duel is too noisy to judge one weight. So each round plays out every legal answer to many positions, on the same
deals, and then changes one setting at a time for as long as the answers that it picks are worth more.
`search` and `foresight` are kept out of it.
"""

from dataclasses import replace
from functools import lru_cache
from unittest.mock import patch

import numpy as np
from joblib import Parallel, delayed

import truco_lab as tl
from truco_lab.cbr import similarity as attributes
from truco_lab.cbr.retrieval import defaults_and_eligible
from truco_lab.game import engine
from truco_lab.game.cards import random_deals
from truco_lab.game.questions import SCENARIOS, by_key
from truco_lab.game.views import VIEW, views_of
from truco_lab.selfplay.playouts import Course, play_out, respond, values_by_seat, worth_of
from truco_lab.yardsticks.case_agents import SETTINGS

ROUNDS, SWEEPS, POSITIONS = 2, 2, 80_000
HANDS = [("cfr", 50_000), ("PVCNPS", 20_000), ("NPS", 15_000), ("PVS", 15_000), ("scripted", 20_000)]
LEAST_GAIN = 1.2  # standard errors
CANDIDATES = {
    "envido": ["p", "envido", "envido_calls", "lacking", "opponent_lacking"],
    "truco": ["solved_p", "p", "truco_level", "winner_1", "lacking", "opponent_lacking"],
    "card/0": ["solved_card", "solved_p", "left_1", "left_2", "envido", "envido_calls", "opponent_lacking"],
    "card": ["solved_card", "left_1", "left_2", "to_beat", "rank_1", "winner_1"],
}


def valued_positions(agent, opponent, hands, seed):
    """Views, and for each answer the chance of winning the match after it."""
    rng, rules = np.random.default_rng(seed), tl.Rules()
    scores = tl.duel(agent, opponent, 200, seed=seed).hands[["mao_score", "pe_score"]].to_numpy()
    states = engine.new_states(random_deals(hands, seed), rng.choice(scores, hands), rules)
    course = Course(play_out(states, np.arange(hands) % 2, agent, opponent, rng))
    met = course.states[course.states["to_act"] == course.hands % 2]
    eligible = defaults_and_eligible(views := views_of(met))[1]
    rows, answers = np.nonzero(eligible[:, None] >> np.arange(len(tl.Answer)) & 1)
    branches, seats = met.take(rows), met["to_act"][rows]
    respond(branches, np.arange(len(rows)), answers)
    finals = play_out(branches, seats, agent, opponent, rng)
    values = np.zeros((len(views), len(tl.Answer)), np.float32)
    values[rows, answers] = worth_of(finals, seats, values_by_seat(rules.target))
    return views[eligible != 0], values[eligible != 0]


def neighbours_of(setting, name):
    if name == "min_cases":
        return [replace(setting, min_cases=max(round(setting.min_cases * factor), 1)) for factor in (0.6, 1.6)]
    if name == "boldness":
        return [replace(setting, boldness=round(setting.boldness + step, 2)) for step in (-0.04, 0.04, 0.1)]
    if name in ("per_win", "per_point"):
        value = getattr(setting, name)
        return [replace(setting, **{name: other}) for other in ((0, value / 2, value * 2) if value else (0.2, 2))]
    weight = setting.weights.get(name, 0)
    others = (0, weight / 2, weight * 2) if weight else (0.5, 2)
    changed = [{**setting.weights, name: other} for other in others]
    return [replace(setting, weights=weights) for weights in changed if any(weights.values())]


def improved(setting, candidates, base, views, values):
    def worths(setting):
        return values[np.arange(len(views)), setting.agent(base).answer(views, None)]

    with patch.dict(attributes.DERIVED, {name: remembered(derive) for name, derive in attributes.DERIVED.items()}):
        best = worths(setting)
        for name in ("boldness", "min_cases", "per_win", "per_point", *candidates) * SWEEPS:
            for other in neighbours_of(setting, name):
                gains = (found := worths(other)) - best
                if gains.mean() > LEAST_GAIN * gains.std() / np.sqrt(len(gains)):
                    setting, best = other, found
    return setting


def remembered(function):
    """The search asks for the solver's values of the same views again and again."""
    of_bytes = lru_cache(64)(lambda held: function(np.frombuffer(held, VIEW).copy()))
    return lambda views: of_bytes(views.tobytes())


if __name__ == "__main__":
    data, settings = tl.load_data(), dict(SETTINGS)
    people = tl.CaseBase(data.hands)
    base = people + tl.CaseBase(data.learning)
    opponents = {"cfr": tl.CFRAgent(), "scripted": tl.ScriptedAgent()}
    opponents |= {policy: tl.CBRAgent(people, policy, seed=1000) for policy in ("PVCNPS", "NPS", "PVS")}
    parallel = Parallel(-1, max_nbytes=None)
    key_of = by_key({key: key for key in settings}, None, SCENARIOS, "scenario")
    for seed in range(2000, 2000 + 10 * ROUNDS, 10):
        agents = {key: setting.agent(base) for key, setting in settings.items()}
        agent = tl.MixedAgent(agents["card"], agents)
        found = parallel(
            delayed(valued_positions)(agent, opponents[name], hands, seed + n) for n, (name, hands) in enumerate(HANDS)
        )
        views, values = np.concatenate([v for v, _ in found], dtype=VIEW), np.concatenate([v for _, v in found])
        searches = []
        for key, setting in settings.items():
            scenarios = [scenario for scenario in SCENARIOS if key_of[scenario] == key]
            own = np.random.default_rng(seed).permutation(np.flatnonzero(np.isin(views["scenario"], scenarios)))
            own, cases = own[:POSITIONS], base[np.isin(base.records["scenario"], scenarios)]
            candidates = next(names for family, names in CANDIDATES.items() if key.startswith(family))
            searches.append(delayed(improved)(setting, candidates, cases, views[own], values[own]))
        settings = dict(zip(settings, parallel(searches), strict=True))
        print(*(f'"{key}": {setting},' for key, setting in settings.items()), sep="\n")
        agents = {key: setting.agent(base) for key, setting in settings.items()}
        agent = tl.MixedAgent(agents["card"], agents)
        rates = {name: tl.duel(agent, other, 2000, seed=seed + 9).win_rate for name, other in opponents.items()}
        print(f"After the round with seed {seed}: {rates}\n", flush=True)
