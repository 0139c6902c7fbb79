"""Play the leaderboard of schemes, and write it into docs/results.md. To try for the mark, add a row to ENTRIES."""

import sys

from refresh import ROOT, put_tables
from sklearn.cluster import KMeans
from sklearn.mixture import GaussianMixture
from sklearn.tree import DecisionTreeClassifier

import truco_lab as tl
from truco_lab._util.statistics import SHARE, interval_text

SEED = 3  # no entry was chosen on it
HOLDING = ["high", "middle", "low"]
CARDS = {"envido": ["envido"], "truco": HOLDING, "card": [*HOLDING, "to_beat"]}
P = {"envido": ["p"], "truco": ["p", "truco_level"], "card": ["p", "to_beat", "rank_1"]}
SOLVER = {
    "envido": ["p", "envido_calls"],
    "truco": ["solved_p", "truco_level"],
    "card": ["solved_card", "rank_1", "solved_p"],
}
VOTE = tl.Policy(None, lambda tally, rng: tally.count + 3 * tally.wins)


def indexed(clusterer, features, **options):
    index = {family: tl.Scheme(clusterer, names, **options) for family, names in features.items()}
    return lambda rep: rep.agent(VOTE, index=index, threshold=0, min_cases=1)


def by_similarity(rep):
    similarity = tl.Similarity(attributes=lambda name: SOLVER.get(name.partition("/")[0].partition("_")[0], ["p"]))
    return rep.agent(VOTE, similarity=similarity, threshold=1, min_cases=30)


ENTRIES = {
    "k-means (16), the solver's features": indexed(KMeans(16), SOLVER),
    "k-means (4), the solver's features": indexed(KMeans(4), SOLVER),
    "a mixture (16), the solver's features": indexed(GaussianMixture(16), SOLVER),
    "a tree's 16 leaves, the solver's features": indexed(
        DecisionTreeClassifier(max_leaf_nodes=16), SOLVER, target="answer"
    ),
    "k-means (16), p": indexed(KMeans(16), P),
    "k-means (16), the cards": indexed(KMeans(16), CARDS),
    "*no index:* the solver's features as a similarity": by_similarity,
    "*no index:* `tuned`": lambda rep: tl.TunedAgent(rep.base),
    "*no index:* PVCNPS": lambda rep: rep.agent("PVCNPS"),
}


def strength(rep, scheme):
    agent = ENTRIES[scheme](rep)
    return {
        "win_rate": rep.duel(agent, rep.reference("PVCNPS")).pair_wins(),
        "panel_win_rate": rep.panel(agent)["panel_win_rate"],
        "balanced_win_rate": rep.duel(agent, tl.BalancedAgent()).pair_wins(),
    }


if __name__ == "__main__":
    data = tl.load_data()
    if data.kind != "human":
        sys.exit(f"The leaderboard is on the people's cases only. {data}")
    results = tl.experiment(
        strength,
        tl.CaseBase(data.hands),
        {"scheme": list(ENTRIES)},
        seed=SEED,
        n_jobs=-1,
        units={"balanced_win_rate": "win rate"},
        strict=True,
    )
    by_scheme = dict(iter(results.table.groupby("scheme")))
    rows = [
        [name, *(interval_text(row.estimate, row.low, row.high, SHARE) for row in own.itertuples())]
        for name, own in sorted(by_scheme.items(), key=lambda entry: -entry[1].estimate.iloc[0])
    ]
    put_tables(ROOT / "docs/results.md", [["wins on BASELINE", "PVCNPS", "the panel", "`balanced`"], *rows])
    print(results)
