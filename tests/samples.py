"""Made-up files in the authors' two formats."""

import pandas as pd

from truco_lab.game.cards import CARD_NUMBERS, CODES
from truco_lab.io.authors.cells import AUTHORS_COLUMNS
from truco_lab.io.authors.row import PLACES, PLAYERS, TRICKS

SUITS = {"e": "ESPADAS", "b": "BASTOS", "o": "OURO", "c": "COPAS"}


def table_row(cards, played, before, after, mao=1, **cells):
    """Each of the first four arguments is by player: Robo, then Humano."""
    row = dict.fromkeys(AUTHORS_COLUMNS) | {"idPartida": "made-up (match), no. 1;", "jogadorMao": mao}
    for name, dealt, own, opening, closing in zip(PLAYERS.values(), cards, played, before, after, strict=True):
        for place, card in zip(PLACES, dealt.split(), strict=True):
            row |= {f"carta{place}{name}": int(CODES[CARD_NUMBERS[card]]), f"naipeCarta{place}{name}": SUITS[card[-1]]}
        for trick, card in zip(TRICKS, own.split(), strict=False):
            row |= {
                f"{trick}Carta{name}": int(CODES[CARD_NUMBERS[card]]),
                f"naipe{trick.title()}Carta{name}": SUITS[card[-1]],
            }
        row |= {f"tentosAnteriores{name}": opening, f"tentosPosteriores{name}": closing}
    return row | cells


def mirrored(row):
    def swap(name):
        for a, b in (("Robo", "Humano"), ("Humano", "Robo"), ("robo", "humano"), ("humano", "robo")):
            if a in name:
                return name.replace(a, b)
        return name

    return {
        name: 3 - row[name] if name.startswith(("quem", "jogador")) and row[name] else row[swap(name)] for name in row
    }


ROWS = [
    table_row(
        ("3c 12o 4c", "1e 6b 5b"), ("3c 12o", "5b 6b"), (0, 0), (2, 2),
        quemPediuEnvido=2, quemGanhouEnvido=2, tentosEnvido=2,
        quemTruco=1, quandoTruco=2, quemGanhouTruco=1, tentosTruco=2,
    ),
    table_row(
        ("2o 1o 4o", "7e 3b 10c"), ("", "10c"), (2, 2), (5, 4), mao=2,
        quemFlor=1, quemTruco=1, quandoTruco=1, quemRetruco=2, quandoRetruco=1,
        quemNegouTruco=1, quemGanhouTruco=2, tentosTruco=2,
    ),
    table_row(("6c 5e 4b", "1b 2c 11e"), ("", ""), (5, 4), (5, 5), quemBaralho=1, quemGanhouTruco=2, tentosTruco=1),
]  # fmt: skip
ACTIONS = ["3c envido accept show 5b truco accept 12o 6b", "10c flor truco retruco refuse", "deck"]
TABLE = pd.DataFrame(ROWS + [mirrored(row) for row in ROWS], dtype=object)
_TAUGHT = {"idPartida": "aprendizado_ativo", "pontosEnvidoHumano": 29, "ganhadorPrimeiraRodada": 1}
_NO_DEAL = {f"carta{place}Humano": 0 for place in PLACES} | {f"naipeCarta{place}Humano": None for place in PLACES}
LEARNING = pd.DataFrame(
    [
        table_row(
            ("1o 10b 5c", "3e 6e 4b"), ("1o", "6e"), (0, 0), (1, 2), **_TAUGHT | _NO_DEAL,
            quemPediuEnvido=2, quemTruco=1, quandoTruco=2, quemNegouTruco=2, ganhadorSegundaRodada=0,
        ),
        table_row(
            ("7o 12b 4c", "3e 11o 5b"), ("12b 4c 7o", "3e 11o 5b"), (1, 2), (2, 2),
            **_TAUGHT | {"pontosEnvidoHumano": 5}, ganhadorSegundaRodada=2,
        ),
        table_row(  # the first hand of EXPERT_LOG, where the second of two equal cards takes the first one's suit
            ("3b 3c 4c", "1e 10e 5o"), ("3b 3b", "5o 10e"), (20, 4), (21, 9), mao=2,
            **_TAUGHT | _NO_DEAL | {"pontosEnvidoHumano": 27}, ganhadorSegundaRodada=1,
            quemPediuEnvido=2, quemPediuRealEnvido=1,
        ),
    ],
    dtype=object,
)  # fmt: skip


def dump_of(table, row_per_insert=False, column_lists=False):
    rows = ["(" + ",".join("NULL" if pd.isna(cell) else repr(cell) for cell in row) + ")" for row in table.to_numpy()]
    insert = "INSERT INTO `maos` " + f"({', '.join(f'`{name}`' for name in table)}) " * column_lists + "VALUES "
    create = "CREATE TABLE `maos` (\n" + "".join(f"  `{name}` decimal(11,0) DEFAULT NULL,\n" for name in table)
    return (
        "-- MySQL dump 10.13\n"
        + f"{create}  PRIMARY KEY (`idMao`)\n) ENGINE=InnoDB;\n" * (not column_lists)
        + "LOCK TABLES `maos` WRITE;\n"
        + "".join(f"{insert}{values};\n" for values in (rows if row_per_insert else [",".join(rows)]))
        + "UNLOCK TABLES;\n"
    )


EXPERT_LOG = """START_MATCH Nr. 2
START_HAND Nr. 0 - Hand Player: 2
MATCH_SCORE Player1 20 vs 4 Player2
DEALT_CARDS Player1 --> 3p; 3c; 4c;
[ENVIDO] Player2 - Envido
[ENVIDO] REUSE_POLICY_MOVE: Decline
[ENVIDO] EXPERT_MOVE: Accept
[ENVIDO] Player1 - Accept: Envido
[ENVIDO] REUSE_POLICY_MOVE: No Call Envido
[ENVIDO] EXPERT_MOVE: RealEnvido
[ENVIDO] Player1 - RealEnvido
[ENVIDO] Player2 - Accept: RealEnvido
[PLAY_CARD_1] Player2 - Carta: 5o
[CARD] REUSE_POLICY_MOVE: 4c
[CARD] EXPERT_MOVE: 3p
[PLAY_CARD_2] Player1 - Carta: 3p
[PLAY_CARD_3] Player1 - Carta: 3p
[PLAY_CARD_4] Player2 - Carta: 10e
TotalDecisions: 5
START_HAND Nr. 1 - Hand Player: 1
MATCH_SCORE Player1 21 vs 9 Player2
DEALT_CARDS Player1 --> 1e; 1p; 7c;
[TRUCO] REUSE_POLICY_MOVE: Truco
[TRUCO] EXPERT_MOVE: Truco
[TRUCO] Player1 - Truco
[TRUCO] Player2 - Disclaim: Truco
TotalDecisions: 6
START_HAND Nr. 2 - Hand Player: 1
MATCH_SCORE Player1 22 vs 9 Player2
DEALT_CARDS Player1 --> 1e; 1p; 7c;
[TRUCO] REUSE_POLICY_MOVE: Truco
[TRUCO] EXPERT_MOVE:
[TRUCO] Player1 - No Call
[CARD] REUSE_POLICY_MOVE: 7c
"""
