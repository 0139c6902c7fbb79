"""How time and memory grow with workers, matches and hands. Each measurement has a process of its own."""

import multiprocessing
import os
import re
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import truco_lab as tl

USUAL_MATCHES = 120


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def apart(work, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(work, *arguments).result()


def duel(matches: int, n_jobs: int = 1, log: Path | None = None) -> tuple[float, float]:
    base = tl.CaseBase(tl.load_data().hands)
    agents = tl.CBRAgent(base, "PVCNPS"), tl.CBRAgent(base, "NPS")
    tl.duel(*agents, 2)
    start = time.perf_counter()
    tl.duel(*agents, matches, n_jobs=n_jobs, log=log, progress=False)
    return time.perf_counter() - start, peak_megabytes()


def write_log(times: int, path: Path) -> None:
    tl.write_hands(tl.simulate_hands(USUAL_MATCHES * times), path)


def import_and_label(path: Path) -> tuple[int, float, float, float, float]:
    tl.replay(tl.simulate_hands(2))  # loads the compiled code
    before, start = peak_megabytes(), time.perf_counter()
    hands = tl.import_hands(path).hands
    imported = time.perf_counter()
    tl.replay(hands)
    replayed, memory = time.perf_counter(), peak_megabytes() - before
    tl.write_hands(hands[: 2 * len(hands) // 3], log := path.with_name("joined.parquet"))
    joining = time.perf_counter()
    tl.append_hands(hands[len(hands) // 3 :], log)
    return len(hands), imported - start, replayed - imported, time.perf_counter() - joining, memory


def write_dump(times: int, path: Path) -> None:
    """The authors' rows again and again, each time under other match ids."""
    lines = (tl.load_data().folder / "baselineOficial.sql").read_text("latin-1").splitlines(keepends=True)
    with path.open("w", encoding="latin-1") as file:
        for line in lines:
            copies = range(times) if line.startswith("INSERT INTO `maos`") else ()
            file.writelines([re.sub(r"(\(\d+,')", rf"\g<1>{copy}-", line) for copy in copies] or [line])


def data_kind() -> str:
    return tl.load_data().kind


def duels(folder: Path) -> None:
    one, memory = apart(duel, 1_000_000)
    print(f"A million matches: {one:.0f} s, {1e6 / one:,.0f} matches a second, {memory:.0f} MB", flush=True)
    two, _ = apart(duel, 1_000_000, 2)
    print(f"On two workers: {two:.0f} s, {one / two:.2f} times as fast", flush=True)
    elapsed, memory = apart(duel, 1_000_000, 1, folder / "duel.parquet")
    print(f"Streaming its hands to disk: {elapsed:.0f} s, {memory:.0f} MB\n", flush=True)


def imports(folder: Path, data: str) -> None:
    print("| file | hands | import, s | replay and labels, s | join, s | added memory, MB |\n|---|--:|--:|--:|--:|--:|")
    for kind, write in {"csv": write_log, "sql": write_dump}.items():
        for times in (1, 10, 100) if kind == "csv" or data == "human" else ():
            apart(write, times, folder / f"hands.{kind}")
            measured = apart(import_and_label, folder / f"hands.{kind}")
            print("| {} | {:,} | {:.2f} | {:.2f} | {:.2f} | {:.0f} |".format(kind, *measured), flush=True)


if __name__ == "__main__":
    data = apart(data_kind)  # a child starts with its parent's peak memory, so the parent loads nothing
    print(f"Data: {data}, on {os.cpu_count()} cores.")
    with tempfile.TemporaryDirectory() as name:
        duels(Path(name))
        imports(Path(name), data)
