"""Argument parsing. The work is imported only when a command runs, so that --help is instant."""

import logging
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from truco_lab.ui import AGENT_NAMES

app = typer.Typer(
    help="Case-based reasoning, active learning and deception in the card game Truco.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
Data = Annotated[Path | None, Option(metavar="DIR", help="The folder of the authors' files.")]
Seed = Annotated[int, Option(help="Decides everything, on any number of workers.")]
Jobs = Annotated[int, Option(help="Worker processes; -1 is one for each core.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on the Dask cluster with this scheduler.")]
_AGENTS = f"One of {', '.join(AGENT_NAMES)}."


@app.command()
def reproduce(
    data: Data = None,
    download: Annotated[bool, Option("--download", help="Fetch the authors' files if they are missing.")] = False,
    out: Annotated[Path, Option(metavar="DIR", help="The folder for figures, tables and the report.")] = Path(
        "results"
    ),
    quick: Annotated[bool, Option("--quick", help="A small version of everything.")] = False,
    seed: Seed = 0,
    jobs: Jobs = -1,
    scheduler: Scheduler = None,
) -> None:
    """Run every experiment of the paper and judge its claims. An interrupted run resumes."""
    from truco_lab import commands, load_data

    with commands.cluster(scheduler):
        commands.reproduce(load_data(data, download=download, seed=seed), out, quick, seed, jobs)


@app.command()
def duel(
    first: Annotated[str, Argument(metavar="A", help=_AGENTS)],
    second: Annotated[str, Argument(metavar="B", help="Likewise.")],
    data: Data = None,
    matches: Annotated[int, Option(help="An even number, since matches come in duplicate pairs.")] = 4000,
    seed: Seed = 0,
    jobs: Annotated[int | None, Option(help="Worker processes: by default one, or all of a cluster's.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print the result as JSON.")] = False,
    log: Annotated[Path | None, Option(metavar="FILE", help="Write the hands to a new .parquet or .csv file.")] = None,
    scheduler: Scheduler = None,
) -> None:
    """Play duplicate matches between two agents, and give the first one's win rate."""
    from truco_lab import commands

    with commands.cluster(scheduler):
        commands.play_duel((first, second), data, matches, seed, jobs, as_json, log)


@app.command("import")
def import_files(
    files: Annotated[
        list[Path], Argument(metavar="FILE...", help="Hand logs, or the authors' table as a dump or CSV.")
    ],
    out: Annotated[Path, Option(metavar="FILE", help="The .parquet or .csv log to write or add to.")] = Path(
        "hands.parquet"
    ),
) -> None:
    """Merge files into one hand log without repeats, and count the rows set aside by reason."""
    from truco_lab import commands

    commands.import_files(files, out)


@app.command()
def notebooks(folder: Annotated[Path, Argument(help="Where to put them.")] = Path("notebooks")) -> None:
    """Copy the notebooks and the manual into a folder of yours. Files that are already there are kept."""
    from truco_lab import commands

    commands.copy_notebooks(folder)


def main() -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("truco_lab").setLevel(logging.INFO)
    try:
        app()
    except (ValueError, OSError) as error:
        sys.exit(f"truco-lab: {error}")
