"""The survey screen."""

import time
from functools import partial
from html import escape
from pathlib import Path

import pandas as pd

from truco_lab._util.seeds import generator
from truco_lab.cbr.casebase import CaseBase
from truco_lab.extras.surveys import Survey
from truco_lab.game.agent import Agent
from truco_lab.game.questions import QUESTION_WORDS
from truco_lab.io.files import PathLike
from truco_lab.ui.drawing import view_html
from truco_lab.ui.screen import PROMPTS, Screen, answer_choices, pseudonym


class SurveyScreen(Screen):
    """Answer each of the `decisions`, a table or a case base, under the pseudonym `name`.

    The screen shows only what the player could see, never what he did or what came of it. `seed` decides the order.
    Each answer goes to the file `journal` at once, with the time that it took, and the same call resumes.
    """

    def __init__(self, decisions: pd.DataFrame | CaseBase, name: str, journal: PathLike, *, seed: int = 0) -> None:
        super().__init__()
        self._name, self._seed = pseudonym(name), seed
        self._new_survey = partial(Survey, decisions, self._name, Path(journal).expanduser().resolve(), seed)
        self._open()

    def stand_in(self, agent: Agent) -> None:
        """Let an `agent` answer the positions that are left, to try out a study. The journal says that it was one."""
        while (survey := self._survey).answered < len(survey):
            started, rng = time.monotonic(), generator(self._seed, "stand-in", self._name, survey.answered)
            survey.answer(agent.checked_answer(survey.views, rng)[0], time.monotonic() - started, "agent")
        self._ask()

    def _open(self) -> None:
        self._survey = self._new_survey()
        self._ask()

    def _ask(self) -> None:
        survey = self._survey
        take_back = self._take_back if survey.answered else None
        if survey.answered == len(survey):
            self._show(f"<p><b>All {len(survey)} positions are answered.</b></p>", [], take_back=take_back)
            return
        view = survey.views[0]
        picture = (
            f"<p>Position {survey.answered + 1} of {len(survey)}, for {escape(self._name)}. "
            f"First to {view['target']}.</p>"
            f"{view_html(view)}<p><b>{PROMPTS[QUESTION_WORDS[view['question']]]}</b></p>"
        )
        self._show(picture, answer_choices(view, self._answer).values(), take_back=take_back)
        self._shown_at = time.monotonic()

    def _answer(self, word: str) -> None:
        self._survey.answer(word, time.monotonic() - self._shown_at, "human")
        self._ask()

    def _take_back(self) -> None:
        self._survey.take_back()
        self._ask()
