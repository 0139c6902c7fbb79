"""Several people answer the same positions: each one's screen and journal."""

import hashlib
import time
from functools import partial
from html import escape
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from truco_lab._util.checks import PathLike, pseudonym, require_type
from truco_lab._util.workers import generator
from truco_lab.cases.deception import PAPER
from truco_lab.cases.decisions import DECISION, HINDSIGHT_FIELDS
from truco_lab.cases.replay import rules_in, with_rules
from truco_lab.cbr.casebase import CaseBase
from truco_lab.game.agent import Agent, require_same_rules
from truco_lab.game.engine import STANDARD, rules_of
from truco_lab.game.questions import ANSWER_WORDS, QUESTION_WORDS, answers_in, word_of
from truco_lab.game.views import COUNTED_VIEW, COUNTERS, UNKNOWN, VIEW, as_views
from truco_lab.game.words import encoded, readable
from truco_lab.io.journal import Journal, field_of, place_of
from truco_lab.people.kappa import WITHOUT_ANSWERS
from truco_lab.ui.drawing import view_html
from truco_lab.ui.screen import PROMPTS, Screen, answer_choices

_KIND, _SOURCES = "survey journal", ("human", "agent")


class Survey:
    def __init__(self, decisions: pd.DataFrame | CaseBase, name: str, journal: PathLike, seed: int) -> None:
        table = decisions.cases if isinstance(decisions, CaseBase) else decisions
        require_type("decisions", table, pd.DataFrame, "a table of decisions, or a CaseBase")
        if table.empty:
            raise ValueError("a survey needs at least one decision")
        table = table.assign(**{name: UNKNOWN for name in COUNTERS if name not in table})
        self._views = encoded(table, "the table of decisions", COUNTED_VIEW)
        self._steps = table.reindex(columns=["step"], fill_value=UNKNOWN)["step"].tolist()
        self._order = generator(seed, "survey").permutation(len(table))
        positions = hashlib.sha256(str(as_views(self._views).tolist()).encode()).hexdigest()[:16]
        self.rules = rules_in(table, "the table of decisions")
        self._journal = Journal(journal, _KIND, {"name": name, "seed": int(seed), "positions": positions})

    def __len__(self) -> int:
        return len(self._order)

    @property
    def left(self) -> np.ndarray:
        """The positions that the journal has no answer to, in their order."""
        answered = [entry.get("position", -1) for entry in self._journal.standing().values()]
        return self._order[~np.isin(self._order, answered)]

    @property
    def answered(self) -> int:
        return len(self) - len(self.left)

    @property
    def views(self) -> np.ndarray:
        """The next position, as a batch of one."""
        return self._views[self.left[:1]]

    def answer(self, answer: object, seconds: float | None, source: str) -> None:
        view = self.views[0]
        position = int(self.left[0])
        if (word := word_of(answer)) not in (legal := [ANSWER_WORDS[a] for a in answers_in(int(view["legal"]))]):
            raise ValueError(f"{answer!r} is illegal here; legal: {', '.join(legal)}")
        entry = {"position": position, "answer": word, "seconds": seconds and round(seconds, 3), "source": source}
        entry |= {} if self.rules.flor else {"flor": False}  # the fields of the view have the other rules
        fields = dict(zip(COUNTED_VIEW.names or (), view.tolist(), strict=True))
        self._journal.add(entry | {"view": fields | {"step": int(self._steps[position])}})

    def take_back(self) -> None:
        self._journal.take_back(max(self._journal.standing()))


def read_surveys(*journals: PathLike) -> pd.DataFrame:
    """A row per answer in the `journals` of one survey: its `player`, `position`, `order`, `answer` and `seconds`.

    `position` is the row's place in the survey's table. The other columns are those of a decision, so `CaseBase` takes
    the table. No hand was played on, so each answer has the neutral outcome of half a win and no points.
    """
    if not journals:
        raise ValueError("name at least one survey journal")
    opened = [Journal.existing(path, _KIND) for path in journals]
    for journal in opened:
        if journal.settings.get("positions") != opened[0].settings.get("positions"):
            raise ValueError(f"{journal.path} answers other positions than {opened[0].path}")
    names = [journal.settings.get("name") for journal in opened]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise ValueError(f"two of these journals are by {repeated[0]!r}; each person needs his own pseudonym")
    table = pd.concat(map(_answers, opened), ignore_index=True)
    stated = [journal.settings.get("rules", "") for journal in opened]  # only older journals have them here
    entries = [entry for journal in opened for entry in journal.entries]
    has_flor = all(entry.get("flor", True) for entry in entries) and "flor=off" not in " ".join(stated)
    table.attrs[WITHOUT_ANSWERS] = [name for name in names if name not in set(table["player"])]
    return with_rules(table, rules_of(table.iloc[0].to_dict() | {"with_flor": has_flor}) if len(table) else STANDARD)


