"""The pages in headless Chromium, at the size of a small phone. Without TRUCO_LAB_QUICK, matches are whole."""

import os
import time
from urllib.parse import urlsplit

import numpy as np
import pytest
from helpers import BROWSER, OFFLINE
from phones import Phone, links_of

import truco_lab as tl

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not BROWSER, reason="needs Chromium")]
PHONE = {"viewport": {"width": 360, "height": 640}, "has_touch": True, "is_mobile": True}
LONG_NAME = "Maria Aparecida dos Santos Albuquerque W"
IS_WHOLE = "TRUCO_LAB_QUICK" not in os.environ
RUNS = [("pt", True), ("es", True), ("en", True), ("es", False)] if IS_WHOLE else [("pt", True), ("es", False)]
SIZE = "[document.documentElement.scrollWidth, document.documentElement.scrollHeight]"


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=BROWSER, args=OFFLINE)


def opened(browser, link, game, has_script):
    page = browser.new_page(**PHONE, java_script_enabled=has_script)
    page.goto(link)
    page.tap("button")
    page.locator(".game").nth(game).tap()
    return page


def tap_to_the_end(pages, rng):
    """No page is reloaded from here, so the other's move must appear by itself."""
    deadline = time.monotonic() + 900
    while pages and time.monotonic() < deadline:
        for page in pages:
            page.wait_for_selector(".calls")
            buttons = page.locator("button:enabled").all()
            if buttons:
                assert page.evaluate(SIZE) == [360, 640]
                assert min(button.bounding_box()["height"] for button in buttons) >= 44
                position = page.locator("[name=at]").input_value()
                buttons[rng.integers(len(buttons))].tap()
                page.wait_for_selector(f"[name=at]:not([value='{position}'])", state="attached")
        pages = [page for page in pages if not page.locator(".status.done").all()]


@pytest.mark.parametrize(("language", "has_script"), RUNS)
def test_two_people_and_an_agent_finish_by_taps_alone(browser, started, language, has_script):
    rules = tl.Rules(target=24 if IS_WHOLE else 1)
    pairs = [("ana", LONG_NAME), ("caio", tl.ScriptedAgent())]
    room = started(pairs, language=language, consent="?", rules=rules, seed=3)
    pages = [opened(browser, link, 0, has_script) for link in links_of(room).values()]
    tap_to_the_end(pages, np.random.default_rng(1))
    assert room.status.finished.tolist() == [1, 1]


def test_a_tap_while_the_room_is_down_counts_once_it_is_back(browser, started):
    room = started(consent="?")
    link = links_of(room)["ana"]
    Phone(links_of(room)["bia"]).open("", {})
    page = opened(browser, link, 0, has_script=True)
    page.wait_for_selector(".go")
    room.stop()
    page.tap(".go")
    page.wait_for_selector(".is-offline")
    room.start(urlsplit(link).port)
    page.wait_for_selector(".hand .card")
    assert room.status.step[0] == "move"
