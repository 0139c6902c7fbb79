"""The web server. It runs in one thread, so moves happen one at a time. Only agents think in threads of their own."""

import asyncio
import ipaddress
import logging
import socket
from collections import defaultdict
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from threading import Thread
from typing import Any

import numpy as np
import psutil
from tornado import web
from tornado.httpserver import HTTPServer
from tornado.iostream import IOStream
from tornado.locks import Condition
from tornado.netutil import bind_sockets

from truco_lab._util.checks import require_count
from truco_lab.game.agent import Agent
from truco_lab.room.game import AGENT, Game, Player
from truco_lab.room.pages import Pages
from truco_lab.room.record import Record
from truco_lab.room.table import move_in

logger = logging.getLogger("truco_lab")
_LIMITS: dict[str, Any] = {"max_body_size": 1024, "max_header_size": 16_384, "body_timeout": 30}
_LONGEST_WAIT = timedelta(seconds=25)  # proxies close a silent connection after about 30
_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "X-Robots-Tag": "noindex",
}
_NOT_SAVED = "The move could not be saved, so it did not happen. Try again, or tell the researcher."
_AGENT_FAILED = "The computer could not move. Try again, or tell the researcher."


class _Dealer:
    """Makes the moves, and wakes the pages that wait for them. A method returns the notice of a failure, or ""."""

    def __init__(self, record: Record, agents: Mapping[Player, Agent]) -> None:
        self.record = record
        self.pages = Pages(record)
        self.waiting = defaultdict[str, Condition](Condition)  # by person
        self._agents = agents
        self._threads = {id(agent): ThreadPoolExecutor(1) for agent in agents.values()}

    def join(self, person: str) -> str:
        try:
            self.record.join(person)
        except (OSError, ValueError) as error:
            return _unsaved(error)
        for game in self.record.games_of(person):
            self._wake(game)
        return ""

    def move(self, game: Game, player: int, position: str, move: str) -> str:
        try:
            self.record.move(game, player, position, move)
        except (OSError, ValueError) as error:
            return _unsaved(error)
        self._wake(game)
        return ""

    async def let_agent_play(self, game: Game) -> str:
        while game.waits_for_agent:
            position = game.position(AGENT)
            try:
                move = await self._agents_move(game, position)
            except Exception as error:
                logger.warning("The agent %s failed in pair %d: %r", game.players[AGENT].name, game.number, error)
                return _AGENT_FAILED
            if self.move(game, AGENT, position, move):  # it was not saved
                return _AGENT_FAILED
        return ""

    async def _agents_move(self, game: Game, position: str) -> str:
        agent = self._agents[game.players[AGENT]]
        rng = np.random.default_rng(self.record.seed_for(game, "agent", position))
        counters = game.counters_of(AGENT) if agent.uses_counters else None
        steps = agent.deliberate(game.hands[-1].hand, rng, counters)
        *_, (_, _, move) = await asyncio.wrap_future(self._threads[id(agent)].submit(list, steps))
        return move

    def _wake(self, game: Game) -> None:
        for person in game.people:
            self.waiting[person].notify_all()


def _unsaved(error: Exception) -> str:
    logger.warning("A move could not be saved: %s", error)
    return _NOT_SAVED


class _Handler(web.RequestHandler):
    """By itself, it answers an unknown address."""

    def initialize(self) -> None:
        self.dealer: _Dealer = self.settings["dealer"]

    def set_default_headers(self) -> None:
        for name, value in _HEADERS.items():
            self.set_header(name, value)

    def prepare(self) -> None:
        token = self.path_args[0] if self.path_args else ""
        if token not in self.dealer.record.people:
            raise web.HTTPError(404)
        self.person = self.dealer.record.people[token]

    async def wait_for_change(self) -> None:
        """A waiting page asks for what comes `after` the changes that it shows."""
        if self.get_query_argument("after", "") == str(self.dealer.record.changes[self.person]):
            await self.dealer.waiting[self.person].wait(_LONGEST_WAIT)

    def write_error(self, status_code: int, **details: Any) -> None:
        self.finish(self.settings["dealer"].pages.error(status_code))

    def log_exception(self, kind: Any, error: BaseException | None, traceback: Any) -> None:
        """Tornado's own message has the link."""
        if not isinstance(error, web.HTTPError):
            logger.error("A page of the room failed", exc_info=error)


