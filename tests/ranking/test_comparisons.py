import warnings
from collections import defaultdict

import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture
from sklearn.tree import DecisionTreeClassifier
from statsmodels.stats.multitest import multipletests

import truco_lab as tl
from truco_lab.cbr.clustering import ElbowKMeans
from truco_lab.experiments.replicate import Replicate

SMALL = {"replicates": 2, "matches": 60, "seed": 1}


@pytest.fixture(scope="module")
def comparison(base):
    schemes = {
        "four": KMeans(4),
        "$p$ <b>": tl.Scheme(KMeans(3), ["p"]),
    }
    return tl.compare_clusterings(base, schemes, **SMALL)


@pytest.mark.slow
def test_a_comparison_has_its_controls_and_their_known_scores(comparison):
    table = comparison.table.set_index("scheme")
    assert table.index[table["role"] == "control"].tolist() == [
        "k-means",
        "no clusters",
        "random clusters",
        "by answer",
    ]
    assert table.loc["by answer", ["purity", "stability"]].tolist() == [1, 1]
    assert abs(table.loc["random clusters", "stability"]) < 0.05
    assert table.loc["random clusters", "silhouette"] < 0 < table.loc["k-means", "silhouette"]
    assert 0 < table.loc["k-means", "differs"] < table.loc["random clusters", "differs"]
    assert table["features"].tolist()[:3] == ["paper", "own", "paper"]


@pytest.mark.slow
def test_a_planted_better_scheme_is_better_and_a_reseeded_one_is_not(base):
    """False cases that give up outnumber the true ones. Only the planted scheme splits them, so that they lose."""
    false = tl.CaseBase(base.cases.query("scenario in ['card/0', 'card/1']").assign(answer="deck"))
    planted = np.append(np.zeros(len(base)), 1 + np.arange(2 * len(false)) % 9)
    schemes, policy = {"planted": planted, "reseeded": ElbowKMeans()}, tl.Policy("majority", "majority")
    found = tl.compare_clusterings(base + false + false, schemes, policy, replicates=6, matches=40, min_cases=30)
    assert found.table.verdict[:2].tolist() == ["higher", "no difference found"]
    assert found.table.differs[1] > 0
    assert found.best == "planted"
    assert found.confirmation.low > 0.5


@pytest.mark.slow
def test_the_best_scheme_is_confirmed_on_other_deals(base, monkeypatch):
    seeds, play = defaultdict(set), Replicate.duel

    def noted(rep, *arguments):
        seeds[rep.number, rep.is_half_sample].add(rep.seed)
        return play(rep, *arguments)

    monkeypatch.setattr(Replicate, "duel", noted)
    found = tl.compare_clusterings(base[base.cases.scenario == "card/0"], {"two": KMeans(2)}, replicates=2, matches=2)
    assert [len(of_replicate) for of_replicate in seeds.values()] == [2] * 4
    assert found.best == "two"
    assert "won most" not in repr(found)  # it had no other scheme to beat
    assert f"same matches, two won {found.confirmation.estimate:.1%}" in repr(found)


@pytest.mark.slow
def test_a_schemes_name_stays_text(comparison):
    assert "$p$ &lt;b&gt;" in comparison._repr_html_()
    assert r"\$p\$ <b>" in [label.get_text() for label in comparison.plot().axes[0].get_yticklabels()]


@pytest.mark.slow
def test_plain_python_plug_ins_give_the_same_table_on_two_workers(base):
    class Halves:
        def fit_predict(self, X):
            return X[:, 0] > 0

    def cautious(tally, rng):
        return tally.points / (tally.count + 2)

    similarity = tl.Similarity(measures={"envido": lambda a, b: np.exp(-np.abs(a - b) / 20)})
    arguments = base[:2000], {"halves": Halves()}, tl.Policy("PV", cautious)
    one, two = (
        tl.compare_clusterings(*arguments, similarity=similarity, n_jobs=n, **SMALL | {"matches": 10}) for n in (1, 2)
    )
    assert one.table.equals(two.table)
    assert one.confirmation == two.confirmation


