"""The screens in real JupyterLab, clicked in headless Chromium."""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import nbformat
import pytest

import truco_lab as tl

BROWSER = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
CELLS = [
    "import truco_lab as tl\nbase = tl.CaseBase(tl.simulate_hands(20))",
    "tl.TeachScreen(base, 'ana', 'answers.jsonl').add_class('teach')",
    "tl.PlayScreen(tl.ScriptedAgent(), 'ana', 'games.csv', seed=1).add_class('play')",
]


@pytest.fixture
def notebook_address(tmp_path):
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    nbformat.write(
        nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, CELLS)), metadata=kernel), "screens.ipynb"
    )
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


@pytest.mark.skipif(not BROWSER, reason="needs Chromium")
def test_a_review_and_a_hand_are_clicked_through_and_saved(notebook_address):
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=180_000)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=BROWSER, args=OFFLINE).new_page(
            viewport={"width": 1300, "height": 2400}
        )
        page.set_default_timeout(180_000)
        page.goto(notebook_address)
        page.get_by_text("| Idle").wait_for()
        page.get_by_role("menuitem", name="Run", exact=True).click()
        page.get_by_text("Run All Cells", exact=True).click()

        page.locator(".teach button", has_text="Keep:").click()
        expect(page.locator(".teach")).to_contain_text("Answers saved: 1.")

        first_button = page.locator(".play button").first
        while first_button.inner_text() != "Next hand":
            clicked = first_button.element_handle()
            clicked.click()
            clicked.wait_for_element_state("hidden")
        expect(page.locator(".play")).to_contain_text("The hand is saved in games.csv")

    assert Path("answers.jsonl").read_text().count('"proposal"') == 1
    assert tl.read_hands("games.csv")[["mao_player", "mao_source", "pe_source"]].to_numpy().tolist() == [
        ["ana", "human", "agent"]
    ]
