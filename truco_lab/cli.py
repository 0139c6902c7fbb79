"""The commands. The work is imported only when one runs, so that --help is instant."""

import json
import logging
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import truco_lab as tl
from truco_lab._util.checks import one_of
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
_MANUAL = ("README.md", "CHANGELOG.md", "CITATION.cff", "docs/*.*", "figures/*.png", "figures/*.csv")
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
    from truco_lab.paper.report import Report

    with _cluster(scheduler):
        print(dataset := tl.load_data(data, download=download, seed=seed), flush=True)
        report = Report(tl.Study(dataset, seed=seed, quick=quick, cache=out / "parts", n_jobs=jobs), out)
        page = report.write()
        print(f"\n{report.verdicts()}\n\nFigures, tables and the report: {page}")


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
    from truco_lab.paper.data import HOW_TO_GET_HUMAN_DATA

    with _cluster(scheduler):
        agents = _agents_named((first, second), tl.load_data(data, seed=seed), seed)
        result = tl.duel(agents[0], agents[1], matches, seed=seed, n_jobs=jobs, log=log)
    if as_json:
        fields = ("names", "win_rate", "interval", "hands_per_match", "falta_share", "data", "seed")
        print(json.dumps({name: getattr(result, name) for name in fields} | {"matches": matches}))
    else:
        print(result)
        if "simulated" in result.data:
            print(HOW_TO_GET_HUMAN_DATA)


def _agents_named(names: Iterable[str], data: Any, seed: int) -> "list[tl.Agent]":
    """The data are read only for an agent that needs cases. An exploiter is trained against the first other agent."""
    base = cache(lambda: tl.CaseBase(data.hands))

    def made(name: str) -> tl.Agent:
        if name.startswith("authors-"):
            return tl.AuthorsAgent(data, name.split("-")[1], active=name.endswith("active"))
        if name in ("random", "scripted", "search", "balanced", "cfr"):  # one training serves every seed
            return getattr(tl, "CFRAgent" if name == "cfr" else f"{name.title()}Agent")()
        if name in ("sartre", "foresight", "tuned"):
            cases = base() + tl.CaseBase(data.learning) if name == "tuned" and data.has_learning else base()
            return getattr(tl, f"{name.title()}Agent")(cases, seed=seed)
        return tl.CBRAgent(base(), name, seed=seed)

    chosen = [one_of("agent", name, AGENT_NAMES) for name in names]
    agents = [None if name == "exploiter" else made(name) for name in chosen]
    victim = next(filter(None, agents), None)
    if agents and not victim:
        raise ValueError("an exploiter needs a fixed agent to exploit")
    return [agent or tl.Exploiter.train(victim, seed=seed) for agent in agents]  # type: ignore[arg-type]


@contextmanager
def _cluster(scheduler: str | None) -> Iterator[None]:
    """Send joblib's work to a Dask scheduler, if one is named."""
    if scheduler is None:
        yield
        return
    from joblib import parallel_config

    try:
        from distributed import Client
    except ImportError:
        raise ValueError("--scheduler needs Dask: pip install distributed") from None
    with Client(scheduler, timeout=15), parallel_config(backend="dask"):
        yield


@app.command("import")
def import_files(
    files: Annotated[
        list[Path], Argument(metavar="FILE...", help="Hand logs, or the authors' table as a dump or CSV.")
    ],
    out: Annotated[Path, Option(metavar="FILE", help="The .parquet or .csv log to write or add to.")] = Path(
        "hands.parquet"
    ),
    clash: Annotated[str | None, Option(metavar="replace", help="A hand that differs is a correction.")] = None,
    name_logs: Annotated[
        bool, Option("--name-logs", help="Give each file without a log_id its own name as that.")
    ] = False,
) -> None:
    """Merge files into one hand log without repeats, and count the rows set aside by reason."""
    from truco_lab.io.logs import import_into

    if out.exists():
        print(f"{out} exists, so its hands come first.")
    print(f"{import_into(files, out, clash, name_logs)}\nWrote {out}")


