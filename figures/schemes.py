"""The schemes that the manual reports on. They were chosen on seeds from 1000 up, and trained by self-play."""

from sklearn.cluster import AgglomerativeClustering, KMeans

import truco_lab as tl

_ON_THE_SOLVER = (
    "{{family: tl.Scheme({}, names) for family, names in "
    "[('envido', ['p']), ('truco', ['solved_p']), ('card', ['solved_card', 'solved_p'])]}}"
)
# Each is kept as code, which the leaderboard shows to a user who wants it as an entry.
ENTRIES = {
    "trees 200": "tl.tree_scheme(200)",
    "k-means 16": _ON_THE_SOLVER.format("KMeans(16)"),
    "k-means 4": _ON_THE_SOLVER.format("KMeans(4)"),
    "single linkage 16": _ON_THE_SOLVER.format("AgglomerativeClustering(16, linkage='single')"),
    "PVCNPS": "lambda rep: rep.agent('PVCNPS')",
    "tuned": "lambda rep: tl.TunedAgent(rep.base)",
    "cfr": "tl.CFRAgent()",
}
LARGE_ROWS, LARGE_ROUNDS = 1000, 1500


def entry(name):
    return eval(ENTRIES[name], {"tl": tl, "KMeans": KMeans, "AgglomerativeClustering": AgglomerativeClustering})
