"""Revise a scheme of trees on what a person sees, reduce it to short rules, and write them as docs/strategy.md."""

from itertools import groupby

import numpy as np
from page import (
    ALWAYS,
    CARDS,
    FEATURES,
    GUESS,
    OTHERWISE,
    SECTIONS,
    Reader,
    condition,
    situation,
    situations_of,
    values_of,
)
from refresh import ROOT

import truco_lab as tl
from truco_lab._util.statistics import SHARE, interval_text
from truco_lab.cbr.schemes import feature
from truco_lab.game.agent import UNDECIDED, routine_answers
from truco_lab.game.views import as_views
from truco_lab.selfplay.regrets import HANDS_A_ROUND, ROW, row_keys

ROWS, ROUNDS = 220, 1000
SEED, MATCHES = 4, 20_000  # nothing was chosen on this seed
MOST_RULES = 200
FEWEST_VISITS = 1500  # in the whole training; a rarer row's answer is mostly noise


def answers_of(agent):
    """By situation and leaf: the likeliest answer, and how often training met it."""
    table, keys = agent.table, agent._solution.keys
    likeliest = table.loc[table.groupby("row")["share"].idxmax()]
    visits = likeliest["met"] / 100 * agent.rounds * HANDS_A_ROUND
    situations = keys.to_numpy() - likeliest["cluster"].to_numpy() * ROW[2] * ROW[3]
    answers = likeliest["answer"].cat.codes
    return dict(zip(zip(situations, likeliest["cluster"], strict=True), zip(answers, visits, strict=True), strict=True))


def joined(trees, node, bounds, learned):
    """The leaves below a node: (bounds, answer, visits). A rare one gives way to its sibling, and like ones join."""
    place, threshold, below, above, cluster = trees.nodes[node].tolist()
    if place < 0:
        return [(bounds, *learned(cluster))]
    name = trees.names[place]
    low, high = bounds.get(name, (-np.inf, np.inf))
    sides = {below: bounds | {name: (low, threshold)}, above: bounds | {name: (threshold, high)}}
    leaves = {child: joined(trees, child, own, learned) for child, own in sides.items()}
    visits = {child: sum(met for *_, met in own) for child, own in leaves.items()}
    if min(visits.values()) < FEWEST_VISITS:
        return joined(trees, max(visits, key=visits.get), bounds, learned)
    both = leaves[below] + leaves[above]
    return [(bounds, both[0][1], sum(visits.values()))] if len({answer for _, answer, _ in both}) == 1 else both


def inside(bounds, values):
    fits = np.ones(len(values["envido"]), bool)
    for name, (low, high) in bounds.items():
        fits &= (low < values[name]) & (values[name] <= high)
    return fits


def shortest_list(leaves, values):
    """The last rule takes all the other positions, so it is never a large bet."""
    answers = sorted({answer for _, answer, _ in leaves})
    mild = [answer for answer in answers if answer <= tl.Answer.ENVIDO or answer >= tl.Answer.LOW] or answers[:1]
    return min((as_list(leaves, values, usual) for usual in mild), key=len)


def as_list(leaves, values, usual):
    """Rules of which the first that fits decides. Each is as wide as it can be with no change in these positions."""
    wanted = np.select([inside(bounds, values) for bounds, *_ in leaves], [answer for _, answer, _ in leaves])
    rules, is_open = [], np.ones(len(wanted), bool)
    for bounds, answer, _ in sorted(leaves, key=lambda leaf: (len(leaf[0]), -leaf[2])):
        if answer == usual or not (inside(bounds, values) & is_open).any():
            continue
        for name in list(bounds):
            for end in (0, 1):
                wider = bounds | {name: ((-np.inf, bounds[name][1]), (bounds[name][0], np.inf))[end]}
                if (wanted[inside(wider, values) & is_open] == answer).all():
                    bounds = wider
        rules.append((bounds, answer))
        is_open &= ~inside(bounds, values)
    return [*rules, ({}, usual)]


