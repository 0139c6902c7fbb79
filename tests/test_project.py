"""The layout and the docs keep their word."""

import ast
import builtins
import re
from functools import partial
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import matplotlib.pyplot as plt
import nbformat
import numpy as np
import pandas as pd
import pytest
from helpers import broken_links

import truco_lab as tl
from truco_lab.game.agent import UNDECIDED, routine_answers
from truco_lab.game.words import as_batch

ROOT = Path(__file__).parents[1]
NOTEBOOKS = [*ROOT.glob("notebooks/*.ipynb"), *ROOT.glob("notebooks/further/*.ipynb")]
LAYERS = ["_util", "game", "cases", "cbr", "io", "learning", "experiments", "ui", "paper"]
LAYERS += ["selfplay", "ranking", "yardsticks", "people", "environment", "room"]
SAVING_OR_DRAWING = {"save", "load", "plot", "drawn", "_repr_html_"}


def imported_folders(node, within=None):
    """Each folder of the package that is imported below a node, with the function that does it."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.Import | ast.ImportFrom):
            prefix = f"{child.module}." if isinstance(child, ast.ImportFrom) else ""
            names = [f"{prefix}{alias.name}.".split(".") for alias in child.names]
            yield from ((name[1], within) for name in names if name[0] == "truco_lab" or getattr(child, "level", 0))
        yield from imported_folders(child, child.name if isinstance(child, ast.FunctionDef) else within)


def test_imports_run_one_way_but_for_methods_that_save_or_draw():
    assert {path.parent.name for path in ROOT.glob("truco_lab/*/__init__.py")} == set(LAYERS)
    for depth, layer in enumerate(LAYERS):
        for path in (ROOT / "truco_lab" / layer).rglob("*.py"):
            for folder, function in imported_folders(ast.parse(path.read_text("utf-8"))):
                is_excepted = folder in ("io", "ui") and function in SAVING_OR_DRAWING
                assert folder in (*LAYERS[: depth + 1], "__version__") or is_excepted, f"{path} imports {folder}"


def test_the_reference_lists_every_public_name():
    reference = (ROOT / "docs/api.md").read_text("utf-8")
    assert [name for name in tl.__all__ if not re.search(rf"`{name}\b", reference) or getattr(tl, name) is None] == []


@pytest.mark.parametrize(
    "page",
    [ROOT / "README.md", ROOT / "CHANGELOG.md", *ROOT.glob("docs/*.md"), *NOTEBOOKS],
    ids=lambda page: page.name,
)
def test_links_lead_somewhere(page):
    assert broken_links(page) == []


def test_the_manuals_verdicts_are_the_computed_ones():
    stated = re.findall(r"^\| (C\d+)\. [^|]+ \| (\w+).*? \| (\w+)", (ROOT / "docs/results.md").read_text("utf-8"), re.M)
    claims = pd.read_csv(ROOT / "figures/claims.csv").query("main_line and claim_verdict != 'descriptive'")
    computed = claims.groupby(["id", "reading"]).claim_verdict.first().unstack()[["half", "authors"]]
    assert sorted(stated) == list(computed.itertuples(name=None))


def test_no_committed_cell_shows_single_hands_or_an_error():
    for path in NOTEBOOKS:
        for cell in nbformat.read(path, as_version=4).cells:
            outputs = cell.get("outputs", [])
            assert not (outputs and "no-output" in cell.metadata.get("tags", [])), path
            assert "error" not in [output.output_type for output in outputs], path


@pytest.mark.slow
@pytest.mark.parametrize("page", ["README.md", "docs/extending.md", "docs/data.md", "docs/people.md", "docs/method.md"])
def test_the_examples_run(page, hands, monkeypatch):
    code = "\n".join(re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL))
    code = code.replace("n_jobs=2", "n_jobs=1").replace("port=8000", "port=0")
    for name in ("compare_clusterings", "experiment"):
        monkeypatch.setattr(tl, name, partial(getattr(tl, name), replicates=2, matches=2))
    for name in ("score_schemes", "tree_scheme"):
        monkeypatch.setattr(tl, name, partial(getattr(tl, name), matches=50))
    monkeypatch.setattr(tl, "tune", partial(tl.tune, matches=50, duel_matches=2, rounds=1))
    monkeypatch.setattr(tl, "leaderboard", partial(tl.leaderboard, quick=True))
    monkeypatch.setattr(tl, "load_data", lambda: SimpleNamespace(hands=hands[hands.match < 10], learning=hands[:50]))
    names = {"__name__": "__main__"}
    exec(code, names)
    assert isinstance(names["base"], tl.CaseBase)


def names_in(node, use):
    """Not those of functions, lambdas and comprehensions, which have their own."""
    own = {name.id for name in [node] if isinstance(name, ast.Name) and isinstance(name.ctx, use)}
    if isinstance(node, ast.AugAssign):
        own |= names_in(node.target, ast.Store)
    if isinstance(node, ast.FunctionDef | ast.ClassDef | ast.Lambda | ast.comprehension):
        return names_in(node.iter, use) if isinstance(node, ast.comprehension) else set()
    own = own.union(*(names_in(child, use) for child in ast.iter_child_nodes(node)))
    return own.difference(*(names_in(loop.target, ast.Store) for loop in getattr(node, "generators", ())))


def test_no_cell_overwrites_what_it_started_from_so_each_can_be_run_twice():
    for path in NOTEBOOKS:
        for cell in nbformat.read(path, as_version=4).cells:
            inputs, made = set(), set()
            for statement in ast.parse(cell.source).body if cell.cell_type == "code" else ():
                stored = names_in(statement, ast.Store)
                inputs |= names_in(statement, ast.Load) - made - (stored if hasattr(statement, "body") else set())
                made |= stored
            assert not inputs & made, (path.name, cell.source)


def test_the_version_is_the_same_everywhere():
    assert f'version = "{tl.__version__}"' in (ROOT / "pyproject.toml").read_text("utf-8")
    assert f"version: {tl.__version__}" in (ROOT / "CITATION.cff").read_text("utf-8")


def test_each_section_of_the_notebook_for_people_needs_only_the_set_up():
    cells = nbformat.read(ROOT / "notebooks/further/08_teach_and_play.ipynb", as_version=4).cells
    sections = [[]]
    for cell in cells:
        if cell.source.startswith("## "):
            sections.append([])
        sections[-1] += ast.parse(cell.source).body if cell.cell_type == "code" else []
    for section in sections[1:]:
        tree = ast.Module(sections[0] + section, [])
        known = {getattr(node, "asname", None) or getattr(node, "name", None) for node in ast.walk(tree)}
        assert names_in(tree, ast.Load) <= names_in(tree, ast.Store) | known | set(dir(builtins))


@pytest.mark.slow
def test_the_notebook_for_people_runs_for_a_second_person_who_has_not_played(monkeypatch, hands):
    monkeypatch.setattr(tl, "load_data", lambda: SimpleNamespace(hands=hands, kind="simulated"))
    tl.write_hands(hands[:3], "my_work/games.csv")
    names = {}
    for cell in nbformat.read(ROOT / "notebooks/further/08_teach_and_play.ipynb", as_version=4).cells:
        if cell.cell_type == "code" and re.search(r"^import|\bme\b", cell.source):
            exec(cell.source.replace('"player-1"', '"player-2"'), names)
    assert not names["has_played"]


@pytest.fixture
def page(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "figures")
    return import_module("page")


def test_the_printed_strategy_never_speaks_of_an_unplayed_card_or_gives_up_a_won_bet(page):
    reader = page.Reader((ROOT / "docs/strategy.md").read_text("utf-8"))
    hand = tl.Hand("3b 12b 10e", "7o 11b 7c").play(
        "envido", "refuse", "10e", "11b", "7c", "12b", "3b", "truco", "retruco"
    )
    assert reader.choose(hand) == "accept"
    decisions = tl.duel(tl.RandomAgent(), tl.RandomAgent(), 3000).decisions
    views = as_batch(decisions[decisions.question != "flor_reply"])
    views = views[routine_answers(views) == UNDECIDED]
    is_won = tl.solved_probability(views) == 1
    assert is_won.sum() > 1000
    assert not np.isin(reader.answer(views[is_won], None), [tl.Answer.REFUSE, tl.Answer.DECK]).any()
    own = sum(views[f"rank_{trick}"] > 0 for trick in (1, 2, 3))
    exists = {f"own_{n}": own >= n for n in (1, 2, 3)} | {f"left_{n}": 3 - own >= n for n in (1, 2)}
    exists |= {f"opponent_{n}": views["table"] - own >= n for n in (1, 2)}
    keys = page.situations_of(views)
    for key in np.unique(keys):
        named = {name for conditions, _ in reader.lines[page.situation(key)[:2]] for name, *_ in conditions}
        assert [name for name in named & set(exists) if not exists[name][keys == key].all()] == []


@pytest.mark.slow
def test_the_printed_strategy_answers_everything_and_is_as_strong_as_it_says(page):
    text = (ROOT / "docs/strategy.md").read_text("utf-8")
    reader = page.Reader(text)
    printed_rules = {id(rules): len(rules) for rules in reader.lines.values()}
    assert sum(printed_rules.values()) == int(re.search(r"These (\d+) rules", text)[1]) <= 200
    assert tl.duel(reader, tl.RandomAgent(), 2000).win_rate > 0.7
    stated = float(re.search(r"([\d.]+)% [^%]* against `balanced`", text)[1]) / 100
    assert tl.duel(reader, tl.BalancedAgent(), 2000).win_rate == pytest.approx(stated, abs=0.04)


@pytest.mark.slow
@pytest.mark.parametrize("by", ['"question"', '"family"', "None"])
def test_the_notebook_of_searches_survives_the_edits_that_it_invites(monkeypatch, by):
    monkeypatch.setenv("TRUCO_LAB_QUICK", "1")
    ideas = """schemes = {
        "first": {"card/0": KMeans(2), "truco": KMeans(1)},
        "final": {"truco_call": tl.Scheme(KMeans(3), ["solved_p"]), "truco_reply": tl.Scheme(KMeans(3), ["solved_p"])},
        None: {"envido_reply": tl.Scheme(GaussianMixture(2), lambda x: x.p**2)},
    }"""
    edits = {'"scenario"': by, '"urgency", ': '"urgency", "is_mao", ', "np.log(tally.count)": "np.sqrt(tally.count)"}
    edits["[10, 25, 60]"] = "[3]"
    names = {}
    for cell in nbformat.read(ROOT / "notebooks/07_clustering.ipynb", as_version=4).cells:
        source = ideas if "schemes" in cell.metadata.get("tags", ()) else cell.source
        for old in [old for old in edits if old in source]:
            source = source.replace(old, edits[old])
        exec(source if cell.cell_type == "code" else "", names)
        plt.close("all")
    found = names["scheme"]
    assert found.scores.notna().any(axis="columns").to_dict() == {"first": True, "final": True, None: True}
    assert (
        ("final" in set(found.choices.candidate)) == ("solved_p" in found.methods()) == ("solved_p" in str(found.best))
    )
    assert "wins against balanced" in Path("my_work/tuning.tex").read_text()
