import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest

import truco_lab as tl
from truco_lab.game.cards import NAMES
from truco_lab.game.engine import STANDARD

BROWSER = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
POLICIES = ("NPS", "PVS", "PVCS", "PVCNPS")


def random_play(seed, rules=STANDARD):
    """Every position of a hand of random legal actions. A third of the deals are rich in flors."""
    rng = np.random.default_rng(seed)
    cards = rng.permutation(NAMES[: 40 if seed % 3 else 12])[:6]
    hand = tl.Hand(cards[:3], cards[3:], rng.integers(rules.target, size=2), rules)
    yield hand
    while not hand.is_over:
        weights = np.array(
            [0.1 if a == "deck" or a.startswith("down") else 0.4 if a == "refuse" else 1 for a in hand.legal_actions]
        )
        hand = hand.play(rng.choice(hand.legal_actions, p=weights / weights.sum()))
        yield hand


def mostly_slow(cases, every):
    """Parameters of a costly property test. The quick tests get one in `every`, and the slow tests the others."""
    return [pytest.param(*case, marks=pytest.mark.slow if place % every else ()) for place, case in enumerate(cases)]


def log_of(*hands, **columns):
    """A hand log from (mão's cards, pé's cards, actions)."""
    return pd.DataFrame(hands, columns=["mao_cards", "pe_cards", "actions"]).assign(**columns)


def views_from(base, matches=20, seed=5):
    """Views met in play."""
    from truco_lab.game.views import as_views

    return as_views(tl.duel(tl.CBRAgent(base, "NPS"), tl.RandomAgent(), matches, seed=seed).coded_decisions()[0])


def faces(html):
    """The cards that are drawn face up."""
    return set(re.findall(r"<text[^>]*>(\d+[eboc])</text>", html))


def broken_links(page):
    """A section needs an anchor of its own, since GitHub and JupyterLab spell those of headings differently."""
    text, broken = page.read_text("utf-8"), []
    if page.suffix == ".ipynb":
        text = "\n".join("".join(cell["source"]) for cell in json.loads(text)["cells"] if cell["cell_type"] != "code")
    for target, anchor in re.findall(r"\]\((?!http)([\w./-]*)#?([\w-]*)\)", text):
        path = page.parent / target if target else page
        if not path.exists() or (anchor and f'<a id="{anchor}"></a>' not in path.read_text("utf-8")):
            broken.append(f"{target}#{anchor}")
    return broken