def in_words(rules, by_word):
    lines, words = [], {answer: word for word, answer in by_word.items()}
    for bounds, answer in rules:
        parts = []
        for name in filter(bounds.__contains__, FEATURES):
            own = [value for value in values_of(name) if bounds[name][0] < value <= bounds[name][1]]
            if len(own) < len(values_of(name)):
                parts.append(condition(name, own[0], own[-1]))
        lines.append(f"{', '.join(parts) or (OTHERWISE if lines else ALWAYS)}: **{words[answer]}**")
    return lines


def tables_of(agent):
    """By section, a row for each situation."""
    trees, learned, tables = agent.index.partition, answers_of(agent), {section: [] for section in SECTIONS.values()}
    players = [(agent, tl.BalancedAgent()), (agent, tl.RandomAgent()), (tl.RandomAgent(), tl.RandomAgent())]
    duels = (tl.duel(*pair, 6000, seed=agent.seed + 1000) for pair in players)
    views = np.concatenate([as_views(duel.coded_decisions()[0]) for duel in duels])
    views = as_views(views)[routine_answers(as_views(views)) == UNDECIDED]
    keys = situations_of(views)
    for key, tree_key in np.unique([keys, row_keys(views, np.zeros(len(views), np.int64))], axis=1).T:
        section, words, by_word = situation(key)
        root = trees.situations.get_loc(tree_key)
        guess = by_word.get("accept", by_word.get("worst card", tl.Answer.PASS))
        leaves = joined(trees, root, {}, lambda cluster, key=tree_key: learned.get((key, cluster), (None, 0)))
        if sum(visits for *_, visits in leaves) < FEWEST_VISITS:
            tables[section].append((words, [in_words([({}, guess)], by_word)[0] + GUESS]))
        else:
            rules = shortest_list(leaves, {name: feature(views[keys == key], name) for name in FEATURES})
            if words.endswith("5 played, the last by him") and len(rules) > 1:  # training hardly meets this sure win
                rules = [({"beating": (0.5, np.inf)}, tl.Answer.ACCEPT), *rules]
            tables[section].append((words, in_words(rules, by_word)))
    return tables


def printed(tables):
    lines = []
    for section, rows in tables.items():
        lines += [f"\n## {section}\n", "| situation | what to do |", "|---|---|"]
        by_bet = sorted(rows, key=lambda row: (row[0].startswith("vale4"), row[0].startswith("retruco")))
        for rules, alike in groupby(by_bet, key=lambda row: row[1]):
            lines.append(f"| {'<br>'.join(words for words, _ in alike)} | {'<br>'.join(rules)} |")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    base = tl.CaseBase(tl.load_data().hands)
    tables = tables_of(tl.RevisedAgent(base, tl.tree_scheme(ROWS, FEATURES, seed=SEED), rounds=ROUNDS, seed=SEED))
    text = printed(tables)
    rules = text.count(": **")
    assert rules <= MOST_RULES, f"{rules} rules are too many for a page"
    rivals = {"`balanced`": tl.BalancedAgent(), "`cfr`": tl.CFRAgent(), "PVCNPS": tl.CBRAgent(base)}
    duels = {name: tl.duel(Reader(text), rival, MATCHES, seed=SEED) for name, rival in rivals.items()}
    wins = ", ".join(
        f"{interval_text(own.win_rate, *own.interval, SHARE)} against {name}" for name, own in duels.items()
    )
    order = ", ".join(word.removeprefix("an ").removeprefix("a ") for word in list(CARDS.values())[1:])
    head = (
        (ROOT / "figures/strategy_head.md")
        .read_text("utf-8")
        .format(rules=rules, wins=wins, matches=MATCHES, data=base.data, seed=SEED, order=order)
    )
    (ROOT / "docs/strategy.md").write_text(head + text, "utf-8")
