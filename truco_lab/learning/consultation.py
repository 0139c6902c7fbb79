"""A decision that the expert may be asked about, and the triggers that decide whether he is."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeAlias

import numpy as np

from truco_lab.cbr.similarity import Similarity
from truco_lab.game.cards import NAMES
from truco_lab.game.questions import ANSWER_WORDS, QUESTION_WORDS, Answer, answers_in
from truco_lab.records.deception import Labelling
from truco_lab.support.records import join
from truco_lab.support.seeds import generator

COVERED_AT = 0.98


class Memory:
    """The LEARNING cases so far, each with the deception counters that its match had for its family of bet."""

    def __init__(self, similarity: Similarity) -> None:
        self._similarity = similarity
        self._by_scenario: dict[int, dict[bytes, np.ndarray]] = defaultdict(dict)

    def add(self, case: np.ndarray, counters: np.ndarray) -> None:
        known, key = self._by_scenario[case["scenario"][0]], counters.tobytes()
        known[key] = join(known[key], case) if key in known else case

    def covers(self, view: np.void, counters: np.ndarray) -> bool:
        """Whether any case reaches 0.98, with each counter as one more attribute compared by equality."""
        known = self._by_scenario[view["scenario"]]
        weight = sum(term.weight for term in self._similarity.terms(view["scenario"]))
        allowance = (1 - COVERED_AT) * (weight + counters.size) + 1e-9  # distances are far coarser than this margin
        # Unless the weights are large, one unequal counter is already too many.
        for key in known if allowance >= 1 else known.keys() & {counters.tobytes()}:
            unequal = np.count_nonzero(np.frombuffer(key, counters.dtype) != counters.ravel())
            if weight * (1 - self._similarity.between(view, known[key]).max()) + unequal <= allowance:
                return True
        return False


@dataclass(frozen=True, eq=False)
class Consultation:
    """What a trigger and an expert are shown. It holds only what the learner may know."""

    views: np.ndarray = field(repr=False)
    """The decision as a batch of one view, as agents take it."""
    proposal: str
    counters: np.ndarray = field(repr=False)
    """The match's counters for this family of bet: bluff, slow play and fishing, by the four things counted."""
    _memory: Memory = field(repr=False)
    _labelling: Labelling = field(repr=False)
    _stream: tuple[int, ...] = field(repr=False)

    @property
    def view(self) -> np.void:
        return self.views[0]

    @property
    def question(self) -> str:
        return QUESTION_WORDS[self.view["question"]]

    @property
    def legal(self) -> tuple[str, ...]:
        return tuple(ANSWER_WORDS[answer] for answer in answers_in(int(self.view["legal"])))

    @property
    def cards(self) -> dict[str, str]:
        """The learner's dealt cards, under the answers that play them."""
        return {place: NAMES[self.view[f"{place}_card"]] for place in ("high", "middle", "low")}

    @cached_property
    def p(self) -> float:
        return float(self._labelling.chances(self.views)[0])

    @property
    def is_weak(self) -> bool:
        return self.p < self._labelling.weak

    @property
    def is_strong(self) -> bool:
        return self.p > self._labelling.strong

    @cached_property
    def is_covered(self) -> bool:
        return self._memory.covers(self.view, self.counters)

    @cached_property
    def rng(self) -> np.random.Generator:
        """This decision's own stream of chance."""
        return generator(*self._stream)

    def resolve(self, answer: object) -> int:
        """The legal `Answer` that a word, a card, an `Answer` or None (keep the proposal) stands for."""
        if isinstance(answer, int | np.integer) and not isinstance(answer, bool) and 0 <= answer < len(Answer):
            answer = ANSWER_WORDS[answer]
        word = self.proposal if answer is None else str(answer).strip().lower()
        word = {card: place for place, card in self.cards.items()}.get(word, word)
        if word not in self.legal:
            raise ValueError(
                f"the expert answered {answer!r} to {self.question}; legal: {', '.join(self.legal)}, or None"
            )
        return ANSWER_WORDS.index(word)


Trigger: TypeAlias = Callable[[Consultation], bool]


def opportunity(consultation: Consultation) -> bool:
    """The hand is weak enough to bluff, or strong enough to play slowly."""
    return consultation.is_weak or consultation.is_strong


def no_coverage(consultation: Consultation) -> bool:
    """LEARNING has no case like this one yet."""
    return not consultation.is_covered


def paper_trigger(consultation: Consultation) -> bool:
    return opportunity(consultation) and no_coverage(consultation)


@dataclass(frozen=True)
class AtRandom:
    """The control: consult on a `rate` of all decisions, whatever they are."""

    rate: float

    def __post_init__(self) -> None:
        if not 0 <= self.rate <= 1:
            raise ValueError(f"rate is a share from 0 to 1, not {self.rate}")

    def __call__(self, consultation: Consultation) -> bool:
        return consultation.rng.random() < self.rate
