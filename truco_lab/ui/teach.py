"""The expert's screen."""

from functools import partial
from html import escape
from pathlib import Path
from typing import Any

import numpy as np

from truco_lab._util.checks import PathLike, pseudonym
from truco_lab.cbr.case_agent import CaseAgent
from truco_lab.cbr.casebase import CaseBase
from truco_lab.game.engine import MAO, NOBODY
from truco_lab.game.words import as_batch
from truco_lab.learning.consultation import Consultation
from truco_lab.learning.run import LearningRun
from truco_lab.learning.session import Session
from truco_lab.learning.transcript import learners_seat
from truco_lab.ui.drawing import table_html
from truco_lab.ui.screen import PROMPTS, Screen, answer_choices, going_on
from truco_lab.ui.stakes import outcome


class TeachScreen(Screen):
    """Be the expert for agents on `base`, under the pseudonym `name`.

    Each answer goes to the file `journal` at once, and the same call resumes. With `blind`, p, the reason, the
    proposal and the cases appear only after the answer. `options` are `learn`'s.
    """

    def __init__(self, base: CaseBase, name: str, journal: PathLike, *, blind: bool = False, **options: Any) -> None:
        super().__init__()
        path = Path(journal).expanduser().resolve()
        self._new_session = partial(Session, base, pseudonym(name), journal=path, **options)
        self._blind = blind
        self._shown = path.with_name(f".{path.name}.shown")  # names each question that was shown with its advice
        if not path.exists():
            self._shown.unlink(missing_ok=True)  # it belonged to a journal that was deleted
        self._open()

    @property
    def run(self) -> LearningRun:
        """What the finished hands have taught so far."""
        if not self._is_stale:
            return self._session.run()
        session = self._new_session()
        session.catch_up()
        return session.run()

    def _open(self) -> None:
        self._session = self._new_session()
        self._is_stale = False
        self._ask()

    def _recover(self, error: BaseException) -> None:
        self._is_stale = True
        super()._recover(error)

    def _ask(self) -> None:
        asked = self._session.advance()
        take_back = self._take_back if self._session.consultations else None
        if asked is None:
            summary = f"<p><b>All the matches are done.</b></p><p>{self.run._repr_html_()}</p>"
            self._show(self._news() + summary, [], self._last_hand(), take_back)
            return
        place = self._session.place(self._session.asking_table)
        picture = self._picture_of(asked)
        advice = self._advice(asked)
        choices = answer_choices(asked.view, partial(self._answer, asked, place, picture, advice))
        if not self._blind:
            with self._shown.open("a") as shown:
                print(_name_of(asked, place), file=shown)
            proposal = choices[asked.proposal]
            choices[asked.proposal] = proposal._replace(label=f"Keep: {proposal.label}", highlighted=True)
        details = self._last_hand() + ("" if self._blind else advice)
        self._show(self._heading(*place) + picture, choices.values(), details, take_back)

    def _answer(self, asked: Consultation, place: tuple[int, int], picture: str, advice: str, word: str) -> None:
        was_shown = self._shown.exists() and _name_of(asked, place) in self._shown.read_text()
        is_blind = self._blind and not (was_shown or self._session.is_asked_again)
        self._session.answer([asked.resolve(word)], blind=is_blind)
        if self._blind:
            saved = f"{self._heading(*place)}{picture}<p>Saved: <b>{_label_of(asked, word)}</b>.</p>"
            self._show(saved, [going_on("Next", self._ask)], advice, self._take_back)
        else:
            self._ask()

    def _take_back(self) -> None:
        assert self._session.transcript
        self._session.transcript.take_back()
        self._open()

    def _heading(self, match: int, hand: int) -> str:
        session = self._session
        return (
            f"<p>Match {match + 1} of {session.matches}, hand {hand + 1}. Answers saved: {session.consultations}. "
            f"Expert: {escape(session.expert)}. Data: {escape(session.base.data)}. Seed: {session.seed}.</p>"
        )

    def _picture_of(self, asked: Consultation) -> str:
        session, table = self._session, self._session.asking_table
        cards = _table(session.tables.states[[table]], *session.place(table))
        return f"{self._news()}{cards}<p><b>{PROMPTS[asked.question]}</b></p>"

    def _news(self) -> str:
        """How the last hand ended, and the last match if that was an earlier hand."""
        hands = self._session.lessons.hands
        ending = [hand for hand in hands[:-1] if hand.winner != NOBODY] if hands and hands[-1].winner == NOBODY else []
        lines = [
            f"Match {hand.match + 1}, hand {hand.number + 1}. {outcome(hand.final[0], _names(hand.match, hand.number))}"
            for hand in ending[-1:] + hands[-1:]
        ]
        return f"<p><i>{'<br>'.join(lines)}</i></p>" if lines else ""

    def _last_hand(self) -> str:
        if not (hands := self._session.lessons.hands):
            return ""
        table = _table(hands[-1].final, hands[-1].match, hands[-1].number)
        return f"<details><summary>The cards of the last hand</summary>{table}</details>"

    def _advice(self, asked: Consultation) -> str:
        reasons = {
            "the hand is weak enough to bluff": asked.is_weak,
            "the hand is strong enough to play slowly": asked.is_strong,
            "no case that you taught covers it": not asked.is_covered,
        }
        why = " and ".join(reason for reason, holds in reasons.items() if holds) or "the trigger chose this decision"
        learner, cases = asked.learner, ""
        if isinstance(learner, CaseAgent):
            cases = learner.explain_step(as_batch(asked, learner.uses_counters), asked.resolve(None))._repr_html_()
        proposal = f"{escape(learner.name)} proposes <b>{_label_of(asked, asked.proposal)}</b>."
        return f"<p>Win probability <b>p = {asked.p:.2f}</b>. You are asked because {why}. {proposal}</p>{cases}"


def _label_of(asked: Consultation, word: str) -> str:
    return answer_choices(asked.view, str)[word].label


def _name_of(asked: Consultation, place: tuple[int, int]) -> str:
    return f"{place} {as_batch(asked)}"


def _names(match: int, hand: int) -> tuple[str, str]:
    return ("you", "the opponent") if learners_seat(match, hand) == MAO else ("the opponent", "you")


def _table(states: np.ndarray, match: int, hand: int) -> str:
    seat = learners_seat(match, hand)
    return table_html(states, [seat], _names(match, hand), bottom=seat)
