"""The rules that differ from table to table."""

import re
from dataclasses import dataclass
from numbers import Integral

from truco_lab.support.checks import require_type


@dataclass(frozen=True)
class Rules:
    """`target` points win a match; a falta pays what its `"loser"` or the `"leader"` lacks; `flor` may be off."""

    target: int = 24
    falta: str = "loser"
    flor: bool = True

    def __post_init__(self) -> None:
        if not isinstance(self.target, Integral) or not 1 <= self.target <= 100:
            raise ValueError(f"target must be a whole number from 1 to 100, not {self.target!r}")
        if self.falta not in ("loser", "leader"):
            raise ValueError(f"falta must be 'loser' or 'leader', not {self.falta!r}")
        if self.flor not in (True, False):
            raise ValueError(f"flor must be True or False, not {self.flor!r}")

    def __str__(self) -> str:
        return f"target={self.target} falta={self.falta} flor={'on' if self.flor else 'off'}"

    @classmethod
    def parse(cls, text: str) -> "Rules":
        """The inverse of `str`."""
        found = re.fullmatch(r"target=([0-9]{1,3}) falta=(\w+) flor=(on|off)", " ".join(text.lower().split()))
        if not found:
            raise ValueError(f"{text!r} names no rules; write them as in '{cls()}'")
        return cls(int(found[1]), found[2], found[3] == "on")


STANDARD = Rules()


def require_rules(rules: object) -> None:
    require_type("rules", rules, Rules, "a Rules, as in Rules(target=30)")
