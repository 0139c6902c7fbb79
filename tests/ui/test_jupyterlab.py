"""The screens in real JupyterLab, clicked in headless Chromium."""

import os
import re
import secrets
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from itertools import combinations
from pathlib import Path

import nbformat
import pytest
from helpers import BROWSER, OFFLINE

import truco_lab as tl

CELLS = [
    "import truco_lab as tl\nbase = tl.CaseBase(tl.simulate_hands(20))",
    "tl.TeachScreen(base, 'ana', 'answers.jsonl', agents=[tl.CBRAgent(base, 'NPS')]).add_class('teach')",
    "tl.PlayScreen(tl.ScriptedAgent(), 'ana', 'games.csv').add_class('play')",
    "tl.PlayScreen('bia', 'ana', 'two.csv', seed=1).add_class('two')",
]
SITTING = [
    "import truco_lab as tl\nplayer, rules = tl.ScriptedAgent(), tl.Rules(target=6)",
    "base = tl.CaseBase(tl.duel(player, player, 20, rules=rules).hands)",
    "screen = tl.TeachScreen(base, 'ana', 'answers.jsonl', agents=[tl.CBRAgent(base, 'NPS')], trigger=lambda _: True)",
    "screen.add_class('teach')",
    "taught = tl.CBRAgent(base + screen.run.learned, 'NPS')",
    "tl.PlayScreen(taught, 'ana', 'games.csv', seed=1).add_class('play')",
    "tl.PlayScreen('bia', 'ana', 'games.csv', rules=rules, seed=1).add_class('two')",
    "rates = tl.adjusted_win_rate(tl.read_hands('games.csv', rules), 'ana', opponent=taught).loc[['adjusted']]\n"
    "print(*rates.opponent + ': ' + rates.luck_taken_out + ', ' + rates.note, sep='\\n')",
]
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not BROWSER, reason="needs Chromium")]


@pytest.fixture
def lab(tmp_path):
    """The address of a JupyterLab in the test's folder, which opens screens.ipynb."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port, token = probe.getsockname()[1], secrets.token_hex()
    command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--ip=127.0.0.1", f"--port={port}"]
    command += ["--LabApp.news_url=None", "--LabApp.extension_manager=readonly"]
    command += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    own = {name: str(tmp_path / name) for name in ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "IPYTHONDIR")}
    with subprocess.Popen(command, env=os.environ | own | {"JUPYTER_TOKEN": token}) as server:
        for _ in range(600):
            with socket.socket() as client:
                if client.connect_ex(("127.0.0.1", port)) == 0 or server.poll() is not None:
                    break
            time.sleep(0.1)
        yield f"http://127.0.0.1:{port}/lab/tree/screens.ipynb?token={token}"
        server.terminate()


@contextmanager
def running(cells, address):
    from playwright.sync_api import expect, sync_playwright

    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)), metadata=kernel)
    nbformat.write(notebook, "screens.ipynb")
    expect.set_options(timeout=120_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=BROWSER, args=OFFLINE)
        page = browser.new_page(viewport={"width": 800, "height": 4000})
        page.set_default_timeout(120_000)
        page.goto(address)
        page.get_by_text("| Idle").wait_for()
        run_all(page)
        screens = [page.locator(f".{name}[tabindex]") for name in ("teach", "play", "two")]
        screens[-1].wait_for()
        yield page, expect, *screens


def restart(page):
    run_all(page, "Restart Kernel and Run All Cells")
    page.get_by_role("button", name="Confirm Kernel Restart").click()


def click_until(screen, text, *preferred):
    """The first of the preferred buttons that is there, or else the first of all."""
    while text not in screen.inner_text():
        buttons = [screen.get_by_role("button", name=name, exact=True) for name in preferred]
        clicked = next(
            (button for button in buttons if button.count()), screen.locator("button")
        ).first.element_handle()
        clicked.click()
        clicked.wait_for_element_state("hidden")


def run_all(page, item=re.compile("^Run All Cells$")):
    page.get_by_role("menuitem", name="Run", exact=True).click()
    page.get_by_text(item).click()


def double_click(page, target, gap):
    """Two clicks on one spot, whatever is drawn there by then."""
    target.hover()
    for pause in (gap, 900):
        page.mouse.down()
        page.mouse.up()
        page.wait_for_timeout(pause)


def overlap(a, b):
    return all(
        a[x] < b[x] + b[size] - 0.5 and b[x] < a[x] + a[size] - 0.5 for x, size in (("x", "width"), ("y", "height"))
    )


def test_the_screens_by_mouse_and_key_on_a_narrow_page_and_after_a_restart(lab):
    with running(CELLS, lab) as (page, expect, teach, play, two):
        for count, gap in enumerate((50, 250, 400), 1):
            double_click(page, teach.locator("button", has_text="Keep:"), gap)
            expect(teach).to_contain_text(f"Answers saved: {count}.")
        assert Path("answers.jsonl").read_text().count('"proposal"') == 3
        page.keyboard.press("u")
        expect(teach).to_contain_text("Answers saved: 2.")

        for gap, button in ((250, "truco"), (400, "accept")):
            two.get_by_text("Show my cards").click()
            double_click(page, two.get_by_role("button", name=button, exact=True), gap)
            expect(two).to_contain_text("Pass the screen")
            expect(two.locator("[data-card]")).to_have_count(0)
        two.get_by_text("Show my cards").click()
        card = two.locator("[data-card]").first.get_attribute("data-card")
        two.locator("[data-card]").first.click()
        expect(two).to_contain_text(f"ana: {card}")

        boxes = page.locator(".truco-screen svg:visible").evaluate_all(
            "cards => cards.map(card => card.getBoundingClientRect().toJSON())"
        )
        assert len(boxes) >= 18
        assert min(box["width"] for box in boxes) > 25
        assert not any(overlap(*pair) for pair in combinations(boxes, 2))

        click_until(play, "Hand 2.")
        before = play.inner_text()
        restart(page)
        expect(play).to_contain_text("Going on where you left off.")
        assert play.inner_text().replace("Going on where you left off. ", "") == before

    first = tl.read_hands("games.csv").iloc[0]
    assert (first.mao_player, first.mao_source, first.pe_source) == ("ana", "human", "agent")


def test_a_changed_opponent_and_a_moved_log_are_announced_and_each_opponent_has_a_rate(lab):
    giving_up = ("deck", "refuse")
    with running(SITTING, lab) as (page, expect, teach, play, two):
        click_until(play, "Hand 3.", *giving_up)
        click_until(teach, "hand 2.", "deck", "falta envido")
        restart(page)
        expect(play).to_contain_text(re.compile("This is a new match.*the opponent has changed"))

        click_until(play, "Hand 2.", *giving_up)
        Path("games.csv").rename("moved.csv")
        run_all(page)
        expect(play).to_contain_text("the log was moved or changed")

        click_until(play, "New match", "falta envido", "accept", "deck")
        click_until(two, "New match", "falta envido", "accept")
        run_all(page)
        expect(page.get_by_text("NPS + expert (ana): the deals' and the opponent's, too few matches")).to_be_visible()
        expect(page.get_by_text("bia: the deals', too few matches")).to_be_visible()
