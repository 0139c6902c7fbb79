"""Finding the authors' two files, fetching them on request, or standing in for them."""

import hashlib
import logging
import os
from dataclasses import dataclass
from functools import cached_property
from html import escape
from pathlib import Path

import pandas as pd

from truco_lab.game.agent import Agent
from truco_lab.learning.imitation import ImitationExpert
from truco_lab.players.simple import ScriptedAgent
from truco_lab.players.standin import simulate_hands
from truco_lab.records.authors.reviews import ExpertLog, read_expert_log
from truco_lab.records.files import Import, import_hands
from truco_lab.support.files import FileError, PathLike, cache_folder

DUMP, LOG = "baselineOficial.sql", "Logs_Treino_Ativo.txt"
ADDRESS = "https://raw.githubusercontent.com/dpinheiro2/clusterbasedgamer/5cccc868d3e06ce8dfa7beb210a320d622fa09dd/"
PUBLISHED = {
    DUMP: (f"backupBase/{DUMP}", "6dab7e7dc5207f00ab8b23f5666edf994bb495967fedc6c07d493b7e9e717da5"),
    LOG: (LOG, "b41baf4714b6f63c81f099d16dc2919df00f4e390b17bf257ca4841964038510"),
}
CHECKOUT_DATA = Path(__file__).parents[2] / "data"  # found even from the notebooks' folder
CREDIT = (
    "The human hands and the expert's answers are the work of Vargas, Paulus and Silva, and of the people who played."
)
HOW_TO_GET_HUMAN_DATA = (
    "For the human data, run truco-lab reproduce --download or call load_data(download=True), "
    f"or put {DUMP} and {LOG} in data/ or in the folder that TRUCO_LAB_DATA names."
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
        """The hands, with the fate of every row of the dump."""
        if self.folder:
            return import_hands(self.folder / DUMP)
        hands = simulate_hands(seed=self.seed)
        return Import(hands, pd.DataFrame({"file": "simulated", "row": hands.index + 1, "fate": "kept"}))

    @property
    def hands(self) -> pd.DataFrame:
        return self.imported.hands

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
            return {name: hashlib.sha256((self.folder / name).read_bytes()).hexdigest() for name in PUBLISHED}
        return {"simulated hands": hashlib.sha256(self.hands.to_csv(lineterminator="\n").encode()).hexdigest()}

    def __repr__(self) -> str:
        if self.folder:
            return f"Data: human, {len(self.hands):,} hands. {CREDIT}"
        return f"Data: simulated, {len(self.hands):,} hands from seed {self.seed}. {HOW_TO_GET_HUMAN_DATA}"

    def _repr_html_(self) -> str:
        return f"<p>{escape(repr(self))}</p>"


def load_data(folder: PathLike | None = None, *, download: bool = False, seed: int = 0) -> Dataset:
    """The authors' files from `folder`, TRUCO_LAB_DATA, data/ or the user's cache; else the simulated stand-in.

    A folder that is named must hold them. Only `download=True` touches the network.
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
            logger.warning("%s lacks %s, so its other file is not used", place, _missing(place)[0])
    return Dataset(found and found.resolve(), seed)


def _missing(folder: Path) -> list[str]:
    return [name for name in PUBLISHED if not (folder / name).is_file()]


def _download(folder: Path) -> None:
    """Fetch what is missing. A file that is there may be the user's own, so it is never replaced."""
    import pooch

    for name in _missing(folder):
        path, checksum = PUBLISHED[name]
        try:
            pooch.retrieve(ADDRESS + path, f"sha256:{checksum}", name, folder)
        except (OSError, ValueError) as error:
            raise FileError(f"could not download {ADDRESS + path}: {error}") from None
