"""The expert's screen."""

from functools import partial
from html import escape
from typing import Any

from truco_lab.cbr.casebase import CaseBase
from truco_lab.cbr.open_agent import OpenAgent
from truco_lab.display.screen import Choice, Screen, pseudonym
from truco_lab.game.drawing import table_html
from truco_lab.learning.consultation import Consultation
from truco_lab.learning.run import LearningRun
from truco_lab.learning.session import Session
from truco_lab.support.files import PathLike

_PROMPTS = {
    "envido_call": "Open envido?",
    "envido_reply": "Your reply to the envido?",
    "truco_call": "Call the next level of truco?",
    "truco_reply": "Your reply to the truco?",
    "card": "Which card?",
}


class TeachScreen(Screen):
    """Be the expert under the pseudonym `name`. Each answer goes to `journal` at once, and the same call resumes.

    With `blind`, p, the reason, the proposal and the cases appear only after the answer. `options` are `learn`'s.
    """

    def __init__(self, base: CaseBase, name: str, journal: PathLike, *, blind: bool = False, **options: Any) -> None:
        super().__init__()
        self._session, self._blind = Session(base, pseudonym(name), journal=journal, **options), blind
        self._ask()

    @property
    def run(self) -> LearningRun:
        """What the finished hands have taught so far."""
        return self._session.run()

    def _ask(self) -> None:
        asked = self._session.pending
        if asked is None:
            self._show(f"<p><b>All the matches are done.</b></p><p>{self.run._repr_html_()}</p>", [])
            return
        picture, advice = self._picture_of(asked), self._advice(asked)
        choices = []
        for word in asked.legal:
            is_proposal = word == asked.proposal and not self._blind
            choices.append(
                Choice(
                    "Keep: " * is_proposal + _label(asked, word),
                    partial(self._answer, word, picture, advice),
                    is_proposal,
                )
            )
        self._show(picture, choices, "" if self._blind else advice + self._last_hand())

    def _answer(self, word: str, picture: str, advice: str) -> None:
        self._session.answer(word, blind=self._blind)
        if self._blind:
            self._show(
                f"{picture}<p>Saved: <b>{word}</b>.</p>", [Choice("Next", self._ask, True)], advice + self._last_hand()
            )
        else:
            self._ask()

    def _picture_of(self, asked: Consultation) -> str:
        session = self._session
        return (
            f"<p>Match {session.match + 1} of {session.matches}, hand {session.hand + 1}. "
            f"Answers saved: {session.consultations}. Expert: {escape(session.expert)}. "
            f"Data: {escape(session.base.data)}. Seed: {session.seed}.</p>"
            f"{self._table(session.states, session.seat)}<p><b>{_PROMPTS[asked.question]}</b></p>"
        )

    def _table(self, states: Any, seat: int) -> str:
        return table_html(states, [seat], ("you", "opponent")[:: 1 if seat == 0 else -1])

    def _advice(self, asked: Consultation) -> str:
        reasons = {
            "the hand is weak enough to bluff": asked.is_weak,
            "the hand is strong enough to play slowly": asked.is_strong,
            "no case that you taught covers it": not asked.is_covered,
        }
        why = " and ".join(reason for reason, holds in reasons.items() if holds) or "the trigger chose this decision"
        learner = self._session.learner
        cases = (
            learner.explain_step(asked.views, asked.resolve(None))._repr_html_()
            if isinstance(learner, OpenAgent)
            else ""
        )
        proposal = f"{escape(learner.name)} proposes <b>{_label(asked, asked.proposal)}</b>."
        return f"<p>Win probability <b>p = {asked.p:.2f}</b>. You are asked because {why}. {proposal}</p>{cases}"

    def _last_hand(self) -> str:
        last = self._session.last_hand
        return f"<details><summary>How the last hand ended</summary>{self._table(*last)}</details>" if last else ""


def _label(asked: Consultation, word: str) -> str:
    return (
        f"play {asked.cards[word]}"
        if word in asked.cards
        else {"face_down": "lowest card face down"}.get(word, word.replace("_", " "))
    )
