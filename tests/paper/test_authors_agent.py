"""The authors' agent, on made-up rows whose votes are known, and on their log where it is present."""

from operator import eq

import numpy as np
import pandas as pd
import pytest

import truco_lab as tl
from truco_lab.game.agent import UNDECIDED, routine_answers
from truco_lab.game.questions import ANSWER_WORDS
from truco_lab.game.words import as_batch
from truco_lab.paper import authors_agent
from truco_lab.paper.data import Dataset
from truco_lab.paper.logged import agreement_with_log

HIGH_ENVIDO, LOW_ENVIDO, OTHER = "7c 6c 4o", "4c 5o 6e", "1o 12b 11e"  # the first two are worth 33 and 6
PLAIN_ROW = {"jogadorMao": 2, "pontosEnvidoRobo": 33, "utilEnvido": 1, "utilTruco": 1, "utilCarta": 1}
PLAIN_ROW |= {"clusteringIndexacaoPontos": 1, "clusteringindexacao": 1}
PLAIN_ROW |= {name: 1 for pair in authors_agent._TRUCO_CLUSTERS + authors_agent._CARD_CLUSTERS for name in pair}
PLAIN_ROW |= {"clusterQuemEnvidoAgenteMao": 1, "clusterQuemEnvidoAgentePe": 1}
EMPTY = [
    *authors_agent._COMPARED,
    *(f"{word}{family}" for word in ("quemGanhou", "quemNegou", "saldo") for family in ("Envido", "Truco")),
    *(f"carta{rank}RoboClustering" for rank in ("Alta", "Media", "Baixa")),
    *("segundaCartaRoboClustering", "ganhadorMao"),
]
# He called envido, and we...
WON = {"quemPediuEnvido": 2, "quemGanhouEnvido": 1, "saldoEnvido": 2}
LOST = {"quemPediuEnvido": 2, "quemGanhouEnvido": 2, "saldoEnvido": -2}
REFUSED = {"quemPediuEnvido": 2, "quemNegouEnvido": 1, "quemGanhouEnvido": 2, "saldoEnvido": -1}


@pytest.fixture
def agent_on(tmp_path):
    def make(rows, policy, **options):
        cells = pd.DataFrame([dict.fromkeys(EMPTY, authors_agent._MISSING) | PLAIN_ROW | row for row in rows])
        (tmp_path / "baselineOficial.sql").write_text(cells.to_csv())
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(authors_agent, "read_cells", lambda path: cells)
            return tl.AuthorsAgent(Dataset(tmp_path), policy, **options)

    return make


def answer(agent, hand):
    return tl.Answer(agent.answer(hand, np.random.default_rng(0))[0]).name.lower()


def envido_reply(agent, cards=HIGH_ENVIDO):
    return answer(agent, tl.Hand(OTHER, cards).play("envido"))


@pytest.mark.parametrize(
    ("rows", "policy", "expected"),
    [
        ([WON, LOST, REFUSED], "PVS", "accept"),
        ([WON, LOST, LOST, REFUSED], "PVS", "refuse"),  # accepting has the better share, but fails the check
        ([WON, LOST, LOST, REFUSED], "PVCS", "refuse"),
        ([WON, LOST, LOST, REFUSED], "NPS", "accept"),  # -2/3 of a point is better than -1
        ([LOST, LOST, REFUSED], "NPS", "refuse"),
        ([WON | {"utilEnvido": 0}, REFUSED], "NPS", "refuse"),
        ([WON | {"jogadorMao": 1}, REFUSED], "NPS", "refuse"),
        ([WON | {"pontosEnvidoRobo": 32}, REFUSED], "NPS", "refuse"),  # values must be equal
        ([WON | {"clusterQuemEnvidoAgentePe": 2}, LOST, LOST], "PVS", "refuse"),
        ([WON | {"clusterQuemEnvidoAgentePe": 2}, LOST, LOST], "PVCS", "accept"),
        ([WON | {"clusterQuemEnvidoAgentePe": 0}, LOST, LOST], "PVCS", "refuse"),  # 0 is no cluster
        ([WON | {"quemPediuRealEnvido": 1, "saldoEnvido": 5}, WON], "NPS", "real_envido"),
        ([WON | {"quemPediuFaltaEnvido": 2, "saldoEnvido": 9}, WON], "NPS", "falta_envido"),  # whoever called it
    ],
)
def test_a_vote_on_envido(agent_on, rows, policy, expected):
    assert envido_reply(agent_on(rows, policy)) == expected


