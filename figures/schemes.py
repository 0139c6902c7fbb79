"""The schemes that the manual reports on. They were chosen on seeds from 1000 up, and trained by self-play."""

import numpy as np
from sklearn.cluster import KMeans

import truco_lab as tl


def on_the_solver(clusterer):
    features = {"envido": ["p"], "truco": ["solved_p"], "card": ["solved_card", "solved_p"]}
    return {family: tl.Scheme(clusterer, names) for family, names in features.items()}


URGENCIES = {"urgency": 0.7, "opponent_urgency": 0.7}
LARGE = {
    "envido": tl.Scheme(KMeans(128), {"p": 3, "envido": 2, "lead": 1.5, "table": 0.5, **URGENCIES}),
    "truco": tl.Scheme(KMeans(64), {"solved_p": 5, "left_1": 1.5, "winner_1": 1, **URGENCIES}),
    "card": tl.Scheme(KMeans(24), {"solved_card": 4, "solved_p": 1.5, "beating": 1.5}),
}
LARGE_ROUNDS = 1500


class Grid:
    """A clusterer with fixed cuts in each feature."""

    def __init__(self, cuts):
        self.cuts = cuts

    def fit(self, X):
        return self

    def predict(self, X):
        cells = [np.digitize(column, cuts) for column, cuts in zip(X.T, self.cuts, strict=True)]
        return np.ravel_multi_index(cells, [len(cuts) + 1 for cuts in self.cuts])


def cut_at(**cuts):
    return tl.Scheme(Grid(list(cuts.values())), list(cuts), scale=False)


SMALL = {
    "envido_call": tl.Scheme(KMeans(8), ["envido"]),
    "envido_call/pe": tl.Scheme(KMeans(6), ["envido"]),
    "envido_reply": tl.Scheme(KMeans(5), ["envido"]),
    "truco_call": cut_at(solved_p=[0.1, 0.7, 0.9]),
    "truco_call/0": cut_at(solved_p=[]),
    "truco_call/1": cut_at(solved_p=[]),
    "truco_call/4": cut_at(solved_p=[0.1, 0.85]),
    "truco_call/5": cut_at(solved_p=[0.05, 0.95]),
    "truco_reply": cut_at(solved_p=[0.45, 0.85]),
    "truco_reply/0": cut_at(solved_p=[0.55]),
    "truco_reply/1": cut_at(solved_p=[0.55]),
    "truco_reply/4": cut_at(solved_p=[0.5]),
    "card/0": cut_at(left_1=[24], left_2=[12]),
    "card/1": cut_at(beating=[0.5, 1, 1.5, 2, 2.5, 3]),
    "card/2": cut_at(winner_1=[2], left_1=[24]),
    "card/3": cut_at(beating=[0.5, 1, 2]),
}
SMALL_ROUNDS = 300