@app.command()
def serve(
    pairs: Annotated[Path, Argument(metavar="PAIRS", help="A CSV file with the columns player, opponent and agent.")],
    journal: Annotated[Path | None, Option(metavar="FILE", help="The record: by default PAIRS with .jsonl.")] = None,
    matches: Annotated[int, Option(help="How many each pair plays.")] = 1,
    language: Annotated[str, Option(help="en, pt or es.")] = "en",
    consent: Annotated[Path | None, Option(metavar="FILE", help="A text that each person must accept.")] = None,
    host: Annotated[str, Option(help="For phones, this computer's address in their network.")] = "127.0.0.1",
    port: Annotated[int, Option(help="0 takes a free one.")] = 8000,
    address: Annotated[str | None, Option(metavar="URL", help="What the links start with, behind a proxy.")] = None,
    sheet: Annotated[Path | None, Option(metavar="FILE", help="Write the links as an HTML page to print.")] = None,
    rules: Annotated[str | None, Option(help="As in 'target=30 falta=leader flor=off'.")] = None,
    seed: Annotated[int | None, Option(help="Decides the deals, which are otherwise secret.")] = None,
    data: Data = None,
) -> None:
    """Let people play each other, or agents, from their phones. The same command goes on with the same links."""
    from truco_lab.io.files import read_text
    from truco_lab.room.pairs import read_pairs

    rows = read_pairs(pairs)
    text = read_text(consent) if consent else None
    names = list(dict.fromkeys(row.agent for row in rows if row.agent))
    agents = dict(zip(names, _agents_named(names, tl.load_data(data), seed=0), strict=True))
    stated = [(row.player, agents[row.agent], row.agent) if row.agent else (row.player, row.opponent) for row in rows]
    path = journal or pairs.with_suffix(".jsonl")
    room = tl.Room(path, stated, matches, language, text, rules=tl.Rules.parse(rules) if rules else None, seed=seed)
    room.start(port, host, address)
    try:
        if sheet:
            print(f"Wrote {room.sheet(sheet)}")
        for name, agent in agents.items():
            print(f"Agent: {name}. Data: {agent.data or 'none'}.")
        print(f"{room.links!r}\nEvery move is saved in {path}. Press Ctrl+C to stop.", flush=True)
        with suppress(KeyboardInterrupt):
            while True:
                time.sleep(3600)
    finally:
        room.stop()


@app.command()
def notebooks(folder: Annotated[Path, Argument(help="Where to put them.")] = Path("notebooks")) -> None:
    """Copy the notebooks and the manual into a folder of yours. Files that are already there are kept."""
    package = Path(__file__).parent
    root = package / "project" if (package / "project").is_dir() else package.parent  # a wheel, or a checkout
    for notebook in sorted(root.glob("notebooks/[0-9]*.ipynb")) + sorted(root.glob("notebooks/further/*.ipynb")):
        target = folder / notebook.relative_to(root / "notebooks")
        is_written = _copy(notebook.read_bytes().replace(b"../docs/", b"manual/docs/"), target)
        print(f"wrote {target}" if is_written else f"kept your {target}")
    # The manual goes with them, and the links between the two are made to follow.
    for page in (path for pattern in _MANUAL for path in root.glob(pattern)):
        linked = page.read_bytes().replace(b"](../notebooks/", b"](../../").replace(b"](notebooks/", b"](../")
        _copy(linked, folder / "manual" / page.relative_to(root))


def _copy(content: bytes, target: Path) -> bool:
    from truco_lab.io.files import replacing

    if target.exists():
        return False
    with replacing(target) as scratch:
        scratch.write_bytes(content)
    return True


def main() -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("truco_lab").setLevel(logging.INFO)
    try:
        app()
    except (ValueError, OSError) as error:
        sys.exit(f"truco-lab: {error}")
