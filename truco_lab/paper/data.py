"""The data that the lab runs on: the authors' files where they are found, else the stand-in."""

import hashlib
import logging
import os
from dataclasses import dataclass
from functools import cached_property
from html import escape
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from truco_lab._util.checks import PathLike, as_typed, require_count
from truco_lab._util.workers import derive, generator
from truco_lab.cases.hands import check_log
from truco_lab.cases.identity import run_id
from truco_lab.experiments.duels import duel
from truco_lab.game.agent import Agent
from truco_lab.game.engine import STANDARD, Rules
from truco_lab.game.players import ScriptedAgent
from truco_lab.io.authors import ACTIVE, DUMP, LOG, SOURCES, fetch
from truco_lab.io.authors.reviews import ExpertLog, parse_transcript, read_expert_log
from truco_lab.io.authors.table import Recovered, recover_learning
from truco_lab.io.files import cache_folder, checksum, note_files, read_text
from truco_lab.io.logs import Import, import_hands, read_cells
from truco_lab.learning.imitation import ImitationExpert

CHECKOUT_DATA = Path(__file__).parents[2] / "data"  # found even from the notebooks' folder
CREDIT = (
    "The human hands and the expert's answers are the work of Vargas, Paulus and Silva, and of the people who played."
)
HOW_TO_GET_HUMAN_DATA = (
    "For the human data, run truco-lab reproduce --download or call load_data(download=True), "
    f"or put {DUMP}, {LOG} and {ACTIVE} in data/ or in the folder that TRUCO_LAB_DATA names."
)
WITHOUT_ACTIVE = (
    f"{ACTIVE} is missing. It would add the paper's own LEARNING cases, from all 148 of the expert's matches; "
    "truco-lab reproduce --download or load_data(download=True) fetches it."
)
logger = logging.getLogger("truco_lab")


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """The authors' files in `folder`, or the stand-in simulated from `seed` if there is no folder."""

    folder: Path | None
    seed: int = 0

    @property
    def kind(self) -> str:
        return "human" if self.folder else "simulated"

    @cached_property
    def imported(self) -> Import:
        """The hands, and what happened to each row of the dump."""
        if self.folder:
            return import_hands(self.folder / DUMP)
        hands = simulate_hands(seed=self.seed)
        return Import(hands, pd.DataFrame({"file": "simulated", "row": hands.index + 1, "fate": "kept"}))

    @property
    def hands(self) -> pd.DataFrame:
        return self.imported.hands

    @property
    def has_learning(self) -> bool:
        return self.folder is not None and (self.folder / ACTIVE).is_file()

    @property
    def learning(self) -> pd.DataFrame | None:
        """The paper's LEARNING as a hand log, or None without its file."""
        return self.imported_learning.hands if self.imported_learning else None

    @cached_property
    def imported_learning(self) -> Import | None:
        """The LEARNING hands, and what happened to each of their rows."""
        if not (self.folder and self._learning):
            return None
        fates = self._learning.fates
        rows = pd.DataFrame({"file": ACTIVE, "row": fates.index, "fate": fates.array})
        return Import(note_files(check_log(self._learning.hands).hands, self.folder / ACTIVE, self.folder / LOG), rows)

    @property
    def learning_matches(self) -> pd.DataFrame | None:
        """A row per LEARNING match as the file has it: its `rows`, and whether it is `finished` and was `won`."""
        return self._learning.taught_matches if self._learning else None

    @cached_property
    def _learning(self) -> Recovered | None:
        if not (self.folder and self.has_learning):
            return None
        logged = parse_transcript(read_text(self.folder / LOG), self.folder / LOG)
        return recover_learning(read_cells(self.folder / ACTIVE), self.folder / ACTIVE, logged)

    @cached_property
    def expert_log(self) -> ExpertLog | None:
        return read_expert_log(self.folder / LOG) if self.folder else None

    @property
    def reviews(self) -> pd.DataFrame | None:
        """The real expert's recorded reviews. The stand-in has none."""
        return self.expert_log.reviews if self.expert_log else None

    @property
    def expert(self) -> Agent:
        """The imitation of the real expert, or without his log the scripted one."""
        return ScriptedAgent() if self.reviews is None else ImitationExpert(self.reviews, seed=self.seed)

    @cached_property
    def checksums(self) -> dict[str, str]:
        """The SHA-256 of each source."""
        if self.folder:
            paths = [self.folder / name for name in SOURCES]
            return {path.name: checksum(path) for path in paths if path.is_file()}
        return {"simulated hands": hashlib.sha256(self.hands.to_csv(lineterminator="\n").encode()).hexdigest()}

    def __repr__(self) -> str:
        if self.has_learning:
            return f"Data: human, {len(self.hands):,} hands, and the paper's LEARNING. {CREDIT}"
        if self.folder:
            return f"Data: human, {len(self.hands):,} hands. {CREDIT} {WITHOUT_ACTIVE}"
        return f"Data: simulated, {len(self.hands):,} hands from seed {self.seed}. {HOW_TO_GET_HUMAN_DATA}"

    def _repr_html_(self) -> str:
        return as_typed(f"<p>{escape(repr(self))}</p>")


