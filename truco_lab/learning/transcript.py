"""A learning journal: both players' answers, hand by hand, and the proposal wherever the expert was asked.

A resumed run follows these instead of the agents, so it survives a change in how they would play.
"""

import logging
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from truco_lab._util.checks import PathLike, require_count
from truco_lab._util.workers import derive
from truco_lab.game.engine import Rules
from truco_lab.game.questions import ANSWER_WORDS, QUESTION_WORDS
from truco_lab.game.tables import Tables
from truco_lab.io.journal import Journal, field_of, place_of

logger = logging.getLogger("truco_lab")
LEARNER, OPPONENT = 0, 1
NOT_REVIEWED = -1
_ONLY_TABLE = np.zeros(1, np.int64)


def learning_tables(numbers: range, seed: int, rules: Rules, **options: Any) -> Tables:
    """Journals hold no cards, so these deals and seats must never change."""
    return Tables(numbers, derive(seed, "learning deals"), rules, paired=False, **options)


def learners_seat(match: Any, hand: Any) -> Any:
    """It takes arrays too."""
    return (match + hand) % 2


def entry(match: int, hand: int, answers: Iterable[int], **review: object) -> dict[str, object]:
    return {"match": int(match), "hand": int(hand), "answers": " ".join(ANSWER_WORDS[a] for a in answers), **review}


class SavedHand(NamedTuple):
    answers: list[int]
    proposals: dict[int, int]
    """By the place among the answers."""


class Transcript:
    """`hands` holds what the journal had when it was opened, by match and hand."""

    def __init__(self, path: PathLike, expert: str, seed: int, data: str, rules: Rules, agent: str | None) -> None:
        settings = {"expert": expert, "seed": int(seed), "data": data, "rules": str(rules), "agent": agent}
        self.journal = Journal(path, "learning journal", settings)
        self._seed = seed
        self._rules = rules
        self.hands: dict[tuple[int, int], SavedHand] = {}
        self._tables: dict[int, Tables] = {}
        self._reviews: list[int] = []  # the numbers of the entries that hold the expert's answers
        for number, line in self.journal.standing().items():
            with self.journal.reading(number):
                self._read(number, line)
        self._doubt_the_last_click()

    @property
    def consultations(self) -> int:
        return len(self._reviews)

    def was_taken_back(self, match: int, hand: int, step: int) -> bool:
        """Whether the journal holds an answer to this question already, which must then be void."""
        reviews = (line for line in self.journal.entries if "proposal" in line)
        return any((line["match"], line["hand"], line["answers"].count(" ")) == (match, hand, step) for line in reviews)

    def save(self, entries: list[dict[str, object]]) -> None:
        first = len(self.journal.entries) + 1
        self.journal.add(*entries)
        self._reviews += [number for number, line in enumerate(entries, first) if "proposal" in line]

    def save_hand(self, match: int, hand: int, answers: list[int], reviews: int) -> None:
        """A finished hand, unless the journal holds it whole. Its number of `reviews` shows if one is ever lost."""
        if (match, hand) not in self.hands or self.hands[match, hand].answers != answers:
            self.save([entry(match, hand, answers, reviews=reviews)])

    def take_back(self) -> None:
        """Void the expert's last answer and all that followed it. The run must then be opened again."""
        if not self._reviews:
            raise ValueError("there is no answer to take back")
        self.journal.take_back(self._reviews[-1])

    def _read(self, number: int, line: dict[str, Any]) -> None:
        match = field_of(line, "match", int)
        hand = field_of(line, "hand", int)
        answers = [place_of("answers", word, ANSWER_WORDS) for word in field_of(line, "answers", str).split() or [""]]
        require_count("match", match, least=0, most=2**31 - 1)
        if match not in self._tables:
            self._tables[match] = learning_tables(range(match, match + 1), self._seed, self._rules)
        saved = self.hands.setdefault((match, hand), SavedHand([], {}))
        is_review = "proposal" in line
        if answers[: len(saved.answers)] != saved.answers[: len(answers)]:
            raise ValueError(f"match {match}, hand {hand} is not as an earlier entry had it")
        for answer in answers[len(saved.answers) : len(answers) - is_review]:
            self._follow(match, hand, answer)
        if field_of({"reviews": 0} | line, "reviews", int) > len(saved.proposals):
            raise ValueError(f"match {match}, hand {hand} lacks an answer of the expert's; was a line deleted?")
        if not is_review:
            return
        if len(saved.answers) == len(answers) - 1 and self._was_asked(match, hand, line, answers[-1]):
            saved.proposals[len(saved.answers)] = ANSWER_WORDS.index(line["proposal"])
            self._follow(match, hand, answers[-1])
            self._reviews.append(number)
        else:  # format 1 may hold a click on a question that had been answered already
            logger.warning("%s, entry %d: left out, since it answers no open question", self.journal.path, number)

    def _doubt_the_last_click(self) -> None:
        """A stale click that happens to fit the open question is like a true answer, but for repeating the last one."""
        entries = self.journal.entries
        ends_in_a_review = len(self._reviews) > 1 and self._reviews[-1] == len(entries)
        if self.journal.settings["format_version"] == 1 and ends_in_a_review:
            before, last = (entries[number - 1] for number in self._reviews[-2:])
            if all(before[name] == last[name] for name in ("question", "proposal")):
                logger.warning("%s: if its screen ever showed an error, take back its last answer", self.journal.path)

    def _is_legal(self, match: int, hand: int, answer: int) -> bool:
        tables = self._tables[match]
        return tables.matches["hands"][0] == hand and bool(tables.states["legal"][0] >> answer & 1)

    def _was_asked(self, match: int, hand: int, line: dict[str, Any], answer: int) -> bool:
        tables = self._tables[match]
        question = place_of("question", line.get("question"), QUESTION_WORDS)
        proposal = place_of("proposal", line["proposal"], ANSWER_WORDS)
        is_question = tables.to_act[0] == LEARNER and tables.states["question"][0] == question
        return is_question and self._is_legal(match, hand, answer) and self._is_legal(match, hand, proposal)

    def _follow(self, match: int, hand: int, answer: int) -> None:
        if not self._is_legal(match, hand, answer):
            raise ValueError(f"match {match}, hand {hand} holds an illegal answer")
        self._tables[match].step(_ONLY_TABLE, np.array([answer]))
        self.hands[match, hand].answers.append(answer)
