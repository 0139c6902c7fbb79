"""Bots that use a room through its real pages."""

import re
from html import unescape
from http.client import HTTPConnection
from urllib.parse import urlencode, urljoin, urlsplit

import numpy as np

from truco_lab.game.cards import parse_cards
from truco_lab.room.table import code_of


class Phone:
    """It keeps the last `page`, with its `status` and `headers`."""

    def __init__(self, link):
        self.link = link
        self.open()

    def open(self, place="", form=None):
        address = urlsplit(urljoin(self.link, place))
        connection = HTTPConnection(address.netloc, timeout=60)
        kind = {"Content-Type": "application/x-www-form-urlencoded", "User-Agent": "Nokia", "Cookie": "taste=oat"}
        body = None if form is None else urlencode(form)
        connection.request("GET" if form is None else "POST", f"{address.path}?{address.query}", body, kind)
        reply = connection.getresponse()
        self.status, self.headers, self.page = reply.status, dict(reply.headers), reply.read().decode()
        connection.close()
        self.place = place
        return self.open(urljoin(address.geturl(), self.headers["Location"])) if self.status == 303 else self

    @property
    def position(self):
        return re.search(r'name="at" value="([^"]*)"', self.page)[1]

    @property
    def codes(self):
        """Of the moves that can be tapped."""
        return re.findall(r'name="move" value="(\d+)">', self.page)

    @property
    def text(self):
        return " ".join(unescape(re.sub(r"<svg.*?</svg>|<[^>]*>", " ", self.page, flags=re.S)).split())

    def tap(self, *moves):
        for move in moves:
            self.open(self.place, {"at": self.position, "move": code_of(move)})
        return self

    def tap_at_random(self, rng):
        """False if there is nothing to tap."""
        if codes := self.open(self.place).codes:
            down = {"down": "on"} if rng.random() < 0.1 else {}
            self.open(self.place, {"at": self.position, "move": rng.choice(codes)} | down)
        return bool(codes)


def links_of(room):
    return dict(room.links.itertuples(index=False))


def play_to_the_end(*phones, seed=0):
    rng = np.random.default_rng(seed)
    for _ in range(5000):
        if not sum(phone.tap_at_random(rng) for phone in phones):
            return
    raise AssertionError("the matches did not end")


def always_dealing(monkeypatch, mao, pe):
    cards = np.array([[parse_cards(mao), parse_cards(pe)]])
    monkeypatch.setattr("truco_lab.room.record.random_deals", lambda count, seed: cards)
