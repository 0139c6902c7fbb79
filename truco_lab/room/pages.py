"""Each page as text, in the room's language. Their templates are in templates/."""

import csv
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import segno

from truco_lab.game.cards import CARD_NUMBERS, NAMES
from truco_lab.io.files import read_text
from truco_lab.room.game import GO_ON, Game
from truco_lab.room.record import Record
from truco_lab.room.table import code_of, table_for
from truco_lab.ui.drawing import EMBLEMS, SUIT_NAMES
from truco_lab.ui.stakes import Say

LANGUAGES = {"en": "en", "pt": "pt-BR", "es": "es-AR"}
SHEET_MARK = "truco_lab sheet of links"
_FOLDER = Path(__file__).parent


@cache
def translator(language: str) -> Say:
    """A function that gives an English sentence in this language, with its {} filled."""
    rows = csv.DictReader(read_text(_FOLDER / "translations.csv").splitlines())
    sentences = {row["en"]: row[language] for row in rows}
    return lambda sentence, *values: sentences[sentence].format(*values)


@cache
def _templates(language: str) -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_FOLDER / "templates"),
        autoescape=True,
        auto_reload=False,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals |= {"_": translator(language), "language": LANGUAGES[language], "code_of": code_of}
    templates.globals |= {"CARDS": NAMES, "NUMBERS": CARD_NUMBERS, "EMBLEMS": EMBLEMS, "SUITS": SUIT_NAMES}
    return templates


class Turn(NamedTuple):
    """Whose turn it is, for one player. `kind` is "own", "waiting" or "done"."""

    kind: str
    text: str


class Pages:
    def __init__(self, record: Record) -> None:
        self._record = record
        self._say = translator(record.language)

    def home(self, person: str, notice: str = "") -> str:
        if not self._record.has_joined(person):
            return self._page("consent", person=person, text=self._record.consent, notice=notice)
        games = [self._about(game, game.people.index(person)) for game in self._record.games_of(person)]
        is_waiting = any(game["turn"].kind == "waiting" for game in games)
        return self._page("games", person=person, games=games, after=self._after(person, is_waiting))

    def table(self, game: Game, player: int, notice: str = "") -> str:
        about = self._about(game, player)
        moves = self._record.open_moves(game, player)
        table = table_for(game, player, moves, self._say)
        after = self._after(game.people[player], about["turn"].kind == "waiting" and not notice)
        return self._page("table", game=about, table=table, notice=notice, after=after)

    def rules(self, back: str) -> str:
        return self._page(f"rules.{self._record.language}", back=back)

    def error(self, status: int) -> str:
        return self._page("error", status=status)

    def _about(self, game: Game, player: int) -> dict[str, Any]:
        dealt = game.seen_by(player)
        return {
            "number": game.number,
            "opponent": self._opponent(game, player),
            "match": dealt.match + 1 if dealt else 1,
            "matches": game.matches,
            "wins": (game.wins[player], game.wins[1 - player]),
            "score": (dealt.score_of(player), dealt.score_of(1 - player)) if dealt else (0, 0),
            "position": game.position(player),
            "turn": self._turn(game, player),
        }

    def _opponent(self, game: Game, player: int) -> str:
        """A person is never told which agent he plays."""
        if not game.has_agent:
            return game.people[1 - player]
        computers = [own for own in self._record.games_of(game.people[player]) if own.has_agent]
        number = f" {computers.index(game) + 1}" if len(computers) > 1 else ""
        return self._say("Computer") + number

    def _turn(self, game: Game, player: int) -> Turn:
        moves = self._record.open_moves(game, player)
        if moves == (GO_ON,):
            return Turn("own", self._say("Ready to go on" if game.seen_by(player) else "Ready to start"))
        if moves:
            return Turn("own", self._say("Your turn"))
        if game.is_over:
            return Turn("done", self._say("Finished"))
        if game.has_agent:  # it moves when its table is opened
            return Turn("own", self._say("Ready to go on"))
        sentence = "Waiting for {}" if game.hands else "Waiting for {} to join"
        return Turn("waiting", self._say(sentence, game.people[1 - player]))

    def _after(self, person: str, is_waiting: bool) -> int | None:
        """A page that has this asks for its own successor."""
        return self._record.changes[person] if is_waiting else None

    def _page(self, name: str, **values: Any) -> str:
        defaults = {"rules": self._record.rules, "notice": "", "after": None}
        return _templates(self._record.language).get_template(f"{name}.html").render(defaults | values)


def sheet_of(links: Iterable[tuple[str, str]], language: str) -> str:
    slips = [(person, link, segno.make_qr(link).svg_inline(omitsize=True)) for person, link in links]
    return _templates(language).get_template("sheet.html").render(slips=slips, mark=SHEET_MARK)
