"""Play the leaderboard's reference entries, and write them into the package and into docs/results.md."""

import sys

from refresh import ROOT, put_tables
from schemes import ENTRIES, entry

import truco_lab as tl
from truco_lab._util.statistics import SHARE, interval_text
from truco_lab.ranking.leaderboard import REFERENCES

SEED = 3  # no scheme was chosen on it

if __name__ == "__main__":
    data = tl.load_data()
    if data.kind != "human":
        sys.exit(f"The reference results are for the people's cases only. {data}")
    base = tl.CaseBase(data.hands)
    board = tl.leaderboard(
        base, {name: entry(name) for name in ENTRIES}, seed=SEED, n_jobs=-1, cache=ROOT / "results/parts"
    )
    table = board.table.query("role == 'entry'").drop(columns="unit").assign(role="reference", checksum=base.checksum)
    table.assign(entry=table["scheme"].map(ENTRIES)).round(4).to_csv(REFERENCES, index=False)
    rows = [["scheme or agent", "use", "rows", "against `balanced`", "against PVCNPS", "against the panel"]]
    for (scheme, use), lines in table.groupby(["scheme", "use"], sort=False):
        wins = [interval_text(line.estimate, line.low, line.high, SHARE) for line in lines.itertuples()]
        rows.append([scheme, use, f"{lines['rows'].iloc[0]:,}" if use == "revised" else "", *wins])
    put_tables(ROOT / "docs/results.md", rows)
    print(board)