class _WithoutSlash(_Handler):
    def get(self, token: str) -> None:
        self.redirect(f"{token}/", status=303)


class _Home(_Handler):
    async def get(self, token: str) -> None:
        await self.wait_for_change()
        self.finish(self.dealer.pages.home(self.person))

    def post(self, token: str) -> None:
        if notice := self.dealer.join(self.person):
            self.set_status(503)
            self.finish(self.dealer.pages.home(self.person, notice))
        else:
            self.redirect("./", status=303)


class _Rules(_Handler):
    def get(self, token: str) -> None:
        back = self.get_query_argument("game", "")
        self.finish(self.dealer.pages.rules(back if back.isdecimal() else "./"))


class _Table(_Handler):
    def prepare(self) -> None:
        super().prepare()
        games = self.dealer.record.games
        number = int(self.path_args[1])
        if number > len(games) or self.person not in games[number - 1].people:
            raise web.HTTPError(404)
        self.game = games[number - 1]
        self.player = self.game.people.index(self.person)
        if not self.dealer.record.has_joined(self.person):
            self.redirect("./", status=303)

    async def get(self, token: str, number: str) -> None:
        if not self.game.waits_for_agent:
            await self.wait_for_change()
        self._show(await self.dealer.let_agent_play(self.game))

    def post(self, token: str, number: str) -> None:
        move = move_in(self.get_body_argument("move"), is_face_down=bool(self.get_body_argument("down", "")))
        if notice := self.dealer.move(self.game, self.player, self.get_body_argument("at"), move):
            self._show(notice)
        else:
            self.redirect(number, status=303)

    def _show(self, notice: str) -> None:
        self.set_status(503 if notice else 200)
        self.finish(self.dealer.pages.table(self.game, self.player, notice))


class _AnonymousServer(HTTPServer):
    def handle_stream(self, stream: IOStream, address: tuple) -> None:
        """The visitor's address is dropped here, so that no message can have it."""
        super().handle_stream(stream, ("a visitor", 0))


async def _serve(dealer: _Dealer, sockets: list[socket.socket], stopped: Future) -> None:
    routes: list[Any] = [
        (r"/(room\.css|room\.js)", web.StaticFileHandler, {"path": Path(__file__).with_name("static")}),
        (r"/([0-9a-f]{32})", _WithoutSlash),
        (r"/([0-9a-f]{32})/", _Home),
        (r"/([0-9a-f]{32})/rules", _Rules),
        (r"/([0-9a-f]{32})/([1-9][0-9]{0,5})", _Table),
    ]
    pages = web.Application(routes, dealer=dealer, default_handler_class=_Handler, log_function=lambda handler: None)
    server = _AnonymousServer(pages, **_LIMITS)
    server.add_sockets(sockets)
    await asyncio.wrap_future(stopped)
    server.stop()
    await server.close_all_connections()
    for waiting in dealer.waiting.values():
        waiting.notify_all()
    await asyncio.sleep(0.05)  # they end by themselves, and need not be cancelled


@contextmanager
def serving(record: Record, agents: Mapping[Player, Agent], sockets: list[socket.socket]) -> Iterator[None]:
    stopped: Future[None] = Future()
    thread = Thread(target=asyncio.run, args=[_serve(_Dealer(record, agents), sockets, stopped)], daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopped.set_result(None)
        thread.join()


@contextmanager
def listening(host: str, port: int) -> Iterator[list[socket.socket]]:
    require_count("port", port, least=0, most=65_535)
    try:
        sockets = bind_sockets(port, host, backlog=1024)
    except OSError as error:
        raise OSError(
            f"cannot listen on port {port} of {host} ({error.strerror}); choose another port, or 0 for a free one. "
            f"The host must be one of this computer's addresses: {_own_addresses()}"
        ) from None
    try:
        yield sockets
    finally:
        for opened in sockets:
            opened.close()


def address_of(host: str, sockets: list[socket.socket]) -> str:
    bound, port, *_ = sockets[0].getsockname()
    if ipaddress.ip_address(bound).is_unspecified:
        raise ValueError(
            f"a link cannot lead to {bound}; give the address that the links start with, or as the host "
            f"this computer's address in the players' network, which is one of {_own_addresses()}"
        )
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _own_addresses() -> str:
    addresses = (own for card in psutil.net_if_addrs().values() for own in card)
    return ", ".join(own.address for own in addresses if own.family == socket.AF_INET)
