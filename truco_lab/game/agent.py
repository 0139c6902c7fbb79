"""What every agent is."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from itertools import count
from typing import Any, Self

import numpy as np

from truco_lab._util.arrays import join
from truco_lab._util.checks import require_type
from truco_lab._util.compiled import Record, compiled
from truco_lab._util.notes import note
from truco_lab._util.prose import settings_in_prose
from truco_lab._util.settings import digest
from truco_lab._util.workers import JOB_STREAMS, generator
from truco_lab.game import engine
from truco_lab.game.engine import STANDARD, Rules
from truco_lab.game.hand import Hand
from truco_lab.game.questions import (
    ACTION_WORDS,
    ANSWER_WORDS,
    CARD_PLAYS,
    QUESTION_WORDS,
    Answer,
    Question,
    answers_in,
    bit,
    most_passive,
)
from truco_lab.game.views import VIEW, views_for, views_of, with_counters

UNDECIDED = -1
_ID_START = "agent3-"


class Agent(ABC):
    """Subclass it and write `answer`. An agent gets views alone, so it cannot see the opponent's cards."""

    seed: int = 0

    @abstractmethod
    def answer(self, views: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A legal `Answer` for each of the `views`, a structured array. Draw all chance from `rng`."""

    def prepare(self) -> None:  # noqa: B027
        """Any slow set-up. It runs once, before the first answer and before copies go to the workers."""

    def prepare_once(self) -> None:
        if "_is_prepared" not in self.__dict__:
            self.prepare()
            vars(self)["_is_prepared"] = True

    @cached_property  # unlike a property, it lets a subclass set self.name
    def name(self) -> str:
        return type(self).__name__

    @cached_property
    def uses_counters(self) -> bool:
        """Set it to True, and views also hold the 24 counters of the match so far."""
        return False

    @property
    def data(self) -> str | None:
        """Where the agent's cases come from, if it has any."""
        return None

    @property
    def rules(self) -> Rules | None:
        """The rules that the agent learned under, if it learned."""
        return None

    @property
    def notes(self) -> list[str]:
        """A sentence for each fallback in how the agent was built. Results repeat them."""
        return []

    @cached_property
    def description(self) -> str:
        """Internal: its name and chosen arguments, for a paragraph on methods."""
        chosen = [words for words in settings_in_prose(self) if words.removeprefix("policy ") not in self.name]
        return f"{self.name} ({'; '.join(chosen)})" if chosen else self.name

    def note_cases(self) -> None:
        """Internal: note which cases it has, so that an experiment can tell whether they were resampled."""
        if self.data:
            note("cases", f"{self.name}|{self.data}")

    def choose(self, hand: Hand) -> str:
        """The action word, such as "truco" or "3e", for the player to act in `hand`."""
        require_type("hand", hand, Hand, "a Hand (other positions go to answer)")
        *_, (_, _, action) = self.deliberate(hand)
        return action

    def deliberate(
        self, hand: Hand, rng: np.random.Generator | None = None, counters: np.ndarray | None = None
    ) -> Iterator[tuple[np.ndarray, int, str]]:
        """Internal: the view, the answer and the action word at each question, until an answer is an action."""
        states = hand.state()
        views = hand.view
        while True:
            if counters is not None:
                views = with_counters(views, counters[None])
            views = views_for(views, self.uses_counters)
            answer = int(self.checked_answer(join(views), rng or self._rng)[0])
            if answer != Answer.PASS:
                yield views, answer, ACTION_WORDS[engine.action_for(states[0], answer)]
                return
            yield views, answer, "pass"
            engine.respond(states[0], answer)
            views = views_of(states)

    def checked_answer(self, views: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """`answer`, refusing anything but one legal answer a view."""
        self.prepare_once()
        if self.uses_counters or views.dtype is not VIEW:
            views = views_for(views, self.uses_counters)
        legal = views["legal"].copy()
        answers = np.asarray(self.answer(views, rng))
        if answers.shape != legal.shape or answers.dtype.kind not in "iu":
            raise ValueError(f"{self.name} must return one Answer for each of {len(legal)} views, not {answers!r}")
        answers = answers.astype(np.int64)
        if (wrong := _first_illegal(legal, answers)) >= 0:
            given = ANSWER_WORDS[answers[wrong]] if 0 <= answers[wrong] < len(Answer) else answers[wrong]
            words = ", ".join(ANSWER_WORDS[answer] for answer in answers_in(legal[wrong]))
            raise ValueError(f"{self.name} answered {given}, but the legal answers are {words}")
        return answers

    @property
    def _rng(self) -> np.random.Generator:
        """What `choose` draws from. It goes on from call to call, but starts anew in each job of an experiment."""
        if (streams := JOB_STREAMS.get(None)) is None:
            return self._own_rng
        if id(self) not in streams:
            streams[id(self)] = self, generator(self.seed, "choose")
        return streams[id(self)][1]

    @cached_property
    def _own_rng(self) -> np.random.Generator:
        return generator(self.seed, "choose")

    def get_params(self, deep: bool = False) -> dict[str, Any]:
        """The constructor's arguments, as scikit-learn's `clone` wants them."""
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def __sklearn_clone__(self) -> Self:
        return type(self)(**self.get_params())


def agent_id(agent: Agent) -> str:
    """A short text for what decides an agent's play: its class, its cases, and the arguments that it keeps by name."""
    return _ID_START + digest(agent)[:16]


def is_comparable_id(text: object) -> bool:
    """Earlier releases made their ids in other ways, so those identify no agent."""
    return str(text).startswith(_ID_START)


def logged_name(agent: Agent) -> str:
    """What a log of people's matches calls an agent: its name, with any expert who taught it."""
    sources = (agent.data or "").replace("; ", " + ").split(" + ")
    experts = dict.fromkeys(source for source in sources if source.startswith("expert"))
    return " + ".join([agent.name, *experts])


def note_fallbacks(views: np.ndarray, reason: str) -> None:
    """A duel says how many of an agent's decisions had this `reason` to fall back, by question."""
    for question, times in enumerate(np.bincount(views["question"]).tolist()):
        if times:
            note(reason, QUESTION_WORDS[question], times=times)


def require_agent(agent: object) -> None:
    if not isinstance(agent, Agent):
        raise TypeError(f"{agent!r} is not an agent: pass an instance of a subclass of Agent")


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


def common_rules(agents: Iterable[Agent], otherwise: Rules = STANDARD) -> Rules:
    learned = list(dict.fromkeys(agent.rules for agent in agents if agent.rules))
    if len(learned) > 1:
        raise ValueError(
            f"the agents learned under different rules ({learned[0]}; {learned[1]}); pass rules= to choose"
        )
    return learned[0] if learned else otherwise


def require_same_rules(agents: Iterable[object], rules: Rules, way_on: str) -> None:
    for agent in agents:
        if isinstance(agent, Agent) and agent.rules not in (None, rules):
            raise ValueError(f"{agent.name} learned under different rules ({agent.rules}) than {rules}; {way_on}")


def data_of(agents: Iterable[Agent]) -> str:
    sources = (source for agent in agents if agent.data for source in agent.data.split("; "))
    return "; ".join(dict.fromkeys(sources)) or "none, since no agent uses cases"


@compiled
def _first_illegal(legal: np.ndarray, answers: np.ndarray) -> int:
    for i, answer in enumerate(answers):
        if not (0 <= answer <= Answer.HIGH and legal[i] & bit(answer)):
            return i
    return -1


@compiled
def routine_answer(v: Record) -> int:
    """What goes without saying, or UNDECIDED: sing flor, show only a winning value, play the last card."""
    if v.legal & bit(Answer.FLOR):
        return Answer.FLOR.value
    if v.question == Question.FLOR_REPLY:
        return Answer.ACCEPT.value if v.envido > 30 else Answer.REFUSE.value  # flors run from 20 to 38
    if v.question == Question.SHOWDOWN:
        return Answer.SHOW.value if v.envido > v.opponent_envido else Answer.HIDE.value
    if v.question == Question.CARD and v.table >= 4:
        return most_passive(v.legal & CARD_PLAYS)
    return UNDECIDED


@compiled
def routine_answers(views: np.ndarray) -> np.ndarray:
    answers = np.empty(len(views), np.int64)
    for i, v in enumerate(views):
        answers[i] = routine_answer(v)
    return answers
