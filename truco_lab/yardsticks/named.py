"""Agents by name, for the command line."""

from collections.abc import Callable
from functools import partial

from truco_lab.cbr.agent import CBRAgent
from truco_lab.cbr.casebase import CaseBase
from truco_lab.cbr.reuse import POLICIES
from truco_lab.game.agent import Agent
from truco_lab.players.simple import RandomAgent, ScriptedAgent
from truco_lab.support.checks import look_up
from truco_lab.yardsticks.cfr import CFRAgent
from truco_lab.yardsticks.foresight import ForesightAgent
from truco_lab.yardsticks.sartre import SartreAgent
from truco_lab.yardsticks.search import SearchAgent


def agent_named(name: str, base: Callable[[], CaseBase], seed: int) -> Agent:
    """`base` is called only for an agent that needs cases."""

    def with_cases(kind: Callable[..., Agent], *arguments: str) -> Agent:
        return kind(base(), *arguments, seed=seed)

    makers: dict[str, Callable[[], Agent]] = {policy: partial(with_cases, CBRAgent, policy) for policy in POLICIES}
    makers |= {"random": partial(RandomAgent, seed=seed), "scripted": partial(ScriptedAgent, seed=seed)}
    makers |= {"sartre": partial(with_cases, SartreAgent), "foresight": partial(with_cases, ForesightAgent)}
    makers |= {"search": partial(SearchAgent, seed=seed), "cfr": CFRAgent}  # one training serves every seed
    return look_up("agent", name, makers)()
