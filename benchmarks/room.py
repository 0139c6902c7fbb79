"""A room under load, on loopback: the server has one core, and the bots have another.

Each person moves about once a second, and a fifth of them play PVCNPS. A move is *answered* when its next page has
arrived, and it has *reached* the other player when his waiting page has. The peer is Tornado's own handler of files.
"""

import asyncio
import os
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from time import perf_counter
from types import SimpleNamespace
from urllib.parse import urlsplit

import numpy as np
import psutil
from revision import seconds

import truco_lab as tl
from truco_lab.room.record import Record

SEED, WARM_UP, SECONDS, MATCHES = 0, 5, 20, 1000


async def connect(link):
    """A function that gets or posts one of this person's pages."""
    address = urlsplit(link)
    reader, writer = await asyncio.open_connection(address.hostname, address.port)

    async def ask(path, form=""):
        kind = f"Content-Type: application/x-www-form-urlencoded\r\nContent-Length: {len(form)}"
        start = f"{'POST' if form else 'GET'} {path if path[0] == '/' else address.path + path} HTTP/1.1"
        writer.write(f"{start}\r\nHost: room\r\n{kind}\r\n\r\n{form}".encode())
        headers = await reader.readuntil(b"\r\n\r\n")
        return (await reader.readexactly(int(re.search(rb"Content-Length: (\d+)", headers)[1]))).decode()

    return ask


async def person(link, pause, rng, times, sent):
    ask = await connect(link)
    game = re.search(r'class="game \w+" href="(\d+)"', await ask("?"))[1]
    page = await ask(game)
    while True:
        if after := re.search(r'data-after="(\d+)"', page):
            page = await ask(f"{game}?after={after[1]}")
            times["reached"].append(perf_counter() - sent[game])
            continue
        await asyncio.sleep(pause * rng.uniform(0.5, 1.5))
        position = re.search(r'name="at" value="([^"]*)"', page)[1]
        move = rng.choice(re.findall(r'name="move" value="(\d+)">', page))
        sent[game] = start = perf_counter()
        await ask(game, f"at={position}&move={move}")
        page = await ask(game)
        times["answered"].append(perf_counter() - start)


async def peer(link, times):
    ask = await connect(link)
    while True:
        await asyncio.sleep(0.1)
        start = perf_counter()
        await ask("/room.js")
        times["a static file"].append(perf_counter() - start)


async def load(links):
    times, sent, rng = defaultdict(list), {}, np.random.default_rng(SEED)
    bots = [person(link, 1 if name[0] == "s" else 0.55, rng, times, sent) for name, link in links]
    running = asyncio.gather(*bots, peer(links[0][1], times))
    await asyncio.sleep(WARM_UP)
    times.clear()
    await asyncio.wait([running], timeout=SECONDS)
    if running.done():
        running.result()
    running.add_done_callback(lambda stopped: stopped.exception())
    return times


def pairs_of(people):
    return [(f"a{n}", f"b{n}") for n in range(2 * people // 5)]


def measure(folder, people):
    rows = [f"{a},{b}," for a, b in pairs_of(people)] + [f"s{n},,PVCNPS" for n in range(people // 5)]
    (folder / "pairs.csv").write_text("\n".join(["player,opponent,agent", *rows]))
    command = [Path(sys.executable).with_name("truco-lab"), "serve", "pairs.csv", f"--matches={MATCHES}", "--port=0"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as server:
        try:
            os.sched_setaffinity(server.pid, {0})
            links = []
            while "Ctrl+C" not in (line := server.stdout.readline()) and line:
                links += re.findall(r"(\S+) +(http\S+)", line)
            times = asyncio.run(load(links))
            memory = psutil.Process(server.pid).memory_info().rss / 2**20
        finally:
            server.kill()
    slowest = ", ".join(f"{name} {1000 * np.quantile(times[name], 0.95):.0f} ms" for name in sorted(times))
    print(
        f"{people} people, {len(times['answered']) / SECONDS:.0f} moves/s, {memory:.0f} MB. 95%: {slowest}", flush=True
    )
    return np.quantile(times["answered"], 0.95) < 0.1 and np.quantile(times["reached"], 0.95) < 0.3


def fill(path, matches):
    """Scripted players finish this many matches. Their moves are written in one piece."""
    record, agent, entries = Record.read(tl.Room(path, pairs_of(100), MATCHES).path), tl.ScriptedAgent(), []
    journal = record.journal
    record.journal = SimpleNamespace(settings=journal.settings, add=entries.append)
    for game in record.games[:30]:
        while sum(game.wins) < matches // 30:
            for player in (0, 1):
                if moves := game.open_moves(player):
                    move = moves[0] if len(moves) == 1 else agent.choose(game.hands[-1].hand)
                    record.move(game, player, game.position(player), move)
    journal.add(*entries)


if __name__ == "__main__":
    print(f"Data: {tl.load_data().kind}. Seed: {SEED}.")
    os.sched_setaffinity(0, {1})
    with tempfile.TemporaryDirectory() as folder:
        fill(path := Path(folder, "pairs.jsonl"), 1500)
        opening = seconds(lambda: tl.Room(path, pairs_of(100), MATCHES).start(port=0).stop())
        reading = seconds(lambda: tl.Room(path).hands)
        print(f"1,500 matches, in {path.stat().st_size >> 20} MB: started in {opening:.1f} s, read in {reading:.1f} s")
        measure(Path(folder), 100)
    print("New rooms:")
    for people in (100, 200, 250, 300, 400, 500, 600, 800):
        with tempfile.TemporaryDirectory() as folder:
            if not measure(Path(folder), people):
                break
