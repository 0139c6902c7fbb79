"""The rules that differ from table to table."""

import re
from dataclasses import dataclass
from numbers import Integral

from truco_lab._util.checks import require_type


@dataclass(frozen=True)
class Rules:
    """`target` points win a match; a `falta` pays what its "loser" or the "leader" lacks; `flor` may be off.

    Of three cards of one suit, the `envido` counts "all", or as in Argentina the "best_two".
    """

    target: int = 24
    falta: str = "loser"
    flor: bool = True
    envido: str = "all"

    def __post_init__(self) -> None:
        if not isinstance(self.target, Integral) or not 1 <= self.target <= 100:
            raise ValueError(f"target must be a whole number from 1 to 100, not {self.target!r}")
        if self.falta not in ("loser", "leader"):
            raise ValueError(f"falta must be 'loser' or 'leader', not {self.falta!r}")
        if self.flor not in (True, False):
            raise ValueError(f"flor must be True or False, not {self.flor!r}")
        if self.envido not in ("all", "best_two"):
            raise ValueError(f"envido must be 'all' or 'best_two', not {self.envido!r}")

    def __str__(self) -> str:
        envido = "" if self.envido == "all" else f" envido={self.envido}"
        return f"target={self.target} falta={self.falta} flor={'on' if self.flor else 'off'}{envido}"

    @classmethod
    def parse(cls, text: str) -> "Rules":
        """The inverse of `str`."""
        pattern = r"target=([0-9]{1,3}) falta=(\w+) flor=(on|off)(?: envido=(\w+))?"
        found = re.fullmatch(pattern, " ".join(text.lower().split()))
        if not found:
            raise ValueError(f"{text!r} names no rules; write them as in '{cls()}'")
        return cls(int(found[1]), found[2], found[3] == "on", found[4] or "all")


STANDARD = Rules()


def require_rules(rules: object) -> None:
    require_type("rules", rules, Rules, "a Rules, as in Rules(target=30)")
