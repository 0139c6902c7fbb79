"""The layout and the docs keep their word."""

import inspect
import re
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import nbformat
import pandas as pd
import pytest

import truco_lab as tl

ROOT = Path(__file__).parents[1]
LAYERS = [
    "support",
    "game",
    "records",
    "cbr",
    "arena",
    "players",
    "learning",
    "people",
    "display",
    "dataset",
    "lab",
    "paper",
    "yardsticks",
]


def test_imports_run_one_way():
    assert {path.parent.name for path in ROOT.glob("truco_lab/*/__init__.py")} == set(LAYERS)
    for depth, layer in enumerate(LAYERS):
        for path in (ROOT / "truco_lab" / layer).rglob("*.py"):
            assert set(re.findall(r"(?:from|import) truco_lab\.(\w+)", path.read_text("utf-8"))) <= set(
                LAYERS[: depth + 1]
            ), path


def test_the_reference_lists_every_public_name():
    reference = (ROOT / "docs/api.md").read_text("utf-8")
    assert [name for name in tl.__all__ if not re.search(rf"`{name}\b", reference) or getattr(tl, name) is None] == []


@pytest.mark.parametrize("name", sorted(set(tl.__all__) - {"Agent", "Answer", "Question", "Exploiter", "SearchAgent"}))
def test_a_public_docstring_names_every_argument(name):
    public = getattr(tl, name)
    assert [argument for argument in inspect.signature(public).parameters if f"`{argument}" not in public.__doc__] == []


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("notebooks/*.ipynb")], ids=lambda page: page.name
)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([\w./-]*)#?([\w-]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]


def test_the_readmes_verdicts_are_the_computed_ones():
    stated = re.findall(r"^\| (C\d+) \| [^|]+ \| (.*) \|$", (ROOT / "README.md").read_text("utf-8"), re.MULTILINE)
    claims = pd.read_csv(ROOT / "figures/claims.csv").query("claim_verdict != 'descriptive'")
    by_claim = claims.drop_duplicates(["id", "expert"]).groupby("id")
    assert {claim: re.findall(r"(\w+) \((\d of \d)\)", cells) for claim, cells in stated} == {
        claim: list(zip(rows.claim_verdict, rows.holds, strict=True)) * (3 // len(rows)) for claim, rows in by_claim
    }


def test_no_committed_cell_shows_single_hands_or_an_error():
    for path in ROOT.glob("notebooks/*.ipynb"):
        for cell in nbformat.read(path, as_version=4).cells:
            outputs = cell.get("outputs", [])
            assert not (outputs and "no-output" in cell.metadata.get("tags", [])), path
            assert "error" not in [output.output_type for output in outputs], path


@pytest.mark.parametrize("page", ["README.md", "docs/extending.md"])
def test_the_examples_run(page, hands, monkeypatch):
    code = "\n".join(re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL))
    for name in ("compare_clusterings", "experiment"):
        small = partial(getattr(tl, name), replicates=2, matches=2, n_jobs=1)
        monkeypatch.setattr(
            tl, name, lambda *arguments, small=small, n_jobs=None, **options: small(*arguments, **options)
        )
    monkeypatch.setattr(tl, "load_data", lambda: SimpleNamespace(hands=hands[hands.match < 10]))
    names = {"__name__": "__main__"}
    exec(code, names)
    assert isinstance(names["base"], tl.CaseBase)
