"""Agents by name, for the command line."""

from collections.abc import Callable
from functools import cache, partial

from truco_lab._util.checks import look_up
from truco_lab.cbr.agent import CBRAgent
from truco_lab.cbr.casebase import CaseBase
from truco_lab.cbr.reuse import POLICIES
from truco_lab.extras.balanced import BalancedAgent
from truco_lab.extras.cfr import CFRAgent
from truco_lab.extras.exploiter import Exploiter
from truco_lab.extras.foresight import ForesightAgent
from truco_lab.extras.sartre import SartreAgent
from truco_lab.extras.search import SearchAgent
from truco_lab.extras.tuned import TunedAgent
from truco_lab.game.agent import Agent
from truco_lab.game.players import RandomAgent, ScriptedAgent
from truco_lab.paper.data import Dataset


def agents_named(names: tuple[str, str], data: Dataset, seed: int) -> list[Agent]:
    """The data are read only for an agent that needs cases. An exploiter is trained against the other agent."""
    base = cache(lambda: CaseBase(data.hands))

    def tuned() -> Agent:
        return TunedAgent(base() if data.learning is None else base() + CaseBase(data.learning), seed=seed)

    def with_cases(kind: Callable[..., Agent], *arguments: str) -> Agent:
        return kind(base(), *arguments, seed=seed)

    makers: dict[str, Callable[[], Agent] | None] = {
        policy: partial(with_cases, CBRAgent, policy) for policy in POLICIES
    }
    makers |= {"random": RandomAgent, "scripted": ScriptedAgent, "search": SearchAgent}
    makers |= {"sartre": partial(with_cases, SartreAgent), "foresight": partial(with_cases, ForesightAgent)}
    makers |= {"tuned": tuned, "exploiter": None}
    makers |= {"cfr": CFRAgent, "balanced": BalancedAgent}  # one training serves every seed
    chosen = [look_up("agent", name, makers) for name in names]
    first, second = (make() if make else None for make in chosen)
    if not (victim := first or second):
        raise ValueError("an exploiter needs a fixed agent to exploit")
    return [agent or Exploiter.train(victim, seed=seed) for agent in (first, second)]
