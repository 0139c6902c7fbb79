"""The expert's log: its lines as hands of moves, and his answers, recovered by replaying those through the rules.

Player 1 is the reviewed agent. The log never shows the opponent's unplayed cards. The replay fills them with any cards
that fit what happened, and then blanks everything that came from the filling. Their program asked about a raise
separately from the acceptance, and those two consultations are merged.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from truco_lab._util.arrays import join
from truco_lab._util.checks import PathLike
from truco_lab.cases.deception import PAPER, Labelling
from truco_lab.cases.decisions import DECISION, HINDSIGHT_FIELDS
from truco_lab.cases.replay import review_table
from truco_lab.game.cards import CARD_NUMBERS, CODES, NAMES, envido_value, is_flor, parse_holding
from truco_lab.game.engine import STANDARD, match_winner
from truco_lab.game.hand import Hand
from truco_lab.game.questions import ANSWER_WORDS, QUESTION_WORDS, Answer
from truco_lab.game.unseen import possible_holdings
from truco_lab.game.views import UNKNOWN
from truco_lab.game.words import allows
from truco_lab.io.files import note_files, read_text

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
class LoggedConsultation:
    line: int
    family: str
    proposal: str
    answer: str | None = None
    fate: str = "set aside: no move followed it"


@dataclass
class LoggedMove:
    player: int
    family: str  # envido, truco or card
    word: str
    consultations: list[LoggedConsultation]  # two at most, when a raise came as an accept and then a bet
    proposal: str | None = None


@dataclass
class LoggedHand:
    match: int
    mao: int
    score: tuple[int, ...] = ()  # player 1, player 2
    cards: str = ""
    moves: list[LoggedMove] = field(default_factory=list)
    consultations: list[LoggedConsultation] = field(default_factory=list)
    finished: bool = False


def parse_transcript(text: str, origin: object) -> list[LoggedHand]:
    hands: list[LoggedHand] = []
    match, waiting = -1, None

    def word(logged: str) -> str:
        if (known := _WORDS.get(logged.partition(":")[0].strip().lower())) is None:
            raise ValueError(f"{origin}, line {number}: {logged.strip()[:40]!r} is not a move")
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
            raise ValueError(f"{origin}, line {number}: play before the first START_HAND line")
        elif found["score"]:
            hands[-1].score = tuple(map(int, found["score"].split(" vs ")))
        elif found["cards"]:
            hands[-1].cards = found["cards"]
        elif found["asked"]:
            waiting = LoggedConsultation(number, found["asked"].lower(), word(found["proposal"]))
            hands[-1].consultations.append(waiting)
        elif found["answer"] is not None:
            if waiting is None:
                raise ValueError(f"{origin}, line {number}: an expert's move without a proposal")
            waiting.answer = word(found["answer"])
        elif found["family"] and not line.endswith("Accept: Flor"):  # a mere acknowledgement
            family = found["family"].lower() if found["family"] in ("ENVIDO", "TRUCO") else "card"
            move = LoggedMove(
                int(found["player"]), family, "deck" if found["move"] is None else word(found["move"]), []
            )
            if waiting and move.player == 1 and waiting.family == family:
                move.consultations, move.proposal = [waiting], waiting.proposal
                move.word = waiting.answer or "null" if move.word == "null" else move.word
            _add_move(hands[-1].moves, move)
            waiting = None
        elif found["end"]:
            hands[-1].finished = True
    if not hands:
        raise ValueError(f"{origin}: no START_HAND line, so this is not the expert's log")
    return hands


def _add_move(moves: list[LoggedMove], move: LoggedMove) -> None:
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


IMPORTED, MERGED, UNANSWERED = "imported", "merged into the reply before it", "never answered"
RECORDED = "recorded"


@dataclass(frozen=True)
class ExpertLog:
    """`reviews`, the `fate` of all `consultations`, and whether the reviewed agent `won` its finished `matches`."""

    reviews: pd.DataFrame
    consultations: pd.DataFrame
    matches: pd.DataFrame
    started: int
    """How many matches were begun."""


class _Unresolved(Exception):
    """Why a hand cannot be replayed."""


def read_reviews(path: PathLike) -> pd.DataFrame:
    """A row per review in the expert's log at `path`: the view, `proposal`, `answer`, `changed` and the outcome.

    `attrs["consultations"]` counts what became of every consultation in the log.
    """
    return read_expert_log(path).reviews


def read_expert_log(path: PathLike, labelling: Labelling = PAPER) -> ExpertLog:
    hands = parse_transcript(read_text(path), path)
    found = [np.zeros(0, DECISION)]
    rows = []
    winners = {}
    for hand_id, (logged, following) in enumerate(zip(hands, [*hands[1:], None], strict=True)):
        try:
            moves = _with_twins_restored(logged)
            endings = _endings(
                logged, moves, following.score if following and following.match == logged.match else None
            )
        except _Unresolved as reason:
            for consultation in logged.consultations:
                consultation.fate = f"set aside: {reason}"
            continue
        for decision, proposal in _reviews(logged, moves, endings, labelling):
            decision["hand_id"] = hand_id
            found.append(decision)
            rows.append((logged.match, proposal))
        seats = {match_winner(ending.state()[0]) for ending in endings}
        if seats in ({0}, {1}):
            winners[logged.match] = seats == {logged.mao - 1}
    fates = [(c.line, UNANSWERED if c.answer is None else c.fate) for hand in hands for c in hand.consultations]
    consultations = pd.DataFrame(fates, columns=["line", "fate"])
    matches, proposals = np.array(rows, int).reshape(-1, 2).T
    reviews = note_files(review_table(join(*found), proposals, matches, RECORDED, STANDARD), path)
    reviews.attrs["consultations"] = consultations["fate"].value_counts().to_dict()
    finished = pd.DataFrame(winners.items(), columns=["match", "won"])
    return ExpertLog(reviews, consultations, finished, hands[-1].match + 1)


def logged_ending(logged: LoggedHand, theirs: list[int]) -> Hand | None:
    """The logged hand, if it replays with these cards for the opponent."""
    try:
        return _replayed(logged, _with_twins_restored(logged, [NAMES[card] for card in theirs]), theirs)
    except _Unresolved:
        return None


def _with_twins_restored(logged: LoggedHand, theirs: Iterable[str] = NAMES) -> list[LoggedMove]:
    """A card printed a second time stands for its twin of equal code."""
    try:
        own = [NAMES[card] for card in parse_holding(logged.cards)]
    except ValueError:
        raise _Unresolved("the dealt cards are unreadable") from None
    unplayed = {1: own.copy(), 2: [name for name in theirs if name not in own]}
    moves = []
    for move in logged.moves:
        if move.word in CARD_NUMBERS:
            move = replace(move, word=_itself_or_twin(move.word, unplayed[move.player]))
            if move.word not in unplayed[move.player]:
                raise _Unresolved("a card is played twice")
            if move.proposal in CARD_NUMBERS:
                is_kept = move.proposal == move.consultations[0].answer
                move.proposal = move.word if is_kept else _itself_or_twin(move.proposal, unplayed[1])
            unplayed[move.player].remove(move.word)
        moves.append(move)
    return moves


def _itself_or_twin(card: str, unplayed: list[str]) -> str:
    twins = [name for name in unplayed if CODES[CARD_NUMBERS[name]] == CODES[CARD_NUMBERS[card]]]
    return card if card in twins or not twins else twins[0]


def _endings(logged: LoggedHand, moves: list[LoggedMove], next_score: tuple[int, ...] | None) -> list[Hand]:
    """The hand, once for each result of its envido that the log leaves possible."""
    endings = {}
    for theirs in _fillings(logged, moves):
        if hand := _replayed(logged, moves, theirs):
            endings[hand.points] = hand
    if not endings:
        raise _Unresolved("its moves break the rules" if logged.finished else "the hand was cut off")
    if len(endings) == 1:
        return list(endings.values())

    def fits(hand: Hand) -> bool:
        closing = np.minimum(np.add(hand.score, hand.points), STANDARD.target)[:: 1 if logged.mao == 1 else -1]
        return tuple(closing) == next_score if next_score else closing.max() == STANDARD.target

    return [hand for hand in endings.values() if fits(hand)] or list(endings.values())


def _fillings(logged: LoggedHand, moves: list[LoggedMove]) -> list[list[int]]:
    """One holding for the opponent for each way in which it could matter: flor or not, and a higher envido or not."""
    own = parse_holding(logged.cards)
    shown = [CARD_NUMBERS[move.word] for move in moves if move.player == 2 and move.word in CARD_NUMBERS][:3]
    bar = envido_value(*own) + (logged.mao == 1)
    sang = any(move.player == 2 and move.word == "flor" for move in moves)
    ways: dict[bool, list[int]] = {}
    for theirs in possible_holdings(np.array(shown, np.int8), np.array(own, np.int8), UNKNOWN):
        if is_flor(*theirs) == sang or len(shown) == 3:
            ways.setdefault(envido_value(*theirs) >= bar, theirs.tolist())
        if len(ways) == 2:
            break
    return list(ways.values())


def _replayed(logged: LoggedHand, moves: list[LoggedMove], theirs: list[int]) -> Hand | None:
    order = 1 if logged.mao == 1 else -1
    mao, pe = (logged.cards, " ".join(NAMES[card] for card in theirs))[::order]
    try:
        hand = Hand(mao, pe, logged.score[::order])
        for move in (move for move in moves if move.word != "pass"):
            if hand.to_act != ("mao" if move.player == logged.mao else "pe"):
                return None
            hand = hand.play(move.word)
            if _has_showdown(move):
                hand = hand.play("show")
    except ValueError:
        return None
    return hand if hand.is_over else None


def _has_showdown(move: LoggedMove) -> bool:
    return (move.family, move.word) == ("envido", "accept")


def _reviews(
    logged: LoggedHand, moves: list[LoggedMove], endings: list[Hand], labelling: Labelling
) -> Iterator[tuple[np.ndarray, int]]:
    """Each review's decision and proposal. Sets the fate of the hand's consultations."""
    decisions = labelling.decisions(endings[0].state())
    for name in (*HINDSIGHT_FIELDS, "opponent_envido"):
        decisions[name] = UNKNOWN
    own = decisions[decisions["is_mao"] == (logged.mao == 1)]
    families = np.array([QUESTION_WORDS[question].partition("_")[0] for question in own["question"]], str)
    holding = (endings[0].mao if logged.mao == 1 else endings[0].pe).split()
    answers = {word: i for i, word in enumerate(ANSWER_WORDS)} | {
        card: Answer.HIGH - i for i, card in enumerate(holding)
    }
    step = 0
    for move in moves:
        if answered := [consultation for consultation in move.consultations if consultation.answer is not None]:
            decision = own[(own["step"] == step) & (families == move.family)][:1]
            proposal = answers.get(move.proposal or "")
            if any(consultation.answer == DISMISSED for consultation in answered):
                fate = "set aside: the expert dismissed it"
            elif not len(decision):
                fate = "set aside: the rules ask no such question there"
            elif proposal is None or not allows(decision, proposal)[0]:
                fate = "set aside: the proposal is illegal"
            elif move.family == "envido" and len(endings) > 1:
                fate = "set aside: the envido's winner is unknown"
            else:
                fate = IMPORTED
                yield decision, proposal
            for consultation in answered:
                consultation.fate = MERGED if fate == IMPORTED and consultation is not answered[0] else fate
        step += (move.word != "pass") + _has_showdown(move)