@pytest.mark.parametrize(
    ("schemes", "policy", "message"),
    [
        ({"a": KMeans(2)}, "NPS", "uses no clusters"),
        ({}, "PVCS", "at least one scheme"),
        ({"k-means": KMeans(2)}, "PVCS", "names a control"),
        ({"envido": KMeans(2)}, "PVCS", "give it a name"),
        ({"a": KMeans}, "PVCS", "such as KMeans"),
        ({"a": {"cards": KMeans(2)}}, "PVCS", "no clustered scenario is called 'cards'"),
    ],
)
def test_bad_comparisons_are_refused_at_once(base, schemes, policy, message):
    with pytest.raises((ValueError, TypeError), match=message):
        tl.compare_clusterings(base, schemes, policy)


@pytest.mark.slow
def test_a_clusterers_warning_comes_once_with_scheme_and_scenario(base):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        hasty = {"card/0": GaussianMixture(4, max_iter=1), "card/1": GaussianMixture(4, max_iter=1)}
        tl.compare_clusterings(base[base.cases.question == "card"], {"hasty": hasty}, replicates=2, matches=2)
    (warning,) = (w for w in caught if w.category is ConvergenceWarning)
    assert all(words in str(warning.message) for words in ("hasty", "converge", "card/0, card/1"))


@pytest.mark.slow
def test_experts_are_compared_with_the_first(base):
    def gives_up(asked):
        return "deck" if "deck" in asked.legal else asked.legal[0]

    table = tl.compare_experts(
        base, {"gives up": gives_up, "search": tl.SearchAgent()}, replicates=2, matches=40, learning_matches=20
    )
    assert table.gain["gives up"] == 0
    assert table.gain["search"] == pytest.approx(table.win_rate.diff().iloc[1])
    assert table.gain_high["search"] <= 1
    assert table.learner_wins["gives up"] + 0.2 < table.learner_wins["search"]


@pytest.mark.slow
def test_only_the_users_schemes_are_corrected_for(comparison):
    table = comparison.table.set_index("role")
    assert table.p_holm["scheme"].tolist() == pytest.approx(multipletests(table.p["scheme"], method="holm")[1])
    assert "corrected for 2 comparisons by Holm" in comparison.methods()
    assert comparison.best == table.loc["scheme"].set_index("scheme").win_rate.idxmax()
    assert all(words in comparison.methods() for words in ("was KMeans (n_clusters 3) on p.", "PVCNPS"))
    assert comparison.power.scheme.tolist() == ["four", "$p$ <b>"]


@pytest.mark.slow
def test_a_scheme_is_compared_on_the_counters_that_its_agent_would_see(base, caplog):
    similarity = tl.Similarity(attributes=lambda scenario: ["is_mao", "truco_bluff_failures"])
    scheme = {"truco_call/0": tl.Scheme(DecisionTreeClassifier(max_leaf_nodes=3), target="answer")}
    own = base[base.cases.scenario == "truco_call/0"]
    agent = tl.CBRAgent(own, clusterer=scheme, similarity=similarity)
    options = {"similarity": similarity, "replicates": 2, "matches": 2, "cache": "parts"}
    first, again = (tl.compare_clusterings(own, {"tree": scheme}, **options).table for _ in range(2))
    assert first.clusters[0] == len(set(agent.clusters)) > 1
    assert first.equals(again)
    assert "reusing 10 of 20 parts" in caplog.text


@pytest.mark.slow
def test_by_family_a_scheme_plays_one_family_at_a_time(base):
    only_envido = base[base.cases.question.isin(["envido_call", "envido_reply"])]
    comparison = tl.compare_clusterings(only_envido, {"one": KMeans(1)}, **SMALL | {"matches": 400})
    found = comparison.by_family().table.set_index("family").estimate
    assert found["truco"] == found["card"] == 0.5 != found["envido"]


@pytest.mark.slow
def test_a_comparison_makes_a_latex_table(comparison):
    latex = comparison.to_latex(caption="Schemes & controls", label="tab:schemes")
    assert r"Scheme & Win rate & Verdict & Panel win rate \\" in latex
    assert r"\$p\$" in latex
    assert r"\caption{Schemes \& controls}" in latex
    assert r"\label{tab:schemes}" in latex
    assert "Data: simulated" in latex
