"""PettingZoo. The folder is not called env, since importing it would then hide the function `tl.env`."""

from typing import Any

from truco_lab.game.engine import STANDARD, Rules


def env(*, rules: Rules = STANDARD, seed: int = 0, render_mode: str | None = None) -> Any:
    """A match under these `rules`, as a PettingZoo AEC environment. The winner gets 1 and the loser -1.

    An action is an `Answer`. `seed` decides the deals until `reset` is given another, and with the `render_mode`
    "ansi", `render` gives the match as text, which "human" prints. `encode(views)` turns views into observations.
    """
    try:
        from pettingzoo.utils import OrderEnforcingWrapper
    except ImportError:
        raise ImportError("tl.env() needs PettingZoo: pip install pettingzoo") from None
    from truco_lab.environment.aec import TrucoEnv

    return OrderEnforcingWrapper(TrucoEnv(rules, seed, render_mode))
