"""The lines of the expert's log, as hands of moves. Player 1 is the reviewed agent."""

import re
from dataclasses import dataclass, field

from truco_lab.game.cards import CARD_NUMBERS, NAMES
from truco_lab.io.files import FileError

DISMISSED = "dismissed"
_WORDS = {
    **dict.fromkeys(("", "no call", "no call envido", "no call truco"), "pass"),
    **{word: word for word in ("envido", "flor", "truco", "retruco", "accept", "null")},
    **{"realenvido": "real_envido", "faltaenvido": "falta_envido", "valequatro": "vale4"},
    **{"decline": "refuse", "disclaim": "refuse", "keep reuse policy": DISMISSED},
    **{spelling: NAMES[card] for spelling, card in CARD_NUMBERS.items()},
}
_LINE = re.compile(
    r"(?P<match>START_MATCH)"
    r"|START_HAND Nr\. [0-9]+ - Hand Player: (?P<mao>[12])"
    r"|MATCH_SCORE Player1 (?P<score>[0-9]{1,3} vs [0-9]{1,3})"
    r"|DEALT_CARDS Player1 -->(?P<cards>.*)"
    r"|\[(?P<asked>ENVIDO|TRUCO|CARD)\] REUSE_POLICY_MOVE:(?P<proposal>.*)"
    r"|\[(?:ENVIDO|TRUCO|CARD)\] EXPERT_MOVE:(?P<answer>.*)"
    r"|\[(?P<family>ENVIDO|TRUCO|PLAY_CARD_[1-6]|IR_BARALHO)\] Player(?P<player>[12])(?: - (?:Carta:)?(?P<move>.*))?"
    r"|(?P<end>TotalDecisions)"
)


@dataclass
class Consultation:
    line: int
    family: str
    proposal: str
    answer: str | None = None
    fate: str = "set aside: no move followed it"


@dataclass
class Move:
    player: int
    family: str  # envido, truco or card
    word: str
    consultations: list[Consultation]  # two at most, when a raise came as an accept and then a bet
    proposal: str | None = None


@dataclass
class LoggedHand:
    match: int
    mao: int
    score: tuple[int, ...] = ()  # player 1, player 2
    cards: str = ""
    moves: list[Move] = field(default_factory=list)
    consultations: list[Consultation] = field(default_factory=list)
    finished: bool = False


def parse_transcript(text: str, origin: object) -> list[LoggedHand]:
    hands: list[LoggedHand] = []
    match, waiting = -1, None

    def word(logged: str) -> str:
        if (known := _WORDS.get(logged.partition(":")[0].strip().lower())) is None:
            raise FileError(f"{origin}, line {number}: {logged.strip()[:40]!r} is not a move")
        return known

    for number, line in enumerate(text.splitlines(), 1):
        if not (found := _LINE.match(line := " ".join(line.split()))):
            continue
        if found["match"]:
            match += 1
        elif found["mao"]:
            hands.append(LoggedHand(max(match, 0), int(found["mao"])))
            waiting = None
        elif not hands:
            raise FileError(f"{origin}, line {number}: play before the first START_HAND line")
        elif found["score"]:
            hands[-1].score = tuple(map(int, found["score"].split(" vs ")))
        elif found["cards"]:
            hands[-1].cards = found["cards"]
        elif found["asked"]:
            waiting = Consultation(number, found["asked"].lower(), word(found["proposal"]))
            hands[-1].consultations.append(waiting)
        elif found["answer"] is not None:
            if waiting is None:
                raise FileError(f"{origin}, line {number}: an expert's move without a proposal")
            waiting.answer = word(found["answer"])
        elif found["family"] and not line.endswith("Accept: Flor"):  # a mere acknowledgement
            family = found["family"].lower() if found["family"] in ("ENVIDO", "TRUCO") else "card"
            move = Move(int(found["player"]), family, "deck" if found["move"] is None else word(found["move"]), [])
            if waiting and move.player == 1 and waiting.family == family:
                move.consultations, move.proposal = [waiting], waiting.proposal
                move.word = waiting.answer or "null" if move.word == "null" else move.word
            _add_move(hands[-1].moves, move)
            waiting = None
        elif found["end"]:
            hands[-1].finished = True
    if not hands:
        raise FileError(f"{origin}: no START_HAND line, so this is not the expert's log")
    return hands


def _add_move(moves: list[Move], move: Move) -> None:
    """Their program accepts a bet first, and then asks whether to raise it. That is one reply."""
    last = moves[-1] if moves else None
    if not (last and last.word == "accept" and (last.player, last.family) == (move.player, move.family)):
        moves.append(move)
        return
    if move.word != "pass":
        last.word = move.word
    last.consultations += move.consultations
    if last.consultations and last.proposal != "refuse":
        second = move.proposal or move.word
        last.proposal = "accept" if second == "pass" else second
