"""Several people answer the same positions: each one's screen and journal, and how far their answers agree."""

import hashlib
import time
from collections.abc import Iterable, Mapping
from functools import partial
from html import escape
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from truco_lab._util.checks import FileError, PathLike, require_type
from truco_lab._util.workers import generator
from truco_lab.cases.deception import PAPER
from truco_lab.cases.decisions import DECISION, HINDSIGHT_FIELDS
from truco_lab.cbr.casebase import CaseBase
from truco_lab.game.agent import Agent, by_name
from truco_lab.game.engine import STANDARD
from truco_lab.game.questions import ANSWER_WORDS, QUESTION_WORDS, Answer, answers_in, word_of
from truco_lab.game.views import COUNTED_VIEW, COUNTERS, UNKNOWN, VIEW, as_views
from truco_lab.game.words import as_batch, encoded, numbers_for, readable
from truco_lab.io.files import Journal
from truco_lab.ui.drawing import view_html
from truco_lab.ui.screen import PROMPTS, Screen, answer_choices, pseudonym

_KIND = "survey journal"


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
        rules = table.attrs.get("rules", str(STANDARD))
        self._journal = Journal(
            journal, _KIND, {"name": name, "seed": int(seed), "positions": positions, "rules": rules}
        )

    def __len__(self) -> int:
        return len(self._order)

    @property
    def answered(self) -> int:
        return len(self._journal.standing())

    @property
    def views(self) -> np.ndarray:
        """The next position, as a batch of one."""
        if self.answered == len(self):
            raise ValueError("every position is answered")
        return self._views[self._order[[self.answered]]]

    def answer(self, answer: object, seconds: float, source: str) -> None:
        view, position = self.views[0], int(self._order[self.answered])
        if (word := word_of(answer)) not in (legal := [ANSWER_WORDS[a] for a in answers_in(int(view["legal"]))]):
            raise ValueError(f"{answer!r} is illegal here; legal: {', '.join(legal)}")
        entry = {"position": position, "answer": word, "seconds": round(seconds, 3), "source": source}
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
            raise FileError(f"{journal.path} answers other positions than {opened[0].path}")
    names = [journal.settings.get("name") for journal in opened]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise FileError(f"two of these journals are by {repeated[0]!r}; each person needs his own pseudonym")
    table = pd.concat(map(_answers, opened), ignore_index=True)
    table.attrs["rules"] = opened[0].settings.get("rules", str(STANDARD))
    return table


def _answers(journal: Journal) -> pd.DataFrame:
    entries = journal.standing()
    decisions, about = np.zeros(len(entries), DECISION), []
    for i, (number, entry) in enumerate(entries.items()):
        try:
            about.append(_read(entry, decisions[i]) | {"order": i})
        except (KeyError, ValueError, TypeError, OverflowError):
            raise FileError(f"{journal.path}, entry {number}: not an answer to a position") from None
    encoded(readable(decisions).set_axis(list(entries)), journal.path, DECISION)  # checks what compiled code relies on
    for name, value in {"won": 0.5, "is_case": True, **dict.fromkeys(HINDSIGHT_FIELDS, UNKNOWN)}.items():
        decisions[name] = value
    table = pd.DataFrame(about, columns=["position", "order", "seconds", "source", *COUNTERS])
    table = table.astype({"seconds": float, "source": str} | dict.fromkeys(["position", "order", *COUNTERS], int))
    table.insert(0, "player", journal.settings.get("name"))
    table.insert(0, "match", "survey-" + table["player"].astype(str))
    return pd.concat([table.iloc[:, :6], readable(PAPER.labelled(decisions)), table.iloc[:, 6:]], axis="columns")


def _read(entry: dict[str, Any], decision: np.void) -> dict[str, Any]:
    for name in (*(VIEW.names or ()), "step"):
        decision[name] = entry["view"][name]
    decision["answer"], decision["hand_id"] = ANSWER_WORDS.index(entry["answer"]), entry["position"]
    about = {"position": int(entry["position"]), "seconds": float(entry["seconds"]), "source": str(entry["source"])}
    return about | {name: int(entry["view"][name]) for name in COUNTERS}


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


EVERYONE = "everyone"
_BOOTSTRAPS = 500


def kappa(answers: pd.DataFrame, agents: Iterable[Agent] | Mapping[str, Agent] = (), *, seed: int = 0) -> pd.DataFrame:
    """Cohen's kappa for each two players of a survey's `answers`, and for each of them with each of the `agents`.

    The rows for "everyone" have Fleiss's kappa among the players. There are rows for each question, and for "all",
    which is higher because different questions never share an answer. Intervals cover other such positions. `seed`
    decides the agents' chances and Fleiss's bootstrap.
    """
    if not isinstance(answers, pd.DataFrame) or not {"player", "position", "answer"} <= set(answers):
        raise ValueError("these are not the answers to a survey; read them with read_surveys")
    coded = answers.assign(answer=numbers_for("answer", answers["answer"]).to_numpy())
    given = coded.pivot(index="position", columns="player", values="answer")
    positions, players = answers.drop_duplicates("position").set_index("position").loc[given.index], list(given)
    named = by_name(agents, taken=players)
    for name, agent in named.items():
        given[name] = agent.checked_answer(as_batch(positions, agent.uses_counters), generator(seed, "kappa", name))
    pairs = [*combinations(players, 2), *((player, name) for player in players for name in named)]
    rows = []
    for question, own in [("all", given), *given.groupby(positions["question"], observed=True)]:
        if len(players) > 2:
            rows.append((question, EVERYONE, EVERYONE, *_fleiss(own[players].dropna().to_numpy(int), seed)))
        rows += [(question, *pair, *_cohen(own[list(pair)].dropna().to_numpy(int))) for pair in pairs]
    return pd.DataFrame(rows, columns=["question", "first", "second", "kappa", "low", "high", "n"])


def _cohen(answers: np.ndarray) -> tuple[float, float, float, int]:
    from statsmodels.stats.inter_rater import cohens_kappa

    if not len(answers):
        return np.nan, np.nan, np.nan, 0
    counts = np.zeros((len(Answer), len(Answer)))
    np.add.at(counts, tuple(answers.T), 1)
    with np.errstate(all="ignore"):  # kappa is undefined where both always give one answer
        found = cohens_kappa(counts)
    low, high = np.clip([found.kappa_low, found.kappa_upp], -1, 1)
    return found.kappa, low, high, len(answers)


def _fleiss(answers: np.ndarray, seed: int) -> tuple[float, float, float, int]:
    from statsmodels.stats.inter_rater import aggregate_raters, fleiss_kappa

    if len(np.unique(answers)) < 2:
        return np.nan, np.nan, np.nan, len(answers)
    counts, _ = aggregate_raters(answers)
    draws = generator(seed, "fleiss").integers(len(counts), size=(_BOOTSTRAPS, len(counts)))
    with np.errstate(all="ignore"):
        low, high = np.nanpercentile([fleiss_kappa(counts[rows]) for rows in draws], [2.5, 97.5])
    return fleiss_kappa(counts), low, high, len(answers)