def load_data(folder: PathLike | None = None, *, download: bool = False, seed: int = 0) -> Dataset:
    """Load the authors' data or, if their files are not found, simulated data.

    Parameters
    ----------
    folder : path, optional
        The folder of the files. The default is TRUCO_LAB_DATA, then data/, then the user's cache folder. A folder that
        you name must hold the dump and the expert's log. The ACTIVE base may be missing.
    download : bool
        Fetch the missing files. Nothing else uses the network.
    seed : int
        Decides the simulated hands and the model of the expert.

    Returns
    -------
    Dataset
        `kind` is "human" or "simulated", `hands` is the hand log of BASELINE, and `expert` is an agent that can teach.
        `learning` is the hand log of the paper's LEARNING, and `reviews` are the real expert's answers. Those two are
        None without the authors' files.

    Examples
    --------
    >>> import truco_lab as tl
    >>> data = tl.load_data()
    >>> tl.CaseBase(data.hands).data == data.kind
    True
    """
    named = folder or os.environ.get("TRUCO_LAB_DATA")
    places = [Path(named).expanduser()] if named else [Path("data"), CHECKOUT_DATA, cache_folder()]
    found = next((place for place in places if not _missing(place)), None)
    if download:
        found = found or places[-1]
        _download(found)
    if named and not found:
        raise FileNotFoundError(f"{places[0]} lacks {' and '.join(_missing(places[0]))}. {HOW_TO_GET_HUMAN_DATA}")
    for place in [] if found else places:
        if len(_missing(place)) == 1:
            logger.warning("%s lacks %s, so its other files are not used", place, _missing(place)[0])
    if found and not download and not (found / ACTIVE).is_file():
        logger.warning("%s: %s", found, WITHOUT_ACTIVE)
    return Dataset(found and found.resolve(), seed)


def _missing(folder: Path) -> list[str]:
    return [name for name in (DUMP, LOG) if not (folder / name).is_file()]


def _download(folder: Path) -> None:
    fetch(DUMP, folder)
    fetch(LOG, folder)
    try:
        fetch(ACTIVE, folder)
    except ValueError as error:
        logger.warning("Going on without the paper's own LEARNING cases: %s", error)


# Fitted to the people's rates of calls and endings, and to nothing else
_TYPICAL = {
    "envido_above": 0.43,
    "truco_above": 0.74,
    "accept_above": 0.29,
    "raise_above": 0.88,
    "bluff": 0.07,
    "slow_play": 0.6,
    "give_up": 0.46,
    "noise": 0.3,
}
_PLAYERS = 8
_STYLE_SPREAD = 0.05


def simulate_hands(matches: int = 120, seed: int = 0, rules: Rules = STANDARD) -> pd.DataFrame:
    """A hand log of this many `matches` among scripted players of mixed styles, who bet about as often as people.

    `seed` decides the players and the deals, and they play by these `rules`.
    """
    require_count("matches", matches)
    rng = generator(seed, "styles")
    styles: list[dict[str, Any]] = [
        {name: abs(rng.normal(mean, _STYLE_SPREAD)) for name, mean in _TYPICAL.items()} for _ in range(_PLAYERS)
    ]
    pairings = list(combinations(range(_PLAYERS), 2))
    logs = []
    for (a, b), numbers in zip(pairings, np.array_split(np.arange(matches), len(pairings)), strict=True):
        if len(numbers):
            agents = ScriptedAgent(**styles[a]), ScriptedAgent(**styles[b])
            hands = duel(
                *agents, 2 * len(numbers), seed=derive(seed, "stand-in", a, b), rules=rules, progress=False
            ).hands
            hands = hands[hands["match"] % 2 == hands["pair"] % 2]  # people never see a deal twice
            names = {"scripted": f"simulated-{a}", "scripted (2)": f"simulated-{b}"}
            players = {column: hands[column].map(names) for column in ("mao_player", "pe_player")}
            logs.append(hands.assign(match=hands["pair"] + numbers[0], **players).drop(columns="pair"))
    hands = pd.concat(logs, ignore_index=True).assign(mao_source="simulated", pe_source="simulated")
    return note_files(hands.assign(log_id=run_id("simulated", seed, str(rules))))
