"""How time and memory grow with workers, matches and hands. Each measurement has a process of its own."""

import multiprocessing
import os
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


def write_log(matches: int, path: Path) -> None:
    tl.write_hands(tl.simulate_hands(matches), path)


def import_and_label(path: Path) -> tuple[int, float, float, float]:
    tl.replay(tl.simulate_hands(2))
    before, start = peak_megabytes(), time.perf_counter()
    hands = tl.import_hands(path).hands
    imported = time.perf_counter()
    tl.replay(hands)
    return len(hands), imported - start, time.perf_counter() - imported, peak_megabytes() - before


def repeated_dump(dump: Path, times: int, path: Path) -> None:
    """The authors' rows again and again, each time under other match ids."""
    lines = dump.read_text("latin-1").splitlines(keepends=True)
    with path.open("w", encoding="latin-1") as file:
        for line in lines:
            copies = range(times) if line.startswith("INSERT INTO `maos`") else ()
            file.writelines([line.replace("-4", f"-{copy}x4") for copy in copies] or [line])


if __name__ == "__main__":
    data = tl.load_data()
    print(f"Data: {data.kind}, on {os.cpu_count()} cores.")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        one, memory = apart(duel, 1_000_000)
        print(f"A million matches: {one:.0f} s, {1e6 / one:,.0f} matches a second, {memory:.0f} MB", flush=True)
        two, _ = duel(1_000_000, n_jobs=2)
        print(f"On two workers: {two:.0f} s, {one / two:.2f} times as fast (target 1.7)", flush=True)
        elapsed, memory = apart(duel, 1_000_000, 1, folder / "duel.parquet")
        print(f"Streaming its hands to disk: {elapsed:.0f} s, {memory:.0f} MB (target 1,000)\n", flush=True)
        print("| file | hands | import, s | replay and labels, s | added memory, MB |\n|---|--:|--:|--:|--:|")
        for kind in ("csv", "sql") if data.folder else ("csv",):
            for times in (1, 10, 100):
                path = folder / f"hands.{kind}"
                if kind == "csv":
                    apart(write_log, USUAL_MATCHES * times, path)
                else:
                    repeated_dump(data.folder / "baselineOficial.sql", times, path)
                print(
                    "| {} | {:,} | {:.2f} | {:.2f} | {:.0f} |".format(kind, *apart(import_and_label, path)), flush=True
                )