def _answers(journal: Journal) -> pd.DataFrame:
    entries = journal.standing()
    decisions = np.zeros(len(entries), DECISION)
    about = []
    for i, (number, entry) in enumerate(entries.items()):
        with journal.reading(number):
            about.append(_read(entry, decisions[i]) | {"order": i})
    encoded(readable(decisions).set_axis(list(entries)), journal.path, DECISION)  # checks what compiled code relies on
    for name, value in {"won": 0.5, "is_case": True, **dict.fromkeys(HINDSIGHT_FIELDS, UNKNOWN)}.items():
        decisions[name] = value
    table = pd.DataFrame(about, columns=["position", "order", "seconds", "source", *COUNTERS])
    table = table.astype({"seconds": float, "source": str} | dict.fromkeys(["position", "order", *COUNTERS], int))
    with journal.reading(0):
        table.insert(0, "player", field_of(journal.settings, "name", str))
    table.insert(0, "match", "survey-" + table["player"].astype(str))
    table = pd.concat([table.iloc[:, :6], readable(PAPER.labelled(decisions)), table.iloc[:, 6:]], axis="columns")
    table.insert(1, "hand", table["position"])  # each position is a hand of its own
    return table.drop_duplicates("position", keep="last")  # after a deleted line, one may have been asked twice


def _read(entry: dict[str, Any], decision: np.void) -> dict[str, Any]:
    view = field_of(entry, "view", dict)
    position = field_of(entry, "position", int)
    for name in (*(VIEW.names or ()), "step"):
        decision[name] = field_of(view, name, float if name == "step" else int)
    decision["answer"] = place_of("answer", entry.get("answer"), ANSWER_WORDS)
    decision["hand_id"] = position
    seconds = np.nan if entry.get("seconds") is None else field_of(entry, "seconds", float)
    if seconds < 0 or seconds == np.inf:
        raise ValueError(f"'seconds' must be a time, not {seconds}")
    source = _SOURCES[place_of("source", entry.get("source"), _SOURCES)]
    counters = {name: field_of(view, name, int) for name in COUNTERS}
    return {"position": position, "seconds": seconds, "source": source, **counters}


class SurveyScreen(Screen):
    """Answer each of the `decisions`, a table or a case base, under the pseudonym `name`.

    The screen shows only what the player could see, never what he did or what came of it. `seed` decides the order.
    Each answer goes to the file `journal` at once, and the same call resumes. So does the time that it took, but for
    the first after a call: nothing tells when the person began to look.
    """

    def __init__(self, decisions: pd.DataFrame | CaseBase, name: str, journal: PathLike, *, seed: int = 0) -> None:
        super().__init__()
        self._name = pseudonym(name)
        self._seed = seed
        self._new_survey = partial(Survey, decisions, self._name, Path(journal).expanduser().resolve(), seed)
        self._open()

    def stand_in(self, agent: Agent) -> None:
        """Let an `agent` answer the positions that are left, to try out a study. The journal says that it was one."""
        require_same_rules([agent], self._survey.rules, "build it under the rules of the survey")
        while (survey := self._survey).answered < len(survey):
            started = time.monotonic()
            rng = generator(self._seed, "stand-in", self._name, survey.answered)
            survey.answer(agent.checked_answer(survey.views, rng)[0], time.monotonic() - started, "agent")
        self._ask()

    def _open(self) -> None:
        self._survey = self._new_survey()
        self._ask()
        self._shown_at: float | None = None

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
        self._survey.answer(word, self._shown_at and time.monotonic() - self._shown_at, "human")
        self._ask()

    def _take_back(self) -> None:
        self._survey.take_back()
        self._ask()
