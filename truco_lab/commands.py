"""What each command does."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from truco_lab.experiments.duels import duel
from truco_lab.extras.named import agents_named
from truco_lab.io.appending import import_into
from truco_lab.io.files import replacing
from truco_lab.paper.claims import NO_EXPERT
from truco_lab.paper.data import HOW_TO_GET_HUMAN_DATA, Dataset, load_data
from truco_lab.paper.report import Report
from truco_lab.paper.study import QUICK_RUN, Study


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
    print(data, flush=True)
    study = Study(data, seed=seed, quick=quick, cache=out / "parts", n_jobs=jobs)
    report = Report(study, out)
    page = report.write_paper()
    print(f"\nVerdicts by expert. Data: {data.kind}. Seed: {seed}. {QUICK_RUN if quick else ''}")
    print("A verdict covers other matches by such players. In brackets: how many of the claim's contrasts hold.")
    for claim, row in study.findings.iterrows():
        print(f"\n{claim}  {row['claim']}")
        for expert, verdict in row.drop("claim")[lambda verdicts: verdicts != ""].items():
            print(f"    {'BASELINE' if expert == NO_EXPERT else expert:<10} {verdict}")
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
    package = Path(__file__).parent
    source = package / "notebooks" if (package / "notebooks").is_dir() else package.parent / "notebooks"
    for notebook in sorted(source.glob("*.ipynb")):
        target = folder / notebook.name
        if target.exists():
            print(f"kept your {target}")
            continue
        with replacing(target) as scratch:
            shutil.copyfile(notebook, scratch)
        print(f"wrote {target}")