def test_a_crossed_index_searches_the_other_side_of_twenty(agent_on):
    rows = [WON, REFUSED | {"pontosEnvidoRobo": 6}]
    for crossed, expected in ((False, ["accept", "refuse"]), (True, ["refuse", "accept"])):
        agent = agent_on(rows, "NPS", crossed=crossed)
        assert [envido_reply(agent, cards) for cards in (HIGH_ENVIDO, LOW_ENVIDO)] == expected


@pytest.mark.parametrize(("won", "expected"), [(1, "accept"), (2, "refuse")])
def test_a_vote_on_truco(agent_on, won, expected):
    called = {"quemTruco": 2, "quandoTruco": 1}
    rows = [called | {"quemGanhouTruco": won}, called | {"quemNegouTruco": 1, "quemGanhouTruco": 2}]
    hand = tl.Hand(OTHER, LOW_ENVIDO).play("envido", "refuse", "truco")
    assert answer(agent_on(rows, "PVS"), hand) == expected


def test_the_mao_never_opens_truco_and_plays_the_rank_that_won(agent_on):
    called = {"jogadorMao": 1, "quemTruco": 1, "quandoTruco": 1, "quemGanhouTruco": 1, "saldoTruco": 2}
    for group, expected in ((4, "4c"), (16, "5o"), (46, "6e"), (-10, "deck")):
        rows = [called | {"primeiraCartaRoboClustering": own, "ganhadorMao": 2} for own in (4, 16, 46)]
        rows.append(called | {"primeiraCartaRoboClustering": group, "ganhadorMao": 1})
        assert agent_on(rows, "NPS").choose(tl.Hand(LOW_ENVIDO, OTHER)) == expected


@pytest.mark.parametrize(("lead", "expected"), [("4e", "5o"), ("7b", "3c"), ("1e", "4c")])
def test_rules_turn_a_vote_for_the_high_card_into_the_cheapest_that_will_do(agent_on, lead, expected):
    agent = agent_on([{"primeiraCartaRoboClustering": 46, "ganhadorMao": 1}], "PVS")
    assert agent.choose(tl.Hand(f"{lead} 12o 11c", "4c 5o 3c").play(lead)) == expected


def test_without_the_files_it_says_how_to_get_them(tmp_path):
    for data in (tl.load_data(), Dataset(tmp_path)):
        with pytest.raises(FileNotFoundError, match="--download"):
            tl.AuthorsAgent(data, "NPS", active=True)


@pytest.mark.slow
def test_it_gives_nine_in_ten_of_the_logged_proposals(human):
    found = agreement_with_log(human).query("question == 'all'").set_index("predictor")
    assert set(found.n) == {1801}
    assert found.estimate.idxmax() == "the authors' agent, crossed"
    assert found.estimate.max() >= 0.9 > found.estimate["the authors' agent, not crossed"]


@pytest.mark.slow
def test_it_plays_whole_matches_alike_on_any_number_of_workers(human):
    agents = tl.AuthorsAgent(human, "PVCS", active=True), tl.AuthorsAgent(human, "PVCS")
    one, two = (tl.duel(*agents, 400, seed=3, n_jobs=jobs) for jobs in (1, 2))
    assert one.matches.equals(two.matches)
    assert one.interval[0] > 0.5
    assert "human" in one.data


@pytest.mark.slow
def test_it_gives_the_answers_of_the_authors_running_program(human, authors_file):
    """Cards of equal code count as the same answer."""
    decisions = tl.replay(tl.read_hands(authors_file("authors_program_hands.csv")))
    decisions = decisions[routine_answers(as_batch(decisions)) == UNDECIDED]

    def meaning(answers, asked):
        cards, pairs = ("low", "middle", "high"), zip(answers, asked, strict=True)
        return [getattr(row, word) if word in cards else word for word, row in pairs]

    is_same = []
    for player, rows in decisions.groupby("player"):
        policy, base = player.split("-")
        answers = tl.AuthorsAgent(human, policy, active=base == "ACTIVE").answer(rows, np.random.default_rng(0))
        asked, words = list(rows.itertuples()), [ANSWER_WORDS[answer] for answer in answers]
        is_same += map(eq, meaning(words, asked), meaning(rows.answer, asked))
    assert len(is_same) > 10_000
    assert np.mean(is_same) >= 0.96
