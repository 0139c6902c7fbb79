"""Active learning, with an agent or a function as the expert."""

import logging
from collections.abc import Callable
from typing import Any, TypeAlias

from truco_lab._util.workers import progress_bar
from truco_lab.cbr.casebase import CaseBase
from truco_lab.game.agent import Agent
from truco_lab.learning.consultation import Consultation
from truco_lab.learning.run import LearningRun
from truco_lab.learning.session import Session

logger = logging.getLogger("truco_lab")
Expert: TypeAlias = Agent | Callable[[Consultation], Any]


def learn(
    base: CaseBase, expert: Expert, matches: int = 148, *, seed: int = 0, progress: bool = True, **options: Any
) -> LearningRun:
    """Play `matches` in which one agent, the learner, may consult `expert`, and keep what it learns.

    `expert` is an agent, or a function from a consultation to an answer (None keeps the proposal). `seed` decides the
    deals and all chance, and `progress` shows a bar. With no `options`, this is the paper's procedure:

    - `trigger`: a function of one consultation, true where the expert is to be asked.
    - `strategy`: in place of a trigger, a function that scores a batch of candidates. Above 0 is worth asking about.
    - `budget`: the most consultations, which go to the first that are worth it.
    - `evenly`: spread the budget over the whole run instead, on the highest scores.
    - `in_step`: how many matches are played at once, which is far faster. By default one.
    - `refit_every`: add the new cases to the learner's base each time that there are this many more. By default never.
    - `retention`: "changed_hands" (the default), "changed_decisions", "reviewed_hands", "reviewed_decisions" or a
      function.
    - `labelling`: the thresholds of a weak and a strong hand.
    - `agents`: those from which each match draws two; by default the paper's four policies on `base`.
    - `journal`: a file that gets each answer at once. A later run with the same seed goes on from it.
    """
    if not (isinstance(expert, Agent) or callable(expert)) or isinstance(expert, type):
        raise TypeError(f"an expert is an agent or a function of a consultation, not {expert!r}")
    name = getattr(expert, "name", getattr(expert, "__name__", type(expert).__name__))
    session = Session(base, name, matches, seed=seed, **options)
    if session.consultations:
        logger.warning("%s: going on from the %d answers saved there", options["journal"], session.consultations)
    with progress_bar(matches, "learning", progress) as bar:
        while asked := session.advance():
            if isinstance(expert, Agent):
                session.answer(expert.checked_answer(session.unanswered_views(expert.uses_counters), asked.rng))
            else:
                session.answer([asked.resolve(expert(asked))])
            if progress:
                bar.update(session.finished_matches - bar.n)
    return session.run()
