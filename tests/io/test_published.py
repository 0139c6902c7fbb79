"""The paper's own LEARNING rows, and hand logs that leave cards open."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import log_of
from samples import LEARNING

import truco_lab as tl
from truco_lab.game.cards import CARD_NUMBERS, CODES, card_names, parse_holding
from truco_lab.game.unseen import possible_holdings
from truco_lab.io.authors import ACTIVE, DUMP
from truco_lab.io.logs import read_cells

HINDSIGHT = ["true_opponent_high", "true_opponent_middle", "true_opponent_low"]


@pytest.fixture
def learning():
    LEARNING.to_csv("active.csv", index=False)
    return tl.read_hands("active.csv")


def test_made_up_learning_rows(learning):
    assert learning[["pe_cards", "actions", "uncertain"]][:2].to_numpy().tolist() == [
        ["6e ? ?", "1o envido accept show 6e truco refuse", False],
        ["3e 11o 5b", "12b 5b 4c 11o 3e 7o", True],
    ]
    assert learning.actions[2] == "envido real_envido accept show 5o 3b 3c 10e"
    assert [hand.actions[1::2] for hand in tl.Hand.from_log(learning.iloc[1]).open_orders] == [
        ("5b", "11o", "7o"),
        ("5b", "3e", "7o"),
        ("11o", "5b", "7o"),
        ("11o", "3e", "7o"),
    ]


def test_only_the_taught_seat_gives_cases_and_hindsight_guesses_nothing(learning):
    cases = tl.CaseBase(learning).cases
    assert set(cases.source) == {"expert"}
    assert (cases.uncertain == (cases.hand_id == 1)).all()
    by_hand = cases.groupby("hand_id")[[*HINDSIGHT, "true_opponent_envido"]].first()
    assert by_hand.to_numpy().tolist() == [[-1, -1, -1, 29], [24, 7, 2, 5], [-1, -1, -1, 27]]
    assert set(tl.replay(learning).query("source == 'agent'").hand_id) == {1}
    bare = tl.replay(log_of(("1o 10b 5c", "6e ? ?", "1o 6e truco refuse")))
    assert bare.is_mao.all()
    assert (bare.true_opponent_envido == -1).all()


@pytest.mark.parametrize("name", ["hands.csv", "hands.parquet"])
def test_open_hands_are_stored_whole(learning, name):
    tl.write_hands(learning, name)
    assert tl.read_hands(name).to_csv() == learning.to_csv()
    assert len(tl.import_hands(name, "active.csv").hands) == len(learning)


@pytest.mark.parametrize(
    ("hand", "message"),
    [
        (("1o 10b 5c", "? ? ?", "1o 6e truco refuse"), "list every card that was played"),
        (("1o 10b 5c", "? ? ?", "envido accept show deck"), "unseen_envido"),
        (("1o ? ?", "? ? ?", "1o deck"), "only one player's cards"),
        (("1o 10b 5c", "6e ? ?", "1o 6e"), "unfinished"),
    ],
)
def test_an_open_hand_that_cannot_be_replayed_is_named(hand, message):
    with pytest.raises(ValueError, match=f"row 0, column .*{message}"):
        tl.CaseBase(log_of(hand))


def test_an_unseen_flor_is_told_by_the_actions():
    hands = log_of(("1o 10b 5c", "? ? ?", "envido flor deck"))
    assert tl.replay(hands).opponent_flor.iloc[-1] == 1
    assert tl.Hand.from_log(hands.iloc[0]).points == (0, 4)


def test_a_drawing_marks_what_is_doubtful(learning):
    unseen, unordered = (tl.Hand.from_log(row) for row in learning[:2].itertuples())
    assert unseen.pe == "6e ? ?"
    assert unseen._repr_html_().count("a hidden card") == 2
    assert "(a guess)" not in unseen._repr_html_()
    assert unordered._repr_html_().count("(a guess)") == 3
    old_log = log_of(("1o 10b 5c", "6e 3e 4b", "deck"), uncertain=True)
    assert "uncertain" in tl.CaseBrowser(old_log).children[-1].value


def test_foresight_learns_nothing_from_unseen_cards(learning):
    hand = tl.Hand("1o 10b 5c", "6e 3e 4b").play("1o", "6e")
    seen = learning[:1].assign(pe_cards="3e 6e 4b")
    votes = [tl.ForesightAgent(tl.CaseBase(log)).explain(hand).steps[0].answer_vote for log in (learning[:1], seen)]
    assert [vote["count"].max() for vote in votes] == [0, 1]


@pytest.fixture(scope="module")
def alone(authors_file):
    return tl.import_hands(authors_file(ACTIVE))


@pytest.mark.slow
def test_every_row_of_the_active_base_is_accounted_for(alone, human):
    fates = alone.rows.fate
    assert len(fates) == 5013
    assert fates.str.match("kept|merged: |set aside: ").all()
    assert (fates == "kept").sum() == len(alone.hands)
    assert alone.hands.taught_seat.count() >= 1760
    assert len(human.imported_learning.rows) == 1818
    assert len(human.learning) >= alone.hands.taught_seat.count()
    assert human.learning.match.nunique() == 148
    assert human.learning_matches[["rows", "finished", "won"]].sum().tolist() == [1818, 138, 117]


@pytest.mark.slow
def test_learning_hands_replay_to_their_closing_scores(human):
    kept = human.imported_learning.rows.query("fate == 'kept'").row
    cells, hands = read_cells(human.folder / ACTIVE).loc[kept], human.learning
    closing = np.minimum(
        hands[["mao_score", "pe_score"]].to_numpy() + hands[["mao_points", "pe_points"]].to_numpy(), 24
    )
    closing = np.where((hands.taught_seat == "mao").to_numpy()[:, None], closing, closing[:, ::-1])
    assert (closing == cells[["tentosPosterioresRobo", "tentosPosterioresHumano"]].to_numpy(int)).all()


@pytest.mark.slow
def test_the_table_alone_gives_what_the_experts_log_knows(alone, human):
    def cards(hand):
        return [CODES[CARD_NUMBERS[word]] for word in hand.actions if word in CARD_NUMBERS]

    def outline(hand):
        return sorted(cards(hand)), [word for word in hand.actions if word not in (*CARD_NUMBERS, "accept")]

    def by_row(found, first):
        rows = found.rows.row[(found.rows.fate == "kept") & (found.rows.row >= first)]
        return dict(zip(rows, map(tl.Hand.from_log, found.hands.tail(len(rows)).itertuples()), strict=True))

    first = human.imported_learning.rows.row.iloc[-495]  # the log holds the last 495 rows
    guessed, known = by_row(alone, first), by_row(human.imported_learning, first)
    both = [(guessed[row], known[row]) for row in known if row in guessed and len(known[row].open_orders) == 1]
    assert sum(outline(guess) == outline(truth) for guess, truth in both) >= 480
    assert all(cards(truth) in map(cards, guess.open_orders) for guess, truth in both)
    assert sum(cards(truth) != cards(guess) for guess, truth in both) > 30


@pytest.mark.slow
def test_redealing_the_unseen_cards_changes_no_case(human):
    rng, hands = np.random.default_rng(0), human.learning.copy()
    for row in hands[hands.unseen_envido.notna()].itertuples():
        other = "pe_cards" if row.taught_seat == "mao" else "mao_cards"
        seen, own = (
            np.array(parse_holding(getattr(row, c), True), np.int8) for c in (other, f"{row.taught_seat}_cards")
        )
        for holding in rng.permutation(
            possible_holdings(seen, own, row.unseen_envido if "show" in row.actions else -1)
        ):
            try:
                redealt = tl.Hand.from_log(row._asdict() | {other: card_names(holding)})
            except ValueError:
                continue
            if redealt.points == (row.mao_points, row.pe_points):
                hands.loc[row.Index, other] = card_names(holding)
                break
    assert not (hands.mao_cards + hands.pe_cards).str.contains("?", regex=False).any()
    before, after = (tl.CaseBase(log).cases.filter(regex="^(?!true_|match_key)") for log in (human.learning, hands))
    pd.testing.assert_frame_equal(before, after)


@pytest.mark.slow
def test_both_copies_of_the_peoples_rows_give_the_same_hands(human, authors_file):
    active = authors_file(ACTIVE)
    tl.write_hands(human.hands, "dump.parquet")
    for paths in (("dump.parquet", active), (active, "dump.parquet")):
        people = tl.import_hands(*paths).hands.query("mao_source == 'human'")
        assert (len(people), people.match.nunique()) == (1530, 142)
        assert people.actions.tolist() == human.hands.actions.tolist()


def test_the_peoples_hands_are_in_playing_order(human):
    totals = human.hands.mao_score + human.hands.pe_score
    assert totals.groupby(human.hands.match).is_monotonic_increasing.all()


@pytest.mark.slow
def test_the_real_table_shuffled_gives_the_same_hands_or_an_error(human, alone):
    cells = read_cells(human.folder / ACTIVE).sample(frac=1, random_state=0)
    cells.to_csv("shuffled.csv", index=False)
    pd.testing.assert_frame_equal(tl.read_hands("shuffled.csv"), alone.hands)
    people = read_cells(human.folder / DUMP).drop(columns=["id", "idMao"])
    for table in (cells.drop(columns="id"), people.sort_values("idPartida", kind="stable")):
        Path("sorted.csv").write_text(table.to_csv(index=False))
        with pytest.raises(ValueError, match="not in playing order"):
            tl.read_hands("sorted.csv")
