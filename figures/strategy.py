"""Train the small scheme, measure it, and write its table as docs/strategy.md."""

import sys

from refresh import ROOT
from schemes import SMALL, SMALL_ROUNDS

import truco_lab as tl
from truco_lab._util.statistics import SHARE, interval_text

SEED, MATCHES = 4, 20_000
RAREST = 0.25  # visits in 100 hands
PAGE = """# A strategy on one page

This is a [revised agent](method.md#revision) that is small enough to take to a game, as `make strategy` writes it.
It has {rows} rows, and wins {wins} against `balanced` ({matches:,} matches, over the deals; data: {data}; seed {seed}).
Its {rare} rarest rows are left out here. Together they are {rare_share:.0%} of its decisions.

Find your situation, and then the nearest range. Where there are percentages, choose at random in those proportions.

| word | meaning |
|---|---|
| value | your envido value |
| chance | your chance of taking the tricks if both players showed their cards now. Estimate it |
| best, second | the [codes](rules.md#cards-and-actions) of your best two cards left. A 3 has the code 24 |
| beating | how many of your cards beat the card on the table. A tie counts as a half |
| first trick | 1 if you took it, and 3 if it was a tie |
| low, middle, high | a card, by its rank among the three that you were dealt |
"""
WORDS = {"envido ": "value ", "solved_p": "chance", "left_1": "best", "left_2": "second", "winner_1": "first trick"}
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
    played = f", after your {line.played} card" if line.played else ""
    return f"{variant} on the table" + (f", at {line.stake}" if line.stake else "") + played


def advice(lines) -> str:
    given = lines[lines["share"] > 0].sort_values("share", ascending=False)
    words = [f"{line.answer} {line.share:.0%}" if len(given) > 1 else line.answer for line in given.itertuples()]
    return ", ".join(words).replace("_", " ")


def rows_of(table):
    """A line for each row, with its advice in words. Of the cards, the one that is not open has been played."""
    rows = table.drop_duplicates("row").set_index("row").astype({"scenario": str})
    answers = table.groupby("row")["answer"].agg(set)
    played = answers.map(lambda open_: "".join({"low", "middle", "high"} - open_))
    rows = rows.assign(advice=table.groupby("row").apply(advice), played=played.where(rows["scenario"] > "card/1", ""))
    rows["played"] = rows["played"].where(rows["scenario"].str.startswith("card"), "")
    return rows.assign(
        situation=list(map(situation, rows.itertuples())), label=rows["label"].replace(WORDS, regex=True)
    )


if __name__ == "__main__":
    data = tl.load_data()
    if data.kind != "human":
        sys.exit(f"The page is for the people's cases only. {data}")
    agent = tl.RevisedAgent(tl.CaseBase(data.hands), SMALL, rounds=SMALL_ROUNDS, seed=SEED)
    duel, rows = tl.duel(agent, tl.BalancedAgent(), MATCHES, seed=SEED), rows_of(agent.table)
    is_rare = rows["met"] < RAREST
    about = {"rows": agent.rows, "rare": is_rare.sum(), "rare_share": rows["met"][is_rare].sum() / rows["met"].sum()}
    wins = interval_text(duel.win_rate, *duel.interval, SHARE)
    lines = [PAGE.format(**about, wins=wins, matches=MATCHES, data=agent.data, seed=SEED)]
    for question, title in SECTIONS.items():
        lines.append(f"## {title}\n\n| situation | what to do |\n|---|---|")
        for words, own in rows[~is_rare & rows["scenario"].str.startswith(question)].groupby("situation", sort=False):
            own = own.sort_values("label", key=lambda labels: labels.str.extract(r"(\d[\d.]*)")[0].astype(float))
            lines.append(f"| {words} | {'<br>'.join(own['label'] + ': **' + own['advice'] + '**')} |")
        lines.append("")
    (ROOT / "docs/strategy.md").write_text("\n".join(lines), "utf-8")
