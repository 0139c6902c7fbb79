import pytest
from phones import Phone, links_of

import truco_lab as tl


@pytest.fixture
def started():
    """Starts rooms in study.jsonl, and stops them after the test."""
    rooms = []

    def start(pairs=(("ana", "bia"),), path="study.jsonl", **options):
        rooms.append(tl.Room(path, pairs, **options).start(port=0))
        return rooms[-1]

    yield start
    for room in rooms:
        room.stop()


@pytest.fixture
def seated(started):
    """A room, and the phones of its two people at their first hand, in which bia is the mão."""

    def seat(**options):
        room = started(**options)
        ana, bia = (Phone(link).open("1").tap("next") for link in list(links_of(room).values())[:2])
        return room, ana, bia

    return seat
