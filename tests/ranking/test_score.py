"""The score of a scheme, and the scheme made of trees."""

import re
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from sklearn.cluster import KMeans

import truco_lab as tl
from truco_lab.game.views import as_views
from truco_lab.ranking import judged
from truco_lab.ranking.gains import held_out_gains

SMALL = {"matches": 500, "progress": False}
FEATURES = {"envido": ["p"], "truco": ["solved_p"], "card": ["solved_card", "solved_p"]}
SOLVER = {family: tl.Scheme(KMeans(4), names) for family, names in FEATURES.items()}
pytestmark = pytest.mark.usefixtures("judged_once")


@pytest.fixture
def trees():
    return tl.tree_scheme(120, **SMALL)


def test_an_answer_is_chosen_on_the_other_folds():
    """In row 0 the first answer is better only by its luck in fold 0. Row 1 is in one fold alone."""
    advantages = np.array([[9, 0, np.nan], [-1, 0, np.nan], [-1, 0, np.nan], [1, 2, 6]])
    assert held_out_gains(np.array([0, 0, 0, 1]), np.array([0, 1, 2, 0]), advantages).tolist() == [0, -1, -1, 3]


@pytest.mark.slow
def test_one_cluster_is_far_below_and_a_useless_feature_is_not_above_it(base, trees):
    useless = tl.Scheme(KMeans(3), lambda positions: positions.score % 3)
    schemes = {"one": KMeans(1), "useless": useless, "solver": SOLVER, "trees": trees}
    table = tl.score_schemes(base, schemes, **SMALL).set_index("scheme")
    assert table.index[:2].tolist() == ["trees", "solver"]
    assert table.high["one"] < table.low["solver"] - 0.05
    assert -0.4 < table.estimate["one"] < -0.2
    assert table.low["trees"] < 0
    assert table.rows["one"] <= 57
    paired = tl.score_schemes(base, schemes | {"copy": KMeans(1)}, reference="one", **SMALL).set_index("scheme")
    assert np.allclose(
        paired.estimate[["solver", "trees"]], (table.estimate - table.estimate["one"])[["solver", "trees"]]
    )
    assert paired.low["useless"] < 0
    assert np.allclose(paired.loc["copy", ["low", "high"]].tolist(), 0)


@pytest.mark.parametrize("by", ["family", "question", "scenario", "cluster"])
def test_the_parts_add_up(base, by):
    whole, parts = (tl.score_schemes(base, {"mine": SOLVER}, own, **SMALL) for own in (None, by))
    assert parts.estimate.sum() == pytest.approx(whole.estimate.item())
    assert parts.rows.sum() == whole.rows.item()
    ax = tl.plot_intervals(parts.head(3))
    assert len({label.get_text() for label in ax.get_yticklabels()}) == 3
    assert "Seed: 0" in ax.figure.get_supxlabel()


def test_a_scheme_for_one_family_is_scored_there_and_listed_apart(base):
    schemes = {"part": {"envido": SOLVER["envido"]}, "whole": SOLVER}
    table, families = (tl.score_schemes(base, schemes, by, **SMALL) for by in (None, "family"))
    assert table.covers.tolist() == ["the whole game", "envido"]
    assert table.estimate.is_monotonic_increasing
    assert families.query("family == 'envido'").estimate.tolist() == pytest.approx([table.estimate[1]] * 2)
    assert tl.score_schemes(base, schemes, reference="whole", **SMALL).estimate.item() == pytest.approx(0)
    assert "envido" in tl.plot_intervals(table).get_yticklabels()[1].get_text()


def test_a_scheme_that_fails_loses_no_other_score(base):
    table = tl.score_schemes(base, {"broken": KMeans(2, init="nonsense"), "one": KMeans(1)}, **SMALL)
    assert table.estimate.notna().tolist() == [True, False]
    assert "nonsense" in table.notes[1]
    assert len(tl.plot_intervals(table).get_yticklabels()) == 2


@pytest.mark.parametrize(
    ("schemes", "options", "message"),
    [
        (SOLVER, {}, "give it a name"),
        ({"a": tl.Scheme(KMeans(2), ["answer"])}, {}, "no answer"),
        ({"a": tl.RandomAgent()}, {"by": "cluster"}, "is an agent"),
        ({"a": SOLVER}, {"by": "seat"}, "choose from family"),
        ({"a": SOLVER, "b": SOLVER}, {"reference": "c"}, "they are a, b"),
        ({"a": SOLVER, "b": SOLVER}, {"reference": "a", "by": "cluster"}, "different clusters"),
        ({"a": {"card": KMeans(2)}, "b": {"truco": KMeans(2)}}, {"reference": "a"}, "in common"),
    ],
)
def test_bad_input_is_refused_before_any_position_is_judged(base, monkeypatch, schemes, options, message):
    monkeypatch.setattr(judged, "_read", None)
    with pytest.raises((ValueError, TypeError), match=message):
        tl.score_schemes(base, schemes, **options)


