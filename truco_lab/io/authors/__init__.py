"""The authors' three files and where they are published. `fetch` is the only code that touches the network."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from truco_lab.io.files import replacing

DUMP, LOG, ACTIVE = "baselineOficial.sql", "Logs_Treino_Ativo.txt", "dbaprendizadoativo_maos.csv"
_GITHUB = "https://raw.githubusercontent.com"
_AUTHORS = f"{_GITHUB}/dpinheiro2/clusterbasedgamer/5cccc868d3e06ce8dfa7beb210a320d622fa09dd"


class Source(NamedTuple):
    addresses: list[str]
    sha256: str


SOURCES = {
    DUMP: Source([f"{_AUTHORS}/backupBase/{DUMP}"], "6dab7e7dc5207f00ab8b23f5666edf994bb495967fedc6c07d493b7e9e717da5"),
    LOG: Source([f"{_AUTHORS}/{LOG}"], "b41baf4714b6f63c81f099d16dc2919df00f4e390b17bf257ca4841964038510"),
    ACTIVE: Source(
        [
            f"{_GITHUB}/leowinch/trabalho-teste-truco/e45f8932b7ff69687d4461ed84b304d3a57bcd80/{ACTIVE}",
            f"{_GITHUB}/luizamanoelle/teste-de-software-truco/7d239f70f92442450a1b19590df111e528066e94/{ACTIVE}",
        ],
        "dbc5a5066c707dea2d5609d64d780acf222bfe61888ff45019e70dced5a6d33c",
    ),
}


def fetch(name: str, folder: Path) -> None:
    """Get a missing file from the first address that has it whole. One that is there may be the user's, and stays."""
    import pooch

    if (folder / name).is_file():
        return
    failures = []
    for address in SOURCES[name].addresses:
        try:
            with (
                TemporaryDirectory() as private,
                replacing(folder / name) as scratch,
            ):  # pooch's file is its owner's alone
                shutil.copyfile(pooch.retrieve(address, f"sha256:{SOURCES[name].sha256}", name, private), scratch)
            return
        except (OSError, ValueError) as error:
            failures.append(f"{address}: {error}")
    raise ValueError(f"could not download {'; nor '.join(failures)}")
