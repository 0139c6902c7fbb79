"""The play screen."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from html import escape
from pathlib import Path

from truco_lab._util.checks import PathLike, pseudonym
from truco_lab.game.agent import Agent, common_rules, logged_name
from truco_lab.game.engine import SEATS, Rules
from truco_lab.game.hand import Hand
from truco_lab.ui import AGENT_NAMES
from truco_lab.ui.drawing import table_html
from truco_lab.ui.screen import KEYS, Choice, Screen, going_on
from truco_lab.ui.sitting import PERSON, Sitting
from truco_lab.ui.stakes import spoken


class PlayScreen(Screen):
    """Play under the pseudonym `name` against an agent, or against the person whose pseudonym `opponent` is.

    Every finished hand is added to the file `log`, and the same call goes on with the match in progress. `rules` are
    by default the agent's. Without a `seed`, each match's deals follow from its id in the log, so that nobody meets
    the same cards twice. The log calls an agent `opponent_name`: by default its name, with any expert who taught it.
    """

    def __init__(
        self,
        opponent: Agent | str,
        name: str,
        log: PathLike,
        *,
        rules: Rules | None = None,
        seed: int | None = None,
        opponent_name: str | None = None,
    ) -> None:
        super().__init__()
        self._agent = opponent if isinstance(opponent, Agent) else None
        opponent_name = opponent_name or (logged_name(opponent) if isinstance(opponent, Agent) else opponent)
        self._names = [pseudonym(name), pseudonym(opponent_name)]
        if self._names[0] == self._names[1]:
            raise ValueError(f"both players are called {self._names[0]!r}; the log needs to tell them apart")
        if not self._agent and self._names[1].lower() in map(str.lower, AGENT_NAMES):
            warnings.warn(
                f"{opponent!r} is taken as a second person's pseudonym. To play the agent, pass the agent itself, "
                "as in CBRAgent(base, 'PVCNPS')",
                stacklevel=2,
            )
        self._rules = rules or common_rules([self._agent] if self._agent else [])
        self._log = Path(log).expanduser().resolve()
        self._seed = seed
        self._open()

    @property
    def _hand(self) -> Hand:
        return self._sitting.hand

    def _open(self) -> None:
        self._sitting = Sitting(self._agent, self._names, self._log, self._rules, self._seed)
        self._names = self._sitting.names
        self._draw(note=self._sitting.notice)

    def _then_draw(self, act: Callable[[], None], viewer: int | None = None) -> None:
        if self._sitting.has_its_log():
            act()
            self._draw(viewer)
        else:
            self._open()

    def _draw(self, viewer: int | None = None, note: str = "") -> None:
        """Between two people, `viewer` is the one who has asked to see his cards."""
        sitting, hand = self._sitting, self._hand
        viewer = PERSON if self._agent else viewer
        if hand.to_act is None:
            saved = f"<p>The hand is saved in {escape(self._log.name)}.</p>"
            label, act = (
                ("New match", sitting.next_match) if sitting.match.is_over else ("Next hand", sitting.next_hand)
            )
            table = self._table(PERSON if self._agent else None, note)
            self._show(table + saved, [going_on(label, partial(self._then_draw, act))])
        elif (player := sitting.mao ^ SEATS.index(hand.to_act)) == viewer:
            self._show(self._table(viewer, note), self._choices(viewer))
        else:
            handing_over = f"<p>Pass the screen to {escape(self._names[player])}.</p>"
            self._show(self._table(None, note) + handing_over, [going_on("Show my cards", partial(self._draw, player))])

    def _choices(self, viewer: int) -> Iterator[Choice]:
        """The cards come in the order in which they lie."""

        def act(action: str) -> Callable[[], None]:
            return partial(self._then_draw, partial(self._sitting.play, action), viewer)

        legal = self._hand.legal_actions
        held = [card for card in getattr(self._hand, str(self._hand.to_act)).split() if card in legal]
        yield from (Choice(f"play {card}", act(card), True, str(key), card) for key, card in enumerate(held, 1))
        yield from (Choice(f"{card} face down", act(f"down:{card}"), key=str(key)) for key, card in enumerate(held, 4))
        yield from (Choice(spoken(word), act(word), key=KEYS[word]) for word in legal if word in KEYS)

    def _table(self, viewer: int | None, note: str) -> str:
        mao = self._sitting.mao
        visible, names = [] if viewer is None else [mao ^ viewer], (self._names[mao], self._names[1 - mao])
        table = table_html(self._hand.state(), visible, names, bottom=mao ^ PERSON)
        return f"<p>{note}Hand {self._sitting.number + 1}. First to {self._rules.target}.</p>{table}"