def test_the_positions_are_made_once_and_again_after_damage(base, monkeypatch):
    made, write = [], judged._write
    monkeypatch.setattr(judged, "_write", lambda *given: (made.append(given[0]), write(*given)))
    with ThreadPoolExecutor(2) as both:
        first, second = both.map(lambda _: judged.judged_positions("scores", base.rules, 30, 0, False), range(2))
    assert len(made) == 1
    assert (first.views == second.views).all()
    whole = made[0].read_bytes()
    for damaged in (whole[:-100], whole[:2000] + bytes(200) + whole[2200:], b""):
        made[0].write_bytes(damaged)
        assert (judged.judged_positions("scores", base.rules, 30, 0, False).views == first.views).all()
    assert len(made) == 4
    assert np.allclose(np.nansum(first.advantages * first.chances, axis=1), 0, atol=1e-6)
    assert (judged.judged_positions("trees", base.rules, 30, 0, False).views[:50] != first.views[:50]).any()


@pytest.mark.slow
def test_two_workers_give_the_same_table(base, trees):
    one, two = (tl.score_schemes(base, {"a": SOLVER, "b": trees}, "family", n_jobs=n, **SMALL) for n in (1, 2))
    assert one.equals(two)
    assert one.estimate.notna().sum() == 6


def test_a_leaf_is_a_row_on_any_base_and_its_label_is_its_rule(base, trees):
    tiny, whole = (tl.RevisedAgent(own, trees, rounds=2) for own in (base[:5], base))
    assert 110 < whole.rows <= 120
    assert tiny.table.label.equals(whole.table.label)
    assert (tiny.table.cases == 0).any()
    cases = tl.with_derived(base.cases).join(base.cases[[]].assign(cluster=whole.index_clusters))
    cases = cases.assign(**{name: base.records[name] for name in ("winner_1", "winner_2", "truco_caller")})
    for (scenario, cluster), label in whole.table.groupby(["scenario", "cluster"]).label.first().items():
        own = cases[(cases.scenario == scenario) & (cases.cluster == cluster) & ~cases.legal.str.contains("flor")]
        names = re.findall(r"[a-z_]+\d?", label) if label != "any position" else []
        assert names == sorted(set(names), key=trees.listed.index)
        assert not names or own.eval(label.replace(",", " and")).all()


def test_trees_go_wherever_an_index_does_and_say_where_they_come_from(base, trees):
    voted, mixed = tl.VotedAgent(base[:300], trees), tl.RevisedAgent(base, SOLVER | {"truco": trees}, rounds=1)
    played = tl.duel(voted, mixed, 10)
    assert "no usable case in its cluster" in repr(played)
    assert tl.cluster_profile(mixed, "truco_call/2").label.is_unique
    outputs = [repr(played), repr(mixed.explain(tl.Hand("3e 12c 6o", "1b 2o 4c"))), mixed.table.data[0]]
    outputs += [tl.plot_cluster_map(voted, "card/0").figure.get_supxlabel(), tl.losses(voted, 2, "cluster").data[0]]
    outputs += [tl.score_schemes(base, {"trees": trees}, **SMALL).data[0]]
    assert all("clusters from balanced" in " ".join(text.split()) for text in outputs)


def test_trees_keep_to_their_features_and_their_size(base):
    index = tl.tree_scheme(80, ["envido"], **SMALL)
    assert {name for label in index.partition.labels.values() for name in re.findall("[a-z]+", label)} == {
        *("envido", "any", "position")
    }
    assert index.partition.clusters_of(as_views(base.records)).any()
    for arguments, message in (((56,), "at least 57"), ((80, ["won"]), "no answer"), ((80, {"p": 2}), "list of names")):
        with pytest.raises((ValueError, TypeError), match=message):
            tl.tree_scheme(*arguments)


def test_trees_of_other_rules_are_refused(trees):
    with pytest.raises(ValueError, match=r"different rules .* pass rules=base.rules"):
        tl.RevisedAgent(tl.CaseBase(tl.simulate_hands(2, rules=tl.Rules(12))), trees)


def test_the_positions_are_kept_by_their_judge(base, monkeypatch):
    first = judged.judged_positions("scores", base.rules, 20, 0, False)
    monkeypatch.setattr(
        judged, "BalancedAgent", partial(tl.BalancedAgent, 20, cache=Path(__file__).parents[1] / "stored/2")
    )
    assert len(judged.judged_positions("scores", base.rules, 20, 0, False).views) != len(first.views)


def test_no_rule_of_a_large_tree_is_empty():
    labels = tl.tree_scheme(3000, ["p", "solved_p"], **SMALL).partition.labels.values()
    ranges = [found for label in labels for found in re.findall(r"([\d.]+) < \w+ <= ([\d.]+)", label)]
    assert len(ranges) > 500
    assert [(low, high) for low, high in ranges if float(low) >= float(high)] == []
