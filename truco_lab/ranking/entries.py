"""The named schemes that a comparison is given."""

from collections.abc import Mapping
from typing import Any

from truco_lab._util.prose import in_prose
from truco_lab.cbr.clustering import VOTED, Clustering, schemes_of, shortest_keys
from truco_lab.game.agent import Agent
from truco_lab.game.questions import SCENARIOS

_KEYS = {key for name in SCENARIOS.values() for key in (name, name.partition("/")[0], name.partition("_")[0])}


def require_named(schemes: Any) -> None:
    if not isinstance(schemes, Mapping) or not schemes:
        raise ValueError("name at least one scheme, as in {'mine': Scheme(KMeans(16), ['p'])}")
    for name, entry in schemes.items():
        if name in _KEYS and not isinstance(entry, Mapping) and is_scheme(entry):
            raise ValueError(
                f"{name!r} is a part of the game, so this dict is one scheme; give it a name, as in {{'mine': scheme}}"
            )


def is_scheme(entry: Any) -> bool:
    """Otherwise it is an agent, or a function that makes one."""
    is_function = callable(entry) and not hasattr(entry, "fit") and not hasattr(entry, "fit_predict")
    return not (is_function or isinstance(entry, Agent))


def schemes_in_words(schemes: Mapping[str, Clustering]) -> str:
    return " ".join(f"The scheme {name} was {in_prose(scheme)}." for name, scheme in schemes.items())


def left_out_by(index: Clustering) -> list[str]:
    """The parts of the game for which an index has no scheme."""
    return shortest_keys(VOTED - schemes_of(index, is_index=True).keys())
