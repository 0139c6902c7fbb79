"""Train the small scheme, measure it, and write its table as docs/strategy.md."""

import sys

from refresh import ROOT
from schemes import SMALL, SMALL_ROUNDS

import truco_lab as tl
from truco_lab._util.statistics import SHARE, interval_text

SEED, MATCHES = 4, 20_000
PAGE = """# A strategy on one page

This is a [revised agent](method.md#revision) that is small enough to take to a game, as `make strategy` writes it.
It has {rows} rows, and wins {wins} against `balanced`.
That is a 95% deal interval, from {matches:,} matches. Data: {data}. Seed: {seed}.

Find your situation, and then the nearest range. Where there are percentages, choose at random in those proportions.

| word | meaning |
|---|---|
| value | your envido value |
| chance | your chance of taking the tricks if both players showed their cards now. Estimate it |
| best, second | the [codes](rules.md#cards-and-actions) of your best two cards left. A 3 has the code 24 |
| beating | how many of your cards beat the card on the table. A tie counts as a half |
| low, middle, high | a card, by its rank among the three that you were dealt |
"""
WORDS = {"envido ": "value ", "solved_p": "chance", "left_1": "best", "left_2": "second"}
WORDS |= {"winner_1 1": "first trick won", "winner_1 3": "first trick tied"}
SECTIONS = {
    "envido_call": "To open the envido",
    "envido_reply": "To reply to an envido",
    "truco_call": "To call or raise the truco",
    "truco_reply": "To reply to a truco",
    "card": "To play a card",
}


def situation(line) -> str:
    variant = line.scenario.partition("/")[2]
    if line.scenario.startswith("envido"):
        return line.stake.replace(" ", " + ").replace("_", " ") or f"as the {variant}"
    words = [f"cards on the table: {variant}", f"at {line.stake}" if line.stake else ""]
    if line.scenario == "card/0":
        words.append("envido still open" if "deck" in line.open else "after the envido")
    elif line.scenario in ("card/2", "card/3"):
        words += [f"your {card} card is gone" for card in ("low", "middle", "high") if card not in line.open]
    return ", ".join(filter(None, words))


def advice(lines) -> str:
    given = lines[lines["share"] > 0].sort_values("share", ascending=False)
    words = [f"{line.answer} {line.share:.0%}" if len(given) > 1 else line.answer for line in given.itertuples()]
    return ", ".join(words).replace("_", " ")


def rows_of(table):
    """A line for each row, with its situation and its advice in words."""
    rows, by_row = table.drop_duplicates("row").set_index("row").astype({"scenario": str}), table.groupby("row")
    rows = rows.assign(advice=by_row.apply(advice), open=by_row.apply(lambda lines: set(lines["answer"])))
    labels = rows["label"].replace(WORDS, regex=True).str.split(", ").map(sorted).str.join(", ")
    return rows.assign(situation=list(map(situation, rows.itertuples())), label=labels)


def in_one_cell(rows) -> str:
    """Neighbouring ranges of one feature are joined where their advice is the same."""
    if rows["advice"].nunique() == 1:
        return f"**{rows['advice'].iloc[0]}**"
    is_new = (rows["advice"] != rows["advice"].shift()) | rows["label"].str.contains(",")
    lines = []
    for _, run in rows.groupby(is_new.cumsum()):
        first, last = run["label"].iloc[[0, -1]]
        label = first if len(run) == 1 else f"{first.split(' to ')[0]} to {last.split()[-1]}"
        lines.append(f"{label}: **{run['advice'].iloc[0]}**")
    return "<br>".join(lines)


if __name__ == "__main__":
    data = tl.load_data()
    if data.kind != "human":
        sys.exit(f"The page is for the people's cases only. {data}")
    agent = tl.RevisedAgent(tl.CaseBase(data.hands), SMALL, rounds=SMALL_ROUNDS, seed=SEED)
    duel, rows = tl.duel(agent, tl.BalancedAgent(), MATCHES, seed=SEED), rows_of(agent.table)
    wins = interval_text(duel.win_rate, *duel.interval, SHARE)
    lines = [PAGE.format(rows=agent.rows, wins=wins, matches=MATCHES, data=agent.data, seed=SEED)]
    for question, title in SECTIONS.items():
        lines.append(f"## {title}\n\n| situation | what to do |\n|---|---|")
        for words, own in rows[rows["scenario"].str.startswith(question)].groupby("situation", sort=False):
            own = own.sort_values("label", key=lambda labels: labels.str.extract(r"(\d[\d.]*)")[0].astype(float))
            lines.append(f"| {words} | {in_one_cell(own)} |")
        lines.append("")
    (ROOT / "docs/strategy.md").write_text("\n".join(lines), "utf-8")
