"""What each command does."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path

from truco_lab._util.checks import look_up
from truco_lab.cbr.agent import CBRAgent
from truco_lab.cbr.casebase import CaseBase
from truco_lab.cbr.reuse import POLICIES
from truco_lab.experiments.duels import duel
from truco_lab.extras.balanced import BalancedAgent
from truco_lab.extras.case_agents import SartreAgent, TunedAgent
from truco_lab.extras.cfr import CFRAgent
from truco_lab.extras.exploiter import Exploiter
from truco_lab.extras.foresight import ForesightAgent
from truco_lab.extras.search import SearchAgent
from truco_lab.game.agent import Agent
from truco_lab.game.players import RandomAgent, ScriptedAgent
from truco_lab.io.files import replacing
from truco_lab.io.logs import import_into
from truco_lab.paper.authors_agent import AuthorsAgent
from truco_lab.paper.claims import READINGS, tested
from truco_lab.paper.data import HOW_TO_GET_HUMAN_DATA, Dataset, load_data

_MANUAL = ("README.md", "CITATION.cff", "docs/*.*", "figures/*.png", "figures/*.csv")


@contextmanager
def cluster(scheduler: str | None) -> Iterator[None]:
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


def reproduce(data: Dataset, out: Path, quick: bool, seed: int, jobs: int) -> None:
    # These load matplotlib, which the other commands do without.
    from truco_lab.paper.report import Report
    from truco_lab.paper.study import QUICK_RUN, Study

    print(data, flush=True)
    study = Study(data, seed=seed, quick=quick, cache=out / "parts", n_jobs=jobs)
    report = Report(study, out)
    page = report.write_paper()
    print(f"\nVerdicts by reading. Data: {data.kind}. Seed: {seed}. {QUICK_RUN if quick else ''}")
    print("A verdict covers other matches by such players. In brackets: how many of the claim's contrasts hold.")
    third_way = "is judged over the deals only" if data.has_learning else "needs their files, and is left out"
    print(f"The authors' agent {third_way}.")
    for (claim, text), rows in tested(study.claims_by_reading, "reading").groupby(["id", "claim"], sort=False):
        print(f"\n{claim}  {text}")
        for row in rows.itertuples():
            print(f"    {READINGS[row.reading]:<24} {row.claim_verdict} ({row.holds})")
    print(f"\nThe paper's figures, tables and verdicts: {page}\nAdding the arms, which take ACTIVE apart.", flush=True)
    print(f"Figures, tables and the report: {report.write_arms()}")


def play_duel(
    names: tuple[str, str],
    folder: Path | None,
    matches: int,
    seed: int,
    jobs: int | None,
    as_json: bool,
    log: Path | None,
) -> None:
    first, second = agents_named(names, load_data(folder, seed=seed), seed)
    result = duel(first, second, matches, seed=seed, n_jobs=jobs, log=log)
    if as_json:
        fields = ("names", "win_rate", "interval", "hands_per_match", "falta_share", "data", "seed")
        print(json.dumps({name: getattr(result, name) for name in fields} | {"matches": matches}))
    else:
        print(result, *[HOW_TO_GET_HUMAN_DATA] * ("simulated" in result.data), sep="\n")


def import_files(paths: list[Path], out: Path) -> None:
    if out.exists():
        print(f"{out} exists, so its hands are kept.")
    print(f"{import_into(paths, out)}\nWrote {out}")


def copy_notebooks(folder: Path) -> None:
    """The manual goes with them, into manual/, and the links between the two are made to follow."""
    package = Path(__file__).parent
    root = package / "project" if (package / "project").is_dir() else package.parent  # a wheel, or a checkout
    for notebook in sorted(root.glob("notebooks/[0-9]*.ipynb")) + sorted(root.glob("notebooks/further/*.ipynb")):
        target = folder / notebook.relative_to(root / "notebooks")
        is_written = _copy(notebook.read_bytes().replace(b"../docs/", b"manual/docs/"), target)
        print(f"wrote {target}" if is_written else f"kept your {target}")
    for page in (path for pattern in _MANUAL for path in root.glob(pattern)):
        _copy(page.read_bytes().replace(b"](../notebooks/", b"](../../"), folder / "manual" / page.relative_to(root))


def _copy(content: bytes, target: Path) -> bool:
    if target.exists():
        return False
    with replacing(target) as scratch:
        scratch.write_bytes(content)
    return True


def agents_named(names: tuple[str, str], data: Dataset, seed: int) -> list[Agent]:
    """The data are read only for an agent that needs cases. An exploiter is trained against the other agent."""
    base = cache(lambda: CaseBase(data.hands))

    def tuned() -> Agent:
        return TunedAgent(base() if data.learning is None else base() + CaseBase(data.learning), seed=seed)

    def with_cases(kind: Callable[..., Agent], *arguments: str) -> Agent:
        return kind(base(), *arguments, seed=seed)

    makers: dict[str, Callable[[], Agent] | None] = {
        policy: partial(with_cases, CBRAgent, policy) for policy in POLICIES
    }
    makers |= {"random": RandomAgent, "scripted": ScriptedAgent, "search": SearchAgent}
    makers |= {"sartre": partial(with_cases, SartreAgent), "foresight": partial(with_cases, ForesightAgent)}
    makers |= {"tuned": tuned, "exploiter": None}
    makers |= {"cfr": CFRAgent, "balanced": BalancedAgent}  # one training serves every seed
    for policy in POLICIES:
        makers[f"authors-{policy}"] = partial(AuthorsAgent, data, policy)
        makers[f"authors-{policy}-active"] = partial(AuthorsAgent, data, policy, active=True)
    chosen = [look_up("agent", name, makers) for name in names]
    first, second = (make() if make else None for make in chosen)
    if not (victim := first or second):
        raise ValueError("an exploiter needs a fixed agent to exploit")
    return [agent or Exploiter.train(victim, seed=seed) for agent in (first, second)]
